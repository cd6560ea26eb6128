//! The wakers left on something that was not ready.

use std::task::Waker;

use crate::access::wake_later;
use crate::task::copy_waker;

/// Who to wake when something changes. Only for use inside a kernel call: the waking happens when
/// that call returns. Dropping it wakes everyone, so that they find the thing gone.
#[derive(Debug, Default)]
pub struct Waiters {
    first: Option<Waker>,
    /// Boxed, as most things have one waiter at most, and a node has many things.
    #[expect(
        clippy::box_collection,
        reason = "it is a third of the size while empty"
    )]
    rest: Option<Box<Vec<Waker>>>,
}

impl Waiters {
    /// Adds `waker`, unless it is already here.
    #[inline(always)]
    pub fn add(&mut self, waker: &Waker) {
        match &self.first {
            None => self.first = Some(copy_waker(waker)),
            Some(first) if first.will_wake(waker) => {}
            Some(_) => self.add_another(waker),
        }
    }

    fn add_another(&mut self, waker: &Waker) {
        let rest = self.rest.get_or_insert_default();
        if !rest.iter().any(|other| other.will_wake(waker)) {
            rest.push(waker.clone());
        }
    }

    /// Wakes everyone, in the order in which they came, and forgets them.
    #[inline]
    pub fn wake_all(&mut self) {
        if self.first.is_some() {
            self.wake_each();
        }
    }

    #[inline(never)]
    fn wake_each(&mut self) {
        self.first.take().into_iter().for_each(wake_later);
        if let Some(rest) = &mut self.rest {
            rest.drain(..).for_each(wake_later);
        }
    }

    /// Like [`wake_all`](Self::wake_all), but leaves a lone waiter to the caller, who can be quicker.
    #[inline(always)]
    pub(crate) fn take_lone_or_wake_all(&mut self) -> Option<Waker> {
        if self.rest.as_ref().is_none_or(|rest| rest.is_empty()) {
            return self.first.take();
        }
        self.wake_each();
        None
    }
}

impl Drop for Waiters {
    fn drop(&mut self) {
        self.wake_all();
    }
}
