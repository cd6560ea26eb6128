//! The thread that a linked `main` is given to receive signals from outside, and to keep its alarm.

use std::time::Duration;

use crate::call::{Caller, after};
use crate::delivery::{act_on, run_handlers};
use crate::pending::{next_caught, taker_of};
use crate::wait::Wait;

/// The body of a process's courier.
pub fn carry_signals(courier: &Caller) -> ! {
    let signals = &courier.process().signals;
    loop {
        let alarm = signals.alarm.get();
        let news = courier.until(Wait::Signal, alarm.map(|alarm| alarm.due), |waker| {
            let has_changed = signals.alarm.get() != alarm;
            let caught = next_caught(courier.process(), waker);
            (has_changed || caught.is_some()).then_some(caught)
        });
        match (news, alarm) {
            (Some(Some(signal)), _) => deliver(courier, signal),
            (None, Some(alarm)) if !courier.thread.signals.are_due() => {
                signals.alarm.set(alarm.next(after(Duration::ZERO)));
                deliver(courier, libc::SIGALRM);
            }
            _ => drop(run_handlers(courier)),
        }
    }
}

/// If the thread would only go on with its call afterwards, the courier runs the handler itself.
/// Then a thread that waits for the disk, or is preempted, does not hold the signal up.
fn deliver(courier: &Caller, signal: i32) {
    let Some(thread) = taker_of(courier.process(), signal) else {
        return;
    };
    let action = courier.process().signals.action(signal);
    let fails =
        |(wait, until): (_, Option<_>)| action.interruption(wait, until.is_some()) == Some(false);
    if action.is_handler()
        && (!action.has(libc::SA_RESTART) || thread.wait.get().is_some_and(fails))
    {
        thread.signal(signal);
    } else {
        act_on(courier, signal, courier.thread.signals.mask.get());
    }
}
