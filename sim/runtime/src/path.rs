//! Between the host's paths and the kernel's, which are bytes.

use std::ffi::OsString;
use std::path::Path;

pub(crate) fn to_bytes(path: impl AsRef<Path>) -> Vec<u8> {
    let bytes = path.as_ref().as_os_str().as_encoded_bytes().iter();
    // `Path::join` writes the host's separator.
    bytes
        .map(|byte| {
            if *byte == std::path::MAIN_SEPARATOR as u8 {
                b'/'
            } else {
                *byte
            }
        })
        .collect()
}

pub(crate) fn from_bytes(bytes: Vec<u8>) -> OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes);
    #[cfg(not(unix))]
    return String::from_utf8_lossy(&bytes).into_owned().into();
}
