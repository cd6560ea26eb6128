//! First a node, then one of its tasks, each at random.
//!
//! A node orders its tasks from its own stream, so a change elsewhere in the plan leaves that order
//! alone. Answer 0 is first come, first served.

use super::{Contest, Pick, Scheduler};
use crate::{NodeId, Purpose};

const NODE_ORDER: Purpose = Purpose::named("node order");
pub(super) const TASK_ORDER: Purpose = Purpose::named("task order");

pub(super) struct Random;

impl Contest<'_> {
    #[inline]
    pub(super) fn random_node(&mut self) -> usize {
        self.world
            .choose(NodeId::TEST, NODE_ORDER, self.nodes.len() as u64) as usize
    }

    #[inline]
    pub(super) fn random_task(&mut self, node: usize) -> Pick {
        let count = self.tasks_of(node).len() as u64;
        let task = self.world.choose(self.nodes[node], TASK_ORDER, count) as usize;
        Pick { node, task }
    }
}

impl Scheduler for Random {
    fn pick(&mut self, mut contest: Contest<'_>) -> Pick {
        let node = contest.random_node();
        contest.random_task(node)
    }
}
