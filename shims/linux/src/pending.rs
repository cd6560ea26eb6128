//! Making signals pending, and finding those that are. None reaches the host.
//!
//! A signal that every thread blocks waits in the kernel, which also gets those sent from outside.
//! Real-time signals are not queued: like the others, each is pending or not.

use std::rc::Rc;
use std::task::Waker;

use seedbed_kernel::with;

use crate::descriptor::signalfd::Recipient;
use crate::process::{Process, Thread};
use crate::signal::{Info, UNBLOCKABLE, bit, lowest};

/// The oldest thread of `process` that is `wanted`, but for the courier.
pub(crate) fn find_thread(
    process: &Process,
    mut wanted: impl FnMut(&Thread) -> bool,
) -> Option<Rc<Thread>> {
    let (node, courier) = (
        with(|kernel| kernel.current_node()),
        process.signals.courier.get(),
    );
    process.find_thread(node, |thread| {
        Some(thread.id()) != courier && wanted(thread)
    })
}

pub(crate) fn set_mask(own: &Thread, mask: u64) {
    own.signals.mask.set(mask & !UNBLOCKABLE);
    if own.process.is_shared() {
        return;
    }
    let mut held = !UNBLOCKABLE;
    find_thread(&own.process, |thread| {
        held &= thread.signals.mask.get();
        held == 0
    });
    let (id, left_to_it) = (own.process.in_kernel(), &own.signals.pending[1]);
    with(|kernel| {
        *kernel.held_signals(id) |= left_to_it.take();
        left_to_it.set(kernel.hold_signals(id, held));
    });
}

pub(crate) fn pending(own: &Thread) -> u64 {
    let id = own.process.in_kernel();
    own.signals.all_pending() | with(|kernel| *kernel.held_signals(id))
}

/// Forgets `signal` wherever it is pending in the process of `own`.
pub(crate) fn discard(own: &Thread, signal: i32) {
    let id = own.process.in_kernel();
    own.signals.forget(signal);
    find_thread(&own.process, |thread| {
        thread.signals.forget(signal);
        false
    });
    with(|kernel| *kernel.held_signals(id) &= !bit(signal));
}

/// Takes a pending signal of `set` without running its handler, or leaves `waker`.
pub(crate) fn take_one_of(own: &Thread, set: u64, waker: &Waker) -> Option<i32> {
    let id = own.process.in_kernel();
    own.signals.take(set).or_else(|| {
        with(|kernel| {
            kernel.watch_signals(id, waker);
            let held = kernel.held_signals(id);
            lowest(*held & set).inspect(|signal| *held &= !bit(*signal))
        })
    })
}

/// A sender takes its own process's signal unless it blocks it, so that the handler has run when
/// `kill` returns.
pub(crate) fn send_to_process(sender: &Thread, process: &Process, signal: i32) {
    if sender.process.id == process.id && (!sender.signals.blocks(signal) || process.is_shared()) {
        sender.signal(signal);
    } else if let Some(thread) = taker_of(process, signal) {
        thread.signal(signal);
    }
}

/// A thread that does not block `signal`, the main one if possible. With none, it is held.
pub(crate) fn taker_of(process: &Process, signal: i32) -> Option<Rc<Thread>> {
    let taker = find_thread(process, |thread| !thread.signals.blocks(signal));
    if taker.is_none() {
        let id = process.in_kernel();
        with(|kernel| kernel.keep_signal(id, signal));
    }
    taker
}

/// Takes a signal that has come from outside and has a handler, or leaves `waker`.
pub(crate) fn next_caught(process: &Process, waker: &Waker) -> Option<i32> {
    let (signals, id) = (&process.signals, process.in_kernel());
    let mut seen = signals.seen.borrow_mut();
    seen.retain(|signal, _| signals.action(*signal).is_handler());
    with(|kernel| {
        kernel.watch_signals(id, waker);
        seen.iter_mut().find_map(|(signal, seen)| {
            let caught = kernel.catch_signal(id, *signal);
            (std::mem::replace(seen, caught) < caught).then_some(*signal)
        })
    })
}

/// Sends a signal that no thread of `process` has asked for.
pub(crate) fn notify(process: &Process, signal: i32, info: Info) {
    process.signals.note(signal, info);
    if let Some(thread) = taker_of(process, signal) {
        thread.signal(signal);
    }
}

impl Recipient for Process {
    fn pending(&self) -> u64 {
        let id = self.in_kernel();
        let mut all = with(|kernel| *kernel.held_signals(id));
        find_thread(self, |thread| {
            all |= thread.signals.all_pending();
            false
        });
        all
    }

    fn watch(&self, waker: &Waker) {
        let id = self.in_kernel();
        with(|kernel| kernel.watch_signals(id, waker));
    }
}
