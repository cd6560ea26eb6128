//! Files on the current node's simulated disk. A relative path starts at its root.
//!
//! As in tokio, each call runs in the background: it takes simulated time, and goes on even if its
//! future is dropped.

mod background;
mod directory;
mod file;
mod metadata;
mod open_options;
mod paths;

pub use directory::{
    DirBuilder, DirEntry, ReadDir, create_dir, create_dir_all, read_dir, remove_dir, remove_dir_all,
};
pub use file::File;
pub use metadata::{FileType, Metadata};
pub use open_options::OpenOptions;
#[cfg(unix)]
pub use paths::set_permissions;
pub use paths::{
    canonicalize, copy, hard_link, metadata, read, read_link, read_to_string, remove_file, rename,
    symlink, symlink_metadata, try_exists, write,
};
