//! Waiting for children, and process groups and sessions. No process is ever stopped or traced.

use std::rc::Rc;

use libc::{WCONTINUED, WEXITED, WNOHANG, WNOWAIT, WUNTRACED};
use seedbed_kernel::{Errno, Exit, with};

use crate::call::Call;
use crate::family;
use crate::guest::Answer;
use crate::process::Process;
use crate::wait::Wait;

/// Every child here is an ordinary one, and belongs to the whole process.
const KINDS_OF_CHILD: i32 = libc::__WALL | libc::__WNOTHREAD;

/// A child that `id` names and that has ended, with how. `None` if the caller is not to wait.
fn ended(call: &Call, id: i32, flags: i32) -> Answer<Option<(i32, Exit)>> {
    let own = call.process();
    let is_wanted = |other: &Rc<Process>| {
        other.family.parent.get() == Some(own.id) && family::is_named(own, id, other)
    };
    let found = call.until(Wait::Child, None, |waker| {
        let mut zombies = own.family.zombies.borrow_mut();
        let place = zombies.iter().position(is_wanted);
        if let Some(place) = place.filter(|_| flags & WEXITED != 0) {
            let found =
                (zombies[place].family.exit.borrow().clone()).map(|exit| (zombies[place].id, exit));
            if flags & WNOWAIT == 0 {
                zombies.remove(place).reap();
            }
            return Some(Ok(found));
        } else if !call.system().neighbours().iter().any(is_wanted) {
            return Some(Err(Errno(libc::ECHILD)));
        }
        with(|_| own.family.waiters.borrow_mut().add(waker));
        (flags & WNOHANG != 0).then_some(Ok(None))
    });
    found.unwrap_or(Err(Errno::EAGAIN))
}

fn tell_usage(call: &Call, index: usize) -> Answer<()> {
    call.ptr(index)
        .write_if_given([0u8; size_of::<libc::rusage>()])
}

pub(super) fn wait(call: &Call) -> Answer {
    let flags = call.flags(2, WNOHANG | WUNTRACED | WCONTINUED | KINDS_OF_CHILD)?;
    let Some((id, exit)) = ended(call, call.int(0), flags | WEXITED)? else {
        return Ok(0);
    };
    call.ptr(1).write_if_given(match exit {
        Exit::Code(code) => code << 8,
        Exit::Signal(signal) => signal,
    })?;
    tell_usage(call, 3).map(|()| id as usize)
}

pub(super) fn wait_for_id(call: &Call) -> Answer {
    const EVENTS: i32 = WEXITED | WUNTRACED | WCONTINUED;
    let flags = call.flags(3, WNOHANG | WNOWAIT | EVENTS | KINDS_OF_CHILD)?;
    let id = match (call.int(0) as u32, call.int(1)) {
        _ if flags & EVENTS == 0 => return Err(Errno::EINVAL),
        (libc::P_ALL, _) => -1,
        (libc::P_PID, id @ 1..) => id,
        (libc::P_PGID, group @ 0..) => -group,
        _ => return Err(Errno::EINVAL),
    };
    let found = ended(call, id, flags)?;
    let info = found.map(|(id, exit)| family::info_of_exit(id, &exit).encode(libc::SIGCHLD));
    call.ptr(2).write_if_given(info.unwrap_or_default())?;
    tell_usage(call, 4).map(|()| 0)
}

/// The process that the first argument names.
fn subject(call: &Call) -> Answer<Rc<Process>> {
    match call.int(0) {
        id if id == 0 || id == call.process().id => Ok(call.thread.process.clone()),
        id => call.system().neighbour(id).ok_or(Errno(libc::ESRCH)),
    }
}

pub(super) fn group(call: &Call) -> Answer {
    Ok(subject(call)?.family.group.get() as usize)
}

pub(super) fn session(call: &Call) -> Answer {
    Ok(subject(call)?.family.session.get() as usize)
}

pub(super) fn set_group(call: &Call) -> Answer {
    let (own, moved) = (call.process(), subject(call)?);
    let group = Some(call.int(1))
        .filter(|group| *group != 0)
        .unwrap_or(moved.id);
    let is_member = |other: &Rc<Process>| {
        other.family.group.get() == group && other.family.session == own.family.session
    };
    if group < 0 {
        return Err(Errno::EINVAL);
    } else if moved.id != own.id && moved.family.parent.get() != Some(own.id) {
        return Err(Errno(libc::ESRCH));
    } else if moved.family.session != own.family.session
        || moved.family.session.get() == moved.id
        || group != moved.id && !call.system().neighbours().iter().any(is_member)
    {
        return Err(Errno::EPERM);
    }
    moved.family.group.set(group);
    Ok(0)
}

pub(super) fn new_session(call: &Call) -> Answer {
    let own = call.process();
    if (call.system().neighbours().iter()).any(|other| other.family.group.get() == own.id) {
        return Err(Errno::EPERM);
    }
    own.family.group.set(own.id);
    own.family.session.set(own.id);
    Ok(own.id as usize)
}
