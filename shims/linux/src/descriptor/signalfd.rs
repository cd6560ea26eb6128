//! `signalfd`. As in Linux's `epoll`, its readiness is that of the process that made it.

use std::cell::Cell;
use std::rc::Weak;
use std::task::Waker;

use seedbed_kernel::Readiness;

use super::bell::ready_if;

/// A process, as far as its signals go.
pub(crate) trait Recipient {
    fn pending(&self) -> u64;

    /// Wakes `waker` when another comes.
    fn watch(&self, waker: &Waker);
}

pub(crate) struct SignalFd {
    pub(crate) set: Cell<u64>,
    owner: Weak<dyn Recipient>,
}

impl SignalFd {
    pub(crate) fn new(set: u64, owner: Weak<impl Recipient + 'static>) -> Self {
        Self {
            set: Cell::new(set),
            owner,
        }
    }

    pub(super) fn readiness(&self) -> Readiness {
        let pending = self.owner.upgrade().map_or(0, |owner| owner.pending());
        ready_if(pending & self.set.get() != 0, Readiness::READABLE)
    }

    pub(super) fn watch(&self, waker: &Waker) {
        self.owner.upgrade().inspect(|owner| owner.watch(waker));
    }
}
