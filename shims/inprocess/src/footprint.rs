//! How much memory a run holds, and whose fault it is when that is too much.
//!
//! The heap is measured as it grows, by a count that depends only on the run, so a leak ends at the
//! same allocation each time. Mappings, the side heap and pages that are touched late show only in
//! the host's count. That is not exact, so it ends a run only well past the limit.

use std::cell::Cell;

use crate::fatal::{Fatal, end_run, own_limit};
use crate::globals::{GLOBALS, unswapped};
use crate::heap::{self, HEAPS, Heap, Shortage};
use crate::limits::LIMITS;
use crate::{host_limits, raw, reclaim};

/// About how many times the heap is measured on its way to the limit.
const STEPS: usize = 32;
/// More than the code, the first stack and a report's buffers come to.
const BASE: usize = 128 << 20;

unswapped! {
    static FOOTPRINT: Footprint = Footprint::new();
}

struct Footprint {
    /// How far the heap reached, and how much had been mapped, when each was last measured.
    heap_at: Cell<usize>,
    mapped_since: Cell<usize>,
    /// Whether the host has refused memory. If it does again, not even the words can be made.
    was_refused: Cell<bool>,
}

impl Footprint {
    const fn new() -> Self {
        Self {
            heap_at: Cell::new(0),
            mapped_since: Cell::new(0),
            was_refused: Cell::new(false),
        }
    }
}

fn limit() -> usize {
    match GLOBALS.ending.get() {
        false => LIMITS.get().memory as usize,
        true => usize::MAX,
    }
}

/// The most that has been in memory at once, by the host's count.
fn resident() -> usize {
    // SAFETY: all zeros is a valid `rusage`, and it stays valid for the call.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        raw::syscall(
            libc::SYS_getrusage,
            [libc::RUSAGE_SELF as usize, &raw mut usage as usize],
        );
        usage.ru_maxrss as usize * 1024
    }
}

/// Makes room in `heap` for a block of `size` bytes, or ends the run.
#[cold]
pub(crate) fn extend(heap: &Heap, size: usize) {
    if heap.is_the_runs() {
        heap_has_grown();
    } else {
        before_mapping(size + heap::STEP);
    }
    match heap.extend(size) {
        Ok(()) => {}
        Err(Shortage::Addresses) => heap_is_full(),
        Err(Shortage::HostRefused) => refused("the heap", size),
    }
}

fn heap_has_grown() {
    let (footprint, extent) = (&FOOTPRINT, HEAPS[0].extent());
    if extent - footprint.heap_at.get() >= limit().max(extent) / STEPS {
        footprint.heap_at.set(extent);
        before_touching(0);
    }
}

/// Ends the run unless its heap has room for `bytes` more.
pub(crate) fn before_touching(bytes: usize) {
    if heap_holds_over(limit().saturating_sub(bytes)) {
        end()
    }
}

fn heap_holds_over(room: usize) -> bool {
    let heap = &HEAPS[0];
    // The first two are quicker, and can only be too high.
    heap.extent() > room && heap.small_blocks() + resident() > room && heap.held() > room
}

/// Called before `bytes` are mapped, or added to the side heap.
pub(crate) fn before_mapping(bytes: usize) {
    let footprint = &FOOTPRINT;
    let mapped = footprint.mapped_since.take().saturating_add(bytes);
    if mapped < limit() / STEPS {
        footprint.mapped_since.set(mapped);
    } else if resident() > limit().saturating_add(limit() / 8 + BASE) {
        end()
    }
}

/// For the timer, which comes at no fixed point and so goes last.
pub(crate) fn is_far_too_large() -> bool {
    heap_holds_over(limit().saturating_add(limit() / 8))
        || resident() > limit().saturating_add(limit() / 4 + 2 * BASE)
}

/// Ends a run that holds more than its limit.
pub(crate) fn end() -> ! {
    blame(limit())
}

fn blame(limit: usize) -> ! {
    let mebibytes = limit >> 20;
    if HEAPS[1].held() > resident() / 2 {
        own_limit(format_args!(
            "Seedbed's own records (output, logs, the history and its checker) took the run past \
             {mebibytes} MiB of memory; raise the limit, or print and record less"
        ))
    } else if reclaim::kept() > limit / 2 {
        own_limit(format_args!(
            "the memory of a process that has ended is kept if it is small, or if the test or \
             another node still uses some, and that took the run past {mebibytes} MiB; raise the \
             limit, or restart less often"
        ))
    }
    end_run(Fatal::OutOfMemory(limit as u64))
}

/// Ends a run whose heap has used up its addresses.
fn heap_is_full() -> ! {
    if limit().saturating_add(reclaim::returned()) < heap::CAPACITY {
        end()
    }
    own_limit(format_args!(
        "a run's heap has addresses for {} GiB, and they are used up",
        heap::CAPACITY >> 30
    ))
}

/// Ends a run that the host has refused memory: `for_heap` bytes of a heap, or a mapping.
pub(crate) fn refused(what: &str, for_heap: usize) -> ! {
    if FOOTPRINT.was_refused.replace(true) {
        end_run(Fatal::OutOfMemory(resident() as u64))
    }
    let used = resident().max(HEAPS[0].extent() + for_heap);
    match host_limits::on_memory() {
        // Otherwise it is stacks and reservations that took the addresses, and they cost nothing.
        Some((host, _)) if used >= host as usize / 3 => blame(limit().min(host as usize)),
        Some((host, command)) => own_limit(format_args!(
            "the host refused addresses for {what}, though the run holds only {} MiB. All nodes \
             share one process, which `{command}` holds to {} MiB; raise it",
            used >> 20,
            host >> 20
        )),
        None if used > limit() => end(),
        None => own_limit(format_args!(
            "the host refused memory for {what}. All nodes share one process, and each thread \
             takes two mappings; raise `vm.max_map_count`, or allow overcommit"
        )),
    }
}
