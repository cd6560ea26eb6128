//! Mappings. The real kernel provides them, at addresses that follow the seed.

use std::cell::Cell;

use seedbed_kernel::Errno;
use seedbed_linux::{Answer, PAGE};

use crate::globals::{GLOBALS, unswapped};
use crate::raw_call::RawCall;
use crate::state::isolation;
use crate::{arena, fatal, footprint, raw};

const NO_MEMORY: Errno = Errno(libc::ENOMEM);
const FIRST_MAPPING: usize = 0x3000_0000_0000;
const LAST_MAPPING: usize = 0x5000_0000_0000;
/// No request for more than this is granted, on any host.
const LARGEST_MAPPING: usize = 0x2000_0000_0000;

unswapped! {
    static NEXT_MAPPING: Cell<usize> = Cell::new(0);
}

pub(crate) fn begin_at(offset: usize) {
    NEXT_MAPPING.set(FIRST_MAPPING + offset);
}

/// Carries out a call on memory. An `mmap` shows the real file with `descriptor`, or else zeros.
pub(crate) fn change(call: &RawCall, descriptor: Option<usize>) -> Answer {
    match call.number() {
        libc::SYS_mmap => map(call, descriptor),
        libc::SYS_mremap if !GLOBALS.aside.get() => remap(call),
        libc::SYS_mprotect => protect(call),
        // Whether Linux knows these depends on how it was built.
        libc::SYS_madvise
            if (libc::MADV_MERGEABLE..=libc::MADV_NOHUGEPAGE).contains(&call.int(2)) =>
        {
            Ok(0)
        }
        _ => call.pass_through(),
    }
}

/// An address for `len` bytes that nothing has had before.
fn place(len: usize) -> Answer {
    if len > LARGEST_MAPPING {
        return Err(NO_MEMORY);
    }
    footprint::before_mapping(len);
    let start = NEXT_MAPPING.get();
    NEXT_MAPPING.set(start + len.next_multiple_of(PAGE));
    if NEXT_MAPPING.get() >= LAST_MAPPING {
        fatal::own_limit(format_args!(
            "Seedbed uses no address twice, and the run has mapped {} TiB in all",
            LARGEST_MAPPING >> 40
        ))
    }
    Ok(start)
}

/// The program must not see a refusal that another host would not have made.
fn granted(answer: Answer, what: &str) -> Answer {
    if answer == Err(NO_MEMORY) && !GLOBALS.aside.get() {
        footprint::refused(what, 0)
    }
    answer
}

fn protect(call: &RawCall) -> Answer {
    let answer = call.pass_through();
    // The same error says that nothing is mapped there, and then `msync` gives it too.
    let probe = [call.word(0), call.word(1), libc::MS_ASYNC as usize];
    // SAFETY: with this flag the call does nothing.
    if answer.is_err() && unsafe { raw::syscall(libc::SYS_msync, probe) } == 0 {
        return granted(answer, "a stack or a mapping");
    }
    answer
}

/// Maps the pages of `file`, or fresh ones.
fn map(call: &RawCall, file: Option<usize>) -> Answer {
    // As on a machine that has set none aside.
    if call.int(3) & libc::MAP_HUGETLB != 0 {
        return Err(NO_MEMORY);
    }
    let is_placed =
        GLOBALS.aside.get() || call.int(3) & (libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE) != 0;
    let (address, placing) = if is_placed {
        (call.word(0), 0)
    } else {
        (place(call.word(1))?, libc::MAP_FIXED_NOREPLACE)
    };
    // Neither the host's free memory nor its limit on locked pages has a say.
    let flags = call.int(3) & !libc::MAP_LOCKED | libc::MAP_NORESERVE;
    let (source, descriptor, offset) = file.map_or((libc::MAP_ANONYMOUS, usize::MAX, 0), |file| {
        (0, file, call.word(5))
    });
    let args = [
        address,
        call.word(1),
        call.word(2),
        (flags | placing | source) as usize,
        descriptor,
        offset,
    ];
    // SAFETY: the program chose the address, or `MAP_FIXED_NOREPLACE` keeps it from disturbing any.
    let answer = unsafe { RawCall::new(libc::SYS_mmap, args) }.pass_through();
    if is_placed {
        answer
    } else if flags & libc::MAP_STACK == 0 {
        let start = granted(answer, "a mapping")?;
        if file.is_none() {
            arena::note_mapping(start..start + call.word(1).next_multiple_of(PAGE));
        }
        Ok(start)
    } else {
        let stack = (granted(answer, "a thread's stack")?, call.word(1));
        isolation().stacks.newest.set(Some(stack));
        answer
    }
}

fn remap(call: &RawCall) -> Answer {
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
    granted(
        unsafe { RawCall::new(libc::SYS_mremap, args) }.pass_through(),
        "a mapping",
    )
}
