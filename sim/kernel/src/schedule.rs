//! Which ready task runs next.
//!
//! First a node, then one of its tasks, each at random. A node orders its tasks from its own
//! stream, so a change elsewhere in the plan leaves that order alone. Answer 0 is first come,
//! first served.

use std::collections::VecDeque;

use crate::task::Runnable;
use crate::world::World;
use crate::{NodeId, Purpose};

const NODE_ORDER: Purpose = Purpose::named("node order");
const TASK_ORDER: Purpose = Purpose::named("task order");

#[derive(Default)]
pub(crate) struct ReadyQueues {
    /// Run first and in order, without a choice.
    urgent: VecDeque<Runnable>,
    /// The nodes that have a ready task and are not paused.
    nodes: VecDeque<NodeId>,
    tasks: Vec<VecDeque<Runnable>>,
    /// Tasks of dead processes. Dropping them would run their destructors.
    buried: Vec<Runnable>,
}

impl ReadyQueues {
    pub(crate) fn add_node(&mut self) {
        self.tasks.push(VecDeque::new());
    }

    pub(crate) fn push_urgent(&mut self, task: Runnable) {
        self.urgent.push_back(task);
    }

    pub(crate) fn push_dead(&mut self, task: Runnable) {
        self.buried.push(task);
    }

    #[inline]
    pub(crate) fn push(&mut self, node: NodeId, task: Runnable, paused: bool) {
        let tasks = &mut self.tasks[node.index()];
        if tasks.is_empty() && !paused {
            self.nodes.push_back(node);
        }
        tasks.push_back(task);
    }

    #[inline]
    pub(crate) fn pop(&mut self, world: &mut World) -> Option<Runnable> {
        if let Some(task) = self.urgent.pop_front() {
            return Some(task);
        }
        let place = world.choose(NodeId::TEST, NODE_ORDER, self.nodes.len() as u64) as usize;
        let node = *self.nodes.get(place)?;
        let tasks = &mut self.tasks[node.index()];
        let task =
            tasks.swap_remove_front(world.choose(node, TASK_ORDER, tasks.len() as u64) as usize);
        if tasks.is_empty() {
            self.nodes.swap_remove_front(place);
        }
        task
    }

    pub(crate) fn has_urgent(&self) -> bool {
        !self.urgent.is_empty()
    }

    pub(crate) fn has_ready(&self, node: NodeId) -> bool {
        !self.tasks[node.index()].is_empty()
    }

    /// Stops offering the tasks of `node`, and says whether any were ready.
    pub(crate) fn hold(&mut self, node: NodeId) -> bool {
        let had_ready = self.has_ready(node);
        if had_ready {
            self.nodes.retain(|ready| *ready != node);
        }
        had_ready
    }

    pub(crate) fn release(&mut self, node: NodeId) {
        if self.has_ready(node) {
            self.nodes.push_back(node);
        }
    }

    pub(crate) fn bury(&mut self, node: NodeId) {
        self.hold(node);
        self.buried.extend(self.tasks[node.index()].drain(..));
    }

    pub(crate) fn take_all(&mut self) -> Vec<Runnable> {
        self.nodes.clear();
        let mut all = std::mem::take(&mut self.buried);
        all.extend(self.urgent.drain(..));
        all.extend(self.tasks.iter_mut().flat_map(|tasks| tasks.drain(..)));
        all
    }
}
