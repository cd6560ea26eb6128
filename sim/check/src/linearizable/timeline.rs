//! One object's operations as a sequence of events, with the model's types erased.

use rustc_hash::FxHashMap;

use super::Call;
use crate::{Effect, Model};

/// Operations that ask and return the same are one class, and differ only in their timing.
pub(super) type Class = u32;

/// What each class asks and returns.
pub(super) type Classes<'a, M> = Vec<(&'a <M as Model>::Op, Option<&'a <M as Model>::Ret>)>;

/// An acknowledged operation.
#[derive(Clone, Copy, Debug)]
pub(super) struct Operation {
    pub index: usize,
    pub deadline: u64,
    pub class: Class,
    /// Its bit in a configuration's masks, reused once it has returned.
    pub slot: u32,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Invoke(Operation),
    Return(Operation),
    /// An operation with an unknown outcome is invoked. It may take effect from here on.
    Offer(Class),
}

pub(super) struct Timeline {
    pub events: Vec<Event>,
    /// The most acknowledged operations in flight at once.
    pub slots: usize,
    /// The event at which each class of unknown operation is first offered, in order.
    pub first_offers: Vec<(usize, Class)>,
    pub has_overwrites: bool,
}

impl Timeline {
    pub fn new<'a, M: Model>(
        model: &M,
        calls: &[Call<'a, M::Op, M::Ret>],
    ) -> (Self, Classes<'a, M>) {
        let mut timeline = Self {
            events: Vec::with_capacity(2 * calls.len()),
            slots: 0,
            first_offers: Vec::new(),
            has_overwrites: false,
        };
        let mut classes = Vec::new();
        let mut class_of = FxHashMap::default();
        let mut in_flight: Vec<Operation> = Vec::new();
        let mut free_slots = Vec::new();
        for call in calls {
            while let Some(done) = in_flight.pop_if(|next| next.deadline < call.invoked) {
                free_slots.push(done.slot);
                timeline.events.push(Event::Return(done));
            }
            let effect = model.effect(call.op);
            if call.ret.is_none() && effect == Effect::Read {
                continue;
            }
            let class = *class_of.entry((call.op, call.ret)).or_insert_with(|| {
                let class = classes.len() as Class;
                classes.push((call.op, call.ret));
                if call.ret.is_none() {
                    timeline.first_offers.push((timeline.events.len(), class));
                }
                class
            });
            if call.ret.is_none() {
                timeline.events.push(Event::Offer(class));
                continue;
            }
            let operation = Operation {
                index: call.index,
                deadline: call.deadline,
                class,
                slot: free_slots.pop().unwrap_or(in_flight.len() as u32),
                effect,
            };
            let at = in_flight.partition_point(|other| other.deadline > call.deadline);
            in_flight.insert(at, operation);
            timeline.slots = timeline.slots.max(in_flight.len());
            timeline.has_overwrites |= effect == Effect::Overwrite;
            timeline.events.push(Event::Invoke(operation));
        }
        timeline
            .events
            .extend(in_flight.into_iter().rev().map(Event::Return));
        (timeline, classes)
    }
}
