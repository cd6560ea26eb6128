//! The one way in for a system call, whether it trapped or came through a symbol.

use seedbed_kernel::{Errno, hash_bytes, in_run, with};
use seedbed_linux::{Answer, Call, Caller, End, Guest, is_on_memory, refusal};

use crate::coroutine::Thread;
use crate::globals::{GLOBALS, Serving, unswapped};
use crate::raw_call::RawCall;
use crate::state::isolation;
use crate::switch;

unswapped! {
    /// How many random bytes work on the side has had.
    static SIDE_ENTROPY: std::cell::Cell<u64> = std::cell::Cell::new(0);
}

pub(crate) fn serve(call: &RawCall) -> Answer {
    let outer = GLOBALS.serving.replace(Some(Serving {
        number: call.number(),
        stack: std::ptr::from_ref(call) as usize,
    }));
    let answer = route(call);
    GLOBALS.serving.set(outer);
    answer
}

#[inline(always)]
fn route(call: &RawCall) -> Answer {
    let state = isolation();
    // The first is quicker to ask, and a thread is always in the run.
    let has_kernel = state.running_thread().is_some() || in_run();
    if GLOBALS.aside.get() || !has_kernel {
        return serve_aside(call);
    }
    // Code that a library has called back runs under that library's locks.
    let is_from_library = call.is_from_library || GLOBALS.is_unswitched.get();
    let number = call.number();
    switch::note_call();
    let preemptible = if is_from_library || is_on_memory(number) {
        None
    } else {
        preemptible()
    };
    if let Some(thread) = preemptible {
        switch_by_chance(thread);
    }
    let caller = Caller {
        guest: call,
        thread: state.caller(),
        program: None,
    };
    let answer = seedbed_linux::serve(&Call {
        caller,
        number,
        args: call.args(),
        is_from_library,
    });
    // A fault that is aimed at this very moment strikes before the caller hears of it.
    if let Some(thread) = preemptible
        && with(|kernel| kernel.urgent_task_ready())
    {
        thread.give_way();
    }
    // A thread that has been woken may run before its waker goes on.
    if let (Some(thread), libc::SYS_futex, Ok(1..)) = (preemptible, number, answer) {
        switch_by_chance(thread);
    }
    answer
}

/// Answers a call made on the side, or before the kernel exists. Time stands still at zero.
fn serve_aside(call: &RawCall) -> Answer {
    let is_on_a_file = call.number() == libc::SYS_msync
        || call.number() == libc::SYS_mmap && call.int(3) & libc::MAP_ANONYMOUS == 0;
    let write = |index, bytes: &[u8]| match call.word(index) {
        0 if !bytes.is_empty() => Err(Errno(libc::EFAULT)),
        0 => Ok(()),
        address => call.write(address, bytes),
    };
    match call.number() {
        libc::SYS_mlock..=libc::SYS_munlockall | libc::SYS_mlock2 => Ok(0),
        number if is_on_memory(number) && !is_on_a_file => call.change_memory(None),
        _ if GLOBALS.on_host.get() => call.pass_through(),
        libc::SYS_clock_gettime => write(1, &[0; size_of::<libc::timespec>()]).map(|()| 0),
        libc::SYS_getrandom => {
            let next =
                |_| hash_bytes(&SIDE_ENTROPY.replace(SIDE_ENTROPY.get() + 1).to_le_bytes()) as u8;
            let bytes = crate::aside::on_side_heap(|| Vec::from_iter((0..call.word(1)).map(next)));
            write(0, &bytes).map(|()| bytes.len())
        }
        libc::SYS_rt_sigprocmask
        | libc::SYS_rseq
        | libc::SYS_set_robust_list
        | libc::SYS_rt_sigaction => Ok(0),
        // Standard output carries the run's reply.
        libc::SYS_write if call.int(0) == 1 => Ok(call.word(2)),
        libc::SYS_write if call.int(0) == 2 => call.pass_through(),
        libc::SYS_futex if call.int(1) & 0x7f == libc::FUTEX_WAKE => Ok(0),
        libc::SYS_clone3 => Err(Errno(libc::ENOSYS)),
        number => call.end(End::Refused(refusal(
            number,
            "from a strategy, a checker or a log message, which must be pure",
        ))),
    }
}

/// The running thread, unless it is beside tasks, as a task cannot wait for a lock that it holds.
#[inline]
fn preemptible() -> Option<&'static Thread> {
    isolation()
        .running_thread()
        .filter(|thread| thread.program.has_own_image())
}

#[inline]
fn switch_by_chance(thread: &Thread) {
    switch::at_call();
    if with(|kernel| kernel.overdue() || kernel.offers_switch()) {
        thread.give_way();
    }
}

/// Lets the scheduler switch threads here, as it can at a system call.
#[inline]
pub fn offer_switch() {
    if !GLOBALS.aside.get()
        && let Some(thread) = preemptible()
    {
        switch_by_chance(thread);
    }
}
