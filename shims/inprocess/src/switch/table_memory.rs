//! The memory of the table of sites: one file without a name, which a test gives to all its workers.

use std::cell::Cell;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::sync::LazyLock;

use crate::globals::unswapped;
use crate::raw;

pub(super) const ADDRESS: usize = 0x2300_0000_0000;
pub(super) const SIZE: usize = 16 << 20;

unswapped! {
    /// Once it is mapped: the file, unless this worker has memory of its own.
    static MAPPED: Cell<Option<Option<RawFd>>> = Cell::new(None);
}

/// Call it in the test. `None` if the host refuses, and each worker then decodes for itself.
pub(crate) fn table_file() -> Option<RawFd> {
    static FILE: LazyLock<Option<File>> = LazyLock::new(|| {
        // SAFETY: the limit is a local, the name is a C string, and the descriptor is new.
        let file = unsafe {
            let mut limit: libc::rlimit = std::mem::zeroed();
            libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit);
            // Going past it would raise a signal.
            (limit.rlim_cur >= SIZE as u64).then_some(())?;
            let descriptor = libc::memfd_create(c"seedbed-sites".as_ptr(), libc::MFD_CLOEXEC);
            (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?
        };
        file.set_len(SIZE as u64).ok().map(|()| file)
    });
    FILE.as_ref().map(File::as_raw_fd)
}

/// Call it in a worker, before it forks.
pub(crate) fn reserve(file: Option<RawFd>) {
    let protection = (libc::PROT_READ | libc::PROT_WRITE) as usize;
    let backing = file.map_or(libc::MAP_ANONYMOUS, |_| 0);
    let flags = libc::MAP_SHARED | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE | backing;
    let args = [
        ADDRESS,
        SIZE,
        protection,
        flags as usize,
        file.unwrap_or(-1) as usize,
    ];
    // SAFETY: `MAP_FIXED_NOREPLACE` cannot disturb memory that is in use.
    let address = unsafe { raw::syscall(libc::SYS_mmap, args) };
    MAPPED.set((address as usize == ADDRESS).then_some(file));
}

pub(super) fn is_mapped() -> bool {
    MAPPED.get().is_some()
}

/// Keeps other workers' processes out until this one ends, however it does. Says whether it could.
pub(super) fn lock() -> bool {
    let Some(file) = MAPPED.get().flatten() else {
        return true;
    };
    let whole = libc::flock {
        l_type: libc::F_WRLCK as i16,
        l_whence: 0,
        l_start: 0,
        l_len: 0,
        l_pid: 0,
    };
    let args = [
        file as usize,
        libc::F_SETLKW as usize,
        &raw const whole as usize,
    ];
    // SAFETY: the argument is valid for the call.
    unsafe { raw::syscall(libc::SYS_fcntl, args) == 0 }
}
