//! The calls on signals: handlers, masks, sending, waiting and alarms.

use std::rc::Rc;
use std::time::Duration;

use seedbed_kernel::Errno;

use super::time;
use crate::abi::Timeval;
use crate::call::{Call, after};
use crate::descriptor::open::Object;
use crate::descriptor::signalfd::SignalFd;
use crate::guest::{Answer, Buffers, Ptr};
use crate::process::Process;
use crate::signal::{Action, Alarm, Info, UNBLOCKABLE};
use crate::wait::Wait;
use crate::{delivery, family, pending};

/// glibc's, for `pthread_cancel`.
const SIGCANCEL: i32 = 32;
const NO_SUCH_PROCESS: Errno = Errno(libc::ESRCH);

/// The calls that take a set are also told its size.
fn check_size(call: &Call, index: usize) -> Answer<()> {
    (call.word(index) == size_of::<u64>())
        .then_some(())
        .ok_or(Errno::EINVAL)
}

pub(super) fn set_action(call: &Call) -> Answer {
    check_size(call, 3)?;
    let (signal, new) = (call.int(0), call.ptr::<Action>(1).read_if_given()?);
    if !(1..=64).contains(&signal)
        || new.is_some() && matches!(signal, libc::SIGKILL | libc::SIGSTOP)
    {
        return Err(Errno::EINVAL);
    }
    call.ptr(2)
        .write_if_given(call.process().signals.action(signal))?;
    if let Some(mut action) = new {
        action.mask &= !UNBLOCKABLE;
        delivery::set_action(&call.thread.process, signal, action);
        if action.ignores(signal) {
            pending::discard(call.thread, signal);
        }
    }
    Ok(0)
}

pub(super) fn change_mask(call: &Call) -> Answer {
    check_size(call, 3)?;
    let old = call.thread.signals.mask.get();
    if let Some(set) = call.ptr::<u64>(1).read_if_given()? {
        let new = match call.int(0) {
            libc::SIG_BLOCK => old | set,
            libc::SIG_UNBLOCK => old & !set,
            libc::SIG_SETMASK => set,
            _ => return Err(Errno::EINVAL),
        };
        pending::set_mask(call.thread, new);
    }
    call.ptr(2).write_if_given(old).map(|()| 0)
}

pub(super) fn pending(call: &Call) -> Answer {
    let blocked = pending::pending(call.thread) & call.thread.signals.mask.get();
    call.ptr(0).write(blocked).map(|()| 0)
}

pub(super) fn suspend(call: &Call) -> Answer {
    check_size(call, 1)?;
    delivery::with_mask(call, call.ptr(0), || pause(call))
}

pub(super) fn pause(call: &Call) -> Answer {
    call.until(Wait::Signal, None, |_| None::<()>);
    // Only a signal ends that wait, and then `EINTR` takes the place of this.
    Ok(0)
}

pub(super) fn take(call: &Call) -> Answer {
    check_size(call, 3)?;
    let (set, timeout) = (
        call.ptr::<u64>(0).read()?,
        time::duration_if_given(call.ptr(2))?,
    );
    let taken = call.until(Wait::Signal, timeout.map(after), |waker| {
        pending::take_one_of(call.thread, set & !UNBLOCKABLE, waker)
    });
    let signal = taken.ok_or(Errno::EAGAIN)?;
    let info = call.process().signals.take_info(signal).encode(signal);
    call.ptr(1).write_if_given(info).map(|()| signal as usize)
}

pub(super) fn open_descriptor(call: &Call, flags: i32) -> Answer {
    check_size(call, 2)?;
    call.program();
    let set = call.ptr::<u64>(1).read()? & !UNBLOCKABLE;
    if call.int(0) == -1 {
        let owner = Rc::downgrade(&call.thread.process);
        return call.install(Object::Signals(SignalFd::new(set, owner)), flags);
    }
    match &call.open(call.int(0))?.object {
        Object::Signals(signals) => signals.set.set(set),
        _ => return Err(Errno::EINVAL),
    }
    Ok(call.int(0) as usize)
}

/// Fills `buffers` with a `signalfd_siginfo` for each pending signal of `set`.
pub(super) fn read_descriptor(call: &Call, set: u64, buffers: &mut Buffers) -> Answer {
    const RECORD: usize = size_of::<libc::signalfd_siginfo>();
    let mut done = 0;
    while buffers.room() >= RECORD {
        let Some(signal) = pending::take_one_of(call.thread, set, call.thread.waker()) else {
            return if done == 0 {
                Err(Errno::EAGAIN)
            } else {
                Ok(done)
            };
        };
        let (info, mut record) = (call.process().signals.take_info(signal), [0u32; RECORD / 4]);
        (record[0], record[2]) = (signal as u32, info.code as u32);
        (record[3], record[4]) = (info.source as u32, (info.source >> 32) as u32);
        record[10] = info.value as u32;
        done += buffers.put(bytemuck::bytes_of(&record))?;
    }
    if done == 0 {
        Err(Errno::EINVAL)
    } else {
        Ok(done)
    }
}

/// The handlers of a linked `main` run on the thread's own stack, so it never has another.
pub(super) fn alternate_stack(call: &Call) -> Answer {
    let old = call.thread.signals.alternate_stack.borrow().clone();
    let is_on_it = (call.program).is_some_and(|it| old.contains(&it.registers().get().rsp));
    let new = call.ptr::<[usize; 3]>(0).read_if_given()?;
    if let Some([start, flags, len]) = new.filter(|_| call.program.is_some()) {
        call.thread
            .signals
            .alternate_stack
            .replace(match flags as i32 {
                _ if is_on_it => return Err(Errno::EPERM),
                libc::SS_DISABLE => 0..0,
                0 | libc::SS_ONSTACK if len < libc::MINSIGSTKSZ => return Err(Errno(libc::ENOMEM)),
                0 | libc::SS_ONSTACK => start..start.saturating_add(len),
                _ => return Err(Errno::EINVAL),
            });
    }
    let state = match old.is_empty() {
        true => libc::SS_DISABLE,
        false => libc::SS_ONSTACK * i32::from(is_on_it),
    };
    (call
        .ptr(1)
        .write_if_given([old.start, state as usize, old.len()]))
    .map(|()| 0)
}

/// Signal 0 only asks whether one could be sent.
fn to_send(call: &Call, signal: i32) -> Answer<Option<i32>> {
    match signal {
        0 => Ok(None),
        SIGCANCEL if call.program.is_none() => call.refuse("for `pthread_cancel`"),
        1..=64 => Ok(Some(signal)),
        _ => Err(Errno::EINVAL),
    }
}

/// The processes that `id` names, as the first argument of `kill` does. There is at least one.
fn recipients(call: &Call, id: i32) -> Answer<Vec<Rc<Process>>> {
    let own = &call.thread.process;
    if own.is_shared() && [0, own.id].contains(&id.wrapping_abs()) {
        return Ok(vec![own.clone()]);
    }
    let mut all = call.system().neighbours();
    all.retain(|other| match id {
        -1 => other.id != own.id,
        _ => family::is_named(own, id, other),
    });
    Some(all)
        .filter(|all| !all.is_empty())
        .ok_or(NO_SUCH_PROCESS)
}

pub(super) fn kill(call: &Call) -> Answer {
    let all = recipients(call, call.int(0))?;
    let Some(signal) = to_send(call, call.int(1))? else {
        return Ok(0);
    };
    for process in all.iter().filter(|it| it.family.exit.borrow().is_none()) {
        if signal == libc::SIGKILL && process.is_program {
            family::kill(process);
        } else {
            (process.signals).note(signal, Info::from(libc::SI_USER, call.process().id));
            pending::send_to_process(call.thread, process, signal);
        }
    }
    Ok(0)
}

pub(super) fn kill_thread(call: &Call, process: i32, id: i32, signal: i32) -> Answer {
    if process <= 0 || id <= 0 {
        return Err(Errno::EINVAL);
    }
    let process = recipients(call, process)?.remove(0);
    let find = || pending::find_thread(&process, |thread| thread.id() == id).ok_or(NO_SUCH_PROCESS);
    let other = ((process.id, id) != (call.process().id, call.thread.id()))
        .then(find)
        .transpose()?;
    if let Some(signal) = to_send(call, signal)? {
        (process.signals).note(signal, Info::from(libc::SI_TKILL, call.process().id));
        other.as_deref().unwrap_or(call.thread).signal(signal);
    }
    Ok(0)
}

/// Gives the time that the alarm had left, and its period.
fn replace_alarm(call: &Call, new: Option<(Duration, Duration)>) -> (Duration, Duration) {
    let (process, now) = (&call.thread.process, after(Duration::ZERO));
    if process.is_shared() {
        call.refuse("for a task node. Run the node with `.process(main)`")
    }
    let old = process.signals.alarm.get();
    if let Some((first, period)) = new {
        let due = now.saturating_add(first);
        delivery::set_alarm(process, (!first.is_zero()).then_some(Alarm { due, period }));
    }
    // Zero would say that there was none.
    let left = |alarm: Alarm| alarm.due.saturating_sub(now).max(Duration::from_micros(1));
    old.map_or_else(Default::default, |alarm| (left(alarm), alarm.period))
}

pub(super) fn alarm(call: &Call) -> Answer {
    let first = Duration::from_secs((call.int(0) as u32).into());
    let (left, _) = replace_alarm(call, Some((first, Duration::ZERO)));
    let rounded = (left + Duration::from_millis(500)).as_secs();
    Ok(rounded.max((!left.is_zero()).into()) as usize)
}

/// An `itimerval` is the period, and then the time to the first expiry.
pub(super) fn set_timer(call: &Call) -> Answer {
    let read = |place| {
        call.ptr(1)
            .at(place)
            .given()
            .map_or(Ok(Duration::ZERO), time::timeval_duration)
    };
    interval_timer(call, Some((read(1)?, read(0)?)), call.ptr(2))
}

pub(super) fn get_timer(call: &Call) -> Answer {
    interval_timer(call, None, call.ptr(1))
}

fn interval_timer(
    call: &Call,
    new: Option<(Duration, Duration)>,
    old: Ptr<'_, [Timeval; 2]>,
) -> Answer {
    let (left, period) = match call.int(0) {
        libc::ITIMER_REAL => replace_alarm(call, new),
        libc::ITIMER_VIRTUAL | libc::ITIMER_PROF => call.refuse("for CPU time"),
        _ => return Err(Errno::EINVAL),
    };
    old.write_if_given([period, left].map(time::timeval))
        .map(|()| 0)
}
