//! Waiting on many descriptors, and the ones that exist to be waited on.

use std::rc::Rc;
use std::time::Duration;

use libc::{O_CLOEXEC, O_NONBLOCK, POLLERR, POLLHUP, POLLIN, POLLOUT};
use seedbed_kernel::{Errno, with};

use super::time;
use crate::abi::{EpollEvent, PollFd, Timespec};
use crate::call::{Call, after};
use crate::delivery::with_mask;
use crate::descriptor::epoll::{Epoll, Member};
use crate::descriptor::eventfd::EventFd;
use crate::descriptor::open::Object;
use crate::descriptor::pipe::PipeEnd;
use crate::descriptor::timerfd::TimerFd;
use crate::guest::{Answer, Ptr};
use crate::wait::Wait;

/// A negative time is for ever.
fn millis(call: &Call, index: usize) -> Option<Duration> {
    u64::try_from(call.int(index))
        .ok()
        .map(Duration::from_millis)
}

pub(super) fn epoll_create(call: &Call) -> Answer {
    match call.int(0) {
        1.. => call.install(Object::Epoll(Epoll::default()), 0),
        _ => Err(Errno::EINVAL),
    }
}

pub(super) fn epoll_create1(call: &Call) -> Answer {
    call.install(Object::Epoll(Epoll::default()), call.flags(0, O_CLOEXEC)?)
}

pub(super) fn epoll_ctl(call: &Call) -> Answer {
    let event = match call.int(1) {
        libc::EPOLL_CTL_DEL => EpollEvent { events: 0, data: 0 },
        _ => call.ptr(3).read()?,
    };
    let (set, member) = (call.open(call.int(0))?, call.open(call.int(2))?);
    match (&set.object, &member.object) {
        _ if set.is_only_a_path() || member.is_only_a_path() => Err(Errno::EBADF),
        (_, Object::File(_) | Object::Device(_)) => Err(Errno::EPERM),
        (Object::Epoll(epoll), _) if !Rc::ptr_eq(&set, &member) => epoll
            .control(call.int(1), call.int(2), member, event)
            .map(|()| 0),
        _ => Err(Errno::EINVAL),
    }
}

pub(super) fn epoll_wait(call: &Call) -> Answer {
    wait_on_set(call, millis(call, 3))
}

pub(super) fn epoll_pwait(call: &Call) -> Answer {
    with_mask(call, call.ptr(4), || epoll_wait(call))
}

pub(super) fn epoll_pwait2(call: &Call) -> Answer {
    let timeout = time::duration_if_given(call.ptr(3))?;
    with_mask(call, call.ptr(4), || wait_on_set(call, timeout))
}

fn wait_on_set(call: &Call, timeout: Option<Duration>) -> Answer {
    let set = call.open(call.int(0))?;
    let (Object::Epoll(epoll), room @ 1..) = (&set.object, call.int(2)) else {
        return Err(if set.is_only_a_path() {
            Errno::EBADF
        } else {
            Errno::EINVAL
        });
    };
    let found = call.until(Wait::Epoll, timeout.map(after), |waker| {
        let found = epoll.collect(room as usize, waker, |place, event| {
            call.ptr(1).at(place).write(event)
        });
        Some(found).filter(|found| *found != Ok(0))
    });
    found.unwrap_or(Ok(0))
}

/// Fills in `revents` with those of `events` that hold, once any does or the time is up.
fn wait_for_any(call: &Call, wanted: &mut [PollFd], timeout: Option<Duration>) {
    call.until(Wait::Poll, timeout.map(after), |waker| {
        for entry in wanted.iter_mut() {
            entry.revents = match call.open(entry.fd) {
                Err(_) if entry.fd < 0 => 0,
                Ok(open) if !open.is_only_a_path() => {
                    open.poll(entry.events as u16 as u32, waker) as i16
                }
                _ => libc::POLLNVAL,
            };
        }
        wanted.iter().any(|entry| entry.revents != 0).then_some(())
    });
}

pub(super) fn poll(call: &Call) -> Answer {
    poll_for(call, millis(call, 2))
}

pub(super) fn ppoll(call: &Call) -> Answer {
    let timeout = time::duration_if_given(call.ptr(2))?;
    with_mask(call, call.ptr(3), || poll_for(call, timeout))
}

fn poll_for(call: &Call, timeout: Option<Duration>) -> Answer {
    let (entries, count) = (call.ptr::<PollFd>(0), call.int(1) as u32 as usize);
    if count > call.process().descriptors.limit.get() {
        return Err(Errno::EINVAL);
    }
    let asked = (0..count)
        .map(|place| entries.at(place).read())
        .collect::<Answer<Vec<_>>>()?;
    let with_errors = |entry: &PollFd| PollFd {
        events: entry.events | POLLERR | POLLHUP,
        ..*entry
    };
    let mut wanted = Vec::from_iter(asked.iter().map(with_errors));
    wait_for_any(call, &mut wanted, timeout);
    for (place, (entry, PollFd { revents, .. })) in asked.into_iter().zip(&wanted).enumerate() {
        entries.at(place).write(PollFd {
            revents: *revents,
            ..entry
        })?;
    }
    Ok(wanted.iter().filter(|entry| entry.revents != 0).count())
}

pub(super) fn select(call: &Call) -> Answer {
    let timeout = call
        .ptr(4)
        .given()
        .map(time::timeval_duration)
        .transpose()?;
    select_for(call, timeout, |left| call.ptr(4).write(time::timeval(left)))
}

pub(super) fn pselect(call: &Call) -> Answer {
    let timeout = time::duration_if_given(call.ptr(4))?;
    // It is given the mask's address and size in a struct.
    let mask = call.follow(call.ptr(5).read_if_given()?.unwrap_or(0));
    with_mask(call, mask, || {
        select_for(call, timeout, |left| {
            call.ptr(4).write(time::timespec(left))
        })
    })
}

/// The set of exceptional conditions always comes back empty.
fn select_for(
    call: &Call,
    timeout: Option<Duration>,
    tell_left: impl FnOnce(Duration) -> Answer<()>,
) -> Answer {
    const EVENTS: [i16; 3] = [POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, libc::POLLPRI];
    let count = usize::try_from(call.int(0)).or(Err(Errno::EINVAL))?;
    let count = count.min(call.process().descriptors.limit.get());
    let sets = || {
        (1..)
            .zip(EVENTS)
            .filter_map(|(index, events)| Some((call.ptr(index).given()?, events)))
    };
    let mut wanted = Vec::new();
    for (set, events) in sets() {
        let bits = set.bytes(count.div_ceil(8))?;
        for fd in (0..count).filter(|fd| bits[fd / 8] & 1 << (fd % 8) != 0) {
            call.open(fd as i32)?;
            wanted.push(PollFd {
                fd: fd as i32,
                events,
                revents: 0,
            });
        }
    }
    let now = || with(|kernel| kernel.peek_clocks(kernel.current_node()).0);
    let began = now();
    wait_for_any(call, &mut wanted, timeout);
    if let Some(timeout) = timeout.filter(|timeout| !timeout.is_zero()) {
        tell_left(timeout.saturating_sub(now() - began))?;
    }
    if call.thread.signals.interrupted.get().is_some() {
        return Ok(0);
    }
    wanted.retain(|entry| entry.revents != 0);
    for (set, events) in sets() {
        let mut bits = vec![0; count.div_ceil(8)];
        for entry in wanted.iter().filter(|entry| entry.events == events) {
            bits[entry.fd as usize / 8] |= 1 << (entry.fd % 8);
        }
        set.put(&bits, bits.len())?;
    }
    Ok(wanted.len())
}

pub(super) fn eventfd(call: &Call, flags: i32) -> Answer {
    if flags & !(O_CLOEXEC | O_NONBLOCK | libc::EFD_SEMAPHORE) != 0 {
        return Err(Errno::EINVAL);
    }
    let event = EventFd::new(
        (call.int(0) as u32).into(),
        flags & libc::EFD_SEMAPHORE != 0,
    );
    call.install(Object::Event(event), flags)
}

pub(super) fn pipe(call: &Call, flags: i32) -> Answer {
    match flags & !(O_CLOEXEC | O_NONBLOCK) {
        0 => call.install_pair(PipeEnd::pair().map(Object::Pipe), flags, call.ptr(0)),
        libc::O_DIRECT => call.refuse("for a pipe of packets"),
        _ => Err(Errno::EINVAL),
    }
}

pub(super) fn timerfd_create(call: &Call) -> Answer {
    let flags = call.flags(1, O_CLOEXEC | O_NONBLOCK)?;
    match call.int(0) {
        clock @ (libc::CLOCK_REALTIME | libc::CLOCK_MONOTONIC | libc::CLOCK_BOOTTIME) => {
            call.install(Object::Timer(TimerFd::new(clock)), flags)
        }
        libc::CLOCK_REALTIME_ALARM | libc::CLOCK_BOOTTIME_ALARM => Err(Errno::EPERM),
        _ => Err(Errno::EINVAL),
    }
}

/// An `itimerspec` is the period, and then the time to the first expiry.
pub(super) fn timerfd_settime(call: &Call) -> Answer {
    let (period, first) = (
        time::duration(call.ptr(2))?,
        time::duration(call.ptr(2).at(1))?,
    );
    let flags = call.flags(1, libc::TFD_TIMER_ABSTIME | libc::TFD_TIMER_CANCEL_ON_SET)?;
    on_timer(call, call.ptr(3), |timer| {
        let deadline = || match flags & libc::TFD_TIMER_ABSTIME {
            0 => after(first),
            _ => time::deadline(timer.clock, first),
        };
        timer.set((!first.is_zero()).then(deadline), period);
    })
}

pub(super) fn timerfd_gettime(call: &Call) -> Answer {
    on_timer(call, call.ptr(1), |_| ())
}

fn on_timer(call: &Call, old: Ptr<'_, [Timespec; 2]>, change: impl FnOnce(&TimerFd)) -> Answer {
    let open = call.open(call.int(0))?;
    let Object::Timer(timer) = &open.object else {
        return Err(if open.is_only_a_path() {
            Errno::EBADF
        } else {
            Errno::EINVAL
        });
    };
    let (left, period) = timer.setting();
    change(timer);
    old.write_if_given([period, left].map(time::timespec))
        .map(|()| 0)
}
