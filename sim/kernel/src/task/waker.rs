//! A task's waker is a number, so cloning and dropping one cost nothing.
//!
//! The number holds the task's slot and a stamp, which tells it from the slot's later tasks and
//! from those of other runs. If stamps ever collide, the worst outcome is a spurious wake-up.

use std::task::{RawWaker, RawWakerVTable, Waker};

use crate::Kernel;
use crate::access::{Shared, shared, wake_later};

const SLOT_BITS: u32 = if usize::BITS < 64 { 20 } else { 26 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TaskKey(usize);

static VTABLE: RawWakerVTable = RawWakerVTable::new(raw, wake, wake, drop);

fn raw(key: *const ()) -> RawWaker {
    RawWaker::new(key, &VTABLE)
}

fn wake(key: *const ()) {
    let key = TaskKey(key.addr());
    shared(|shared| match shared.polled.get() {
        Some(polled) if polled == key => shared.polled.set(None),
        _ => wake_another(shared, key),
    });
}

#[inline(never)]
fn wake_another(shared: &Shared, key: TaskKey) {
    match shared.kernel.try_borrow_mut() {
        Ok(mut kernel) => kernel.wake_task(key),
        Err(_) => wake_later(key.waker()),
    }
}

/// Clones `waker`, without a call if it is a task's.
#[inline(always)]
pub(crate) fn copy_waker(waker: &Waker) -> Waker {
    match TaskKey::of(waker) {
        Some(key) => key.waker(),
        None => waker.clone(),
    }
}

impl Kernel {
    /// Wakes a task at once, and anything else when the current kernel call has returned.
    #[inline(always)]
    pub(crate) fn wake(&mut self, waker: Waker) {
        match TaskKey::of(&waker) {
            Some(key) => {
                std::mem::forget(waker);
                self.wake_task(key);
            }
            None => wake_later(waker),
        }
    }
}

impl TaskKey {
    pub(super) const SLOTS: usize = 1 << SLOT_BITS;

    #[inline]
    pub(super) fn new(slot: usize, stamp: u64) -> Self {
        Self((stamp as usize) << SLOT_BITS | slot)
    }

    /// The task that `waker` wakes, unless it is some other kind of waker.
    #[inline]
    pub(crate) fn of(waker: &Waker) -> Option<Self> {
        std::ptr::eq(waker.vtable(), &VTABLE).then(|| Self(waker.data().addr()))
    }

    #[inline]
    pub(crate) fn slot(self) -> usize {
        self.0 & (Self::SLOTS - 1)
    }

    #[inline]
    #[expect(unsafe_code, reason = "counted references doubled the cost of a poll")]
    pub(crate) fn waker(self) -> Waker {
        // SAFETY: the data is never dereferenced and owns nothing, and `wake` reaches only the
        // calling thread's own kernel.
        unsafe { Waker::from_raw(raw(std::ptr::without_provenance(self.0))) }
    }
}
