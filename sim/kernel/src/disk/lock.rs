//! Advisory locks: `flock`, and `fcntl`'s two kinds of byte-range lock. They end with their process.

use std::ops::Range;
use std::task::Waker;

use super::FileId;
use crate::{Errno, Kernel, Waiters};

/// Whom a lock belongs to, which also decides what it conflicts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockOwner {
    /// `flock`: the open file. It conflicts only with others of its kind.
    Flock,
    /// `F_SETLK`: the process with this number, whichever file it uses.
    Process(i32),
    /// `F_OFD_SETLK`: the open file.
    OpenFile,
}

/// What a lock allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    /// Other shared locks.
    Shared,
    /// No other lock.
    Exclusive,
    /// Everything: asking for this releases the range.
    Unlocked,
}

/// A lock that is held or asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lock {
    /// Whose it is.
    pub owner: LockOwner,
    /// What it allows.
    pub mode: LockMode,
    /// The bytes that it covers. The whole file is `0..u64::MAX`.
    pub range: Range<u64>,
}

#[derive(Default)]
pub(super) struct Locks {
    held: Vec<(FileId, Lock)>,
    waiters: Waiters,
}

fn same_holder((one, held): &(FileId, Lock), other: FileId, owner: LockOwner) -> bool {
    held.owner == owner && (matches!(owner, LockOwner::Process(_)) || *one == other)
}

impl Locks {
    fn conflict(&self, file: FileId, wanted: &Lock) -> Option<Lock> {
        let others = self
            .held
            .iter()
            .filter(|held| !same_holder(held, file, wanted.owner));
        let conflicts = |held: &&Lock| {
            (held.owner == LockOwner::Flock) == (wanted.owner == LockOwner::Flock)
                && held.range.start < wanted.range.end
                && wanted.range.start < held.range.end
                && wanted.mode != LockMode::Unlocked
                && (held.mode == LockMode::Exclusive || wanted.mode == LockMode::Exclusive)
        };
        others.map(|(_, held)| held).find(conflicts).cloned()
    }

    /// Takes `range` out of the locks that this holder has.
    fn clear(&mut self, file: FileId, owner: LockOwner, range: &Range<u64>) {
        let own: Vec<_> = self
            .held
            .extract_if(.., |held| same_holder(held, file, owner))
            .collect();
        if !own.is_empty() {
            self.waiters.wake_all();
        }
        for (
            file,
            Lock {
                mode,
                range: Range { start, end },
                ..
            },
        ) in own
        {
            let remains = [start..end.min(range.start), start.max(range.end)..end];
            let remains = remains.into_iter().filter(|range| !range.is_empty());
            self.held
                .extend(remains.map(|range| (file, Lock { owner, mode, range })));
        }
    }

    pub(super) fn release(&mut self, file: FileId) {
        self.held.retain(|(holder, _)| *holder != file);
        self.waiters.wake_all();
    }
}

impl Kernel {
    /// Takes, changes or releases a lock. `EAGAIN` if another is in the way.
    pub fn lock(&mut self, file: FileId, lock: Lock) -> Result<(), Errno> {
        let open = self.storage.file(file)?;
        let mut locks = open.inode.locks.borrow_mut();
        match (lock.owner, lock.mode) {
            // Changing an flock is not atomic: the old one goes even if the new one is refused.
            (LockOwner::Flock, _) => locks.clear(file, lock.owner, &lock.range),
            (_, LockMode::Shared) if !open.flags.read => return Err(Errno::EBADF),
            (_, LockMode::Exclusive) if !open.flags.write => return Err(Errno::EBADF),
            _ => {}
        }
        if locks.conflict(file, &lock).is_some() {
            return Err(Errno::EAGAIN);
        }
        locks.clear(file, lock.owner, &lock.range);
        if lock.mode != LockMode::Unlocked {
            locks.held.push((file, lock));
        }
        Ok(())
    }

    /// `F_GETLK`: a lock that is in the way of `lock`.
    pub fn conflicting_lock(&mut self, file: FileId, lock: &Lock) -> Result<Option<Lock>, Errno> {
        Ok(self
            .storage
            .file(file)?
            .inode
            .locks
            .borrow()
            .conflict(file, lock))
    }

    /// Wakes `waker` when a lock on the inode of `file` is next released.
    pub fn watch_locks(&mut self, file: FileId, waker: &Waker) {
        if let Ok(open) = self.storage.file(file) {
            open.inode.locks.borrow_mut().waiters.add(waker);
        }
    }
}
