//! A process's descriptor numbers.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use seedbed_kernel::Errno;

use super::open::{Device, Object, Open};
use crate::guest::Answer;

pub(crate) const FIRST_LIMIT: usize = 65_536;
/// `/proc/sys/fs/nr_open`.
pub(crate) const MAX_DESCRIPTORS: usize = 1 << 20;

#[derive(Clone)]
struct Slot {
    open: Rc<Open>,
    close_on_exec: bool,
}

/// A clone shares the open file descriptions, as after `fork`.
#[derive(Clone)]
pub(crate) struct Descriptors {
    slots: RefCell<Vec<Option<Slot>>>,
    /// No number below this is free.
    first_free: Cell<usize>,
    /// `RLIMIT_NOFILE`: every new number is below this.
    pub(crate) limit: Cell<usize>,
}

impl Default for Descriptors {
    fn default() -> Self {
        let slot = |device| {
            let open = Open::new(Object::Device(device), false);
            Some(Slot {
                open,
                close_on_exec: false,
            })
        };
        let slots = [Device::Null, Device::Output, Device::Output].map(slot);
        Self {
            slots: RefCell::new(slots.into()),
            first_free: Cell::new(3),
            limit: Cell::new(FIRST_LIMIT),
        }
    }
}

impl Descriptors {
    #[inline]
    fn with_slot<R>(&self, fd: i32, use_it: impl FnOnce(&mut Slot) -> R) -> Answer<R> {
        let mut slots = self.slots.borrow_mut();
        slots
            .get_mut(fd as usize)
            .and_then(Option::as_mut)
            .map(use_it)
            .ok_or(Errno::EBADF)
    }

    #[inline]
    pub(crate) fn get(&self, fd: i32) -> Answer<Rc<Open>> {
        self.with_slot(fd, |slot| slot.open.clone())
    }

    pub(crate) fn lowest_free(&self, least: usize) -> Answer {
        let is_free = |fd: &usize| self.slots.borrow().get(*fd).is_none_or(Option::is_none);
        (least.max(self.first_free.get())..self.limit.get())
            .find(is_free)
            .ok_or(Errno(libc::EMFILE))
    }

    /// Gives `open` the lowest free number that is at least `least`.
    pub(crate) fn insert(&self, open: Rc<Open>, least: usize, close_on_exec: bool) -> Answer {
        let fd = self.lowest_free(least)?;
        if least <= self.first_free.get() {
            self.first_free.set(fd + 1);
        }
        self.place(fd as i32, open, close_on_exec).map(|_| fd)
    }

    /// Gives `open` the number `fd`, and hands back whatever had it.
    pub(crate) fn place(
        &self,
        fd: i32,
        open: Rc<Open>,
        close_on_exec: bool,
    ) -> Answer<Option<Rc<Open>>> {
        let fd = usize::try_from(fd)
            .ok()
            .filter(|fd| *fd < self.limit.get())
            .ok_or(Errno::EBADF)?;
        let mut slots = self.slots.borrow_mut();
        if slots.len() <= fd {
            slots.resize_with(fd + 1, || None);
        }
        Ok(slots[fd]
            .replace(Slot {
                open,
                close_on_exec,
            })
            .map(|old| old.open))
    }

    pub(crate) fn remove(&self, fd: i32) -> Answer<Rc<Open>> {
        let slot = self
            .slots
            .borrow_mut()
            .get_mut(fd as usize)
            .and_then(Option::take)
            .ok_or(Errno::EBADF)?;
        self.first_free.update(|first| first.min(fd as usize));
        Ok(slot.open)
    }

    /// Takes out those that `is_closed` takes, given the number and its close-on-exec flag.
    pub(crate) fn remove_where(&self, is_closed: impl Fn(usize, bool) -> bool) -> Vec<Rc<Open>> {
        self.first_free.set(0);
        let mut slots = self.slots.borrow_mut();
        let closed = (slots.iter_mut().enumerate())
            .filter_map(|(fd, slot)| slot.take_if(|slot| is_closed(fd, slot.close_on_exec)));
        closed.map(|slot| slot.open).collect()
    }

    /// One more than the highest number that has been used.
    pub(crate) fn extent(&self) -> usize {
        self.slots.borrow().len()
    }

    /// Gives the flag, after setting it if `new` says so.
    pub(crate) fn close_on_exec(&self, fd: i32, new: Option<bool>) -> Answer<bool> {
        self.with_slot(fd, |slot| {
            slot.close_on_exec = new.unwrap_or(slot.close_on_exec);
            slot.close_on_exec
        })
    }
}
