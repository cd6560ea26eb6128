//! Crashes and panics: whether they are the program's or Seedbed's own.

use std::ffi::{c_int, c_void};
use std::io;
use std::panic::PanicHookInfo;

use seedbed_kernel::{Exit, in_run, panic_message, peek};
use seedbed_linux::call_name;

use crate::fatal::{Fatal, end_run, own_limit};
use crate::globals::{GLOBALS, Serving};
use crate::raw;

const SIGNAL_STACK: (usize, usize) = (0x2200_0000_0000, 1 << 20);
/// A fault this near to the stack pointer is an overflow.
const NEAR: usize = 64 << 10;
const PLEASE_REPORT: &str = "This is a bug in Seedbed, not in the system under test";

pub(crate) fn install() -> io::Result<()> {
    let (base, size) = SIGNAL_STACK;
    raw::map_at(base, size)?;
    let stack = libc::stack_t {
        ss_sp: base as *mut c_void,
        ss_flags: 0,
        ss_size: size,
    };
    // SAFETY: the stack was just mapped, and is never unmapped.
    raw::check(unsafe { raw::syscall(libc::SYS_sigaltstack, [&raw const stack as usize]) })?;
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE]
        .into_iter()
        .try_for_each(|signal| raw::handle(signal, crashed, libc::SA_ONSTACK))
}

/// Work on the side may be the user's: a checker, a strategy, a log message.
fn serving() -> Option<Serving> {
    GLOBALS.serving.get().filter(|_| !GLOBALS.aside.get())
}

/// Runs `work`, which is another host's, so that a panic or a crash in it counts as Seedbed's own.
pub fn as_own(work: &mut dyn FnMut()) {
    let (number, stack) = (libc::SYS_ptrace, (&raw const work).addr());
    let outer = GLOBALS.serving.replace(Some(Serving { number, stack }));
    work();
    GLOBALS.serving.set(outer);
}

fn is_in_kernel() -> bool {
    in_run() && peek(|_| ()).is_none()
}

pub(crate) extern "C" fn crashed(signal: c_int, fault: &libc::siginfo_t, context: *mut c_void) {
    // SAFETY: a handler installed with `SA_SIGINFO` is given the interrupted context.
    let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
    if crate::hardware::emulate_cycle_counter(fault, registers) {
        return;
    }
    // SAFETY: each of these signals has an address.
    let address = unsafe { fault.si_addr() } as usize;
    crate::reclaim::claim_fault(address);
    let stack = registers[libc::REG_RSP as usize] as usize;
    let is_overflow = address.abs_diff(stack) < NEAR;
    match serving() {
        Some(call) if !is_overflow => own_limit(format_args!(
            "Seedbed got signal {signal} at address {address:#x} while it served `{}`. If the \
             program passed that address, Linux would have answered EFAULT, which is simulated \
             only for a null pointer. Otherwise this is a bug in Seedbed",
            call_name(call.number)
        )),
        Some(call) if is_mostly_ours(call, stack) => own_limit(format_args!(
            "Seedbed serves `{}` on the caller's stack, and this thread's has no room for that. \
             Give the thread a larger stack",
            call_name(call.number)
        )),
        None if !is_overflow && !GLOBALS.aside.get() && is_in_kernel() => own_limit(format_args!(
            "Seedbed's kernel got signal {signal} at address {address:#x}. Unless unsafe code has \
             overwritten its memory, this is a bug in Seedbed"
        )),
        _ => end_run(Fatal::Exit(Exit::Signal(signal))),
    }
}

/// An endless recursion that makes calls also overflows in Seedbed's frames, but they are few.
fn is_mostly_ours(call: Serving, stack: usize) -> bool {
    // glibc keeps a thread's block at the top of its stack.
    call.stack.saturating_sub(stack) > raw::fs_base().saturating_sub(call.stack) / 4
}

/// Ends the run if the panic is Seedbed's own.
pub(crate) fn claim_panic(panic: &PanicHookInfo<'_>) {
    let Some(place) = panic.location() else {
        return;
    };
    // The harness may refuse a user's mistake from inside the kernel, at a place of its own.
    let is_ours = |file: &str| seedbed_kernel::is_own_source(file) || file.starts_with("/rustc/");
    let is_kernels = !GLOBALS.aside.get() && is_in_kernel() && is_ours(place.file());
    if !GLOBALS.ending.get() && (serving().is_some() || is_kernels) {
        let message = panic_message(panic.payload());
        own_limit(format_args!(
            "Seedbed panicked at {place}: {message}. {PLEASE_REPORT}"
        ));
    }
}

/// Ends the run if it is Seedbed that unwinds or aborts, behind a panic hook of the program's.
pub(crate) fn claim_failure() {
    if let Some(call) = serving() {
        own_limit(format_args!(
            "Seedbed panicked while it served `{}`. {PLEASE_REPORT}",
            call_name(call.number)
        ));
    }
}
