//! Files that runs leave for later ones, and telling whether what they came from has changed.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use seedbed_kernel::hash_bytes;

/// A host's path, as the layer has it.
pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    std::ffi::OsStr::from_bytes(bytes).as_ref()
}

/// The file for `key`. The cache is beside the test's executable, so `cargo clean` removes it.
pub(crate) fn place(key: &[u8], kind: &str) -> io::Result<PathBuf> {
    let folder = std::env::current_exe()?.with_file_name("seedbed-cache");
    let key = hash_bytes(&[env!("CARGO_PKG_VERSION").as_bytes(), key].concat());
    Ok(folder.join(format!("{key:016x}.{kind}")))
}

/// Other runs may be reading `path`, so it is replaced whole.
pub(crate) fn store(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    write(file.as_file_mut())?;
    file.persist(path).map(drop).map_err(Into::into)
}

/// A number that changes when the file does.
pub(crate) fn stamp(path: &[u8]) -> u64 {
    let facts = as_path(path)
        .metadata()
        .map(|it| [it.size() as i64, it.mtime(), it.mtime_nsec()]);
    hash_bytes(bytemuck::bytes_of(&facts.unwrap_or_default()))
}
