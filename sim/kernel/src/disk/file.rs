//! Open files. One refers to an inode, so it outlives renames and its last name.

use std::io::SeekFrom;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::inode::{Attributes, Body, Inode};
use super::sectors::SECTOR;
use super::{DirEntry, FileKind, Follow, Place, Stat, Storage};
use crate::rarity::Detail;
use crate::table::Key;
use crate::{Errno, Kernel, NodeId, NodeState, hash_bytes};

/// ext4's limit.
const MAX_SIZE: u64 = (16 << 40) - 4096;

/// Names an open file. Once it is closed or its process has ended, calls give `EBADF`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub(super) Key);

/// How to open a file. With neither `read` nor `write` it is opened as by `O_PATH`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpenFlags {
    /// It can be read.
    pub read: bool,
    /// It can be written.
    pub write: bool,
    /// `O_APPEND`.
    pub append: bool,
    /// `O_TRUNC`.
    pub truncate: bool,
    /// `O_CREAT`, with the mode of a new file. The caller applies any umask.
    pub create: Option<u32>,
    /// `O_EXCL`.
    pub exclusive: bool,
    /// `O_DIRECTORY`.
    pub directory: bool,
    /// `O_NOFOLLOW`.
    pub no_follow: bool,
    /// `O_SYNC` or `O_DSYNC`: a write is durable when it returns.
    pub sync: bool,
    /// `O_DIRECT`: offsets and lengths must be whole sectors. It makes nothing durable.
    pub direct: bool,
}

/// What a write did to the page cache.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Written {
    /// How many bytes it took.
    pub len: usize,
    /// The part of the file that must be synced before the write returns, if it has `O_SYNC`.
    pub to_sync: Option<Range<u64>>,
}

pub(super) struct OpenFile {
    pub(super) node: NodeId,
    pub(super) inode: Rc<Inode>,
    pub(super) flags: OpenFlags,
    position: u64,
    /// How many failed syncs it has reported: of its inode, and of its disk.
    pub(super) errors_seen: [u64; 2],
    /// Made by `O_TMPFILE` without `O_EXCL`, so that it can be given a name.
    pub(super) is_linkable: bool,
    /// The path that it was opened by, for the trace.
    pub(super) label: Rc<str>,
}

impl Storage {
    pub(super) fn file(&mut self, id: FileId) -> Result<&mut OpenFile, Errno> {
        self.files.get_mut(id.0).ok_or(Errno::EBADF)
    }

    /// The parts of an open file that a change needs, if it may be changed.
    fn writable(
        &mut self,
        id: FileId,
        otherwise: Errno,
    ) -> Result<(NodeId, Rc<Inode>, Rc<str>), Errno> {
        let file = self.file(id)?;
        file.flags
            .write
            .then(|| (file.node, file.inode.clone(), file.label.clone()))
            .ok_or(otherwise)
    }
}

impl OpenFlags {
    fn check_alignment(self, offset: u64, len: usize) -> Result<(), Errno> {
        if self.direct && len > 0 && !(offset | len as u64).is_multiple_of(SECTOR) {
            return Err(Errno::EINVAL);
        }
        Ok(())
    }
}

fn end_of(offset: u64, len: u64) -> Result<u64, Errno> {
    match offset.checked_add(len) {
        Some(end @ ..=MAX_SIZE) => Ok(end),
        Some(end) if i64::try_from(end).is_ok() => Err(Errno::EFBIG),
        _ => Err(Errno::EINVAL),
    }
}

impl Kernel {
    /// Opens a file or a directory for the process on the node of `place`.
    pub fn open(&mut self, place: Place<'_>, flags: OpenFlags) -> Result<FileId, Errno> {
        if self.state(place.node) != NodeState::Running {
            return Err(Errno::EBADF);
        }
        let only_new = flags.create.is_some() && flags.exclusive;
        let stops = match place.path.ends_with(b"/") {
            true => flags.create.is_some(),
            false => only_new || flags.no_follow,
        };
        let found = self.find(place, if stops { Follow::No } else { Follow::Yes })?;
        let inode = match (flags.create, &found.inode) {
            (Some(_), _) if found.slash && found.is_entry() => return Err(Errno::EISDIR),
            (Some(mode), None) => self.create(place, &found, Body::file(), mode)?,
            (Some(_), Some(_)) if only_new => return Err(Errno::EEXIST),
            _ => found.existing()?,
        };
        let accessed = flags.read || flags.write;
        match inode.kind() {
            FileKind::Directory if flags.write || flags.truncate || flags.create.is_some() => {
                return Err(Errno::EISDIR);
            }
            FileKind::Directory => {}
            _ if flags.directory => return Err(Errno::ENOTDIR),
            FileKind::Symlink if accessed => return Err(Errno::ELOOP),
            FileKind::Socket if accessed => return Err(Errno::ENXIO),
            FileKind::File if flags.truncate && found.inode.is_some() => {
                self.resize(place.node, &inode, &place.to_string(), 0)?
            }
            _ => {}
        }
        Ok(self.add_open_file(place, inode, flags))
    }

    /// `O_TMPFILE`: opens a new file that has no name, on the disk of the directory at `place`.
    pub fn open_unnamed(&mut self, place: Place<'_>, flags: OpenFlags) -> Result<FileId, Errno> {
        let (Some(mode), true) = (flags.create, flags.write) else {
            return Err(Errno::EINVAL);
        };
        self.inode_at(place, Follow::Yes)?.directory()?;
        self.need_sectors(place.node, 1)?;
        self.write_error(place.node)?;
        let inode = self.new_inode(place.node, Body::file(), mode);
        let file = self.add_open_file(place, inode, flags);
        self.storage.file(file)?.is_linkable = !flags.exclusive;
        Ok(file)
    }

    pub(super) fn add_open_file(
        &mut self,
        place: Place<'_>,
        inode: Rc<Inode>,
        flags: OpenFlags,
    ) -> FileId {
        let errors = [&inode.sync_errors, &self.disk(place.node).sync_errors];
        let file = OpenFile {
            errors_seen: errors.map(|errors| errors.get().before_opening()),
            is_linkable: false,
            node: place.node,
            inode,
            flags,
            position: 0,
            label: place.to_string().into(),
        };
        let file = FileId(self.storage.files.insert(file));
        self.disk(place.node).open_files.insert(file);
        file
    }

    /// Closes `file` and releases the locks that were taken through it. Closing makes nothing durable.
    pub fn close_file(&mut self, file: FileId) -> Result<(), Errno> {
        let closed = self.storage.files.remove(file.0).ok_or(Errno::EBADF)?;
        self.disk(closed.node).open_files.remove(&file);
        closed.inode.locks.borrow_mut().release(file);
        Ok(())
    }

    /// The flags of `file`, for `F_GETFL` and `F_SETFL`.
    pub fn file_flags(&mut self, file: FileId) -> Result<&mut OpenFlags, Errno> {
        Ok(&mut self.storage.file(file)?.flags)
    }

    /// Reads at `offset`, or at the file's position, which then moves.
    pub fn read_file(
        &mut self,
        file: FileId,
        offset: Option<u64>,
        buffer: &mut [u8],
    ) -> Result<usize, Errno> {
        let open = self.storage.file(file)?;
        if !open.flags.read {
            return Err(Errno::EBADF);
        }
        let (node, start) = (open.node, offset.unwrap_or(open.position));
        if start < open.inode.content()?.cached.size {
            open.flags.check_alignment(start, buffer.len())?;
        }
        let len = open.inode.content()?.cached.read(start, buffer);
        if len > 0 && open.inode.content()?.off_disk().is_none() {
            self.read_error(node)?;
        }
        if offset.is_none() {
            self.storage.file(file)?.position += len as u64;
        }
        Ok(len)
    }

    /// Writes at `offset`, or at the file's position, which then moves. As on Linux, a file opened
    /// to append is written at its end either way. Says how much was written. The sync of a
    /// file with `O_SYNC` takes no time.
    pub fn write_file(
        &mut self,
        file: FileId,
        offset: Option<u64>,
        bytes: &[u8],
    ) -> Result<usize, Errno> {
        let written = self.write_to_cache(file, offset, bytes)?;
        if written.to_sync.is_some() {
            self.sync_part_now(file, written.to_sync)?;
        }
        Ok(written.len)
    }

    /// Like [`write_file`](Self::write_file), but leaves any sync to a caller that can wait for it.
    pub fn write_to_cache(
        &mut self,
        file: FileId,
        offset: Option<u64>,
        bytes: &[u8],
    ) -> Result<Written, Errno> {
        let (node, inode, label) = self.storage.writable(file, Errno::EBADF)?;
        let OpenFile {
            flags, position, ..
        } = *self.storage.file(file)?;
        if bytes.is_empty() {
            return Ok(Written {
                len: 0,
                to_sync: None,
            });
        }
        let size = inode.content()?.cached.size;
        let start = if flags.append {
            size
        } else {
            offset.unwrap_or(position)
        };
        end_of(start, bytes.len() as u64)?;
        flags.check_alignment(start, bytes.len())?;
        self.write_error(node)?;
        let mut len = self.writable_len(node, &inode, start, bytes.len())?;
        if flags.direct {
            // A short write must leave the next one aligned.
            len = len.next_multiple_of(SECTOR as usize);
        }
        let (bytes, end) = (&bytes[..len], start + len as u64);
        let landed = self
            .misdirection(node, start, len as u64, size)
            .unwrap_or(start);
        inode.content()?.write(landed, bytes);
        if inode.content()?.has_many_versions() {
            let marks = self.marks_of_syncs(node, &inode);
            inode.content()?.forget_old_versions(&marks);
        }
        if landed != start && end > size {
            inode.content()?.resize(end);
        }
        let words = format_args!("writes {len} bytes at {start} of {label}");
        let detail = match end > size {
            true => Detail::Append {
                spans_sectors: start / SECTOR != (end - 1) / SECTOR,
            },
            false => Detail::Overwrite {
                is_at_start: start == 0,
            },
        };
        self.note_change(
            node,
            &inode,
            &label,
            detail,
            hash_bytes(bytes) ^ start.rotate_left(32) ^ inode.number,
            words,
        );
        if offset.is_none() {
            self.storage.file(file)?.position = end;
        }
        let to_sync = flags
            .sync
            .then(|| start.min(landed)..end.max(landed + len as u64));
        Ok(Written { len, to_sync })
    }

    /// `lseek`.
    pub fn seek(&mut self, file: FileId, to: SeekFrom) -> Result<u64, Errno> {
        let open = self.storage.file(file)?;
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(by) => open.position.checked_add_signed(by),
            SeekFrom::End(by) => open.inode.stat().size.checked_add_signed(by),
        };
        open.position = position
            .filter(|position| *position <= MAX_SIZE)
            .ok_or(Errno::EINVAL)?;
        Ok(open.position)
    }

    fn resize(&mut self, node: NodeId, inode: &Inode, label: &str, size: u64) -> Result<(), Errno> {
        end_of(0, size)?;
        self.write_error(node)?;
        let grows = size > inode.content()?.cached.size;
        inode.content()?.resize(size);
        self.note_change(
            node,
            inode,
            &label,
            Detail::Resize { grows },
            size,
            format_args!("sets the size of {label} to {size}"),
        );
        Ok(())
    }

    /// `ftruncate`. Growing leaves a hole, which takes no space.
    pub fn truncate(&mut self, file: FileId, size: u64) -> Result<(), Errno> {
        let (node, inode, label) = self.storage.writable(file, Errno::EINVAL)?;
        self.resize(node, &inode, &label, size)
    }

    /// `fallocate`: sets space aside for all of the file up to `offset + len`, and makes it that
    /// long unless `keep_size`.
    pub fn allocate(
        &mut self,
        file: FileId,
        offset: u64,
        len: u64,
        keep_size: bool,
    ) -> Result<(), Errno> {
        let (node, inode, label) = self.storage.writable(file, Errno::EBADF)?;
        if len == 0 {
            return Err(Errno::EINVAL);
        }
        let (end, before) = (end_of(offset, len)?, inode.stat());
        self.need_sectors(node, end.div_ceil(SECTOR).saturating_sub(before.blocks))?;
        if end > before.size && !keep_size {
            self.resize(node, &inode, &label, end)?;
        }
        let mut content = inode.content()?;
        content.reserved = content.reserved.max(end.div_ceil(SECTOR));
        Ok(())
    }

    /// `FALLOC_FL_PUNCH_HOLE`: makes a part of the file read as zeros, and frees its sectors,
    /// but for those that [`allocate`](Self::allocate) has set aside.
    pub fn punch_hole(&mut self, file: FileId, offset: u64, len: u64) -> Result<(), Errno> {
        let (node, inode, label) = self.storage.writable(file, Errno::EBADF)?;
        if len == 0 {
            return Err(Errno::EINVAL);
        }
        let end = end_of(offset, len)?;
        self.write_error(node)?;
        inode.content()?.clear(offset..end);
        let words = format_args!("clears {len} bytes at {offset} of {label}");
        let digest = offset.rotate_left(32) ^ len;
        self.note_change(node, &inode, &label, Detail::Clear, digest, words);
        Ok(())
    }

    /// `fstat`.
    pub fn stat_file(&mut self, file: FileId) -> Result<Stat, Errno> {
        Ok(self.storage.file(file)?.inode.stat())
    }

    /// `fchmod`.
    pub fn set_mode(&mut self, file: FileId, mode: u32) -> Result<(), Errno> {
        self.set_attributes(file, |attributes| attributes.mode = mode & 0o7777)
    }

    /// `futimens`. `None` leaves a time as it is.
    pub fn set_times(
        &mut self,
        file: FileId,
        accessed: Option<Duration>,
        modified: Option<Duration>,
    ) -> Result<(), Errno> {
        self.set_attributes(file, |attributes| {
            attributes.accessed = accessed.unwrap_or(attributes.accessed);
            attributes.modified = modified.unwrap_or(attributes.modified);
        })
    }

    fn set_attributes(
        &mut self,
        file: FileId,
        change: impl FnOnce(&mut Attributes),
    ) -> Result<(), Errno> {
        let open = self.storage.file(file)?;
        let (node, inode) = (open.node, open.inode.clone());
        let mut attributes = Attributes {
            changed: self.peek_clocks(node).1,
            ..inode.attributes.get()
        };
        change(&mut attributes);
        inode.attributes.set(attributes);
        Ok(())
    }

    /// The entries of an open directory, without `.` and `..`. As on ext4 their order is that of a
    /// hash, so a program that needs them sorted must sort them.
    pub fn read_directory(&mut self, file: FileId) -> Result<Vec<DirEntry>, Errno> {
        let open = self.storage.file(file)?;
        open.inode.take_all_from_base()?;
        let describe = |(name, inode): (&Vec<u8>, &Rc<Inode>)| DirEntry {
            name: name.clone(),
            inode: inode.number,
            kind: inode.kind(),
        };
        let mut entries: Vec<_> = open
            .inode
            .directory()?
            .cached
            .iter()
            .map(describe)
            .collect();
        entries.sort_by_cached_key(|entry| hash_bytes(&entry.name));
        Ok(entries)
    }
}
