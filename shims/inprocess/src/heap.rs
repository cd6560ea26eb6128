//! The memory behind `malloc` during a run.
//!
//! Addresses are entropy: hashbrown seeds itself from them. glibc's would depend on the host's CPU
//! count and on what the simulator allocated while watching, so a run gets a heap of its own at an
//! address drawn from the seed, and watching gets another. With one OS thread there is no lock,
//! so a killed thread cannot leave one held.

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use seedbed_linux::PAGE;

use crate::block::{self, FreeLists};
use crate::globals::{GLOBALS, unswapped};
use crate::raw;

/// The two heaps lie in consecutive regions of this size, starting with region `FIRST_REGION`.
const REGION_BITS: usize = 40;
const FIRST_REGION: usize = 0x20;
pub(crate) const CAPACITY: usize = 2 * block::LARGEST;
/// Past this much, a heap asks for huge pages. A small run would only pay for clearing them.
const SMALL_PAGES: usize = 4 << 20;
/// Blocks this large come from the far end, in small pages, as much of one is often never used.
pub(crate) const LARGE: usize = 256 << 10;
/// A heap looks at its limits, and maps more if it must, each time it has grown by this much.
pub(crate) const STEP: usize = 1 << 20;
const HUGE_PAGE: usize = 2 << 20;

unswapped! {
    /// The run's, and the one on the side.
    pub(crate) static HEAPS: [Heap; 2] = [Heap::new(), Heap::new()];
}

/// Why a heap cannot grow.
pub(crate) enum Shortage {
    Addresses,
    HostRefused,
}

pub(crate) struct Heap {
    start: Cell<usize>,
    top: Cell<usize>,
    end: Cell<usize>,
    /// How much more it may hand out before it must be extended.
    allowance: Cell<usize>,
    /// How much is mapped at each end.
    mapped: [Cell<usize>; 2],
    /// How much of its small blocks has gone back to the host.
    returned: Cell<usize>,
    pub(crate) free: FreeLists,
}

fn advise(start: usize, len: usize, on_huge_pages: i32) {
    // SAFETY: such advice changes no byte, and may be refused without harm.
    unsafe { raw::syscall(libc::SYS_madvise, [start, len, on_huge_pages as usize]) };
}

/// How much of the pages that `range` lies in has been touched.
pub(crate) fn touched(range: Range<usize>) -> usize {
    const STRIDE: usize = 1024;
    let in_stride = |from: usize| {
        let (mut flags, len) = ([0u8; STRIDE], (STRIDE * PAGE).min(range.end - from));
        // SAFETY: there is a flag for each page.
        unsafe { raw::syscall(libc::SYS_mincore, [from, len, flags.as_mut_ptr() as usize]) };
        flags.iter().filter(|flag| **flag & 1 != 0).count() * PAGE
    };
    let strides = (range.start / PAGE * PAGE..range.end).step_by(STRIDE * PAGE);
    strides.map(in_stride).sum()
}

/// Places both heaps. `offset` moves them within their regions.
///
/// If the host limits addresses, they are mapped as they grow, with every block in the same place.
pub(crate) fn reserve(offset: usize) {
    for (index, heap) in HEAPS.iter().enumerate() {
        let start = ((FIRST_REGION + index) << REGION_BITS) + offset;
        heap.start.set(start);
        heap.top.set(start + 16);
        heap.end.set(start + CAPACITY);
        if crate::host_limits::on_memory().is_none() && heap.map(start, CAPACITY).is_ok() {
            heap.mapped[0].set(CAPACITY);
        }
    }
}

impl Heap {
    const fn new() -> Self {
        Self {
            start: Cell::new(0),
            allowance: Cell::new(0),
            mapped: [Cell::new(0), Cell::new(0)],
            top: Cell::new(0),
            end: Cell::new(0),
            returned: Cell::new(0),
            free: FreeLists::new(),
        }
    }

    /// Where new blocks come from, or `None` outside a run.
    #[inline]
    pub(crate) fn current() -> Option<&'static Self> {
        GLOBALS
            .isolated
            .get()
            .then(|| &HEAPS[usize::from(GLOBALS.use_side_heap.get())])
    }

    /// The heap that `block` came from, or `None` if it is glibc's.
    #[inline]
    pub(crate) fn owning(block: *const c_void) -> Option<&'static Self> {
        let index = (block as usize >> REGION_BITS).wrapping_sub(FIRST_REGION);
        HEAPS.get(index).filter(|_| GLOBALS.isolated.get())
    }

    pub(crate) fn is_the_runs(&self) -> bool {
        ptr::eq(self, &HEAPS[0])
    }

    /// The bytes that have been handed out in small blocks, free ones too, and have not gone back.
    pub(crate) fn small_blocks(&self) -> usize {
        self.top.get() - self.start.get() - self.returned.get()
    }

    fn large_blocks(&self) -> usize {
        self.start.get() + CAPACITY - self.end.get()
    }

    pub(crate) fn extent(&self) -> usize {
        self.top.get() - self.start.get() + self.large_blocks()
    }

    /// Its small blocks, and the pages of its large ones that have been touched.
    #[inline(never)]
    pub(crate) fn held(&self) -> usize {
        self.small_blocks() + touched(self.end.get()..self.start.get() + CAPACITY)
    }

    /// Makes room for a block of `size` bytes and a step more.
    pub(crate) fn extend(&self, size: usize) -> Result<(), Shortage> {
        let (start, [low, high]) = (self.start.get(), &self.mapped);
        // Whole huge pages, as Linux gives one only if all of it is mapped.
        let small = (self.top.get() + LARGE + STEP).next_multiple_of(HUGE_PAGE) - start;
        let large = (self.large_blocks() + size + STEP).next_multiple_of(STEP);
        if small + large > CAPACITY {
            return Err(Shortage::Addresses);
        }
        let is_all_mapped = low.get() == CAPACITY;
        if !is_all_mapped {
            let gaps = [
                start + low.get()..start + small,
                start + CAPACITY - large..start + CAPACITY - high.get(),
            ];
            for (gap, mapped) in gaps.into_iter().zip([low, high]) {
                if !gap.is_empty() && self.map(gap.start, gap.len()).is_err() {
                    return Err(Shortage::HostRefused);
                }
                mapped.update(|len| len + gap.len());
            }
        }
        if let Some(past_the_middle @ 1..) = large.checked_sub(CAPACITY / 2) {
            advise(
                start + CAPACITY - large,
                past_the_middle,
                libc::MADV_NOHUGEPAGE,
            );
        }
        self.allowance.set(size + STEP);
        Ok(())
    }

    fn map(&self, from: usize, len: usize) -> Result<(), std::io::Error> {
        raw::map_at(from, len)?;
        let (start, middle) = (self.start.get(), self.start.get() + CAPACITY / 2);
        for (part, advice) in [
            (
                from.max(start + SMALL_PAGES)..middle.min(from + len),
                libc::MADV_HUGEPAGE,
            ),
            // A host that gives huge pages unasked would make untouched bytes count.
            (from.max(middle)..from + len, libc::MADV_NOHUGEPAGE),
        ] {
            if !part.is_empty() {
                advise(part.start, part.len(), advice);
            }
        }
        Ok(())
    }

    /// Fresh zeros, which nothing has had before. `extend` must make room for them, or not return.
    #[inline]
    pub(crate) fn carve(&self, size: usize, extend: fn(&Self, usize)) -> usize {
        if size > self.allowance.get() {
            extend(self, size);
        }
        self.allowance.update(|left| left - size);
        if size < LARGE {
            return self.top.replace(self.top.get() + size);
        }
        self.end.update(|end| end - size);
        self.end.get()
    }

    /// Notes that `pages`, wherever they lie, have gone back to the host.
    pub(crate) fn note_returned(&self, pages: &Range<usize>) {
        if (self.start.get()..self.top.get()).contains(&pages.start) {
            self.returned.update(|bytes| bytes + pages.len());
        }
    }
}
