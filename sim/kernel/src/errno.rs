//! Why a call on a socket or a file failed.

use std::{fmt, io};

/// An error number as Linux has it, whatever the host is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub i32);

macro_rules! errnos {
    ($($name:ident $number:literal $kind:ident $words:literal)*) => {
        impl Errno {
            $(#[doc = $words] pub const $name: Self = Self($number);)*

            fn describe(self) -> (&'static str, io::ErrorKind, &'static str) {
                match self.0 {
                    $($number => (stringify!($name), io::ErrorKind::$kind, $words),)*
                    _ => ("E?", io::ErrorKind::Other, "Unknown error"),
                }
            }
        }
    };
}

errnos! {
    EPERM 1 PermissionDenied "Operation not permitted"
    ENOENT 2 NotFound "No such file or directory"
    EIO 5 Other "Input/output error"
    ENXIO 6 Other "No such device or address"
    EBADF 9 Other "Bad file descriptor"
    EAGAIN 11 WouldBlock "Resource temporarily unavailable"
    EACCES 13 PermissionDenied "Permission denied"
    EBUSY 16 ResourceBusy "Device or resource busy"
    EEXIST 17 AlreadyExists "File exists"
    ENOTDIR 20 NotADirectory "Not a directory"
    EISDIR 21 IsADirectory "Is a directory"
    EINVAL 22 InvalidInput "Invalid argument"
    EFBIG 27 FileTooLarge "File too large"
    ENOSPC 28 StorageFull "No space left on device"
    EPIPE 32 BrokenPipe "Broken pipe"
    ENAMETOOLONG 36 InvalidFilename "File name too long"
    ENOTEMPTY 39 DirectoryNotEmpty "Directory not empty"
    ELOOP 40 Other "Too many levels of symbolic links"
    EDESTADDRREQ 89 Other "Destination address required"
    EMSGSIZE 90 Other "Message too long"
    EPROTOTYPE 91 Other "Protocol wrong type for socket"
    EOPNOTSUPP 95 Unsupported "Operation not supported"
    EAFNOSUPPORT 97 Other "Address family not supported by protocol"
    EADDRINUSE 98 AddrInUse "Address already in use"
    EADDRNOTAVAIL 99 AddrNotAvailable "Cannot assign requested address"
    ENETUNREACH 101 NetworkUnreachable "Network is unreachable"
    ECONNABORTED 103 ConnectionAborted "Software caused connection abort"
    ECONNRESET 104 ConnectionReset "Connection reset by peer"
    EISCONN 106 Other "Transport endpoint is already connected"
    ENOTCONN 107 NotConnected "Transport endpoint is not connected"
    ETIMEDOUT 110 TimedOut "Connection timed out"
    ECONNREFUSED 111 ConnectionRefused "Connection refused"
    EALREADY 114 Other "Operation already in progress"
    EINPROGRESS 115 Other "Operation now in progress"
}

impl fmt::Debug for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.describe().0)
    }
}

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.describe().2)
    }
}

impl std::error::Error for Errno {}

impl From<Errno> for io::Error {
    fn from(errno: Errno) -> Self {
        if cfg!(target_os = "linux") {
            Self::from_raw_os_error(errno.0)
        } else {
            Self::new(errno.describe().1, errno)
        }
    }
}
