//! The test's own way onto a disk, past its faults and whether or not the node is up.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::inode::{Attributes, Body, Inode};
use super::journal::{Edit, Subject};
use super::{BaseBody, BaseEntry, Follow, Place};
use crate::{Errno, EventKind, Kernel, NodeId, hash_bytes};

impl Kernel {
    /// What is at `path`, made as `body` if need be, with the directories above it. All are durable.
    fn provide(&mut self, node: NodeId, path: &[u8], body: Body) -> Result<Rc<Inode>, Errno> {
        if let Some(slash @ 1..) = path.iter().rposition(|byte| *byte == b'/') {
            self.provide(node, &path[..slash], Body::directory())?;
        }
        let found = self.find(Place::new(node, path), Follow::Yes)?;
        if found.inode.is_none() {
            let mode = if matches!(body, Body::File(_)) {
                0o644
            } else {
                0o755
            };
            let made = self.new_inode(node, body, mode);
            found.directory.lay_over_base(&found.name, &made);
            let target = Some(made);
            self.disk(node).journal.apply(vec![Edit {
                directory: found.directory.clone(),
                name: found.name.clone(),
                target,
            }]);
        }
        let journal = &mut self.disk(node).journal;
        journal.make_durable(
            journal.mark(),
            [Subject::Name(found.directory.number, found.name)],
        );
        self.inode_at(Place::new(node, path), Follow::Yes)
    }

    /// Puts a durable directory on the disk of `node`, with those above it.
    pub fn load_directory(&mut self, node: NodeId, path: &[u8]) -> Result<(), Errno> {
        self.provide(node, path, Body::directory())?
            .directory()
            .map(drop)
    }

    /// Puts a durable file on the disk of `node`, with the directories above it.
    pub fn load_file(&mut self, node: NodeId, path: &[u8], bytes: &[u8]) -> Result<(), Errno> {
        let inode = self.provide(node, path, Body::file())?;
        let mut content = inode.content()?;
        content.resize(0);
        content.write(0, bytes);
        let mark = content.mark();
        content.make_durable(mark);
        content.written = false;
        let words = format_args!("is given {}", path.escape_ascii());
        self.record(
            node,
            EventKind::Write,
            hash_bytes(bytes) ^ hash_bytes(path),
            words,
        );
        Ok(())
    }

    /// The bytes of a file, as a process on `node` would read them now.
    pub fn copy_file_out(&mut self, node: NodeId, path: &[u8]) -> Result<Vec<u8>, Errno> {
        let inode = self.inode_at(Place::new(node, path), Follow::Yes)?;
        let image = &inode.content()?.cached;
        let mut bytes = vec![0; u32::try_from(image.size).or(Err(Errno::EFBIG))? as usize];
        image.read(0, &mut bytes);
        Ok(bytes)
    }

    /// The names in a directory on the disk of `node`, sorted.
    pub fn copy_names_out(&mut self, node: NodeId, path: &[u8]) -> Result<Vec<Vec<u8>>, Errno> {
        let inode = self.inode_at(Place::new(node, path), Follow::Yes)?;
        inode.take_all_from_base()?;
        Ok(inode.directory()?.cached.keys().cloned().collect())
    }

    /// All that is on the disk of `node` now, by path, but for sockets and the files that are
    /// [off the disk](Self::off_disk). Nothing is taken from its base.
    pub fn copy_tree_out(&mut self, node: NodeId) -> BTreeMap<Vec<u8>, BaseEntry> {
        let (mut tree, mut unread) = (
            BTreeMap::new(),
            vec![(vec![], self.disk(node).root.clone())],
        );
        while let Some((path, inode)) = unread.pop() {
            let body = match &inode.body {
                Body::File(content) if content.borrow().off_disk().is_none() => {
                    BaseBody::File(Rc::new(content.borrow().cached.clone()))
                }
                Body::Directory(directory) => {
                    for (name, child) in &directory.borrow().cached {
                        unread.push(([&path[..], name].join(&b'/'), child.clone()));
                    }
                    BaseBody::Directory
                }
                Body::Symlink(target) => BaseBody::Symlink(target.clone()),
                Body::File(_) | Body::Socket => continue,
            };
            let Attributes { mode, modified, .. } = inode.attributes.get();
            tree.insert(
                path,
                BaseEntry {
                    body,
                    mode,
                    modified,
                },
            );
        }
        tree
    }
}
