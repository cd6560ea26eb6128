//! Pipes. A write to one that nobody reads gives `EPIPE`, without the signal.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::Read;
use std::rc::Rc;
use std::task::Waker;

use seedbed_kernel::{Errno, Readiness};

use super::bell::Bell;
use super::ready_if;
use crate::guest::Answer;

pub(crate) const CAPACITY: usize = 64 << 10;

#[derive(Default)]
struct Pipe {
    bytes: RefCell<VecDeque<u8>>,
    /// Whether either end has been closed.
    is_broken: Cell<bool>,
    readers: Bell,
    writers: Bell,
}

pub(crate) struct PipeEnd {
    pipe: Rc<Pipe>,
    pub(crate) writes: bool,
}

impl PipeEnd {
    /// The end to read from, and the end to write to.
    pub(crate) fn pair() -> [Self; 2] {
        let pipe = Rc::<Pipe>::default();
        [false, true].map(|writes| Self {
            pipe: pipe.clone(),
            writes,
        })
    }

    pub(crate) fn unread(&self) -> usize {
        self.pipe.bytes.borrow().len()
    }

    pub(crate) fn read(&self, buffer: &mut [u8]) -> Answer {
        let len = buffer.len().min(self.unread());
        if self.writes {
            return Err(Errno::EBADF);
        } else if len == 0 && !buffer.is_empty() && !self.pipe.is_broken.get() {
            return Err(Errno::EAGAIN);
        }
        self.pipe
            .bytes
            .borrow_mut()
            .read_exact(&mut buffer[..len])
            .expect("that many are there");
        self.pipe.writers.ring();
        Ok(len)
    }

    pub(crate) fn write(&self, data: &[u8]) -> Answer {
        let len = data.len().min(CAPACITY - self.unread());
        if !self.writes {
            return Err(Errno::EBADF);
        } else if self.pipe.is_broken.get() {
            return Err(Errno::EPIPE);
        } else if len < data.len() && (len == 0 || data.len() <= libc::PIPE_BUF) {
            return Err(Errno::EAGAIN);
        }
        self.pipe.bytes.borrow_mut().extend(&data[..len]);
        self.pipe.readers.ring();
        Ok(len)
    }

    pub(super) fn readiness(&self) -> Readiness {
        let is_broken = self.pipe.is_broken.get();
        if self.writes {
            ready_if(
                CAPACITY - self.unread() >= libc::PIPE_BUF,
                Readiness::WRITABLE,
            ) | ready_if(is_broken, Readiness::ERROR)
        } else {
            ready_if(self.unread() > 0, Readiness::READABLE)
                | ready_if(is_broken, Readiness::HANGUP)
        }
    }

    pub(super) fn watch(&self, waker: &Waker) {
        if self.writes {
            &self.pipe.writers
        } else {
            &self.pipe.readers
        }
        .listen(waker);
    }
}

impl Drop for PipeEnd {
    fn drop(&mut self) {
        self.pipe.is_broken.set(true);
        self.pipe.readers.ring();
        self.pipe.writers.ring();
    }
}
