//! Wrappers of one system call each, which go to the gate without a trap.
//!
//! A call that traps from inside glibc can seldom be told from one that glibc makes under a lock,
//! so these are also here to offer the scheduler a switch.

use std::cell::Cell;
use std::ffi::{c_int, c_long};

use super::set_errno;
use crate::gate;
use crate::globals::{GLOBALS, unswapped};
use crate::image::Layout;
use crate::raw_call::RawCall;

/// Any such wrapper: in this ABI, arguments that it does not have are ignored.
type Wrapper = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> isize;

unswapped! {
    /// Where the latest wrapper to be called returns to. Only a run reads it.
    static CALLER: Cell<usize> = Cell::new(0);
}

/// Defines a wrapper. Shared libraries call these too, and Rust has no way to its return address.
macro_rules! define_wrapper {
    ($name:ident) => {
        define!($name => $name, after "mov r11, [rsp]; mov [rip + {}], r11" with CALLER);
    };
}

/// # Safety
/// The arguments must be valid for that call.
#[inline]
unsafe fn serve(number: c_long, args: [usize; 6]) -> isize {
    // SAFETY: the caller vouches for the arguments.
    let mut call = unsafe { RawCall::new(number, args) };
    call.is_from_library = !Layout::get().is_executable(CALLER.get());
    gate::serve(&call).map_or_else(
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
        define_wrapper!($name);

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
    read = SYS_read / 3,
    write = SYS_write / 3,
    readv = SYS_readv / 3,
    writev = SYS_writev / 3,
    pread64 = SYS_pread64 / 4,
    pwrite64 = SYS_pwrite64 / 4,
    fsync = SYS_fsync / 1,
    fdatasync = SYS_fdatasync / 1,
    recv = SYS_recvfrom / 4,
    send = SYS_sendto / 4,
    recvfrom = SYS_recvfrom / 6,
    sendto = SYS_sendto / 6,
    recvmsg = SYS_recvmsg / 3,
    sendmsg = SYS_sendmsg / 3,
    epoll_wait = SYS_epoll_wait / 4,
    epoll_ctl = SYS_epoll_ctl / 4,
    poll = SYS_poll / 3,
    socket = SYS_socket / 3,
    bind = SYS_bind / 3,
    listen = SYS_listen / 2,
    connect = SYS_connect / 3,
    accept4 = SYS_accept4 / 4,
    shutdown = SYS_shutdown / 2,
    setsockopt = SYS_setsockopt / 5,
    getsockopt = SYS_getsockopt / 5,
    close = SYS_close / 1,
    open = SYS_open / 3,
    open64 = SYS_open / 3,
    openat = SYS_openat / 4,
    openat64 = SYS_openat / 4,
    fcntl = SYS_fcntl / 3,
    fcntl64 = SYS_fcntl / 3,
    flock = SYS_flock / 2,
    pread = SYS_pread64 / 4,
    pwrite = SYS_pwrite64 / 4,
    lseek64 = SYS_lseek / 3,
    ftruncate = SYS_ftruncate / 2,
    ftruncate64 = SYS_ftruncate / 2,
    statx = SYS_statx / 5,
    mkdir = SYS_mkdir / 2,
    rmdir = SYS_rmdir / 1,
    unlink = SYS_unlink / 1,
    unlinkat = SYS_unlinkat / 3,
    rename = SYS_rename / 2,
    linkat = SYS_linkat / 5,
    // The other calls that change a disk or send, or a fault aimed at one would strike late.
    pwritev = SYS_pwritev / 4,
    pwritev64 = SYS_pwritev / 4,
    fallocate = SYS_fallocate / 4,
    fallocate64 = SYS_fallocate / 4,
    truncate = SYS_truncate / 2,
    truncate64 = SYS_truncate / 2,
    creat = SYS_creat / 2,
    creat64 = SYS_creat / 2,
    __open_2 = SYS_open / 2,
    __open64_2 = SYS_open / 2,
    mkdirat = SYS_mkdirat / 3,
    renameat = SYS_renameat / 4,
    renameat2 = SYS_renameat2 / 5,
    link = SYS_link / 2,
    symlink = SYS_symlink / 2,
    symlinkat = SYS_symlinkat / 3,
    syncfs = SYS_syncfs / 1,
    sendmmsg = SYS_sendmmsg / 4,
}

/// The same for a wrapper that is only a macro before glibc 2.33, so there is none to pass on to.
macro_rules! direct {
    ($($name:ident = $number:ident,)*) => {$(
        define_wrapper!($name);

        unsafe extern "C-unwind" fn $name(a: usize, b: usize) -> isize {
            // SAFETY: the program passes what the wrapper's manual page asks for.
            unsafe { syscall(libc::$number, a, b, 0, 0, 0, 0) }
        }
    )*};
}

direct! {
    stat64 = SYS_stat,
    fstat64 = SYS_fstat,
}

/// What `_FORTIFY_SOURCE` calls in place of a wrapper. `name = wrapper, which argument is the
/// size of the buffer, which the count, and of what size`.
macro_rules! fortified {
    ($($name:ident = $plain:ident($room:literal, $count:literal * $unit:literal),)*) => {$(
        define_wrapper!($name);

        unsafe extern "C-unwind" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> isize {
            let mut args = [a, b, c, d, e, f];
            // SAFETY: the program passes what the wrapper's manual page asks for, and that size.
            unsafe {
                if !GLOBALS.isolated.get() || args[$count].saturating_mul($unit) > args[$room] {
                    return real!($name as Wrapper)(a, b, c, d, e, f);
                }
                args[$room..].rotate_left(1);
                let [a, b, c, d, e, f] = args;
                $plain(a, b, c, d, e, f)
            }
        }
    )*};
}

fortified! {
    __read_chk = read(3, 2 * 1),
    __pread_chk = pread(4, 2 * 1),
    __pread64_chk = pread64(4, 2 * 1),
    __recv_chk = recv(3, 2 * 1),
    __poll_chk = poll(3, 1 * 8),
}

define_wrapper!(syscall);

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
