//! An open file description.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::task::Waker;

use seedbed_kernel::{Errno, Readiness, with};

use super::epoll::Member;
use super::{epoll, eventfd, file, pipe, signalfd, socket, timerfd};
use crate::guest::Answer;

/// An open file description, which duplicates of a descriptor share.
pub(crate) struct Open {
    pub(crate) object: Object,
    pub(crate) nonblocking: Cell<bool>,
    /// For what is not on the disk. It is given when first asked for.
    pub(crate) inode: OnceCell<u64>,
}

pub(crate) enum Object {
    Device(Device),
    File(file::File),
    Socket(socket::Socket),
    Epoll(epoll::Epoll),
    Event(eventfd::EventFd),
    Timer(timerfd::TimerFd),
    Pipe(pipe::PipeEnd),
    Signals(signalfd::SignalFd),
    Netlink(Replies),
}

/// The messages that a netlink socket has yet to read. They are there as soon as it has asked.
pub(crate) type Replies = RefCell<VecDeque<Vec<u8>>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Device {
    Null,
    Zero,
    Random,
    /// Standard output and error.
    Output,
}

impl Open {
    pub(crate) fn new(object: Object, nonblocking: bool) -> Rc<Self> {
        Rc::new(Self {
            object,
            nonblocking: Cell::new(nonblocking),
            inode: OnceCell::new(),
        })
    }

    pub(crate) fn file(&self) -> Answer<&file::File> {
        match &self.object {
            Object::File(file) => Ok(file),
            _ => Err(Errno::EINVAL),
        }
    }

    #[inline]
    pub(crate) fn socket(&self) -> Answer<&socket::Socket> {
        match &self.object {
            Object::Socket(socket) => Ok(socket),
            _ if self.is_only_a_path() => Err(Errno::EBADF),
            _ => Err(Errno(libc::ENOTSOCK)),
        }
    }

    /// What `F_GETFL` gives.
    pub(crate) fn flags(&self) -> i32 {
        let access = match &self.object {
            Object::File(file) => file.flags(),
            Object::Pipe(pipe) if pipe.writes => libc::O_WRONLY,
            Object::Pipe(_) => libc::O_RDONLY,
            _ => libc::O_RDWR,
        };
        access
            | if self.nonblocking.get() {
                libc::O_NONBLOCK
            } else {
                0
            }
    }

    /// Opened with `O_PATH`, so that most calls take it for closed.
    #[inline]
    pub(crate) fn is_only_a_path(&self) -> bool {
        matches!(&self.object, Object::File(file) if file.is_only_a_path)
    }

    pub(crate) fn can_read(&self) -> bool {
        !self.is_only_a_path() && self.flags() & libc::O_ACCMODE != libc::O_WRONLY
    }

    pub(crate) fn can_write(&self) -> bool {
        self.flags() & libc::O_ACCMODE != libc::O_RDONLY
    }

    pub(crate) fn readiness(&self) -> Readiness {
        match &self.object {
            Object::Device(_) | Object::File(_) => Readiness::READABLE | Readiness::WRITABLE,
            Object::Socket(socket) => with(|kernel| kernel.readiness(socket.id)),
            Object::Epoll(epoll) => epoll.readiness(),
            Object::Event(event) => event.readiness(),
            Object::Timer(timer) => timer.readiness(),
            Object::Pipe(pipe) => pipe.readiness(),
            Object::Signals(signals) => signals.readiness(),
            Object::Netlink(replies) if replies.borrow().is_empty() => Readiness::WRITABLE,
            Object::Netlink(_) => Readiness::READABLE | Readiness::WRITABLE,
        }
    }

    /// Wakes `waker` at the next event that concerns `interest`, even if it is ready already.
    pub(crate) fn watch(&self, interest: Readiness, waker: &Waker) {
        match &self.object {
            Object::Device(_) | Object::File(_) | Object::Netlink(_) => {}
            Object::Socket(socket) => with(|kernel| kernel.watch(socket.id, interest, waker)),
            Object::Epoll(epoll) => epoll.watch(waker),
            Object::Event(event) => event.watch(interest, waker),
            Object::Timer(timer) => timer.watch(waker),
            Object::Pipe(pipe) => pipe.watch(waker),
            Object::Signals(signals) => signals.watch(waker),
        }
    }
}

impl Member for Open {
    fn as_set(&self) -> Option<&epoll::Epoll> {
        match &self.object {
            Object::Epoll(set) => Some(set),
            _ => None,
        }
    }

    #[inline]
    fn poll(&self, events: u32, waker: &Waker) -> u32 {
        // `POLLRDNORM` and `POLLWRNORM` are other names for `POLLIN` and `POLLOUT`.
        const SHIFT: u32 = (libc::POLLRDNORM / libc::POLLIN).ilog2();
        const PLAIN: u32 = (libc::POLLIN | libc::POLLOUT) as u32;
        self.watch(Readiness(events | events >> SHIFT & PLAIN), waker);
        let ready = self.readiness().0;
        (ready | (ready & PLAIN) << SHIFT) & events
    }
}
