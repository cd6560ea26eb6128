//! The file of this executable, for its symbols and its code.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::AsRawFd;

use crate::raw;

/// Far from where a run's own mappings go, which it must not move.
const ADDRESS: usize = 0x2400_0000_0000;

pub(crate) struct OwnFile(&'static [u8]);

/// Call it on the host.
pub(crate) fn map() -> io::Result<OwnFile> {
    let file = File::open("/proc/self/exe")?;
    let (length, descriptor) = (file.metadata()?.len() as usize, file.as_raw_fd() as usize);
    let (protection, flags) = (libc::PROT_READ as usize, libc::MAP_PRIVATE as usize);
    // SAFETY: Linux lets nobody write to a running executable, and the address is only a hint.
    unsafe {
        let address = raw::syscall(
            libc::SYS_mmap,
            [ADDRESS, length, protection, flags, descriptor],
        );
        raw::check(address)?;
        Ok(OwnFile(std::slice::from_raw_parts(
            address as *const u8,
            length,
        )))
    }
}

impl Deref for OwnFile {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0
    }
}

impl Drop for OwnFile {
    fn drop(&mut self) {
        // SAFETY: whatever was borrowed from the mapping was borrowed from this.
        unsafe { raw::syscall(libc::SYS_munmap, [self.0.as_ptr() as usize, self.0.len()]) };
    }
}
