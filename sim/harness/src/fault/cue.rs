//! What a fault waits for once it is due.

use std::fmt;
use std::task::Poll;
use std::time::Duration;

use seedbed_kernel::{NodeId, with};
use serde::{Deserialize, Serialize};

use super::{Moment, Target};
use crate::Sim;
use crate::time::sleep;

/// Asking who has a role is a request to each node, so it is done only so often and so long.
const ROLE_PAUSE: Duration = Duration::from_millis(20);
const ROLE_ASKS: usize = 150;

pub(super) const ANY_MOMENT: [Moment; 6] = {
    use Moment::*;
    [Write, SyncStart, Sync, Send, Receive, Probe]
};

/// Comes before the fault's moment, if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Cue {
    Restarted,
    RoleChanged,
}

impl fmt::Display for Cue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Restarted => "it has restarted",
            Self::RoleChanged => "the role has moved",
        })
    }
}

impl Sim {
    /// The next nodes to be in `target` that are not among `before`, or none if that takes long.
    pub(super) async fn next_holders(&self, target: &Target, before: &[NodeId]) -> Vec<NodeId> {
        for _ in 0..ROLE_ASKS {
            sleep(ROLE_PAUSE).await;
            let mut holders = self.resolve(target).await;
            holders.retain(|node| !before.contains(node));
            if !holders.is_empty() {
                return holders;
            }
        }
        Vec::new()
    }
}

/// How often `moment` has come on `node`.
pub(super) fn count(node: NodeId, moment: Moment) -> u64 {
    let moment = match moment {
        Moment::Start => seedbed_kernel::Moment::Start,
        Moment::Write => seedbed_kernel::Moment::Write,
        Moment::SyncStart => seedbed_kernel::Moment::SyncStart,
        Moment::Sync => seedbed_kernel::Moment::Sync,
        Moment::Send => seedbed_kernel::Moment::Send,
        Moment::Receive => seedbed_kernel::Moment::Receive,
        Moment::Probe => seedbed_kernel::Moment::Probe,
    };
    with(|kernel| kernel.moments(node, moment))
}

/// Waits until `holds`, which may only change at a moment of one of `nodes`.
pub(super) async fn watch(nodes: &[NodeId], holds: impl Fn() -> bool) {
    std::future::poll_fn(|cx| {
        if holds() {
            return Poll::Ready(());
        }
        with(|kernel| {
            nodes
                .iter()
                .for_each(|node| kernel.watch_moments(*node, cx.waker()))
        });
        Poll::Pending
    })
    .await;
}

/// Waits until moments of those `sorts` have come `times` more among `nodes`.
pub(super) async fn moments(nodes: &[NodeId], sorts: &[Moment], times: u64) {
    let on = |node: &NodeId| {
        sorts
            .iter()
            .map(|moment| count(*node, *moment))
            .sum::<u64>()
    };
    let total = || nodes.iter().map(on).sum::<u64>();
    let awaited = total().saturating_add(times);
    watch(nodes, || total() >= awaited).await;
}
