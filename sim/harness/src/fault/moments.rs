//! Counting and awaiting what nodes do.

use std::task::Poll;

use seedbed_engine::plan::Moment;
use seedbed_kernel::{self as kernel, NodeId, with};

/// All but a start.
pub(super) const ANY_MOMENT: [Moment; 6] = {
    use Moment::*;
    [Write, SyncStart, Sync, Send, Receive, Probe]
};

/// A plan's name for a moment, and the kernel's.
const NAMES: [(Moment, kernel::Moment); 7] = [
    (Moment::Start, kernel::Moment::Start),
    (Moment::Write, kernel::Moment::Write),
    (Moment::SyncStart, kernel::Moment::SyncStart),
    (Moment::Sync, kernel::Moment::Sync),
    (Moment::Send, kernel::Moment::Send),
    (Moment::Receive, kernel::Moment::Receive),
    (Moment::Probe, kernel::Moment::Probe),
];

pub(super) fn from_kernel(moment: kernel::Moment) -> Moment {
    NAMES[moment as usize].0
}

/// How often `moment` has come on `node`.
pub(super) fn count(node: NodeId, moment: Moment) -> u64 {
    with(|kernel| kernel.moments(node, NAMES[moment as usize].1))
}

/// How often moments of those `sorts` have come among `nodes`.
pub(super) fn total(nodes: &[NodeId], sorts: &[Moment]) -> u64 {
    let on = |node: &NodeId| sorts.iter().map(|sort| count(*node, *sort)).sum::<u64>();
    nodes.iter().map(on).sum()
}

/// Waits until `holds`, which may only change at a moment of one of `nodes`.
pub(super) async fn watch(nodes: &[NodeId], mut holds: impl FnMut() -> bool) {
    std::future::poll_fn(|cx| {
        if holds() {
            return Poll::Ready(());
        }
        with(|kernel| (nodes.iter()).for_each(|node| kernel.watch_moments(*node, cx.waker())));
        Poll::Pending
    })
    .await;
}

/// Waits until moments of those `sorts` have come `times` more among `nodes`.
pub(super) async fn next(nodes: &[NodeId], sorts: &[Moment], times: u64) {
    let awaited = total(nodes, sorts).saturating_add(times);
    watch(nodes, || total(nodes, sorts) >= awaited).await;
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_names_of_a_moment_are_at_its_own_place() {
        for (place, (ours, theirs)) in super::NAMES.into_iter().enumerate() {
            assert_eq!([ours as usize, theirs as usize], [place; 2]);
        }
    }
}
