//! Stand-ins for std's descriptions of a file, which only std can make.

use std::io;
use std::time::SystemTime;

use seedbed_kernel::{FileKind, Stat};

/// Describes a file, as `std::fs::Metadata` does.
#[derive(Clone, Debug)]
pub struct Metadata(pub(super) Stat);

/// What kind of thing a file is, as `std::fs::FileType` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileType(pub(super) FileKind);

macro_rules! kinds {
    ($($method:ident $kind:ident $words:literal)*) => {$(
        impl FileType {
            #[doc = $words]
            pub fn $method(&self) -> bool {
                self.0 == FileKind::$kind
            }
        }

        impl Metadata {
            #[doc = $words]
            pub fn $method(&self) -> bool {
                self.file_type().$method()
            }
        }
    )*};
}

kinds! {
    is_file File "Whether it is a regular file."
    is_dir Directory "Whether it is a directory."
    is_symlink Symlink "Whether it is a symbolic link."
}

impl Metadata {
    /// What kind of thing it is.
    pub fn file_type(&self) -> FileType {
        FileType(self.0.kind)
    }

    /// Its size in bytes.
    #[expect(clippy::len_without_is_empty, reason = "std has none")]
    pub fn len(&self) -> u64 {
        self.0.size
    }

    /// When its content last changed, on its node's clock.
    pub fn modified(&self) -> io::Result<SystemTime> {
        Ok(SystemTime::UNIX_EPOCH + self.0.modified)
    }

    /// Its time of access, which reading does not change.
    pub fn accessed(&self) -> io::Result<SystemTime> {
        Ok(SystemTime::UNIX_EPOCH + self.0.accessed)
    }

    /// When it was made.
    pub fn created(&self) -> io::Result<SystemTime> {
        Ok(SystemTime::UNIX_EPOCH + self.0.created)
    }
}

#[cfg(unix)]
mod unix {
    use std::fs::Permissions;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    use super::{FileKind, Metadata};

    impl Metadata {
        /// Its mode.
        pub fn permissions(&self) -> Permissions {
            Permissions::from_mode(self.mode())
        }
    }

    macro_rules! fields {
        ($stat:ident: $($method:ident -> $type:ty = $value:expr;)*) => {$(
            fn $method(&self) -> $type {
                let $stat = &self.0;
                $value
            }
        )*};
    }

    impl MetadataExt for Metadata {
        fields! { _stat:
            dev -> u64 = 1;
            rdev -> u64 = 0;
            uid -> u32 = 0;
            gid -> u32 = 0;
            blksize -> u64 = 4096;
        }

        fields! { stat:
            ino -> u64 = stat.inode;
            nlink -> u64 = stat.links;
            size -> u64 = stat.size;
            blocks -> u64 = stat.blocks;
            atime -> i64 = stat.accessed.as_secs() as i64;
            atime_nsec -> i64 = stat.accessed.subsec_nanos().into();
            mtime -> i64 = stat.modified.as_secs() as i64;
            mtime_nsec -> i64 = stat.modified.subsec_nanos().into();
            ctime -> i64 = stat.changed.as_secs() as i64;
            ctime_nsec -> i64 = stat.changed.subsec_nanos().into();
            mode -> u32 = stat.mode | match stat.kind {
                FileKind::Directory => 0o040_000,
                FileKind::File => 0o100_000,
                FileKind::Symlink => 0o120_000,
                FileKind::Socket => 0o140_000,
            };
        }
    }
}
