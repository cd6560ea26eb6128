//! Each process's own copy of the executable's statics. Those of shared libraries stay shared.
//!
//! Most statics never change in any process. A swap only checks that they still have not, and moves
//! the rest, so that each process keeps little of the CPU's cache.

use std::cell::{OnceCell, RefCell};
use std::ffi::{c_char, c_int};
use std::ops::Range;

use seedbed_linux::without;

use crate::globals::{self, unswapped};

pub(crate) type Constructor =
    unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char);

unsafe extern "C" {
    static __init_array_start: [Constructor; 0];
    static __init_array_end: [Constructor; 0];
    static __fini_array_start: [unsafe extern "C" fn(); 0];
    static __fini_array_end: [unsafe extern "C" fn(); 0];
    static __ehdr_start: libc::Elf64_Ehdr;
}

unswapped! {
    static LAYOUT: OnceCell<Layout> = OnceCell::new();
}

pub(crate) struct Layout {
    /// The executable's writable memory, less the simulator's globals.
    statics: Vec<Range<usize>>,
    code: Range<usize>,
    /// What to add to an address in its file, for the same in memory.
    pub(crate) bias: usize,
    pieces: RefCell<Pieces>,
}

/// Statics count as changed in blocks of this size.
const BLOCK: usize = 64;

/// Neither list ever has to grow. Watching a run changes statics, and must not move its heap.
struct Pieces {
    /// In the order in which an image holds them.
    changed: Vec<Piece>,
    unchanged: Vec<Piece>,
}

/// A part of the statics.
#[derive(Clone, Copy)]
struct Piece {
    address: usize,
    /// As it was before any of the executable's code had run.
    pristine: &'static [u8],
}

impl Piece {
    fn has_changed(self) -> bool {
        let (live, pristine) = (self.address as *const _, self.pristine.as_ptr().cast());
        // SAFETY: both are mapped for this length, and there is no other OS thread to write.
        unsafe { libc::memcmp(live, pristine, self.pristine.len()) != 0 }
    }

    fn part(self, range: Range<usize>) -> Self {
        Self {
            address: self.address + range.start,
            pristine: &self.pristine[range.start..range.end.min(self.pristine.len())],
        }
    }

    fn append_to(self, bytes: &mut Vec<u8>) {
        let len = self.pristine.len();
        bytes.reserve(len);
        // SAFETY: the piece is mapped, and there is room for it.
        unsafe {
            let end = bytes.as_mut_ptr().add(bytes.len());
            end.copy_from_nonoverlapping(self.address as *const u8, len);
            bytes.set_len(bytes.len() + len);
        }
    }
}

impl Pieces {
    fn find_changes(&mut self) {
        let mut place = 0;
        while let Some(&piece) = self.unchanged.get(place) {
            if piece.has_changed() {
                self.unchanged.swap_remove(place);
                self.divide(piece);
            } else {
                place += 1;
            }
        }
    }

    /// Lists each stretch of blocks that have all changed, or all not.
    #[cold]
    fn divide(&mut self, piece: Piece) {
        let has_changed = |start: usize| piece.part(start..start + BLOCK).has_changed();
        let (mut start, len) = (0, piece.pristine.len());
        while start < len {
            let changed = has_changed(start);
            let mut blocks = (start..len).step_by(BLOCK);
            let end = blocks
                .find(|block| has_changed(*block) != changed)
                .unwrap_or(len);
            let list = if changed {
                &mut self.changed
            } else {
                &mut self.unchanged
            };
            list.push(piece.part(start..end));
            start = end;
        }
    }
}

/// A process's statics while it is not running: the pieces that had changed when it last ran.
/// An empty one is fresh.
#[derive(Default)]
pub(crate) struct Image(Vec<u8>);

impl Layout {
    /// Finds and copies the statics. Call it before any other constructor has run.
    pub(crate) fn capture() {
        // SAFETY: the linker defines the ELF header's symbol, and the program headers are loaded
        // with it.
        let (header, segments) = unsafe {
            let header = &raw const __ehdr_start;
            let table = header
                .byte_add((*header).e_phoff as usize)
                .cast::<libc::Elf64_Phdr>();
            (
                header as usize,
                std::slice::from_raw_parts(table, (*header).e_phnum.into()),
            )
        };
        let of_type = |kind| {
            segments
                .iter()
                .filter(move |segment| segment.p_type == kind)
        };
        let bias = header
            - of_type(libc::PT_LOAD)
                .next()
                .map_or(0, |first| first.p_vaddr as usize);
        let span = |segment: &libc::Elf64_Phdr| {
            let start = bias + segment.p_vaddr as usize;
            start..start + segment.p_memsz as usize
        };
        let read_only = of_type(libc::PT_GNU_RELRO).next().map_or(0..0, span);
        let statics: Vec<_> = of_type(libc::PT_LOAD)
            .filter(|segment| segment.p_flags & libc::PF_W != 0)
            .flat_map(|segment| without(span(segment), &read_only))
            .flat_map(|range| without(range, &globals::addresses()))
            .collect();
        let code = header
            ..of_type(libc::PT_LOAD)
                .map(|segment| span(segment).end)
                .max()
                .unwrap_or(header);
        let blocks = statics
            .iter()
            .map(|range| range.len().div_ceil(BLOCK))
            .sum();
        let mut pieces = Pieces {
            changed: Vec::with_capacity(blocks),
            unchanged: Vec::with_capacity(blocks),
        };
        let copies: Vec<_> = statics
            .iter()
            .map(|range| vec![0; range.len()].leak())
            .collect();
        for (range, pristine) in statics.iter().zip(copies) {
            // SAFETY: the range is mapped, and there is no other OS thread to write to it.
            unsafe { (range.start as *const u8).copy_to(pristine.as_mut_ptr(), range.len()) };
            pieces.unchanged.push(Piece {
                address: range.start,
                pristine,
            });
        }
        LAYOUT.get_or_init(|| Self {
            statics,
            code,
            bias,
            pieces: pieces.into(),
        });
    }

    pub(crate) fn get() -> &'static Self {
        LAYOUT.get().expect("the worker captured the layout")
    }

    /// Lets `image` hold all of the statics, so that saving never allocates.
    pub(crate) fn make_room(&self, image: &mut Image) {
        let size: usize = self.statics.iter().map(Range::len).sum();
        image.0.reserve_exact(size - image.0.len());
    }

    pub(crate) fn is_static(&self, address: usize) -> bool {
        self.statics.iter().any(|range| range.contains(&address))
    }

    #[inline(always)]
    pub(crate) fn is_executable(&self, address: usize) -> bool {
        self.code.start <= address && address < self.code.end
    }

    /// Whether some of these statics differ from what a process starts with.
    pub(crate) fn has_changed(&self, bytes: Range<usize>) -> bool {
        let pieces = self.pieces.borrow();
        pieces.changed.iter().chain(&pieces.unchanged).any(|piece| {
            let within = |address: usize| address.saturating_sub(piece.address);
            let part = within(bytes.start)..within(bytes.end);
            part.start < piece.pristine.len() && piece.part(part).has_changed()
        })
    }

    pub(crate) fn save(&self, image: &mut Image) {
        let mut pieces = self.pieces.borrow_mut();
        pieces.find_changes();
        image.0.clear();
        for piece in &pieces.changed {
            piece.append_to(&mut image.0);
        }
    }

    /// # Safety
    /// The present statics were just saved, and no code that was using them may run until they are
    /// loaded again.
    pub(crate) unsafe fn load(&self, image: &Image) {
        let mut rest = &image.0[..];
        for piece in &self.pieces.borrow().changed {
            let len = piece.pristine.len();
            let bytes = rest.split_off(..len).unwrap_or(piece.pristine);
            // SAFETY: the piece is mapped and writable; the caller vouches for the rest.
            unsafe { (piece.address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), len) };
        }
    }
}

/// Runs the executable's constructors, which is also how std learns the arguments.
///
/// # Safety
/// The statics must be fresh. Both lists end with null and are never freed.
pub(crate) unsafe fn construct(args: &[*const c_char], environment: *const *const c_char) {
    // SAFETY: the linker defines both ends of the array, and glibc calls its entries this way.
    unsafe {
        let mut next = (&raw const __init_array_start).cast::<Constructor>();
        while next < (&raw const __init_array_end).cast() {
            (*next)(args.len() as c_int - 1, args.as_ptr(), environment);
            next = next.add(1);
        }
    }
}

/// Runs the executable's destructors.
///
/// # Safety
/// The running process is ending.
pub(crate) unsafe fn destruct() {
    // SAFETY: the linker defines both ends of the array, and glibc calls its entries backwards.
    unsafe {
        let mut next = (&raw const __fini_array_end).cast::<unsafe extern "C" fn()>();
        while next > (&raw const __fini_array_start).cast() {
            next = next.sub(1);
            (*next)();
        }
    }
}
