//! `futex`, on which locks, condition variables and parking stand.

use std::time::Duration;

use seedbed_kernel::{Errno, with};

use super::time;
use crate::call::{Call, after};
use crate::futex::Sleeper;
use crate::guest::Answer;
use crate::wait::Wait;

pub(super) fn futex(call: &Call) -> Answer {
    let (value, bits) = (call.int(2) as u32, call.int(5) as u32);
    let timeout = || time::duration_if_given(call.ptr(3));
    let clock = match call.int(1) & libc::FUTEX_CLOCK_REALTIME {
        0 => libc::CLOCK_MONOTONIC,
        _ => libc::CLOCK_REALTIME,
    };
    // Linux looks at the count only after it has woken one.
    let wake = |bits| {
        let key = call.process().word_at(call.word(0));
        Ok(call.system().futexes.wake(key, value.max(1), bits))
    };
    match call.int(1) & libc::FUTEX_CMD_MASK {
        _ if !call.word(0).is_multiple_of(4) => Err(Errno::EINVAL),
        libc::FUTEX_WAIT_BITSET | libc::FUTEX_WAKE_BITSET if bits == 0 => Err(Errno::EINVAL),
        libc::FUTEX_WAIT => wait(call, u32::MAX, timeout()?.map(after)),
        libc::FUTEX_WAIT_BITSET => wait(call, bits, timeout()?.map(|at| time::deadline(clock, at))),
        libc::FUTEX_WAKE => wake(u32::MAX),
        libc::FUTEX_WAKE_BITSET => wake(bits),
        libc::FUTEX_CMP_REQUEUE if call.ptr::<u32>(0).read()? != bits => Err(Errno::EAGAIN),
        // A waiter must expect to be woken for nothing, so those to be moved are woken too.
        libc::FUTEX_REQUEUE | libc::FUTEX_CMP_REQUEUE => {
            let (key, count) = (call.process().word_at(call.word(0)), call.int(3) as u32);
            Ok((call.system().futexes).wake(key, value.saturating_add(count), u32::MAX))
        }
        libc::FUTEX_WAKE_OP => call.refuse("with `FUTEX_WAKE_OP`"),
        // As in a kernel without priority inheritance, which libc asks about first.
        _ if call.program.is_some() => call.lack("priority inheritance", libc::ENOSYS),
        _ => call.refuse("for priority inheritance"),
    }
}

fn wait(call: &Call, bits: u32, deadline: Option<Duration>) -> Answer {
    if call.ptr::<i32>(0).read()? != call.int(2) {
        return Err(Errno::EAGAIN);
    }
    let (key, futexes) = (call.process().word_at(call.word(0)), &call.system().futexes);
    let (thread, process) = (call.thread.id(), with(|kernel| kernel.current_process()));
    let waker = call.thread.waker().clone();
    futexes.with(key, |sleepers| {
        sleepers.push(Sleeper {
            thread,
            process,
            bits,
            waker,
        })
    });
    let is_other = |sleeper: &Sleeper| sleeper.thread != thread;
    let what = Wait::Futex {
        address: call.word(0) as u64,
    };
    let woken = call.until(what, deadline, |_| {
        futexes.with(key, |sleepers| sleepers.iter().all(is_other).then_some(0))
    });
    woken.ok_or_else(|| {
        futexes.with(key, |sleepers| sleepers.retain(is_other));
        Errno::ETIMEDOUT
    })
}
