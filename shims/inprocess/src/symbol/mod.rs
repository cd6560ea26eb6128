//! libc functions that the executable defines for itself. Outside a run they pass through.
//!
//! A function is here because it would never trap (the vDSO), because it keeps state inside glibc
//! that nodes must not share, or because it is too hot to trap.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

/// Defines the C symbol `$name` as `$function`. It is weak, so that a program's own definition
/// wins without a link error; the self-test then notices.
macro_rules! define {
    ($name:ident => $function:path $(, after $first:literal with $operand:path)?) => {
        std::arch::global_asm!(
            concat!(".pushsection .text.seedbed_", stringify!($name), ", \"ax\", @progbits"),
            concat!(".weak ", stringify!($name)),
            concat!(".type ", stringify!($name), ", @function"),
            concat!(stringify!($name), ":"),
            $($first,)?
            "jmp {}",
            ".popsection",
            $(sym $operand,)?
            sym $function,
        );
        // GNU ld reads this crate's archive before std's, and would leave out what only std calls.
        // This keeps the module's object file in the link.
        const _: () = {
            #[used]
            static KEEP: u8 = 0;
        };
    };
}

/// glibc's own `$name`, as a function of type `$type`. Use it in an `unsafe` block.
macro_rules! real {
    ($name:ident as $type:ty) => {{
        static REAL: std::sync::atomic::AtomicPtr<std::ffi::c_void> =
            std::sync::atomic::AtomicPtr::new(std::ptr::null_mut());
        let address = crate::symbol::find_real(&REAL, concat!(stringify!($name), "\0"));
        std::mem::transmute::<*mut std::ffi::c_void, $type>(address)
    }};
}

pub(crate) mod allocators;
mod calls;
mod environment;
mod keys;
pub(crate) mod life;
mod loader;
mod malloc;
mod names;
pub(crate) mod streams;

#[inline]
fn find_real(cache: &AtomicPtr<c_void>, name: &str) -> *mut c_void {
    let mut address = cache.load(Ordering::Relaxed);
    if address.is_null() {
        let name = CStr::from_bytes_until_nul(name.as_bytes()).expect("the macro ends the name");
        // SAFETY: `name` is a C string.
        address = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) };
        if address.is_null() {
            lacks(name)
        }
        cache.store(address, Ordering::Relaxed);
    }
    address
}

/// It must not call a function that is looked up in the same way.
#[cold]
fn lacks(name: &CStr) -> ! {
    let words = [
        &b"seedbed: this glibc has no `"[..],
        name.to_bytes(),
        b"`; the Linux shim needs glibc 2.28 or later\n",
    ];
    for part in words {
        // SAFETY: the buffer is valid for its length.
        unsafe { crate::raw::syscall(libc::SYS_write, [2, part.as_ptr() as usize, part.len()]) };
    }
    crate::raw::exit_now(libc::EXIT_FAILURE)
}

fn set_errno(errno: i32) {
    // SAFETY: glibc gives the address of this thread's errno.
    unsafe { *libc::__errno_location() = errno };
}
