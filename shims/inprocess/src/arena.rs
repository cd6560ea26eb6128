//! The memory that a large process has for itself, so that it can be given back when that ends.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use seedbed_kernel::peek;

use crate::aside::on_side_heap;
use crate::block::{FreeLists, HEADER};
use crate::globals::{GLOBALS, unswapped};
use crate::heap::{HEAPS, Heap, LARGE};
use crate::reclaim;

/// Until a process has taken this much fresh memory it shares the run's, which is warm.
const SHARED_AT_FIRST: usize = 128 << 10;
/// Small blocks are cut from pieces of the heap of this size.
const CHUNK: usize = LARGE - (16 << 10);

unswapped! {
    /// By number, from 1.
    static ARENAS: RefCell<Vec<&'static Arena>> = RefCell::new(Vec::new());
}
unswapped! {
    /// That of the running thread, if it belongs to a process node.
    static RUNNING: Cell<Option<&'static ProcessMemory>> = Cell::new(None);
}

pub(crate) struct Arena {
    pub(crate) number: u16,
    pub(crate) free: FreeLists,
    /// What is left of the newest chunk.
    unused: Cell<(usize, usize)>,
    /// All that it has, with neighbours joined where they came in a row.
    ranges: RefCell<Vec<Range<usize>>>,
}

/// Where a process's memory comes from.
#[derive(Default)]
pub(crate) struct ProcessMemory {
    arena: Cell<Option<&'static Arena>>,
    taken_from_the_run: Cell<usize>,
}

impl ProcessMemory {
    /// Call it when one of the process's threads is about to run, and [`leave`] afterwards.
    #[inline]
    pub(crate) fn enter(&'static self) {
        RUNNING.set(Some(self));
    }

    /// Where `fresh` more bytes are to come from, which may be the reason to open an arena.
    fn arena_for(&self, fresh: usize) -> Option<&'static Arena> {
        let taken = &self.taken_from_the_run;
        taken.update(|bytes| bytes.saturating_add(fresh));
        if self.arena.get().is_none() && taken.get() > SHARED_AT_FIRST {
            self.arena.set(on_side_heap(open));
        }
        self.arena.get()
    }

    /// Call it once the process has ended.
    pub(crate) fn give_back(&self) {
        reclaim::note_kept(self.taken_from_the_run.get().min(SHARED_AT_FIRST));
        if let Some(arena) = self.arena.get() {
            reclaim::give_back(arena.ranges.take());
        }
    }
}

#[inline]
pub(crate) fn leave() {
    RUNNING.set(None);
}

/// What Seedbed allocates on a process's thread may outlive the process.
#[inline]
fn is_in_the_program() -> bool {
    GLOBALS.serving.get().is_none() && !GLOBALS.is_unswitched.get() && peek(|_| ()).is_some()
}

/// The arena that a block of the run's heap would now come from.
#[inline(always)]
pub(crate) fn current() -> Option<&'static Arena> {
    RUNNING.get()?.arena.get().filter(|_| is_in_the_program())
}

/// The same for a block of `size` fresh bytes.
#[inline]
pub(crate) fn for_fresh(size: usize) -> Option<&'static Arena> {
    let memory = RUNNING.get().filter(|_| is_in_the_program())?;
    memory.arena_for(size)
}

/// `None` once the numbers are used up.
fn open() -> Option<&'static Arena> {
    let mut arenas = ARENAS.borrow_mut();
    let arena = Arena {
        number: u16::try_from(arenas.len() + 1).ok()?,
        free: FreeLists::new(),
        unused: Cell::new((0, 0)),
        ranges: RefCell::default(),
    };
    arenas.push(Box::leak(Box::new(arena)));
    arenas.last().copied()
}

#[inline]
pub(crate) fn numbered(number: u16) -> &'static Arena {
    ARENAS.borrow()[usize::from(number) - 1]
}

/// Notes that the running code has mapped `pages` for itself.
pub(crate) fn note_mapping(pages: Range<usize>) {
    if let Some(arena) = RUNNING.get().and_then(|it| it.arena_for(pages.len())) {
        arena.add(pages);
    }
}

impl Arena {
    /// Like [`Heap::carve`], on the run's heap.
    pub(crate) fn carve(&self, size: usize, extend: fn(&Heap, usize)) -> usize {
        if size > CHUNK / 4 {
            return self.take_from_heap(size, extend);
        }
        let (mut next, mut end) = self.unused.get();
        if end - next < size {
            next = self.take_from_heap(CHUNK, extend);
            end = next + CHUNK;
        }
        self.unused.set((next + size, end));
        next
    }

    fn take_from_heap(&self, size: usize, extend: fn(&Heap, usize)) -> usize {
        let start = HEAPS[0].carve(size, extend);
        self.add(start - HEADER..start + size - HEADER);
        start
    }

    fn add(&self, range: Range<usize>) {
        let mut ranges = self.ranges.borrow_mut();
        match ranges.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            Some(last) if last.start == range.end => last.start = range.start,
            _ => on_side_heap(|| ranges.push(range)),
        }
    }
}
