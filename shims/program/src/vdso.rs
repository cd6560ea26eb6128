//! The pages that every guest is given: a vDSO that reads simulated time without a stop, the code
//! with which it makes real calls for us, and their data.
//!
//! All guests and the run share one copy of the data, as only one of them runs at a time.

use std::arch::global_asm;
use std::fs::File;
use std::io::{self, Write};
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};
use seedbed_linux::PAGE;

/// Where a guest has them: the code, and then the data.
pub(crate) const CODE: usize = 0x2fff_0000_0000;
pub(crate) const DATA: usize = CODE + PAGE;
pub(crate) const DATA_BYTES: usize = size_of::<Data>().next_multiple_of(PAGE);
/// Where a stub finds its argument.
pub(crate) const ARGUMENT: usize = DATA + offset_of!(Data, argument);
/// So many readings make no stop. The next one does, so that a loop on the clock sees time pass.
const FREE_READINGS: u64 = 128;

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Clock {
    seconds: u64,
    nanos: u64,
    readings: u64,
}

#[repr(C)]
struct Data {
    /// The monotonic one, and the wall clock.
    clocks: [Clock; 2],
    argument: [u8; libc::PATH_MAX as usize],
}

global_asm!(
    include_str!("vdso.s"),
    page = const PAGE,
    wall = const size_of::<Clock>(),
    nanos = const offset_of!(Clock, nanos),
    readings = const offset_of!(Clock, readings),
    free_readings = const FREE_READINGS,
);

unsafe extern "C" {
    static seedbed_vdso: [u8; PAGE];
    static seedbed_vdso_call: u8;
    static seedbed_vdso_map_file: u8;
}

fn in_guest(symbol: *const u8) -> usize {
    CODE + (symbol.addr() - (&raw const seedbed_vdso).addr())
}

/// Makes the system call that the registers describe.
pub(crate) fn call_stub() -> usize {
    in_guest(&raw const seedbed_vdso_call)
}

/// The same for an `mmap`, of the file that [`ARGUMENT`] names, opened with the flags in `r8`. It
/// leaves the descriptor in `r8`, or the negated error.
pub(crate) fn map_file_stub() -> usize {
    in_guest(&raw const seedbed_vdso_map_file)
}

pub(crate) struct Vdso {
    file: File,
    /// It stays mapped until the run ends.
    data: *mut Data,
}

impl Vdso {
    pub(crate) fn new() -> io::Result<Self> {
        let mut file = File::from(memfd_create("vdso", MemfdFlags::CLOEXEC)?);
        // SAFETY: the section is constant, and is padded to a page.
        file.write_all(unsafe { &seedbed_vdso })?;
        file.set_len((PAGE + DATA_BYTES) as u64)?;
        let (anywhere, protection) = (std::ptr::null_mut(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: it replaces no mapping.
        match unsafe {
            libc::mmap(
                anywhere,
                DATA_BYTES,
                protection,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                PAGE as i64,
            )
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            data => Ok(Self {
                file,
                data: data.cast(),
            }),
        }
    }

    pub(crate) fn descriptor(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    pub(crate) fn set_clocks(&self, (monotonic, wall): (Duration, Duration)) {
        let clock = |time: Duration| Clock {
            seconds: time.as_secs(),
            nanos: time.subsec_nanos().into(),
            readings: 0,
        };
        // SAFETY: the data is mapped, and every guest is stopped.
        unsafe { (*self.data).clocks = [clock(monotonic), clock(wall)] };
    }

    /// How often each clock has been read since they were set.
    pub(crate) fn readings(&self) -> [u64; 2] {
        // SAFETY: the data is mapped, and every guest is stopped.
        let [monotonic, wall] = unsafe { (*self.data).clocks };
        [
            monotonic.readings.min(FREE_READINGS),
            wall.readings.min(FREE_READINGS),
        ]
    }

    /// Puts `bytes` at [`ARGUMENT`], with a zero after them.
    pub(crate) fn set_argument(&self, bytes: &[u8]) {
        // SAFETY: the data is mapped, and every guest is stopped.
        let argument = unsafe { &mut (*self.data).argument };
        argument[..bytes.len()].copy_from_slice(bytes);
        argument[bytes.len()] = 0;
    }
}
