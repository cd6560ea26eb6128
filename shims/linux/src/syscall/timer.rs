//! POSIX timers. An expiry that is missed is not counted.

use std::time::Duration;

use seedbed_kernel::Errno;

use super::time;
use crate::call::{Call, after};
use crate::guest::Answer;
use crate::signal::{Alarm, Timer};
use crate::timekeeper;

pub(super) fn create(call: &Call) -> Answer {
    call.program();
    let mut timers = call.process().signals.timers.borrow_mut();
    let id = timers.last_key_value().map_or(0, |(last, _)| last + 1);
    // A `sigevent`: the value in two halves, the signal, how to notify, and the thread.
    let usual = [id, 0, libc::SIGALRM, libc::SIGEV_SIGNAL, 0];
    let [low, high, signal, how, thread] = call.ptr(1).read_if_given()?.unwrap_or(usual);
    let clock = match call.int(0) {
        clock @ (libc::CLOCK_REALTIME | libc::CLOCK_MONOTONIC | libc::CLOCK_BOOTTIME) => clock,
        ..0 | libc::CLOCK_PROCESS_CPUTIME_ID | libc::CLOCK_THREAD_CPUTIME_ID => {
            call.refuse("for CPU time")
        }
        _ => return Err(Errno::EINVAL),
    };
    let (signal, thread) = match (how, signal) {
        (libc::SIGEV_NONE, _) => (None, None),
        (libc::SIGEV_SIGNAL, 1..=64) => (Some(signal), None),
        (libc::SIGEV_THREAD_ID, 1..=64) => (Some(signal), Some(thread)),
        _ => return Err(Errno::EINVAL),
    };
    call.ptr(2).write(id)?;
    let timer = Timer {
        clock,
        alarm: None,
        signal,
        thread,
        value: bytemuck::cast([low, high]),
    };
    timers.insert(id, timer);
    Ok(0)
}

fn named(call: &Call) -> Answer<Timer> {
    let timers = call.process().signals.timers.borrow();
    timers.get(&call.int(0)).copied().ok_or(Errno::EINVAL)
}

/// An `itimerspec` is the period, and then the time to the first expiry.
fn tell(call: &Call, index: usize, timer: Timer) -> Answer {
    let left = |alarm: Alarm| {
        [
            alarm.period,
            alarm.due.saturating_sub(after(Duration::ZERO)),
        ]
    };
    let setting = timer.alarm.map(left).unwrap_or_default();
    call.ptr(index)
        .write_if_given(setting.map(time::timespec))
        .map(|()| 0)
}

pub(super) fn get(call: &Call) -> Answer {
    tell(call, 1, named(call)?)
}

pub(super) fn set(call: &Call) -> Answer {
    let (old, period, first) = (
        named(call)?,
        time::duration(call.ptr(2))?,
        time::duration(call.ptr(2).at(1))?,
    );
    let due = match call.int(1) & libc::TIMER_ABSTIME {
        0 => after(first),
        _ => time::deadline(old.clock, first),
    };
    let alarm = (!first.is_zero()).then_some(Alarm { due, period });
    let timers = &call.process().signals.timers;
    timers
        .borrow_mut()
        .insert(call.int(0), Timer { alarm, ..old });
    timekeeper::rouse(&call.thread.process);
    tell(call, 3, old)
}

pub(super) fn overruns(call: &Call) -> Answer {
    named(call).map(|_| 0)
}

pub(super) fn delete(call: &Call) -> Answer {
    let mut timers = call.process().signals.timers.borrow_mut();
    timers.remove(&call.int(0)).map(|_| 0).ok_or(Errno::EINVAL)
}
