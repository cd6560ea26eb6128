//! Wrappers of one system call each, which go to the gate without a trap.

use std::ffi::{c_int, c_long};

use super::set_errno;
use crate::gate::{self, Caller};
use crate::globals::GLOBALS;
use crate::guest::Call;

/// Any such wrapper: in this ABI, arguments that it does not have are ignored.
type Wrapper = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> isize;

/// # Safety
/// The arguments must be valid for that call.
#[inline]
unsafe fn serve(number: c_long, args: [usize; 6]) -> isize {
    // SAFETY: the caller vouches for the arguments.
    gate::serve(unsafe { Call::new(number, args) }, Caller::Program).map_or_else(
        |errno| {
            set_errno(errno.0);
            -1
        },
        |result| result as isize,
    )
}

/// `name = system call / how many arguments the wrapper has`. The call's others are 0.
macro_rules! wrappers {
    ($($name:ident = $number:ident / $count:literal,)*) => {$(
        define!($name => $name);

        unsafe extern "C-unwind" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> isize {
            // SAFETY: the program passes what the wrapper's manual page asks for.
            unsafe {
                if !GLOBALS.isolated.get() {
                    return real!($name as Wrapper)(a, b, c, d, e, f);
                }
                let mut args = [a, b, c, d, e, f];
                args[$count..].fill(0);
                serve(libc::$number, args)
            }
        }
    )*};
}

wrappers! {
    clock_gettime = SYS_clock_gettime / 2,
    clock_getres = SYS_clock_getres / 2,
    gettimeofday = SYS_gettimeofday / 2,
    time = SYS_time / 1,
    getrandom = SYS_getrandom / 3,
    sched_yield = SYS_sched_yield / 0,
}

define!(syscall => syscall);

unsafe extern "C" fn syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> isize {
    // SAFETY: the program passes what that call's manual page asks for.
    unsafe {
        if GLOBALS.isolated.get() {
            return serve(number, [a, b, c, d, e, f]);
        }
        real!(syscall as unsafe extern "C" fn(c_long, ...) -> isize)(number, a, b, c, d, e, f)
    }
}

define!(sched_getcpu => sched_getcpu);

extern "C" fn sched_getcpu() -> c_int {
    if GLOBALS.isolated.get() {
        return 0;
    }
    // SAFETY: that is the signature of `sched_getcpu`.
    unsafe { real!(sched_getcpu as extern "C" fn() -> c_int)() }
}
