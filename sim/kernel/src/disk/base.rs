//! The tree that a disk begins with, which is read only as far as the node looks.
//!
//! A name is taken from the base when a path first leads to it, and is then an inode like any
//! other. A file keeps only the sectors that are written, so many runs can share one base.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use super::content::Content;
use super::inode::{Body, Inode};
use super::{FileId, OpenFlags, Place};
use crate::{Errno, Kernel, NodeId, hash_bytes};

/// A tree that never changes. Its paths are absolute and lead through no link. The root is empty.
pub trait Base {
    /// What is at `path`.
    fn entry(&self, path: &[u8]) -> Option<BaseEntry>;

    /// What is in the directory at `path`.
    fn names(&self, path: &[u8]) -> BTreeSet<Vec<u8>>;
}

/// Something in a [`Base`].
#[derive(Clone)]
pub struct BaseEntry {
    /// What it is.
    pub body: BaseBody,
    /// Its permission bits.
    pub mode: u32,
    /// Since the Unix epoch.
    pub modified: Duration,
}

/// What a [`BaseEntry`] is.
#[derive(Clone)]
pub enum BaseBody {
    /// A regular file.
    File(Rc<dyn Original>),
    /// A directory.
    Directory,
    /// A symbolic link to this path.
    Symlink(Vec<u8>),
}

/// The bytes that a file begins with.
pub trait Original {
    /// How many there are.
    fn size(&self) -> u64;

    /// Fills `buffer`, which lies within them.
    fn read(&self, offset: u64, buffer: &mut [u8]);

    /// False for code and the like, which takes no time to read and meets no fault until the node
    /// changes it.
    fn is_on_disk(&self) -> bool;

    /// The host's file that holds just these bytes, if there is one.
    fn host_path(&self) -> Option<&[u8]> {
        None
    }
}

/// Text that a kernel makes up, as in `/proc`.
impl Original for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) {
        buffer.copy_from_slice(&self[offset as usize..][..buffer.len()]);
    }

    fn is_on_disk(&self) -> bool {
        false
    }
}

/// Where a directory lies in a base.
pub(super) struct Origin {
    base: Rc<dyn Base>,
    path: Vec<u8>,
    /// The names that the base has no more say in.
    taken: BTreeSet<Vec<u8>>,
    pub(super) is_listed: bool,
}

impl Origin {
    fn new(base: Rc<dyn Base>, path: Vec<u8>) -> Box<Self> {
        Box::new(Self {
            base,
            path,
            taken: BTreeSet::new(),
            is_listed: false,
        })
    }
}

impl Inode {
    /// The base, and the path in it, of what `name` in this directory has yet to be taken from.
    fn untaken(&self, name: &[u8]) -> Option<(Rc<dyn Base>, Vec<u8>)> {
        let directory = self.directory().ok()?;
        let origin = directory.origin.as_ref()?;
        (!origin.taken.contains(name))
            .then(|| (origin.base.clone(), [&origin.path, name].join(&b'/')))
    }

    fn note_taken(&self, name: &[u8]) {
        if let Some(origin) = self
            .directory()
            .ok()
            .as_mut()
            .and_then(|it| it.origin.as_mut())
        {
            origin.taken.insert(name.into());
        }
    }

    /// What `name` leads to in this directory.
    pub(super) fn child(self: &Rc<Self>, name: &[u8]) -> Result<Option<Rc<Self>>, Errno> {
        let own = self.directory()?.cached.get(name).cloned();
        Ok(own.or_else(|| self.take_from_base(name)))
    }

    fn take_from_base(self: &Rc<Self>, name: &[u8]) -> Option<Rc<Self>> {
        let (base, path) = self.untaken(name)?;
        let entry = base.entry(&path)?;
        // Looking at a file must not change the numbers of those that the node makes.
        let number = hash_bytes(&path) >> 16 | 1 << 48;
        let body = match entry.body {
            BaseBody::File(original) => Body::File(RefCell::new(Content::of(original))),
            BaseBody::Directory => Body::directory(),
            BaseBody::Symlink(target) => Body::Symlink(target),
        };
        let child = Self::new(number, body, entry.mode, entry.modified);
        self.insert_durably(name, &child);
        self.lay_over_base(name, &child);
        Some(child)
    }

    /// Lets the base show through `child`, if that is a directory.
    pub(super) fn lay_over_base(&self, name: &[u8], child: &Self) {
        if let (Some((base, path)), Ok(mut directory)) = (self.untaken(name), child.directory()) {
            directory.origin = Some(Origin::new(base, path));
        }
        self.note_taken(name);
    }

    /// Takes all that the base has in this directory, so that its entries can be gone through.
    pub(super) fn take_all_from_base(self: &Rc<Self>) -> Result<(), Errno> {
        let names = match &mut self.directory()?.origin {
            Some(origin) if !origin.is_listed => {
                origin.is_listed = true;
                origin.base.names(&origin.path)
            }
            _ => return Ok(()),
        };
        names.iter().try_for_each(|name| self.child(name).map(drop))
    }

    pub(super) fn is_empty(self: &Rc<Self>) -> Result<bool, Errno> {
        self.take_all_from_base()?;
        Ok(self.directory()?.cached.is_empty())
    }
}

impl Kernel {
    /// Lays the disk of `node`, which must be blank, over `base`.
    pub fn set_base(&mut self, node: NodeId, base: Rc<dyn Base>) {
        let root = self.disk(node).root.clone();
        let own = root.directory().map(|mut directory| {
            directory.origin = Some(Origin::new(base, Vec::new()));
            directory.cached.clone()
        });
        for (name, child) in own.unwrap_or_default() {
            root.lay_over_base(&name, &child);
        }
    }

    /// The bytes of `file`, if they are not on the disk and the node has not changed them.
    pub fn off_disk(&mut self, file: FileId) -> Option<Rc<dyn Original>> {
        self.storage
            .file(file)
            .ok()?
            .inode
            .content()
            .ok()?
            .off_disk()
    }

    /// Opens a file that has no name, for reading. `place` only labels it.
    pub fn open_original(&mut self, place: Place<'_>, original: Rc<dyn Original>) -> FileId {
        let body = Body::File(RefCell::new(Content::of(original)));
        let flags = OpenFlags {
            read: true,
            ..OpenFlags::default()
        };
        let inode = self.new_inode(place.node, body, 0o444);
        inode.names.set(1);
        self.add_open_file(place, inode, flags)
    }
}
