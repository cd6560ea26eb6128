//! From a path to an inode, as `path_resolution(7)` has it.

use std::fmt;
use std::rc::Rc;

use super::FileId;
use super::inode::{Body, Inode};
use crate::{Errno, Kernel, NodeId};

const MAX_SYMLINKS: u32 = 40;
const MAX_NAME: usize = 255;
const MAX_PATH: usize = 4095;

/// A path on a node's disk.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    /// Whose disk.
    pub node: NodeId,
    /// The open directory that a relative path starts from. `None` is the root.
    pub base: Option<FileId>,
    /// The path.
    pub path: &'a [u8],
}

impl<'a> Place<'a> {
    /// `path`, from the root of the disk of `node`.
    pub fn new(node: NodeId, path: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self {
            node,
            base: None,
            path: path.as_ref(),
        }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.escape_ascii().fmt(f)
    }
}

/// What to do if a path ends in a symbolic link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Follow {
    /// Go to where it points.
    Yes,
    /// Stop at the link.
    No,
}

/// Where a path ends: a name in a directory, which may or may not exist.
pub(super) struct Found {
    pub(super) directory: Rc<Inode>,
    /// Empty for the root.
    pub(super) name: Vec<u8>,
    pub(super) inode: Option<Rc<Inode>>,
    /// The path ends in a slash, so only a directory will do.
    pub(super) slash: bool,
}

impl Found {
    /// Whether the name is an entry, and not the root, `.` or `..`.
    pub(super) fn is_entry(&self) -> bool {
        !matches!(&self.name[..], b"" | b"." | b"..")
    }

    pub(super) fn existing(&self) -> Result<Rc<Inode>, Errno> {
        match &self.inode {
            None => Err(Errno::ENOENT),
            Some(inode) if self.slash && !inode.is_directory() => Err(Errno::ENOTDIR),
            Some(inode) => Ok(inode.clone()),
        }
    }
}

struct Walk {
    root: Rc<Inode>,
    symlinks: u32,
}

impl Walk {
    fn along(&mut self, base: Rc<Inode>, path: &[u8], follow: Follow) -> Result<Found, Errno> {
        let start = match path {
            [] => return Err(Errno::ENOENT),
            _ if path.len() > MAX_PATH => return Err(Errno::ENAMETOOLONG),
            [b'/', ..] => self.root.clone(),
            _ => base,
        };
        let mut found = Found {
            directory: start.clone(),
            name: Vec::new(),
            inode: Some(start),
            slash: false,
        };
        for name in path
            .split(|byte| *byte == b'/')
            .filter(|name| !name.is_empty())
        {
            let directory = self.through_symlink(found)?.existing()?;
            directory.directory()?;
            let inode = match name {
                b"." => Some(directory.clone()),
                b".." => Some(directory.parent().unwrap_or_else(|| directory.clone())),
                _ if name.len() > MAX_NAME => return Err(Errno::ENAMETOOLONG),
                _ => directory.child(name)?,
            };
            found = Found {
                directory,
                name: name.to_vec(),
                inode,
                slash: false,
            };
        }
        if follow == Follow::Yes {
            found = self.through_symlink(found)?;
        }
        found.slash |= path.ends_with(b"/");
        Ok(found)
    }

    fn through_symlink(&mut self, found: Found) -> Result<Found, Errno> {
        let Some(Body::Symlink(target)) = found.inode.as_ref().map(|inode| &inode.body) else {
            return Ok(found);
        };
        self.symlinks += 1;
        if self.symlinks > MAX_SYMLINKS {
            return Err(Errno::ELOOP);
        }
        self.along(found.directory.clone(), target, Follow::Yes)
    }
}

impl Kernel {
    pub(super) fn find(&mut self, place: Place<'_>, follow: Follow) -> Result<Found, Errno> {
        if place.path.contains(&0) {
            return Err(Errno::EINVAL);
        }
        let root = self.disk(place.node).root.clone();
        let base = match place.base.filter(|_| !place.path.starts_with(b"/")) {
            Some(base) => self.storage.file(base)?.inode.clone(),
            None => root.clone(),
        };
        Walk { root, symlinks: 0 }.along(base, place.path, follow)
    }

    /// The inode at `place`. A trailing slash follows a link, whatever `follow` says.
    pub(super) fn inode_at(
        &mut self,
        place: Place<'_>,
        follow: Follow,
    ) -> Result<Rc<Inode>, Errno> {
        let follow = if place.path.ends_with(b"/") {
            Follow::Yes
        } else {
            follow
        };
        self.find(place, follow)?.existing()
    }

    /// `realpath`: the absolute path of `place`, without links, `.` or `..`.
    pub fn canonical_path(&mut self, place: Place<'_>) -> Result<Vec<u8>, Errno> {
        let found = self.find(place, Follow::Yes)?;
        let inode = found.existing()?;
        let (lowest, mut names) = if inode.is_directory() {
            (inode, Vec::new())
        } else {
            (found.directory, vec![found.name])
        };
        for (child, parent) in lowest.ancestry().zip(lowest.ancestry().skip(1)) {
            let entries = &parent.directory()?.cached;
            let (name, _) = entries
                .iter()
                .find(|(_, entry)| Rc::ptr_eq(entry, &child))
                .ok_or(Errno::ENOENT)?;
            names.push(name.clone());
        }
        names.reverse();
        Ok([b"/".to_vec(), names.join(&b'/')].concat())
    }
}
