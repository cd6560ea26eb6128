//! The task that sends a program the signals of its timers, and those that come from outside.
//!
//! It stands for the kernel, so it is no thread of the program's, and a pause does not stop it.

use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use seedbed_kernel::{Origin, spawn_urgent, with};

use crate::pending::{find_thread, next_caught, notify};
use crate::process::Process;
use crate::signal::Info;

/// Has it look at the handlers and the timers of `process` again.
pub(crate) fn rouse(process: &Rc<Process>) {
    if let Some(waker) = &*process.signals.timekeeper.borrow() {
        return waker.wake_by_ref();
    }
    process
        .signals
        .timekeeper
        .replace(Some(Waker::noop().clone()));
    let (process, mut timer) = (process.clone(), None);
    let keep_time = poll_fn(move |cx| {
        drop(
            timer
                .take()
                .map(|timer| with(|kernel| kernel.cancel_timer(timer))),
        );
        if process.family.exit.borrow().is_some() {
            return Poll::Ready(());
        }
        process.signals.timekeeper.replace(Some(cx.waker().clone()));
        while let Some(signal) = process
            .is_first
            .then(|| next_caught(&process, cx.waker()))
            .flatten()
        {
            notify(&process, signal, Info::default());
        }
        timer = ring(&process).map(|next| {
            with(|kernel| {
                kernel.wake_at(
                    kernel.monotonic_deadline(kernel.current_node(), next),
                    cx.waker(),
                )
            })
        });
        Poll::Pending
    });
    let life = with(|kernel| kernel.current_process());
    spawn_urgent(life, Origin::Named("a program's timers".into()), keep_time).detach();
}

/// Sends the signals that are due, and says when the next one is.
fn ring(process: &Process) -> Option<Duration> {
    let (signals, now) = (
        &process.signals,
        with(|kernel| kernel.peek_clocks(kernel.current_node()).0),
    );
    if let Some(alarm) = signals.alarm.get().filter(|alarm| alarm.due <= now) {
        signals.alarm.set(alarm.next(now));
        let info = Info {
            code: libc::SI_KERNEL,
            ..Info::default()
        };
        notify(process, libc::SIGALRM, info);
    }
    let mut timers = signals.timers.borrow_mut();
    for (id, timer) in timers.iter_mut() {
        let Some(alarm) = timer.alarm.filter(|alarm| alarm.due <= now) else {
            continue;
        };
        timer.alarm = alarm.next(now);
        let info = Info {
            code: libc::SI_TIMER,
            source: *id as u64,
            value: timer.value,
        };
        match (timer.signal, timer.thread) {
            (None, _) => {}
            (Some(signal), None) => notify(process, signal, info),
            (Some(signal), Some(thread)) => {
                signals.note(signal, info);
                find_thread(process, |it| it.id() == thread).inspect(|it| it.signal(signal));
            }
        }
    }
    let alarms = timers.values().filter_map(|timer| timer.alarm);
    alarms
        .chain(signals.alarm.get())
        .map(|alarm| alarm.due)
        .min()
}
