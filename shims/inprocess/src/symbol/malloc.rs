//! The `malloc` family: a run's own heap, or else glibc's.

use std::ffi::{c_int, c_void};

use seedbed_linux::PAGE;

use super::set_errno;
use crate::block::{self, HEADER, Header, class_of, size_of_class};
use crate::globals::GLOBALS;
use crate::heap::{Heap, LARGE};
use crate::{arena, footprint, raw};

unsafe extern "C" {
    safe fn __libc_malloc(size: usize) -> *mut c_void;
    safe fn __libc_calloc(count: usize, size: usize) -> *mut c_void;
    safe fn __libc_memalign(align: usize, size: usize) -> *mut c_void;
    fn __libc_realloc(block: *mut c_void, size: usize) -> *mut c_void;
    fn __libc_free(block: *mut c_void);
}

define!(malloc => malloc);
define!(calloc => calloc);
define!(memalign => memalign);
define!(aligned_alloc => memalign);
define!(posix_memalign => posix_memalign);
define!(realloc => realloc);
define!(free => free);
define!(malloc_usable_size => malloc_usable_size);

/// A block of at least `size` bytes, or null if no node could have one so large. `align` is a power
/// of two.
#[inline(always)]
fn allocate(heap: &Heap, size: usize, align: usize, zeroed: bool) -> *mut c_void {
    if size > block::LARGEST || align > 1 << 30 {
        set_errno(libc::ENOMEM);
        return std::ptr::null_mut();
    }
    let align = if align < 16 { 16 } else { align };
    let class = class_of(size + HEADER + (align - 16));
    let (free, arena) = match arena::current() {
        Some(arena) if heap.is_the_runs() => (&arena.free, arena.number),
        _ => (&heap.free, 0),
    };
    let reused = free.pop(class);
    let (block, arena) = match reused {
        Some(block) => (block, arena),
        None => carve(heap, size_of_class(class)),
    };
    let given = (block + align - 1) & !(align - 1);
    // SAFETY: the class has room for the header, the padding and `size` bytes.
    unsafe {
        *((given - HEADER) as *mut Header) = Header {
            class: class as u16,
            arena,
            padding: (given - block) as u32,
        };
        if zeroed && reused.is_some() {
            std::ptr::write_bytes(given as *mut u8, 0, size);
        }
    }
    given as *mut c_void
}

/// A fresh block, and the number of its arena.
#[inline(never)]
fn carve(heap: &Heap, size: usize) -> (usize, u16) {
    match heap.is_the_runs().then(|| arena::for_fresh(size)).flatten() {
        Some(arena) => (arena.carve(size, footprint::extend), arena.number),
        None => (heap.carve(size, footprint::extend), 0),
    }
}

/// # Safety
/// `given` is a live block of `heap`.
#[inline(always)]
unsafe fn release(heap: &Heap, given: *mut c_void) {
    // SAFETY: the caller vouches for the block.
    unsafe {
        match Header::of(given) {
            header @ Header { arena: 0, .. } => heap.free.push(given, header),
            header => arena::numbered(header.arena).free.push(given, header),
        }
    }
}

/// Gives back the pages of a large block that has been outgrown, as few will want its size again.
///
/// # Safety
/// `given` is a live block of `len` bytes, whose contents are not needed.
unsafe fn discard_contents(given: usize, len: usize) {
    let (start, end) = (given.next_multiple_of(PAGE), (given + len) / PAGE * PAGE);
    if end >= start + LARGE {
        let advice = libc::MADV_DONTNEED as usize;
        // SAFETY: only whole pages within the block are named.
        unsafe { raw::syscall(libc::SYS_madvise, [start, end - start, advice]) };
    }
}

pub(super) extern "C" fn malloc(size: usize) -> *mut c_void {
    match Heap::current() {
        Some(heap) => allocate(heap, size, 16, false),
        None => __libc_malloc(size),
    }
}

pub(super) extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    match Heap::current() {
        Some(heap) => allocate(heap, count.saturating_mul(size), 16, true),
        None => __libc_calloc(count, size),
    }
}

pub(super) extern "C" fn memalign(align: usize, size: usize) -> *mut c_void {
    match Heap::current() {
        Some(heap) => allocate(
            heap,
            size,
            align.checked_next_power_of_two().unwrap_or(usize::MAX),
            false,
        ),
        None => __libc_memalign(align, size),
    }
}

/// `align` is a power of two.
#[inline]
pub(super) fn allocate_aligned(size: usize, align: usize, zeroed: bool) -> *mut c_void {
    if let Some(heap) = Heap::current() {
        return allocate(heap, size, align, zeroed);
    }
    let block = __libc_memalign(align, size);
    if zeroed && !block.is_null() {
        // SAFETY: the block is that long.
        unsafe { block.cast::<u8>().write_bytes(0, size) };
    }
    block
}

pub(super) extern "C" fn posix_memalign(
    block: &mut std::mem::MaybeUninit<*mut c_void>,
    align: usize,
    size: usize,
) -> c_int {
    if !align.is_power_of_two() || align < size_of::<usize>() {
        return libc::EINVAL;
    }
    let given = memalign(align, size);
    if given.is_null() {
        return libc::ENOMEM;
    }
    block.write(given);
    0
}

pub(super) unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the caller passes a live block, or null.
    unsafe { realloc_aligned(block, size, 16) }
}

#[inline]
pub(super) unsafe extern "C" fn realloc_aligned(
    block: *mut c_void,
    size: usize,
    align: usize,
) -> *mut c_void {
    if block.is_null() {
        return allocate_aligned(size, align, false);
    }
    // SAFETY: the caller passes a live block, which goes back to the heap that it came from.
    unsafe {
        let Some(heap) = Heap::owning(block) else {
            return realloc_glibcs(block, size, align);
        };
        let usable = Header::of(block).usable_size();
        if size <= usable && block.addr() & (align - 1) == 0 {
            return block;
        }
        if usable >= LARGE && heap.is_the_runs() {
            footprint::before_touching(usable);
        }
        let larger = allocate(heap, size, align, false);
        if !larger.is_null() {
            larger
                .cast::<u8>()
                .copy_from_nonoverlapping(block.cast(), usable.min(size));
            discard_contents(block.addr(), usable);
            release(heap, block);
        }
        larger
    }
}

/// # Safety
/// `block` is a live block of glibc's.
unsafe fn realloc_glibcs(block: *mut c_void, size: usize, align: usize) -> *mut c_void {
    // SAFETY: the caller vouches for the block, and each new one has `size` bytes.
    unsafe {
        let moved = __libc_realloc(block, size);
        if moved.addr() & (align - 1) == 0 {
            return moved;
        }
        let aligned = __libc_memalign(align, size);
        if !aligned.is_null() {
            aligned
                .cast::<u8>()
                .copy_from_nonoverlapping(moved.cast(), size);
            __libc_free(moved);
        }
        aligned
    }
}

pub(super) unsafe extern "C" fn free(block: *mut c_void) {
    // SAFETY: as for `realloc`.
    unsafe {
        match Heap::owning(block) {
            Some(heap) => release(heap, block),
            // glibc would map an arena for this thread, and so move the run's addresses.
            None if GLOBALS.isolated.get() => {}
            None => __libc_free(block),
        }
    }
}

pub(super) unsafe extern "C" fn malloc_usable_size(block: *mut c_void) -> usize {
    // SAFETY: as for `realloc`.
    unsafe {
        match Heap::owning(block) {
            Some(_) => Header::of(block).usable_size(),
            None => real!(malloc_usable_size as unsafe extern "C" fn(*mut c_void) -> usize)(block),
        }
    }
}
