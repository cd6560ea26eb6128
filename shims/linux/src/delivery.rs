//! Acting on signals.
//!
//! A thread runs its handlers as a system call returns, and a signal ends an interruptible wait. A
//! linked `main` calls them from inside the call. A program gets a frame for each, as on Linux.

use std::rc::Rc;

use seedbed_kernel::{Errno, Exit, with};

use crate::call::Caller;
use crate::guest::{Answer, End, Ptr};
use crate::pending::set_mask;
use crate::process::Process;
use crate::signal::{Action, Alarm, STOPS, Stacked, bit};
use crate::{family, timekeeper};

/// Linux's `ERESTARTSYS`, which no program sees: the call is made again after the handlers.
pub(crate) const RESTART: Errno = Errno(512);

/// Has whatever waits for the alarm of `process`, and for signals from outside, look again.
fn rouse_courier(process: &Rc<Process>) {
    if process.is_program {
        timekeeper::rouse(process);
    } else if process.signals.courier.get().is_none() {
        // Nothing else can start a thread before this one.
        process.signals.courier.set(Some(process.system.next_id()));
        process.host.start_courier();
    }
}

pub(crate) fn set_action(process: &Rc<Process>, signal: i32, action: Action) {
    let old = process.signals.actions.borrow_mut().insert(signal, action);
    let id = process.in_kernel();
    let caught = with(|kernel| match action.handler {
        libc::SIG_DFL => {
            kernel.release_signal(id, signal);
            0
        }
        _ => kernel.catch_signal(id, signal),
    });
    if action.is_handler() && !old.is_some_and(Action::is_handler) && !process.is_shared() {
        process.signals.seen.borrow_mut().insert(signal, caught);
        if process.is_first {
            rouse_courier(process);
        }
    }
}

pub(crate) fn set_alarm(process: &Rc<Process>, alarm: Option<Alarm>) {
    process.signals.alarm.set(alarm);
    if alarm.is_some() {
        rouse_courier(process);
    }
    let (node, id) = (
        with(|kernel| kernel.current_node()),
        process.signals.courier.get(),
    );
    let courier = process.find_thread(node, |thread| Some(thread.id()) == id);
    if let Some(courier) = courier.filter(|thread| thread.wait.get().is_some()) {
        courier.waker().wake_by_ref();
    }
}

/// Makes a call under the mask that it was given, if it was given one.
#[inline]
pub(crate) fn with_mask(
    caller: &Caller,
    mask: Ptr<'_, u64>,
    call: impl FnOnce() -> Answer,
) -> Answer {
    let Some(mask) = mask.given() else {
        return call();
    };
    let usual = caller.thread.signals.mask.get();
    set_mask(caller.thread, mask.read()?);
    let mut answer = call();
    if caller.thread.signals.interrupted.take().is_some() {
        // The usual mask is back once the first handler returns.
        if let Some(signal) = next_heeded(caller) {
            act_on(caller, signal, usual);
        }
        answer = Err(Errno(libc::EINTR));
    }
    if !caller.thread.signals.has_stacked() {
        set_mask(caller.thread, usual);
    }
    answer
}

/// Takes signals that are due until one is not ignored.
fn next_heeded(caller: &Caller) -> Option<i32> {
    let (own, shared) = (&caller.thread.signals, &caller.process().signals);
    std::iter::from_fn(|| own.take(!own.mask.get()))
        .find(|signal| !shared.action(*signal).ignores(*signal))
}

/// Acts on each signal that is due, and says whether the first one's handler has `SA_RESTART`.
pub(crate) fn run_handlers(caller: &Caller) -> bool {
    let mut restarts = None;
    while let Some(signal) = next_heeded(caller) {
        restarts.get_or_insert(
            caller
                .process()
                .signals
                .action(signal)
                .has(libc::SA_RESTART),
        );
        act_on(caller, signal, caller.thread.signals.mask.get());
    }
    restarts.unwrap_or(true)
}

/// Runs the handlers at the end of a call that gave `answer`. `None` is to make it again.
#[cold]
pub(crate) fn after_call(caller: &Caller, answer: Answer) -> Option<Answer> {
    // An interrupted wait ends as one that timed out does.
    let did_nothing = matches!(
        answer,
        Ok(0) | Err(Errno::EAGAIN | Errno::ETIMEDOUT | Errno::EINPROGRESS)
    );
    let interrupted = caller
        .thread
        .signals
        .interrupted
        .take()
        .filter(|_| did_nothing);
    match (interrupted, run_handlers(caller)) {
        (None, _) => Some(answer),
        (Some(true), true) if caller.thread.signals.has_stacked() => Some(Err(RESTART)),
        (Some(true), true) => None,
        (Some(_), _) => Some(Err(Errno(libc::EINTR))),
    }
}

/// Runs the handler of `signal`, or its default, and then sets the mask to `afterwards`.
pub(crate) fn act_on(caller: &Caller, signal: i32, afterwards: u64) {
    let (own, mut action) = (
        &caller.thread.signals,
        caller.process().signals.action(signal),
    );
    let (handler, usual) = (action.handler, own.mask.get());
    if action.ignores(signal) {
        return;
    } else if handler == libc::SIG_DFL && caller.process().is_program && STOPS & bit(signal) != 0 {
        let words = format!("stopping a process with signal {signal} is not simulated");
        caller
            .guest
            .end(End::Refused(words + ". `Fault::pause` stops a whole node"))
    } else if handler == libc::SIG_DFL {
        family::exit_process(caller, Exit::Signal(signal))
    }
    let stacked = Stacked {
        signal,
        action,
        info: caller.process().signals.take_info(signal),
        afterwards,
    };
    if action.has(libc::SA_RESETHAND) {
        action.handler = libc::SIG_DFL;
        set_action(&caller.thread.process, signal, action);
    }
    let deferred = if action.has(libc::SA_NODEFER) {
        0
    } else {
        bit(signal)
    };
    set_mask(caller.thread, usual | action.mask | deferred);
    if caller.process().is_program {
        return own.stacked.borrow_mut().push(stacked);
    }
    let interrupted = own.interrupted.take();
    // Linux stacks a frame for each signal that is due, so the later ones run first.
    run_handlers(caller);
    caller.guest.run_handler(handler, signal);
    own.interrupted.set(interrupted);
    set_mask(caller.thread, afterwards);
}
