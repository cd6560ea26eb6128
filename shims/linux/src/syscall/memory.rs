//! Anonymous memory. The real kernel provides it, at addresses that follow the seed.

use crate::globals::GLOBALS;
use crate::guest::{Answer, Call, Errno};
use crate::memory_file::MemoryFile;

pub(crate) const PAGE: usize = 4096;

#[inline]
pub(crate) fn serve(call: &Call) -> Option<Answer> {
    Some(match call.number {
        libc::SYS_mmap if call.int(3) & libc::MAP_ANONYMOUS != 0 => map(call, None),
        libc::SYS_mremap if !GLOBALS.aside.get() => remap(call),
        libc::SYS_munmap
        | libc::SYS_mprotect
        | libc::SYS_madvise
        | libc::SYS_brk
        | libc::SYS_mremap => call.pass_through(),
        libc::SYS_mlock..=libc::SYS_munlockall | libc::SYS_mlock2 => Ok(0),
        _ => return None,
    })
}

/// An address for `len` bytes that nothing has had before.
fn place(len: usize) -> Answer {
    let start = GLOBALS.next_mapping.get();
    let end = len
        .checked_next_multiple_of(PAGE)
        .and_then(|len| start.checked_add(len));
    GLOBALS.next_mapping.set(
        end.filter(|end| *end < 0x5000_0000_0000)
            .ok_or(Errno(libc::ENOMEM))?,
    );
    Ok(start)
}

/// Maps the pages of `file`, or fresh ones.
pub(super) fn map(call: &Call, file: Option<&MemoryFile>) -> Answer {
    let is_placed =
        GLOBALS.aside.get() || call.int(3) & (libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE) != 0;
    let (address, placing) = if is_placed {
        (call.word(0), 0)
    } else {
        (place(call.word(1))?, libc::MAP_FIXED_NOREPLACE)
    };
    let (source, descriptor, offset) = file.map_or((libc::MAP_ANONYMOUS, usize::MAX, 0), |file| {
        (0, file.descriptor(), call.word(5))
    });
    let args = [
        address,
        call.word(1),
        call.word(2),
        (call.int(3) | placing | source) as usize,
        descriptor,
        offset,
    ];
    // SAFETY: the program chose the address, or `MAP_FIXED_NOREPLACE` keeps it from disturbing any.
    unsafe { Call::new(libc::SYS_mmap, args) }.pass_through()
}

fn remap(call: &Call) -> Answer {
    if call.int(3) != libc::MREMAP_MAYMOVE {
        return call.pass_through();
    }
    let flags = (libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED) as usize;
    let args = [
        call.word(0),
        call.word(1),
        call.word(2),
        flags,
        place(call.word(2))?,
        0,
    ];
    // SAFETY: the program allowed the move, and nothing is at the new address.
    unsafe { Call::new(libc::SYS_mremap, args) }.pass_through()
}
