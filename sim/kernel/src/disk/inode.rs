//! Inodes. One lives for as long as a name, a change not yet durable or an open file refers to it.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::{Rc, Weak};
use std::time::Duration;

use super::base::Origin;
use super::content::Content;
use super::lock::Locks;
use super::sync::SyncErrors;
use crate::Errno;

/// What an inode is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileKind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
    /// The name of a Unix socket.
    Socket,
}

/// What `stat` reports. Times are on the node's wall clock, since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    /// Its number, which is never used again on this disk.
    pub inode: u64,
    /// What it is.
    pub kind: FileKind,
    /// Its permission bits.
    pub mode: u32,
    /// How many names it has. A directory also counts `.`, and the `..` of each one in it.
    pub links: u64,
    /// Its length in bytes.
    pub size: u64,
    /// How much space it takes, in units of 512 bytes.
    pub blocks: u64,
    /// When it was made.
    pub created: Duration,
    /// When it was made, or what that was set to: reading does not change it, as under `noatime`.
    pub accessed: Duration,
    /// When its content last changed.
    pub modified: Duration,
    /// When its content or its attributes last changed.
    pub changed: Duration,
}

/// One name in a directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirEntry {
    /// The name.
    pub name: Vec<u8>,
    /// The number of its inode.
    pub inode: u64,
    /// What it is.
    pub kind: FileKind,
}

#[derive(Clone, Copy)]
pub(super) struct Attributes {
    pub(super) mode: u32,
    pub(super) created: Duration,
    pub(super) accessed: Duration,
    pub(super) modified: Duration,
    pub(super) changed: Duration,
}

pub(super) struct Inode {
    pub(super) number: u64,
    pub(super) body: Body,
    pub(super) attributes: Cell<Attributes>,
    /// How many cached entries name it.
    pub(super) names: Cell<u64>,
    pub(super) locks: RefCell<Locks>,
    pub(super) sync_errors: Cell<SyncErrors>,
}

pub(super) enum Body {
    File(RefCell<Content>),
    Directory(RefCell<Directory>),
    Symlink(Vec<u8>),
    Socket,
}

pub(super) type Entries = BTreeMap<Vec<u8>, Rc<Inode>>;

#[derive(Default)]
pub(super) struct Directory {
    pub(super) cached: Entries,
    pub(super) durable: Entries,
    /// Empty for the root.
    parent: Weak<Inode>,
    pub(super) origin: Option<Box<Origin>>,
}

impl Body {
    pub(super) fn file() -> Self {
        Self::File(RefCell::default())
    }

    pub(super) fn directory() -> Self {
        Self::Directory(RefCell::default())
    }
}

impl Inode {
    pub(super) fn new(number: u64, body: Body, mode: u32, now: Duration) -> Rc<Self> {
        let attributes = Attributes {
            mode: mode & 0o7777,
            created: now,
            accessed: now,
            modified: now,
            changed: now,
        };
        // No entry names the root, yet it is not deleted.
        let names = Cell::new((number == 1).into());
        Rc::new(Self {
            number,
            body,
            attributes: attributes.into(),
            names,
            locks: RefCell::default(),
            sync_errors: Cell::default(),
        })
    }

    pub(super) fn kind(&self) -> FileKind {
        match self.body {
            Body::File(_) => FileKind::File,
            Body::Directory(_) => FileKind::Directory,
            Body::Symlink(_) => FileKind::Symlink,
            Body::Socket => FileKind::Socket,
        }
    }

    pub(super) fn is_directory(&self) -> bool {
        self.kind() == FileKind::Directory
    }

    pub(super) fn content(&self) -> Result<RefMut<'_, Content>, Errno> {
        match &self.body {
            Body::File(content) => Ok(content.borrow_mut()),
            Body::Directory(_) => Err(Errno::EISDIR),
            _ => Err(Errno::EINVAL),
        }
    }

    pub(super) fn directory(&self) -> Result<RefMut<'_, Directory>, Errno> {
        match &self.body {
            Body::Directory(directory) => Ok(directory.borrow_mut()),
            _ => Err(Errno::ENOTDIR),
        }
    }

    pub(super) fn parent(&self) -> Option<Rc<Self>> {
        self.directory().ok()?.parent.upgrade()
    }

    /// This directory, and each one above it.
    pub(super) fn ancestry(self: &Rc<Self>) -> impl Iterator<Item = Rc<Self>> + use<> {
        std::iter::successors(Some(self.clone()), |directory| directory.parent())
    }

    /// Makes `name` in this directory lead to `target`, or to nothing, in the cache.
    pub(super) fn set_entry(self: &Rc<Self>, name: &[u8], target: Option<&Rc<Self>>) {
        let Ok(mut directory) = self.directory() else {
            return;
        };
        if let Some(old) = directory.cached.remove(name) {
            old.names.update(|names| names.saturating_sub(1));
        }
        if let Some(target) = target {
            directory.cached.insert(name.to_vec(), target.clone());
            target.names.update(|names| names + 1);
            if let Ok(mut child) = target.directory() {
                child.parent = Rc::downgrade(self);
            }
        }
    }

    pub(super) fn insert_durably(self: &Rc<Self>, name: &[u8], target: &Rc<Self>) {
        self.set_entry(name, Some(target));
        if let Ok(mut directory) = self.directory() {
            directory.durable.insert(name.to_vec(), target.clone());
        }
    }

    pub(super) fn forget_entries(&self) {
        if let Ok(mut directory) = self.directory() {
            directory
                .cached
                .values()
                .for_each(|child| child.names.set(0));
            *directory = Directory::default();
        }
    }

    /// This inode and all that its cached entries lead to, each once.
    pub(super) fn tree(self: &Rc<Self>) -> Vec<Rc<Self>> {
        let (mut found, mut seen, mut next) = (vec![self.clone()], BTreeSet::new(), 0);
        while let Some(inode) = found.get(next).cloned() {
            if let Ok(directory) = inode.directory() {
                found.extend(
                    directory
                        .cached
                        .values()
                        .filter(|child| seen.insert(child.number))
                        .cloned(),
                );
            }
            next += 1;
        }
        found
    }

    pub(super) fn stat(&self) -> Stat {
        let Attributes {
            mode,
            created,
            accessed,
            modified,
            changed,
        } = self.attributes.get();
        let mut links = self.names.get();
        let (size, blocks) = match &self.body {
            Body::File(content) => (content.borrow().cached.size, content.borrow().allocated()),
            // One link tells a program that the directories in it are not counted.
            Body::Directory(directory)
                if (directory.borrow().origin.as_ref()).is_some_and(|it| !it.is_listed) =>
            {
                (4096, 8)
            }
            Body::Directory(directory) => {
                links *= 2 + directory
                    .borrow()
                    .cached
                    .values()
                    .filter(|child| child.is_directory())
                    .count() as u64;
                (4096, 8)
            }
            Body::Symlink(target) => (target.len() as u64, 0),
            Body::Socket => (0, 0),
        };
        Stat {
            inode: self.number,
            kind: self.kind(),
            mode,
            links,
            size,
            blocks,
            created,
            accessed,
            modified,
            changed,
        }
    }
}
