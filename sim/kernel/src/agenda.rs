//! What is due when. Time jumps from one entry to the next, so idle time costs nothing.

use std::task::Waker;

use crate::access::wake_later;
use crate::net::NetAction;
use crate::task::TaskKey;
use crate::wheel::{Ticket, Wheel};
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimerId(Ticket);

/// Entries for one moment fire in the order in which they were made.
#[derive(Default)]
pub(crate) struct Agenda(Wheel<Action>);

impl Agenda {
    /// When the first entry is due, if that is no later than `limit`. Time must then move there.
    #[inline]
    pub(crate) fn first_by(&mut self, limit: Time) -> Option<Time> {
        self.0.first_by(limit.0).map(Time)
    }

    /// When the first entry is due, unless none ever is.
    #[inline]
    pub(crate) fn first(&mut self) -> Option<Time> {
        self.first_by(Time(Time::NEVER.0 - 1))
    }

    #[inline]
    pub(crate) fn take_due(&mut self, now: Time) -> Option<Action> {
        self.0.pop_by(now.0)
    }

    /// Removes the timers of `node` and wakes their owners, which set them again if they can.
    pub(crate) fn release_timers(&mut self, node: NodeId) {
        let owned = |action: &Action| matches!(action, Action::Wake(owner, _) if *owner == node);
        for ticket in self.0.tickets_where(owned) {
            if let Some(Action::Wake(_, waker)) = self.0.remove(ticket) {
                wake_later(waker);
            }
        }
    }
}

impl World {
    /// Has the kernel carry out `action` at `at`.
    #[inline]
    pub(crate) fn at(&mut self, at: Time, action: Action) -> TimerId {
        TimerId(self.agenda.0.insert(at.0, action))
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
        matches!(self.world.agenda.0.get(id.0), Some(Action::Wake(_, set)) if set.will_wake(waker))
    }

    /// Cancels a timer. Drop the waker that this gives back outside the kernel call.
    #[inline]
    #[must_use]
    pub fn cancel_timer(&mut self, id: TimerId) -> Option<Waker> {
        match self.world.agenda.0.remove(id.0)? {
            Action::Wake(_, waker) => Some(waker),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn perform(&mut self, action: Action) {
        match action {
            Action::Wake(_, waker) => match TaskKey::of(&waker) {
                Some(key) => self.wake_task(key),
                None => wake_later(waker),
            },
            Action::Net(action) => self.perform_net(action),
            Action::Sync(id) => self.complete_sync(id),
        }
    }
}
