//! Gives the memory of ended processes back to the host.
//!
//! The test may still hold something that such a process allocated. So the pages are made to fault,
//! and a run that touches one is made again, keeping all. No address is used twice, so that is the
//! same run.

use std::cell::{Cell, Ref, RefCell};
use std::ops::Range;

use seedbed_linux::PAGE;

use crate::aside::on_side_heap;
use crate::globals::unswapped;
use crate::heap::{HEAPS, touched};
use crate::limits::LIMITS;
use crate::raw;

/// What a run's process exits with if it has touched memory that was given back.
pub(crate) const NEEDS_IT_AGAIN: i32 = 77;
/// Less is not worth the risk of a second run.
const LEAST: usize = 16 << 20;
/// Each splits a mapping, and Linux allows a process 65,530 of those by default.
const MOST_RANGES: usize = 8_192;

unswapped! {
    static ENDED: Ended = Ended {
        waiting: RefCell::new(Vec::new()),
        waiting_bytes: Cell::new(0),
        returned: RefCell::new(Vec::new()),
        returned_bytes: Cell::new(0),
        kept_bytes: Cell::new(0),
    };
}

struct Ended {
    waiting: RefCell<Vec<Range<usize>>>,
    waiting_bytes: Cell<usize>,
    /// In order, and with no two that touch. Only their whole pages have gone.
    returned: RefCell<Vec<Range<usize>>>,
    returned_bytes: Cell<usize>,
    /// What cannot be given back.
    kept_bytes: Cell<usize>,
}

fn whole_pages(range: &Range<usize>) -> Range<usize> {
    range.start.next_multiple_of(PAGE)..range.end / PAGE * PAGE
}

/// Takes the memory of a process that never runs again.
pub(crate) fn give_back(ranges: Vec<Range<usize>>) {
    let bytes = ENDED.waiting_bytes.get() + ranges.iter().map(Range::len).sum::<usize>();
    ENDED.waiting_bytes.set(bytes);
    on_side_heap(|| {
        ENDED.waiting.borrow_mut().extend(ranges);
        let limits = LIMITS.get();
        if !limits.keeps_ended_memory && bytes >= LEAST.min(limits.memory as usize / 8) {
            ENDED.waiting_bytes.set(0);
            ENDED.waiting.take().into_iter().for_each(unmap);
        }
    });
}

fn unmap(range: Range<usize>) {
    let mut returned = ENDED.returned.borrow_mut();
    let first = returned.partition_point(|it| it.end < range.start);
    let neighbours = first..returned.partition_point(|it| it.start <= range.end);
    if neighbours.is_empty() && returned.len() >= MOST_RANGES {
        return note_kept(touched(range));
    }
    let join = |all: Range<usize>, it: &Range<usize>| all.start.min(it.start)..all.end.max(it.end);
    let joined = returned[neighbours.clone()]
        .iter()
        .fold(range.clone(), join);
    // A page that it shares with a neighbour can now go too.
    let whole = whole_pages(&joined);
    let pages =
        whole.start.max(range.start / PAGE * PAGE)..whole.end.min(range.end.next_multiple_of(PAGE));
    returned.splice(neighbours, [joined]);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED;
    let args = [pages.start, pages.len(), 0, flags as usize, usize::MAX, 0];
    // SAFETY: only the ended process had these pages, and a touch of one ends the run.
    if !pages.is_empty() && unsafe { raw::syscall(libc::SYS_mmap, args) } > 0 {
        HEAPS[0].note_returned(&pages);
        ENDED.returned_bytes.update(|bytes| bytes + pages.len());
    }
}

/// Notes that an ended process leaves `bytes` which stay until the run ends.
pub(crate) fn note_kept(bytes: usize) {
    ENDED.kept_bytes.update(|kept| kept + bytes);
}

/// About how much of the run's memory is that of ended processes.
pub(crate) fn kept() -> usize {
    let waiting = |all: Ref<'_, Vec<_>>| all.iter().cloned().map(touched).sum();
    ENDED.kept_bytes.get() + ENDED.waiting.try_borrow().map_or(0, waiting)
}

/// How much has been given back.
pub(crate) fn returned() -> usize {
    ENDED.returned_bytes.get()
}

/// Ends the run's process if the fault at `address` is in memory that was given back.
pub(crate) fn claim_fault(address: usize) {
    let returned = ENDED.returned.try_borrow();
    if returned.is_ok_and(|all| all.iter().any(|range| range.contains(&address))) {
        raw::exit_now(NEEDS_IT_AGAIN)
    }
}
