//! Awaiting a rare moment, and saying afterwards which one it was.

use std::task::Poll;
use std::time::Duration;

use seedbed_engine::plan::{Context, Moment, Rare, Timing};
use seedbed_kernel::{self as kernel, FaultId, NodeId, try_with, with};
use seedbed_runtime::time::sleep;

use super::injection::undo;
use super::moments::{ANY_MOMENT, from_kernel, total};
use crate::node::nodes::Nodes;

/// A fault is due no earlier than this before the first moment that it counts.
const LONGEST_LEAD: Duration = Duration::from_millis(10);

/// Waits until one of `nodes` has a moment that `fault` takes. If it is to come `after` the start
/// of a sync, what counts is what that sync has to write.
pub(super) async fn next(nodes: &[NodeId], fault: FaultId, rare: Rare, after: Option<Moment>) {
    let rare = kernel::Rare {
        context: match rare.context {
            _ if after == Some(Moment::SyncStart) => kernel::Context::Unsynced,
            Context::Alone => kernel::Context::Alone,
            Context::Pair => kernel::Context::Pair,
            Context::Disk => kernel::Context::Disk,
        },
        odds: rare.odds,
        falloff: rare.falloff,
        seed: rare.seed,
    };
    let watched = nodes.to_vec();
    let _forgets = undo(move || {
        try_with(|kernel| (watched.iter()).for_each(|node| kernel.forget_rare(*node, fault)));
    });
    std::future::poll_fn(|cx| {
        let has_come = |node: &NodeId| with(|it| it.poll_rare(*node, fault, rare, cx.waker()));
        match nodes.iter().any(has_come) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    })
    .await;
}

/// Ends after `patience` if `nodes` are up and have had no moment in it, and otherwise never. An
/// idle node must still meet its faults.
pub(super) async fn idle_for(all: &Nodes, nodes: &[NodeId], patience: Duration) {
    let before = total(nodes, &ANY_MOMENT);
    sleep(patience).await;
    let is_up = |node: &NodeId| all.get(*node).is_some_and(|it| it.is_running());
    if total(nodes, &ANY_MOMENT) > before || !nodes.iter().any(is_up) {
        std::future::pending().await
    }
}

/// The moment that has just come on one of `nodes`, counted from their longest recent pause, so
/// that it is found again if latencies differ. `None` if they have not paused of late.
pub(super) fn timing(nodes: &[NodeId]) -> Option<Timing> {
    let (mut moments, mut known_after) = (Vec::new(), Duration::ZERO);
    for node in nodes {
        let (recent, is_cut_short) = with(|kernel| kernel.recent_moments(*node));
        if is_cut_short {
            known_after = known_after.max(recent[0].0.since_start());
        }
        moments.extend((recent.iter()).map(|(time, moment)| (time.since_start(), *moment)));
    }
    moments.retain(|(time, _)| *time > known_after);
    moments.sort_by_key(|(time, _)| *time);
    let &(now, last) = moments.last()?;
    let lead = |place: usize| {
        let before = place.checked_sub(1).map_or(known_after, |it| moments[it].0);
        ((moments[place].0 - before) / 2).min(LONGEST_LEAD)
    };
    let first = (0..moments.len()).max_by_key(|place| lead(*place))?;
    let alike = moments[first..].iter().filter(|(_, it)| *it == last);
    Some(Timing {
        lead: now - moments[first].0 + lead(first),
        after: from_kernel(last),
        nth: alike.count() as u64,
    })
}
