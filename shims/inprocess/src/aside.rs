//! Work that the run must not be able to notice: logging, generating operations, reporting.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use seedbed_kernel::{KernelRef, in_run};

use crate::globals::GLOBALS;
use crate::raw;

/// Runs `work` with another heap and other thread-locals, so that it moves none of the run's
/// addresses, hash keys or draws.
pub fn aside<R>(work: impl FnOnce() -> R) -> R {
    if !GLOBALS.isolated.get() || GLOBALS.aside.get() {
        return work();
    }
    let mut given = Some((work, KernelRef::current()));
    let mut result = None;
    let mut call = || {
        let Some((work, kernel)) = given.take() else {
            return;
        };
        if let Some(kernel) = kernel.filter(|_| !in_run()) {
            kernel.enter();
        }
        result = Some(catch_unwind(AssertUnwindSafe(work)));
    };
    GLOBALS.aside.set(true);
    GLOBALS.use_side_heap.set(true);
    // SAFETY: the process's first thread is parked for good in `isolate`, and `call` catches panics.
    unsafe { raw::with_fs_base(GLOBALS.first_thread.get(), &mut call) };
    GLOBALS.aside.set(false);
    GLOBALS.use_side_heap.set(false);
    result
        .expect("the work ran")
        .unwrap_or_else(|panic| resume_unwind(panic))
}

/// Allocates on the side until the next [`aside`] ends. For code that is only run when someone is
/// watching and cannot be put in a closure: the fields of a log event.
pub fn use_side_heap() {
    if GLOBALS.isolated.get() {
        GLOBALS.use_side_heap.set(true);
    }
}

/// For the shim's own records, whose growth must not move the run's addresses.
pub(crate) fn on_side_heap<R>(work: impl FnOnce() -> R) -> R {
    let was_on_side = GLOBALS.use_side_heap.replace(true);
    let result = work();
    GLOBALS.use_side_heap.set(was_on_side);
    result
}

/// Like [`on_host`], but its system calls do not even trap. For another host's work.
pub fn untrapped(work: &mut dyn FnMut()) {
    on_host(|| {
        let selector = GLOBALS.selector.take();
        work();
        GLOBALS.selector.set(selector);
    });
}

/// Runs `work` on the side with the real kernel in reach, for the host's files and debug symbols.
pub fn on_host<R>(work: impl FnOnce() -> R) -> R {
    if !GLOBALS.isolated.get() {
        return work();
    }
    aside(|| {
        let was_on_host = GLOBALS.on_host.replace(true);
        let result = work();
        GLOBALS.on_host.set(was_on_host);
        result
    })
}
