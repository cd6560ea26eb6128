//! Making, listing and removing directories.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::task::{Context, Poll};

use seedbed_kernel::{Errno, FileKind, Follow, Kernel, OpenFlags, Place};

use super::background::{UMASK, call, call_on, while_open};
use super::{FileType, Metadata};
use crate::path::{from_bytes, to_bytes};

fn for_listing() -> OpenFlags {
    OpenFlags {
        read: true,
        directory: true,
        ..OpenFlags::default()
    }
}

/// Makes directories, as `std::fs::DirBuilder` does.
#[derive(Debug, Default)]
pub struct DirBuilder {
    recursive: bool,
    mode: Option<u32>,
}

impl DirBuilder {
    /// A builder that makes one directory.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether missing parents are made too, and a directory that exists is no error.
    pub fn recursive(&mut self, recursive: bool) -> &mut Self {
        self.recursive = recursive;
        self
    }

    /// The mode of a new directory, before the umask.
    pub fn mode(&mut self, mode: u32) -> &mut Self {
        self.mode = Some(mode);
        self
    }

    /// Makes the directory at `path`.
    pub async fn create(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let (path, mode) = (
            path.as_ref().to_owned(),
            self.mode.unwrap_or(0o777) & !UMASK,
        );
        if self.recursive {
            call(move |kernel| make_with_parents(kernel, &path, mode)).await
        } else {
            call_on(path, move |kernel, place| {
                kernel.make_directory(place, mode)
            })
            .await
        }
    }
}

fn make_with_parents(kernel: &mut Kernel, path: &Path, mode: u32) -> Result<(), Errno> {
    let bytes = to_bytes(path);
    let place = Place::new(kernel.current_node(), &bytes);
    let made = match (kernel.make_directory(place, mode), path.parent()) {
        _ if bytes.is_empty() => Ok(()),
        (Err(Errno::ENOENT), Some(parent)) => make_with_parents(kernel, parent, mode)
            .and_then(|()| kernel.make_directory(place, mode)),
        (made, _) => made,
    };
    let exists = kernel
        .stat(place, Follow::Yes)
        .is_ok_and(|stat| stat.kind == FileKind::Directory);
    if exists { Ok(()) } else { made }
}

/// Makes a directory.
pub async fn create_dir(path: impl AsRef<Path>) -> io::Result<()> {
    DirBuilder::new().create(path).await
}

/// Makes a directory and any missing parents, unless it exists.
pub async fn create_dir_all(path: impl AsRef<Path>) -> io::Result<()> {
    DirBuilder::new().recursive(true).create(path).await
}

/// Removes an empty directory.
pub async fn remove_dir(path: impl AsRef<Path>) -> io::Result<()> {
    call_on(path, Kernel::remove_directory).await
}

/// Removes a directory and all that is in it, without following links.
pub async fn remove_dir_all(path: impl AsRef<Path>) -> io::Result<()> {
    call_on(path, |kernel, place| {
        match kernel.stat(place, Follow::No)?.kind {
            FileKind::Symlink => kernel.unlink(place),
            _ => remove_tree(kernel, place),
        }
    })
    .await
}

fn remove_tree(kernel: &mut Kernel, place: Place<'_>) -> Result<(), Errno> {
    while_open(kernel, place, for_listing(), |kernel, directory| {
        kernel
            .read_directory(directory)?
            .iter()
            .try_for_each(|entry| {
                let inside = Place {
                    base: Some(directory),
                    path: &entry.name,
                    ..place
                };
                if entry.kind == FileKind::Directory {
                    remove_tree(kernel, inside)
                } else {
                    kernel.unlink(inside)
                }
            })
    })?;
    kernel.remove_directory(place)
}

/// Lists a directory as it is now, in no useful order.
pub async fn read_dir(path: impl AsRef<Path>) -> io::Result<ReadDir> {
    let directory: Arc<Path> = path.as_ref().into();
    let entries = call_on(path, |kernel, place| {
        while_open(kernel, place, for_listing(), Kernel::read_directory)
    });
    Ok(ReadDir {
        entries: entries.await?.into_iter(),
        directory,
    })
}

/// Made by [`read_dir`].
#[derive(Debug)]
#[must_use = "it does nothing unless its entries are taken"]
pub struct ReadDir {
    directory: Arc<Path>,
    entries: std::vec::IntoIter<seedbed_kernel::DirEntry>,
}

impl ReadDir {
    /// The next entry.
    pub async fn next_entry(&mut self) -> io::Result<Option<DirEntry>> {
        std::future::poll_fn(|cx| self.poll_next_entry(cx)).await
    }

    /// Polls for the next entry.
    pub fn poll_next_entry(&mut self, _: &mut Context<'_>) -> Poll<io::Result<Option<DirEntry>>> {
        Poll::Ready(Ok(self.entries.next().map(|entry| DirEntry {
            directory: self.directory.clone(),
            entry,
        })))
    }
}

/// One name in a directory.
#[derive(Debug)]
pub struct DirEntry {
    directory: Arc<Path>,
    entry: seedbed_kernel::DirEntry,
}

impl DirEntry {
    /// The name.
    pub fn file_name(&self) -> OsString {
        from_bytes(self.entry.name.clone())
    }

    /// The name, after the path that was listed.
    pub fn path(&self) -> PathBuf {
        self.directory.join(self.file_name())
    }

    /// The number of its inode.
    pub fn ino(&self) -> u64 {
        self.entry.inode
    }

    /// What kind of thing it is.
    pub async fn file_type(&self) -> io::Result<FileType> {
        Ok(FileType(self.entry.kind))
    }

    /// Describes it, even if it is a symbolic link.
    pub async fn metadata(&self) -> io::Result<Metadata> {
        super::symlink_metadata(self.path()).await
    }
}
