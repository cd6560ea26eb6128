//! The memory behind `malloc` during a run.
//!
//! Addresses are entropy: hashbrown seeds itself from them. glibc's would depend on the host's CPU
//! count and on what the simulator allocated while watching, so a run gets a heap of its own at an
//! address drawn from the seed, and watching gets another. With one OS thread there is no lock,
//! so a killed thread cannot leave one held.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use crate::globals::GLOBALS;
use crate::raw;
use crate::syscall::memory::PAGE;

/// The two heaps lie in consecutive regions of this size, starting with region `FIRST_REGION`.
const REGION_BITS: usize = 40;
const FIRST_REGION: usize = 0x20;
const CAPACITY: usize = 32 << 30;
/// Past this much, a heap asks for huge pages. A small run would only pay for clearing them.
const SMALL_PAGES: usize = 4 << 20;
const SMALL: usize = 1024;
/// Blocks this large come from the far end, in small pages, as much of one is often never used.
const LARGE: usize = 256 << 10;
const CLASSES: usize = SMALL / 16 + 4 * (CAPACITY.ilog2() - SMALL.ilog2()) as usize + 1;
const HEADER: usize = size_of::<Header>();

/// Stands just before the address that the caller was given.
#[derive(Clone, Copy)]
struct Header {
    class: u32,
    /// How far that address was moved up to align it.
    padding: u32,
}

pub(crate) struct Heap {
    top: Cell<usize>,
    end: Cell<usize>,
    /// For each size class, the last freed block, which holds the address of the one before.
    free: [Cell<usize>; CLASSES],
}

/// Sizes go up by 16 bytes to `SMALL`, then in four steps for each doubling.
#[inline]
fn class_of(size: usize) -> usize {
    if size <= SMALL {
        return size.div_ceil(16);
    }
    let doubling = (size - 1).ilog2();
    SMALL / 16 + 4 * (doubling - SMALL.ilog2()) as usize + (((size - 1) >> (doubling - 2)) - 3)
}

#[inline]
fn size_of_class(class: usize) -> usize {
    match class.checked_sub(SMALL / 16) {
        None => class * 16,
        Some(step) => ((SMALL / 4) << (step / 4)) * (4 + step % 4),
    }
}

/// Maps both heaps. `offset` moves the run's own within its region.
pub(crate) fn reserve(offset: usize) -> Result<(), std::io::Error> {
    for (index, heap) in GLOBALS.heaps.iter().enumerate() {
        let start = ((FIRST_REGION + index) << REGION_BITS) + offset;
        raw::map_at(start, CAPACITY)?;
        let advice = [
            start + SMALL_PAGES,
            CAPACITY / 2,
            libc::MADV_HUGEPAGE as usize,
        ];
        // SAFETY: the range was just mapped. The advice changes only speed, so it may be refused.
        unsafe { raw::syscall(libc::SYS_madvise, advice) };
        heap.top.set(start + 16);
        heap.end.set(start + CAPACITY);
    }
    Ok(())
}

impl Heap {
    pub(crate) const fn new() -> Self {
        Self {
            top: Cell::new(0),
            end: Cell::new(0),
            free: [const { Cell::new(0) }; CLASSES],
        }
    }

    /// Where new blocks come from, or `None` outside a run.
    #[inline]
    pub(crate) fn current() -> Option<&'static Self> {
        GLOBALS
            .isolated
            .get()
            .then(|| &GLOBALS.heaps[usize::from(GLOBALS.use_side_heap.get())])
    }

    /// The heap that `block` came from, or `None` if it is glibc's.
    #[inline]
    pub(crate) fn owning(block: *const c_void) -> Option<&'static Self> {
        let index = (block as usize >> REGION_BITS).wrapping_sub(FIRST_REGION);
        GLOBALS.heaps.get(index).filter(|_| GLOBALS.isolated.get())
    }

    /// A block of at least `size` bytes, or null. `align` is a power of two.
    #[inline]
    pub(crate) fn allocate(&self, size: usize, align: usize, zeroed: bool) -> *mut c_void {
        if size > CAPACITY / 2 || align > 1 << 30 {
            return ptr::null_mut();
        }
        let align = if align < 16 { 16 } else { align };
        let class = class_of(size + HEADER + (align - 16));
        let mut block = self.free[class].get();
        let reused = block != 0;
        if reused {
            // SAFETY: a block on a free list is ours, and its first word is the link.
            self.free[class].set(unsafe { *(block as *const usize) });
        } else {
            let (top, end, size) = (self.top.get(), self.end.get(), size_of_class(class));
            if size > end - top {
                return ptr::null_mut();
            } else if size < LARGE {
                block = self.top.replace(top + size);
            } else {
                block = end - size;
                self.end.set(block);
            }
        }
        let given = (block + align - 1) & !(align - 1);
        // SAFETY: the class has room for the header, the padding and `size` bytes.
        unsafe {
            *((given - HEADER) as *mut Header) = Header {
                class: class as u32,
                padding: (given - block) as u32,
            };
            if zeroed && reused {
                ptr::write_bytes(given as *mut u8, 0, size);
            }
        }
        given as *mut c_void
    }

    /// # Safety
    /// `given` is a live block of this heap.
    #[inline]
    pub(crate) unsafe fn release(&self, given: *mut c_void) {
        // SAFETY: `allocate` wrote the header, and every block has room for a link.
        unsafe {
            let header = *given.cast::<Header>().sub(1);
            let block = given as usize - header.padding as usize;
            *(block as *mut usize) = self.free[header.class as usize].replace(block);
        }
    }

    /// Gives back the pages of a large block that has been outgrown, as few will want its size again.
    ///
    /// # Safety
    /// `given` is a live block of one of the heaps, whose contents are not needed.
    pub(crate) unsafe fn discard_contents(given: *mut c_void) {
        // SAFETY: the caller vouches for the block, and only whole pages within it are named.
        unsafe {
            let start = (given as usize).next_multiple_of(PAGE);
            let end = (given as usize + Self::usable_size(given)) / PAGE * PAGE;
            if end >= start + LARGE {
                let advice = libc::MADV_DONTNEED as usize;
                raw::syscall(libc::SYS_madvise, [start, end - start, advice]);
            }
        }
    }

    /// # Safety
    /// `given` is a live block of one of the heaps.
    #[inline]
    pub(crate) unsafe fn usable_size(given: *mut c_void) -> usize {
        // SAFETY: `allocate` wrote the header.
        let header = unsafe { *given.cast::<Header>().sub(1) };
        size_of_class(header.class as usize) - HEADER - header.padding as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_gets_the_smallest_class_that_holds_it() {
        let edges = (11..35).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1]);
        for size in (1..20_000).chain(edges) {
            let class = class_of(size);
            assert!(class < CLASSES && size_of_class(class).is_multiple_of(16));
            assert!(
                size_of_class(class - 1) < size && size <= size_of_class(class),
                "{size}"
            );
        }
    }
}
