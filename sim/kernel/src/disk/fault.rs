//! The faults of a disk, other than power loss. Any number can be in force at once, and they last
//! through restarts.
//!
//! Damage shows at once, as if the cache had just dropped the pages that would hide it.

use std::time::Duration;

use super::inode::Inode;
use super::sectors::SECTOR;
use super::{Follow, Place};
use crate::{Errno, EventKind, FaultId, Kernel, Latency, NodeId, Purpose, Ratio};

const READ_ERROR: Purpose = Purpose::named("disk.read-error");
const WRITE_ERROR: Purpose = Purpose::named("disk.write-error");
const SYNC_ERROR: Purpose = Purpose::named("disk.sync-error");
const SHORT_WRITE: Purpose = Purpose::named("disk.short-write");
const MISDIRECTION: Purpose = Purpose::named("disk.misdirection");
const SLOWNESS: Purpose = Purpose::named("disk.slowness");
const BIT_ROT: Purpose = Purpose::named("disk.bit-rot");
/// The size of a disk that no fault fills.
const CAPACITY: u64 = 1 << 40;

/// Something that goes wrong with a disk. One [`FaultId`] may begin several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DiskFault {
    /// This share of reads fails with `EIO`.
    ReadError(Ratio),
    /// This share of changes to files and directories fails with `EIO`, and changes nothing.
    WriteError(Ratio),
    /// This share of syncs fails with `EIO`. What a file's sync covered is then never written,
    /// though reads still show it and the next sync succeeds.
    SyncError(Ratio),
    /// This share of writes takes only some of the bytes.
    ShortWrite(Ratio),
    /// This share of writes lands a whole number of sectors away, in the same file.
    MisdirectedWrite(Ratio),
    /// The disk has this much space left, and then gives `ENOSPC`. Deleting files makes room.
    Full {
        /// In bytes.
        free: u64,
    },
    /// Each call and each sync takes this much longer.
    Slow(Latency),
    /// Once: one bit of durable data flips.
    BitRot {
        /// The file, or a directory above it. `None` is any file that the node has written.
        under: Option<Vec<u8>>,
    },
    /// Once: the disk is replaced by an empty one.
    Wipe,
}

/// Picks out the rate of one kind of fault.
macro_rules! rate_of {
    ($kind:ident) => {
        |fault| match fault {
            DiskFault::$kind(rate) => Some(*rate),
            _ => None,
        }
    };
}

pub(super) struct Active {
    id: FaultId,
    fault: DiskFault,
    /// How many sectors were in use when it began.
    used_before: u64,
}

impl Kernel {
    /// Puts `fault` in force on `node` until [`end_disk_fault`](Self::end_disk_fault), or carries
    /// it out if it happens once.
    pub fn begin_disk_fault(&mut self, id: FaultId, node: NodeId, fault: DiskFault) {
        match fault {
            DiskFault::BitRot { under } => self.rot(id, node, under.as_deref()),
            DiskFault::Wipe => {
                // More than the root and `/tmp`.
                if self.disk(node).root.tree().len() > 2 {
                    self.land(id);
                }
                self.format(node);
                self.record(
                    node,
                    EventKind::Damage,
                    0,
                    format_args!("its disk is wiped"),
                );
            }
            fault => {
                let used_before = self.used_sectors(node);
                self.disk(node).faults.push(Active {
                    id,
                    fault,
                    used_before,
                });
            }
        }
    }

    /// Ends every disk fault that was begun as `id`.
    pub fn end_disk_fault(&mut self, id: FaultId) {
        for disk in self.storage.disks.iter_mut().flatten() {
            disk.faults.retain(|active| active.id != id);
        }
    }

    /// Whether one of the faults that have a `rate` strikes now. If so, it has landed.
    fn strikes(
        &mut self,
        node: NodeId,
        purpose: Purpose,
        rate: impl Fn(&DiskFault) -> Option<Ratio>,
    ) -> bool {
        let faults = self.disk(node).faults.iter();
        let rates: Vec<_> = faults
            .filter_map(|active| Some((active.id, rate(&active.fault)?)))
            .collect();
        let struck = rates
            .into_iter()
            .find(|(id, rate)| self.world.hits(*id, node, purpose, *rate));
        struck.map(|(id, _)| self.land(id)).is_some()
    }

    fn fail(&mut self, node: NodeId, what: &str, error: Errno) -> Result<(), Errno> {
        self.record(
            node,
            EventKind::Damage,
            error.0 as u64,
            format_args!("{what} fails: {error}"),
        );
        Err(error)
    }

    pub(super) fn read_error(&mut self, node: NodeId) -> Result<(), Errno> {
        if self.strikes(node, READ_ERROR, rate_of!(ReadError)) {
            self.fail(node, "a read", Errno::EIO)
        } else {
            Ok(())
        }
    }

    pub(super) fn write_error(&mut self, node: NodeId) -> Result<(), Errno> {
        if self.strikes(node, WRITE_ERROR, rate_of!(WriteError)) {
            self.fail(node, "a write", Errno::EIO)
        } else {
            Ok(())
        }
    }

    pub(super) fn sync_error(&mut self, node: NodeId) -> Result<(), Errno> {
        if self.strikes(node, SYNC_ERROR, rate_of!(SyncError)) {
            Err(Errno::EIO)
        } else {
            Ok(())
        }
    }

    fn used_sectors(&mut self, node: NodeId) -> u64 {
        let tree = self.disk(node).root.tree();
        tree.iter()
            .map(|inode| inode.content().map_or(0, |content| content.used()))
            .sum()
    }

    /// The fault that leaves the least room, and how many sectors that is.
    fn tightest_limit(&mut self, node: NodeId) -> Option<(u64, FaultId)> {
        let capacity = |active: &Active| match active.fault {
            DiskFault::Full { free } => Some((active.used_before + free / SECTOR, active.id)),
            _ => None,
        };
        let (capacity, id) = self.disk(node).faults.iter().filter_map(capacity).min()?;
        Some((capacity.saturating_sub(self.used_sectors(node)), id))
    }

    /// `statvfs`: the size of the disk of `node` and the space left on it, in bytes.
    pub fn disk_space(&mut self, node: NodeId) -> (u64, u64) {
        let free = match self.tightest_limit(node) {
            Some((free, _)) => free * SECTOR,
            None => CAPACITY.saturating_sub(self.used_sectors(node) * SECTOR),
        };
        (CAPACITY, free.min(CAPACITY))
    }

    pub(super) fn need_sectors(&mut self, node: NodeId, count: u64) -> Result<(), Errno> {
        let Some((_, id)) = self.tightest_limit(node).filter(|(free, _)| *free < count) else {
            return Ok(());
        };
        self.land(id);
        self.fail(node, "a write", Errno::ENOSPC)
    }

    /// How many of `len` bytes a write at `offset` takes.
    pub(super) fn writable_len(
        &mut self,
        node: NodeId,
        inode: &Inode,
        offset: u64,
        mut len: usize,
    ) -> Result<usize, Errno> {
        if let Some((free, id)) = self.tightest_limit(node) {
            let fitting = inode.content()?.fitting(offset, len, free);
            if fitting < len {
                self.land(id);
            }
            len = fitting;
        }
        if len == 0 {
            self.fail(node, "a write", Errno::ENOSPC)?;
        }
        if len > 1 && self.strikes(node, SHORT_WRITE, rate_of!(ShortWrite)) {
            len -= 1 + self.choose(node, SHORT_WRITE, len as u64 - 1) as usize;
        }
        Ok(len)
    }

    /// Where a write lands instead of at `offset`, in a file of `size` bytes.
    pub(super) fn misdirection(
        &mut self,
        node: NodeId,
        offset: u64,
        len: u64,
        size: u64,
    ) -> Option<u64> {
        let last = (size.max(offset + len) - len - offset % SECTOR) / SECTOR;
        if last == 0 || !self.strikes(node, MISDIRECTION, rate_of!(MisdirectedWrite)) {
            return None;
        }
        let other = self.choose(node, MISDIRECTION, last);
        let landed = (other + u64::from(other >= offset / SECTOR)) * SECTOR + offset % SECTOR;
        self.record(
            node,
            EventKind::Damage,
            landed,
            format_args!("a write for {offset} lands at {landed}"),
        );
        Some(landed)
    }

    /// Draws how much longer than usual the faults make the next call on the disk of `node` take.
    pub fn disk_slowness(&mut self, node: NodeId) -> Duration {
        let disk = self
            .storage
            .disks
            .get(node.index())
            .and_then(Option::as_ref);
        let mut delay = Duration::ZERO;
        for active in disk.map_or(&[][..], |disk| &disk.faults) {
            if let DiskFault::Slow(extra) = active.fault {
                self.world.faults.land(active.id);
                delay = delay.saturating_add(extra.draw(&mut self.world, node, SLOWNESS));
            }
        }
        delay
    }

    fn rot(&mut self, id: FaultId, node: NodeId, under: Option<&[u8]>) {
        let Ok(top) = self.inode_at(Place::new(node, under.unwrap_or(b"/")), Follow::Yes) else {
            return;
        };
        let mut files = top.tree();
        files.retain(|inode| {
            inode.content().is_ok_and(|content| {
                content.durable.sectors.count() > 0 && (content.written || under.is_some())
            })
        });
        let file = files.get(self.choose(node, BIT_ROT, files.len() as u64) as usize);
        let Some((number, mut content)) =
            file.and_then(|file| Some((file.number, file.content().ok()?)))
        else {
            return;
        };
        let indices: Vec<u64> = content.durable.sectors.indices().collect();
        let index = indices[self.choose(node, BIT_ROT, indices.len() as u64) as usize];
        let bit = self.choose(
            node,
            BIT_ROT,
            8 * (content.durable.size - index * SECTOR).min(SECTOR),
        );
        let clean = content.cached.sectors.get(index) == content.durable.sectors.get(index);
        let offset = index * SECTOR + bit / 8;
        content.durable.sectors.edit(index)[bit as usize / 8] ^= 1 << (bit % 8);
        if clean && offset < content.cached.size {
            content.cached.sectors.edit(index)[bit as usize / 8] ^= 1 << (bit % 8);
        }
        self.land(id);
        self.record(
            node,
            EventKind::Damage,
            offset,
            format_args!("a bit flips in byte {offset} of inode {number}"),
        );
    }
}
