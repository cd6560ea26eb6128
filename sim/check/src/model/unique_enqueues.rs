//! Linearizability of a queue in which no value is enqueued twice, without a search.
//!
//! After Henzinger, Sezgin and Vafeiadis, "Aspect-oriented linearizability proofs" (2013): such a
//! history is linearizable unless a value comes from nowhere, comes twice, overtakes another, or
//! is surely present throughout a dequeue that found nothing. Unknown dequeues are our addition.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::linearizable::{Call, Refutation};
use crate::op::QueueOp;

type QueueCall<'a, V> = Call<'a, QueueOp<V>, Option<V>>;

/// One value's stay in the queue.
struct Stay<'a, V> {
    enqueue: &'a QueueCall<'a, V>,
    dequeue: Option<&'a QueueCall<'a, V>>,
}

impl<V> Stay<'_, V> {
    /// The value is surely in the queue from its enqueue's deadline until this.
    fn present_until(&self) -> u64 {
        self.dequeue.map_or(u64::MAX, |call| call.invoked)
    }

    fn entries(&self) -> impl Iterator<Item = usize> {
        [self.enqueue]
            .into_iter()
            .chain(self.dequeue)
            .map(|call| call.index)
    }
}

/// None if a value is enqueued twice.
pub(super) fn check<V: Eq + Hash>(calls: &[QueueCall<V>]) -> Option<Result<(), Refutation>> {
    let mut stays = Vec::new();
    let mut by_value = FxHashMap::default();
    for call in calls {
        if let QueueOp::Enqueue(value) = call.op {
            if by_value.insert(value, stays.len()).is_some() {
                return None;
            }
            stays.push(Stay {
                enqueue: call,
                dequeue: None,
            });
        }
    }
    let dequeues = || {
        calls
            .iter()
            .filter(|call| matches!(call.op, QueueOp::Dequeue))
    };
    for call in dequeues() {
        if let Some(Some(value)) = call.ret {
            let stay = by_value.get(value).map(|&at| &mut stays[at]);
            if let Err(refutation) = end_stay(stay, call) {
                return Some(Err(refutation));
            }
        }
    }

    // Unknown dequeues are best spent, earliest first, on the unseen values that arrived first.
    stays.retain(|stay| stay.dequeue.is_some() || stay.enqueue.ret.is_some());
    stays.sort_by_key(|stay| stay.enqueue.deadline);
    let unseen = stays.iter_mut().filter(|stay| stay.dequeue.is_none());
    for (stay, call) in unseen.zip(dequeues().filter(|call| call.ret.is_none())) {
        stay.dequeue = Some(call);
    }
    let empties = dequeues().filter(|call| matches!(call.ret, Some(None)));
    Some(check_order(&stays).and_then(|()| check_empties(&stays, empties)))
}

fn end_stay<'a, V>(
    stay: Option<&mut Stay<'a, V>>,
    call: &'a QueueCall<V>,
) -> Result<(), Refutation> {
    let index = call.index;
    let Some(stay) = stay else {
        let reason =
            format!("#{index} returned a value that was never enqueued, or whose enqueue failed");
        return Err(Refutation::new(reason, [index]));
    };
    let reason = match stay.dequeue {
        Some(other) => format!(
            "#{} and #{index} returned a value that was enqueued once",
            other.index
        ),
        None if call.deadline < stay.enqueue.invoked => {
            format!(
                "#{index} returned a value before #{} enqueued it",
                stay.enqueue.index
            )
        }
        None => {
            stay.dequeue = Some(call);
            return Ok(());
        }
    };
    Err(Refutation::new(reason, stay.entries().chain([index])))
}

/// `stays` are sorted by the deadline of their enqueue.
fn check_order<V>(stays: &[Stay<V>]) -> Result<(), Refutation> {
    let mut longest: Vec<&Stay<V>> = Vec::with_capacity(stays.len());
    for stay in stays {
        let rival = longest
            .last()
            .copied()
            .filter(|rival| rival.present_until() > stay.present_until());
        longest.push(rival.unwrap_or(stay));
    }
    for stay in stays {
        let ahead = stays.partition_point(|other| other.enqueue.deadline < stay.enqueue.invoked);
        if let (Some(first), Some(dequeue)) = (longest[..ahead].last(), stay.dequeue)
            && dequeue.deadline < first.present_until()
        {
            let reason = format!(
                "#{} was enqueued before #{}, and was still there when #{} took the later value",
                first.enqueue.index, stay.enqueue.index, dequeue.index
            );
            return Err(Refutation::new(
                reason,
                first.entries().chain(stay.entries()),
            ));
        }
    }
    Ok(())
}

fn check_empties<'a, V: 'a>(
    stays: &[Stay<V>],
    empties: impl Iterator<Item = &'a QueueCall<'a, V>>,
) -> Result<(), Refutation> {
    const MOST_SHOWN: usize = 4;
    let mut occupied: Vec<(u64, u64)> = Vec::new();
    for stay in stays
        .iter()
        .filter(|stay| stay.enqueue.deadline < stay.present_until())
    {
        match occupied.last_mut() {
            Some((_, end)) if stay.enqueue.deadline < *end => *end = stay.present_until().max(*end),
            _ => occupied.push((stay.enqueue.deadline, stay.present_until())),
        }
    }
    for call in empties {
        let begun = occupied.partition_point(|(start, _)| *start < call.invoked);
        if occupied[..begun]
            .last()
            .is_some_and(|(_, end)| call.deadline < *end)
        {
            let present = stays.iter().filter(|stay| {
                stay.enqueue.deadline < call.deadline && call.invoked < stay.present_until()
            });
            let entries = present
                .take(MOST_SHOWN)
                .flat_map(Stay::entries)
                .chain([call.index]);
            let reason = format!(
                "#{} found the queue empty, but it held a value throughout",
                call.index
            );
            return Err(Refutation::new(reason, entries));
        }
    }
    Ok(())
}
