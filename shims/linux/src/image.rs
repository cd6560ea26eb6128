//! Each process's own copy of the executable's statics. Those of shared libraries stay shared.

use std::ffi::{c_char, c_int};
use std::ops::Range;

use crate::globals::{GLOBALS, Globals};

pub(crate) type Constructor =
    unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char);

unsafe extern "C" {
    static __init_array_start: [Constructor; 0];
    static __init_array_end: [Constructor; 0];
    static __ehdr_start: libc::Elf64_Ehdr;
}

pub(crate) struct Layout {
    /// The executable's writable memory, less the simulator's globals.
    statics: Vec<Range<usize>>,
    code: Range<usize>,
    /// The statics before any of the executable's code had run.
    pristine: Box<[u8]>,
}

pub(crate) fn without(
    range: Range<usize>,
    hole: &Range<usize>,
) -> impl Iterator<Item = Range<usize>> + use<> {
    let parts = [
        range.start..range.end.min(hole.start),
        range.start.max(hole.end)..range.end,
    ];
    parts.into_iter().filter(|part| !part.is_empty())
}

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
        let globals = &raw const GLOBALS as usize;
        let statics: Vec<_> = of_type(libc::PT_LOAD)
            .filter(|segment| segment.p_flags & libc::PF_W != 0)
            .flat_map(|segment| without(span(segment), &read_only))
            .flat_map(|range| without(range, &(globals..globals + size_of::<Globals>())))
            .collect();
        let code = header
            ..of_type(libc::PT_LOAD)
                .map(|segment| span(segment).end)
                .max()
                .unwrap_or(header);
        let pristine = vec![0; statics.iter().map(Range::len).sum()].into();
        let mut layout = Self {
            statics,
            code,
            pristine,
        };
        let mut pristine = std::mem::take(&mut layout.pristine);
        layout.save(&mut pristine);
        layout.pristine = pristine;
        GLOBALS.layout.get_or_init(|| layout);
    }

    pub(crate) fn get() -> &'static Self {
        GLOBALS
            .layout
            .get()
            .expect("the worker captured the layout")
    }

    pub(crate) fn fresh_image(&self) -> Box<[u8]> {
        self.pristine.clone()
    }

    pub(crate) fn is_static(&self, address: usize) -> bool {
        self.statics.iter().any(|range| range.contains(&address))
    }

    pub(crate) fn is_executable(&self, address: usize) -> bool {
        self.code.contains(&address)
    }

    /// Calls `copy` with each piece of the statics and its place in an image.
    fn each_piece(&self, image: &mut [u8], copy: impl Fn(*mut u8, &mut [u8])) {
        let mut rest = image;
        for range in &self.statics {
            let (piece, after) = rest.split_at_mut(range.len());
            copy(range.start as *mut u8, piece);
            rest = after;
        }
    }

    pub(crate) fn save(&self, image: &mut [u8]) {
        // SAFETY: the piece is mapped, and there is no other OS thread to write to it.
        self.each_piece(image, |live, saved| unsafe {
            live.copy_to_nonoverlapping(saved.as_mut_ptr(), saved.len())
        });
    }

    /// # Safety
    /// No code that was using the present statics may run until they are loaded again.
    pub(crate) unsafe fn load(&self, image: &mut [u8]) {
        // SAFETY: the piece is mapped and writable; the caller vouches for the rest.
        self.each_piece(image, |live, saved| unsafe {
            live.copy_from_nonoverlapping(saved.as_ptr(), saved.len())
        });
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
