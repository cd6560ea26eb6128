//! `flock`, and the byte-range locks of `fcntl`.

use std::io::SeekFrom;

use seedbed_kernel::{Errno, FileId, Lock, LockMode, LockOwner, with};

use crate::abi::Flock;
use crate::call::Call;
use crate::descriptor::file::File;
use crate::guest::Answer;
use crate::wait::Wait;

/// Whether waiting for `lock` would close a circle of processes that wait for record locks.
fn would_deadlock(call: &Call, file: FileId, lock: &Lock) -> bool {
    /// Linux's limit.
    const LONGEST_CIRCLE: usize = 10;
    let holder = |file, lock: &Lock| match with(|kernel| kernel.conflicting_lock(file, lock)) {
        Ok(Some(Lock {
            owner: LockOwner::Process(id),
            ..
        })) => Some(id),
        _ => None,
    };
    let next = |id: &i32| {
        let (file, lock) = call
            .system()
            .neighbour(*id)?
            .awaited_lock
            .borrow()
            .clone()?;
        holder(file, &lock)
    };
    let mut chain = std::iter::successors(holder(file, lock), next).take(LONGEST_CIRCLE);
    chain.any(|id| id == call.process().id)
}

fn take(call: &Call, file: &File, lock: Lock, waits: bool) -> Answer {
    let is_own = waits && matches!(lock.owner, LockOwner::Process(_));
    let attempt = |waker: &_| match with(|kernel| kernel.lock(file.id, lock.clone())) {
        Err(Errno::EAGAIN) if is_own && would_deadlock(call, file.id, &lock) => {
            Some(Err(Errno(libc::EDEADLK)))
        }
        Err(Errno::EAGAIN) if waits => {
            with(|kernel| kernel.watch_locks(file.id, waker));
            None
        }
        done => Some(done.map(|()| 0)),
    };
    let awaited = &call.process().awaited_lock;
    if is_own {
        awaited.replace(Some((file.id, lock.clone())));
    }
    let answer = call.until(Wait::FileLock, None, attempt);
    if is_own {
        awaited.take();
    }
    answer.unwrap_or(Err(Errno::EAGAIN))
}

pub(super) fn whole(call: &Call, file: &File, operation: i32) -> Answer {
    let mode = match operation & !libc::LOCK_NB {
        libc::LOCK_SH => LockMode::Shared,
        libc::LOCK_EX => LockMode::Exclusive,
        libc::LOCK_UN => LockMode::Unlocked,
        _ => return Err(Errno::EINVAL),
    };
    take(
        call,
        file,
        Lock {
            owner: LockOwner::Flock,
            mode,
            range: 0..u64::MAX,
        },
        operation & libc::LOCK_NB == 0,
    )
}

pub(super) fn record(call: &Call, file: &File) -> Answer {
    let (command, asked) = (call.int(1), call.ptr::<Flock>(2).read()?);
    let mode = match asked.kind.into() {
        libc::F_RDLCK => LockMode::Shared,
        libc::F_WRLCK => LockMode::Exclusive,
        libc::F_UNLCK => LockMode::Unlocked,
        _ => return Err(Errno::EINVAL),
    };
    let origin = match asked.whence.into() {
        libc::SEEK_SET => 0,
        libc::SEEK_CUR => with(|kernel| kernel.seek(file.id, SeekFrom::Current(0)))?,
        libc::SEEK_END => with(|kernel| kernel.stat_file(file.id))?.size,
        _ => return Err(Errno::EINVAL),
    };
    let start = origin
        .checked_add_signed(asked.start)
        .ok_or(Errno::EINVAL)?;
    let end = if asked.len == 0 {
        u64::MAX
    } else {
        start.checked_add_signed(asked.len).ok_or(Errno::EINVAL)?
    };
    let owner = if command >= libc::F_OFD_GETLK {
        LockOwner::OpenFile
    } else {
        LockOwner::Process(call.process().id)
    };
    let only_asks = matches!(command, libc::F_GETLK | libc::F_OFD_GETLK);
    if owner == LockOwner::OpenFile && asked.pid != 0
        || command == libc::F_GETLK && mode == LockMode::Unlocked
    {
        return Err(Errno::EINVAL);
    }
    let lock = Lock {
        owner,
        mode,
        range: start.min(end)..start.max(end),
    };
    if !only_asks {
        return take(
            call,
            file,
            lock,
            matches!(command, libc::F_SETLKW | libc::F_OFD_SETLKW),
        );
    }
    let answer = match with(|kernel| kernel.conflicting_lock(file.id, &lock))? {
        None => Flock {
            kind: libc::F_UNLCK as i16,
            ..asked
        },
        Some(Lock { owner, mode, range }) => Flock {
            kind: if mode == LockMode::Shared {
                libc::F_RDLCK
            } else {
                libc::F_WRLCK
            } as i16,
            whence: libc::SEEK_SET as i16,
            start: range.start as i64,
            len: if range.end == u64::MAX {
                0
            } else {
                (range.end - range.start) as i64
            },
            pid: if let LockOwner::Process(id) = owner {
                id
            } else {
                -1
            },
            ..asked
        },
    };
    call.ptr(2).write(answer).map(|()| 0)
}
