//! The test's own way onto a disk, past its faults and whether or not the node is up.

use std::rc::Rc;

use super::inode::{Body, Inode};
use super::journal::{Edit, Subject};
use super::{Follow, Place};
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
            let target = Some(self.new_inode(node, body, mode));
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
        Ok(inode.directory()?.cached.keys().cloned().collect())
    }
}
