//! An open file or directory on a node's disk.

use std::cell::RefCell;

use seedbed_kernel::{
    DirEntry, Errno, FileId, FileKind, Lock, LockMode, LockOwner, SECTOR, try_with, with,
};

use crate::abi::IoVec;
use crate::guest::Answer;

pub(crate) struct File {
    pub(crate) id: FileId,
    pub(crate) inode: u64,
    pub(crate) kind: FileKind,
    /// Opened with `O_PATH`.
    pub(crate) is_only_a_path: bool,
    /// What `getdents` is going through.
    pub(crate) listing: RefCell<Vec<DirEntry>>,
}

impl File {
    pub(crate) fn new(id: FileId) -> Answer<Self> {
        let found = with(|kernel| kernel.stat_file(id))?;
        let flags = with(|kernel| kernel.file_flags(id).copied())?;
        Ok(Self {
            id,
            inode: found.inode,
            kind: found.kind,
            is_only_a_path: !flags.read && !flags.write,
            listing: RefCell::default(),
        })
    }

    pub(crate) fn is_off_disk(&self) -> bool {
        with(|kernel| kernel.off_disk(self.id)).is_some()
    }

    pub(crate) fn flags(&self) -> i32 {
        let flags = with(|kernel| kernel.file_flags(self.id).copied()).unwrap_or_default();
        let access = match (flags.read, flags.write) {
            (true, true) => libc::O_RDWR,
            (true, false) => libc::O_RDONLY,
            (false, true) => libc::O_WRONLY,
            (false, false) => libc::O_PATH,
        };
        access
            | if flags.append { libc::O_APPEND } else { 0 }
            | if flags.sync { libc::O_SYNC } else { 0 }
            | if flags.direct { libc::O_DIRECT } else { 0 }
    }

    /// Takes the flags that `F_SETFL` can change.
    pub(crate) fn set_flags(&self, bits: i32) {
        let _was_closed = with(|kernel| {
            kernel.file_flags(self.id).map(|flags| {
                flags.append = bits & libc::O_APPEND != 0;
                flags.direct = bits & libc::O_DIRECT != 0;
            })
        });
    }

    /// With `O_DIRECT`, each buffer must be whole sectors. The kernel sees only their total.
    pub(crate) fn check_buffer(&self, buffer: IoVec) -> Answer<()> {
        let is_aligned = (buffer.base | buffer.len).is_multiple_of(SECTOR as usize);
        if !is_aligned && buffer.len > 0 && self.flags() & libc::O_DIRECT != 0 {
            return Err(Errno::EINVAL);
        }
        Ok(())
    }

    /// Closing any descriptor of a file does this, even if a duplicate stays open.
    pub(crate) fn release_record_locks(&self, process: i32) {
        let none = Lock {
            owner: LockOwner::Process(process),
            mode: LockMode::Unlocked,
            range: 0..u64::MAX,
        };
        if !self.is_only_a_path {
            let _was_closed = with(|kernel| kernel.lock(self.id, none));
        }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        try_with(|kernel| kernel.close_file(self.id));
    }
}
