//! Duplicating, closing and controlling a descriptor, whatever it stands for.

use std::io::SeekFrom;
use std::rc::Rc;

use seedbed_kernel::{Errno, FileKind, with};

use super::lock;
use crate::call::Call;
use crate::descriptor::open::{Object, Open};
use crate::guest::Answer;
use crate::io::socket;

pub(super) fn close(call: &Call) -> Answer {
    finish(call, call.process().descriptors.remove(call.int(0))?);
    Ok(0)
}

/// What follows when a descriptor of `open` is closed.
fn finish(call: &Call, open: Rc<Open>) {
    match &open.object {
        Object::File(file) => file.release_record_locks(call.process().id),
        Object::Socket(last) if Rc::strong_count(&open) == 1 => drop(socket::linger(call, last)),
        _ => {}
    }
}

pub(super) fn close_range(call: &Call) -> Answer {
    let (first, last) = (call.int(0) as u32 as usize, call.int(1) as u32 as usize);
    let descriptors = &call.process().descriptors;
    match call.flags(2, libc::CLOSE_RANGE_CLOEXEC as i32)? {
        _ if first > last => return Err(Errno::EINVAL),
        0 => call
            .process()
            .close_where(|fd, _| (first..=last).contains(&fd)),
        _ => {
            for fd in first..=last.min(descriptors.extent()) {
                let _not_open = descriptors.close_on_exec(fd as i32, Some(true));
            }
        }
    }
    Ok(0)
}

pub(super) fn dup(call: &Call) -> Answer {
    call.process()
        .descriptors
        .insert(call.open(call.int(0))?, 0, false)
}

pub(super) fn dup2(call: &Call) -> Answer {
    if call.int(0) == call.int(1) {
        return call.open(call.int(0)).map(|_| call.int(1) as usize);
    }
    duplicate_onto(call, false)
}

pub(super) fn dup3(call: &Call) -> Answer {
    if call.int(0) == call.int(1) {
        return Err(Errno::EINVAL);
    }
    duplicate_onto(call, call.flags(2, libc::O_CLOEXEC)? != 0)
}

fn duplicate_onto(call: &Call, close_on_exec: bool) -> Answer {
    let (open, descriptors) = (call.open(call.int(0))?, &call.process().descriptors);
    // The number is never free in between, even while the old socket lingers.
    if let Some(old) = descriptors.place(call.int(1), open, close_on_exec)? {
        finish(call, old);
    }
    Ok(call.int(1) as usize)
}

pub(super) fn fcntl(call: &Call) -> Answer {
    let (fd, descriptors) = (call.int(0), &call.process().descriptors);
    let (open, argument) = (descriptors.get(fd)?, call.int(2) as u32 as usize);
    match (call.int(1), &open.object) {
        (libc::F_DUPFD | libc::F_DUPFD_CLOEXEC, _) if argument >= descriptors.limit.get() => {
            Err(Errno::EINVAL)
        }
        (libc::F_DUPFD, _) => descriptors.insert(open, argument, false),
        (libc::F_DUPFD_CLOEXEC, _) => descriptors.insert(open, argument, true),
        (libc::F_GETFD, _) => descriptors.close_on_exec(fd, None).map(usize::from),
        (libc::F_SETFD, _) => descriptors
            .close_on_exec(fd, Some(call.int(2) & libc::FD_CLOEXEC != 0))
            .map(|_| 0),
        (libc::F_GETFL, _) => Ok(open.flags() as usize),
        _ if open.is_only_a_path() => Err(Errno::EBADF),
        (libc::F_SETFL, _) => set_flags(call, &open, call.int(2)),
        (libc::F_GETPIPE_SZ, Object::Pipe(pipe)) => Ok(pipe.capacity()),
        (libc::F_SETPIPE_SZ, Object::Pipe(pipe)) => pipe.resize(argument),
        (libc::F_GETPIPE_SZ | libc::F_SETPIPE_SZ, _) => Err(Errno::EBADF),
        (
            libc::F_GETLK..=libc::F_SETLKW | libc::F_OFD_GETLK..=libc::F_OFD_SETLKW,
            Object::File(file),
        ) => lock::record(call, file),
        (libc::F_SETOWN, _) if call.program.is_some() => Ok(0),
        // A program may try this on `/dev/null`, to learn whether its kernel has such locks.
        (libc::F_GETLK | libc::F_OFD_GETLK, _) => {
            call.ptr(2).write(libc::F_UNLCK as i16).map(|()| 0)
        }
        (command, _) => call.refuse(&format!("for command {command} on this kind of descriptor")),
    }
}

fn set_flags(call: &Call, open: &Open, flags: i32) -> Answer {
    match &open.object {
        Object::File(file) => file.set_flags(flags),
        Object::Socket(_) | Object::Pipe(_) if flags & libc::O_ASYNC != 0 => {
            call.refuse("with `O_ASYNC`")
        }
        Object::Pipe(_) if flags & libc::O_DIRECT != 0 => call.refuse("for a pipe of packets"),
        _ if flags & libc::O_DIRECT != 0 => return Err(Errno::EINVAL),
        _ => {}
    }
    open.nonblocking.set(flags & libc::O_NONBLOCK != 0);
    Ok(0)
}

pub(super) fn ioctl(call: &Call) -> Answer {
    let open = call.open(call.int(0))?;
    let tell = |count: usize| call.ptr(2).write(count as i32);
    let done = match (call.int(1) as u32 as libc::Ioctl, &open.object) {
        _ if open.is_only_a_path() => Err(Errno::EBADF),
        (libc::FIONBIO, _) => call
            .ptr::<i32>(2)
            .read()
            .map(|on| open.nonblocking.set(on != 0)),
        (request @ (libc::FIOCLEX | libc::FIONCLEX), _) => (call.process().descriptors)
            .close_on_exec(call.int(0), Some(request == libc::FIOCLEX))
            .map(drop),
        (libc::FIOASYNC, _) if call.program.is_some() => {
            call.note_lack("`SIGIO`");
            Ok(())
        }
        (libc::FIONREAD, Object::Socket(socket)) => {
            tell(with(|kernel| kernel.bytes_to_read(socket.id))?)
        }
        (libc::FIONREAD, Object::Pipe(pipe)) => tell(pipe.unread()),
        (libc::FIONREAD, Object::File(file)) if file.kind == FileKind::File => {
            let size = with(|kernel| kernel.stat_file(file.id))?.size;
            let position = with(|kernel| kernel.seek(file.id, SeekFrom::Current(0)))?;
            tell(size.wrapping_sub(position) as usize)
        }
        // Nothing here is a terminal, a block device or a network card.
        _ => Err(Errno(libc::ENOTTY)),
    };
    done.map(|()| 0)
}
