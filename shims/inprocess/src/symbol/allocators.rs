//! mimalloc, jemalloc and snmalloc as the global allocator.
//!
//! Their state is in the executable's statics, which each process has its own copy of, while blocks
//! pass between processes and the simulator. So a worker makes their functions jump to the run's
//! heap. It patches their C interface, as `#[global_allocator]` itself can be inlined anywhere.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::{c_int, c_void};

use seedbed_linux::PAGE;

use super::malloc::{
    allocate_aligned, calloc, free, malloc, malloc_usable_size, memalign, posix_memalign, realloc,
    realloc_aligned,
};
use crate::globals::{GLOBALS, unswapped};
use crate::heap::{self, Heap};
use crate::raw;

const JUMP: u8 = 0xe9;
const JUMP_LEN: usize = 5;
/// jemalloc's flags.
const ALIGN_BITS: c_int = 0x3f;
const ZERO: c_int = 0x40;

unswapped! {
    /// Whether one of them is linked, and the global allocator has a way round the replacements.
    pub(crate) static ESCAPES: Cell<bool> = Cell::new(false);
}

/// For each function, its address or else 0, and that of the one to take its place.
macro_rules! replacements {
    ($($name:literal => $function:path,)*) => {[$({
        let address: usize;
        // SAFETY: it reads an entry of the offset table, which is 0 for a missing weak symbol.
        unsafe {
            std::arch::asm!(
                concat!(".weak ", $name),
                concat!("mov {}, qword ptr [rip + ", $name, "@GOTPCREL]"),
                out(reg) address,
                options(nostack, pure, readonly),
            );
        }
        (address, $function as *const () as usize)
    },)*]};
}

/// Call it in a worker, before anything is allocated.
pub(crate) fn replace() {
    let own_names = replacements! {
        "mi_malloc" => malloc,
        "mi_calloc" => calloc,
        "mi_zalloc" => zeroed,
        "mi_realloc" => realloc,
        "mi_malloc_aligned" => aligned,
        "mi_zalloc_aligned" => zeroed_aligned,
        "mi_realloc_aligned" => realloc_aligned,
        "mi_usable_size" => malloc_usable_size,
        "mi_malloc_small" => malloc,
        "mi_zalloc_small" => zeroed,
        "mi_wmalloc_small" => in_words,
        "mi_wzalloc_small" => zeroed_in_words,
        "mi_free" => free,
        "mi_free_size" => free,
        "mi_free_size_aligned" => free,
        "mi_free_small" => free,
        "mi_free_small_nonnull" => free,
        "_rjem_malloc" => malloc,
        "_rjem_calloc" => calloc,
        "_rjem_realloc" => realloc,
        "_rjem_mallocx" => with_flags,
        "_rjem_rallocx" => realloc_with_flags,
        "_rjem_malloc_usable_size" => malloc_usable_size,
        "_rjem_sallocx" => malloc_usable_size,
        "_rjem_free" => free,
        "_rjem_dallocx" => free,
        "_rjem_sdallocx" => free,
        "sn_rust_alloc" => align_first,
        "sn_rust_alloc_zeroed" => zeroed_align_first,
        "sn_rust_realloc" => realloc_align_first,
        "sn_rust_usable_size" => malloc_usable_size,
        "sn_rust_dealloc" => free,
        "mallocx" => with_flags,
        "rallocx" => realloc_with_flags,
        "sallocx" => malloc_usable_size,
        "dallocx" => free,
        "sdallocx" => free,
    };
    if own_names.iter().all(|(address, _)| *address == 0) {
        return;
    }
    // Outside a run our functions call glibc's by this name, so one that takes it leaves no heap.
    let [(linked, _)] = replacements! { "__libc_malloc" => malloc, };
    // SAFETY: the name is a C string.
    if linked != unsafe { libc::dlsym(libc::RTLD_NEXT, c"__libc_malloc".as_ptr()) }.addr() {
        return ESCAPES.set(true);
    }
    // One that is built to replace glibc's has these names too. Otherwise they are ours.
    let standard_names = replacements! {
        "malloc" => malloc,
        "calloc" => calloc,
        "realloc" => realloc,
        "memalign" => memalign,
        "aligned_alloc" => memalign,
        "posix_memalign" => posix_memalign,
        "malloc_usable_size" => malloc_usable_size,
        "free" => free,
    };
    let all = own_names.iter().chain(&standard_names).copied();
    let patch_all = || patch(all.clone().filter(|(from, to)| ![0, *to].contains(from)));
    // A later version may have a function that is not listed, and mixing two heaps crashes.
    let mut status = -1;
    // A debugger that follows forks must stay with the worker.
    let flags = (libc::CLONE_UNTRACED | libc::SIGCHLD) as usize;
    // SAFETY: the worker has one thread, and `status` is valid for the call.
    unsafe {
        match raw::syscall(libc::SYS_clone, [flags]) as i32 {
            0 => {
                patch_all();
                raw::exit_now((!uses_only_our_heap()).into())
            }
            // The run will meet the same limit, and name it.
            ..0 => status = 0,
            trial => while libc::waitpid(trial, &mut status, 0) != trial {},
        }
    }
    match status {
        0 => patch_all(),
        _ => ESCAPES.set(true),
    }
}

/// Tries the global allocator with blocks of each kind. The process is good for nothing else then.
fn uses_only_our_heap() -> bool {
    heap::reserve(0);
    GLOBALS.isolated.set(true);
    let is_ours = |block: *mut u8| Heap::owning(std::hint::black_box(block).cast()).is_some();
    let sizes = [1, 24, 1000, 5000, 100_000].into_iter();
    let mut kinds = sizes.flat_map(|size| [1, 16, 4096].map(|align| (size, align)));
    kinds.all(|(size, align)| {
        let [first, larger] =
            [size, 2 * size].map(|size| Layout::from_size_align(size, align).expect("it is small"));
        // SAFETY: no size is zero, and each block is given back with its own layout.
        let rounds = [
            alloc::alloc,
            alloc::alloc_zeroed,
            alloc::alloc,
            alloc::alloc,
        ]
        .map(|make| unsafe {
            let block = make(first);
            is_ours(block)
                .then(|| alloc::realloc(block, first, larger.size()))
                .filter(|grown| is_ours(*grown))
                .inspect(|grown| alloc::dealloc(*grown, larger))
        });
        // A block that really was freed is used again.
        !rounds.contains(&None) && rounds[..3].contains(&rounds[3])
    })
}

/// Makes the first function of each pair jump to the second.
fn patch(pairs: impl Iterator<Item = (usize, usize)> + Clone) {
    let linked = || pairs.clone();
    let distance =
        |(from, to): (usize, usize)| i32::try_from(to as isize - (from + JUMP_LEN) as isize);
    let protect = |address: usize, also: c_int| {
        let (page, protection) = (
            address / PAGE * PAGE,
            libc::PROT_READ | libc::PROT_EXEC | also,
        );
        let args = [page, address + JUMP_LEN - page, protection as usize];
        // SAFETY: the code can still be read and run.
        unsafe { raw::syscall(libc::SYS_mprotect, args) == 0 }
    };
    // All or none, or a block would be freed to a heap that it did not come from.
    if linked().all(|pair| distance(pair).is_ok() && protect(pair.0, libc::PROT_WRITE)) {
        for pair in linked() {
            let [a, b, c, d] = distance(pair).expect("it was checked").to_le_bytes();
            // SAFETY: the worker's one thread is in none of them, each is at least a jump long, and
            // the function that takes its place has the same arguments or the first of them.
            unsafe { (pair.0 as *mut [u8; JUMP_LEN]).write([JUMP, a, b, c, d]) };
        }
    }
    for (address, _) in linked() {
        protect(address, 0);
    }
}

extern "C" fn zeroed(size: usize) -> *mut c_void {
    calloc(1, size)
}

extern "C" fn in_words(words: usize) -> *mut c_void {
    malloc(words * size_of::<usize>())
}

extern "C" fn zeroed_in_words(words: usize) -> *mut c_void {
    calloc(words, size_of::<usize>())
}

extern "C" fn aligned(size: usize, align: usize) -> *mut c_void {
    allocate_aligned(size, align, false)
}

extern "C" fn zeroed_aligned(size: usize, align: usize) -> *mut c_void {
    allocate_aligned(size, align, true)
}

extern "C" fn align_first(align: usize, size: usize) -> *mut c_void {
    allocate_aligned(size, align, false)
}

extern "C" fn zeroed_align_first(align: usize, size: usize) -> *mut c_void {
    allocate_aligned(size, align, true)
}

unsafe extern "C" fn realloc_align_first(
    block: *mut c_void,
    align: usize,
    _: usize,
    size: usize,
) -> *mut c_void {
    // SAFETY: the caller passes a live block.
    unsafe { realloc_aligned(block, size, align) }
}

extern "C" fn with_flags(size: usize, flags: c_int) -> *mut c_void {
    allocate_aligned(size, 1 << (flags & ALIGN_BITS), flags & ZERO != 0)
}

unsafe extern "C" fn realloc_with_flags(
    block: *mut c_void,
    size: usize,
    flags: c_int,
) -> *mut c_void {
    // SAFETY: the caller passes a live block, and the new one has `size` bytes.
    unsafe {
        let kept = malloc_usable_size(block);
        let larger = realloc_aligned(block, size, 1 << (flags & ALIGN_BITS));
        if flags & ZERO != 0 && !larger.is_null() && size > kept {
            larger
                .byte_add(kept)
                .cast::<u8>()
                .write_bytes(0, size - kept);
        }
        larger
    }
}
