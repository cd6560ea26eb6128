//! First a node, then one of its tasks, each at random.
//!
//! A node orders its tasks from its own stream, so a change elsewhere in the plan leaves that order
//! alone. Answer 0 is first come, first served.

use super::{Contest, Pick};
use crate::{NodeId, Purpose};

impl Contest<'_> {
    #[inline(always)]
    pub(super) fn random_node(&mut self) -> usize {
        let count = self.nodes.len() as u64;
        self.world.choose(NodeId::TEST, Purpose::NODE_ORDER, count) as usize
    }

    #[inline(always)]
    pub(super) fn random_task(&mut self, node: usize) -> Pick {
        let (owner, count) = (self.nodes[node], self.tasks_of(node).len() as u64);
        let task = self.world.choose(owner, Purpose::TASK_ORDER, count) as usize;
        Pick { node, task }
    }
}
