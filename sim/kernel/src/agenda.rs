//! What is due when. Time jumps from one entry to the next, so idle time costs nothing.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::task::Waker;

use slab::Slab;

use crate::access::wake_later;
use crate::net::NetAction;
use crate::world::World;
use crate::{Kernel, NodeId, SyncId, Time};

/// Something that the kernel does at a set time.
#[derive(Debug)]
pub(crate) enum Action {
    Wake(NodeId, Waker),
    Net(NetAction),
    Sync(SyncId),
}

/// Names a pending entry. It goes stale, harmlessly, once the entry has fired.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimerId {
    serial: u64,
    slot: u32,
}

#[derive(Default)]
pub(crate) struct Agenda {
    /// Entries for one moment fire in the order in which they were made.
    order: BinaryHeap<Reverse<(Time, TimerId)>>,
    actions: Slab<(u64, Action)>,
    serial: u64,
}

impl Agenda {
    pub(crate) fn add(&mut self, at: Time, action: Action) -> TimerId {
        self.serial += 1;
        let slot = self.actions.insert((self.serial, action)) as u32;
        let id = TimerId {
            serial: self.serial,
            slot,
        };
        if at != Time::NEVER {
            self.order.push(Reverse((at, id)));
        }
        id
    }

    fn is_live(actions: &Slab<(u64, Action)>, id: TimerId) -> bool {
        actions
            .get(id.slot as usize)
            .is_some_and(|(serial, _)| *serial == id.serial)
    }

    pub(crate) fn cancel(&mut self, id: TimerId) -> Option<Action> {
        if !Self::is_live(&self.actions, id) {
            return None;
        }
        let (_, action) = self.actions.remove(id.slot as usize);
        // Timeouts are mostly cancelled, and would otherwise pile up until their deadlines.
        if self.order.len() > 64 + 4 * self.actions.len() {
            self.order
                .retain(|Reverse((_, id))| Self::is_live(&self.actions, *id));
        }
        Some(action)
    }

    #[inline]
    pub(crate) fn next_time(&mut self) -> Option<Time> {
        loop {
            let Reverse((at, id)) = *self.order.peek()?;
            if Self::is_live(&self.actions, id) {
                return Some(at);
            }
            self.order.pop();
        }
    }

    #[inline]
    pub(crate) fn take_due(&mut self, now: Time) -> Option<Action> {
        if self.next_time()? > now {
            return None;
        }
        let Reverse((_, id)) = self.order.pop()?;
        Some(self.actions.remove(id.slot as usize).1)
    }

    /// Removes the timers of `node` and wakes their owners, which set them again if they can.
    pub(crate) fn release_timers(&mut self, node: NodeId) {
        let owned = |(_, action): &(u64, Action)| matches!(action, Action::Wake(owner, _) if *owner == node);
        let slots: Vec<usize> = self
            .actions
            .iter()
            .filter(|(_, entry)| owned(entry))
            .map(|(slot, _)| slot)
            .collect();
        for slot in slots {
            if let (_, Action::Wake(_, waker)) = self.actions.remove(slot) {
                wake_later(waker);
            }
        }
    }
}

impl World {
    /// Has the kernel carry out `action` at `at`.
    #[inline]
    pub(crate) fn at(&mut self, at: Time, action: Action) -> TimerId {
        self.agenda.add(at, action)
    }
}

impl Kernel {
    /// Wakes `waker` at the true time `at`, or earlier if the current node's clock changes pace.
    #[inline]
    pub fn wake_at(&mut self, at: Time, waker: Waker) -> TimerId {
        self.world.at(at, Action::Wake(self.world.current, waker))
    }

    /// Whether the timer has neither fired nor been cancelled, and would wake `waker`.
    #[inline]
    pub fn timer_will_wake(&self, id: TimerId, waker: &Waker) -> bool {
        matches!(
            self.world.agenda.actions.get(id.slot as usize),
            Some((serial, Action::Wake(_, set))) if *serial == id.serial && set.will_wake(waker)
        )
    }

    /// Cancels a timer. Drop the waker that this gives back outside the kernel call.
    #[inline]
    #[must_use]
    pub fn cancel_timer(&mut self, id: TimerId) -> Option<Waker> {
        match self.world.agenda.cancel(id)? {
            Action::Wake(_, waker) => Some(waker),
            _ => None,
        }
    }

    pub(crate) fn perform(&mut self, action: Action) {
        match action {
            Action::Wake(_, waker) => wake_later(waker),
            Action::Net(action) => self.perform_net(action),
            Action::Sync(id) => self.complete_sync(id),
        }
    }
}
