//! The blocks that `malloc` gives: their sizes, their headers and the lists of free ones.

use std::cell::Cell;
use std::ffi::c_void;

/// No block is larger.
pub(crate) const LARGEST: usize = 16 << 30;
const SMALL: usize = 1024;
const CLASSES: usize = SMALL / 16 + 4 * (LARGEST.ilog2() + 1 - SMALL.ilog2()) as usize + 1;
/// A block's memory begins and ends this much before its address and its size say.
pub(crate) const HEADER: usize = size_of::<Header>();

/// Stands just before the address that the caller was given.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub(crate) class: u16,
    /// The number of the arena that it came from, or 0.
    pub(crate) arena: u16,
    /// How far that address was moved up to align it.
    pub(crate) padding: u32,
}

impl Header {
    /// # Safety
    /// `given` is a live block of one of the heaps.
    #[inline(always)]
    pub(crate) unsafe fn of(given: *mut c_void) -> Self {
        // SAFETY: it was written when the block was given out.
        unsafe { *((given as usize - HEADER) as *const Self) }
    }

    #[inline(always)]
    pub(crate) fn usable_size(self) -> usize {
        size_of_class(self.class as usize) - HEADER - self.padding as usize
    }
}

/// For each size class, the last freed block, which holds the address of the one before.
pub(crate) struct FreeLists([Cell<usize>; CLASSES]);

impl FreeLists {
    pub(crate) const fn new() -> Self {
        Self([const { Cell::new(0) }; CLASSES])
    }

    #[inline(always)]
    pub(crate) fn pop(&self, class: usize) -> Option<usize> {
        let block = self.0[class].get();
        if block == 0 {
            return None;
        }
        // SAFETY: a block on a free list is ours, and its first word is the link.
        self.0[class].set(unsafe { *(block as *const usize) });
        Some(block)
    }

    /// # Safety
    /// `given` is a live block with this header, and is not used again.
    #[inline(always)]
    pub(crate) unsafe fn push(&self, given: *mut c_void, header: Header) {
        let block = given as usize - header.padding as usize;
        // SAFETY: every block has room for a link.
        unsafe { *(block as *mut usize) = self.0[header.class as usize].replace(block) };
    }
}

/// Sizes go up by 16 bytes to `SMALL`, then in four steps for each doubling.
#[inline]
pub(crate) fn class_of(size: usize) -> usize {
    if size <= SMALL {
        return size.div_ceil(16);
    }
    let doubling = (size - 1).ilog2();
    SMALL / 16 + 4 * (doubling - SMALL.ilog2()) as usize + (((size - 1) >> (doubling - 2)) - 3)
}

#[inline]
pub(crate) fn size_of_class(class: usize) -> usize {
    match class.checked_sub(SMALL / 16) {
        None => class * 16,
        Some(step) => ((SMALL / 4) << (step / 4)) * (4 + step % 4),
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
