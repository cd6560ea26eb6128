//! Which ready task runs next.
//!
//! Time stands still while any task is ready, so a scheduler only orders what is ready at one
//! instant. Keeping a task back for longer is a hold, and keeping a node back is a fault.

mod pct;
mod queue;
mod random;
mod scripted;
mod starve;

use std::collections::VecDeque;

use queue::Queue;

use crate::task::{Runnable, Tasks};
use crate::world::World;
use crate::{Cost, Kernel, NodeId, Purpose, Ratio};

const SCHEDULER: Purpose = Purpose::named("scheduler");
const RANK: Purpose = Purpose::named("task rank");
const PREEMPTION_CHANCE: Ratio = Ratio::new(1, 4).unwrap();
const WAKE_ORDER: Purpose = Purpose::named("wake order");
/// Past this many steps without a pause, some task may be spinning until a starved one has run.
const UNFAIR_STEPS: u64 = 2_000;

#[derive(Default)]
enum Scheduler {
    #[default]
    Random,
    Pct(pct::Pct),
    StarveTasks,
    /// The victim is this number, modulo how many nodes there are.
    StarveNode(usize),
    Scripted(scripted::Scripted),
}

impl Scheduler {
    fn draw(world: &mut World) -> Self {
        if world.scripts_order() {
            return Self::Scripted(scripted::Scripted::default());
        }
        let kinds = if world.plan.mixes_schedulers { 8 } else { 1 };
        let mut choose = |n| world.choose(NodeId::TEST, SCHEDULER, n);
        match choose(kinds) {
            0..3 => Self::Random,
            3..6 => Self::Pct(pct::Pct::new(4 << choose(6))),
            6 => Self::StarveTasks,
            _ => Self::StarveNode(choose(1 << 16) as usize),
        }
    }

    /// Called when at least two tasks are ready.
    #[inline(always)]
    fn pick(&mut self, mut contest: Contest<'_>) -> Pick {
        if let Self::Scripted(scripted) = self {
            return scripted.pick(contest);
        }
        let node = contest.random_node();
        let is_spinning = contest.world.busy_steps > UNFAIR_STEPS;
        match self {
            // It takes the task itself, from a heap.
            Self::Pct(_) if !is_spinning => Pick { node, task: 0 },
            Self::StarveTasks if !is_spinning => contest.starve_tasks(node),
            Self::StarveNode(victim) if !is_spinning => contest.starve_node(node, *victim),
            _ => contest.random_task(node),
        }
    }
}

/// The tasks that are ready.
struct Contest<'a> {
    world: &'a mut World,
    tasks: &'a mut Tasks,
    nodes: &'a [NodeId],
    queues: &'a [Queue<Runnable>],
}

/// A place among the ready nodes, and one among that node's ready tasks.
#[derive(Clone, Copy)]
struct Pick {
    node: usize,
    task: usize,
}

impl Contest<'_> {
    #[inline]
    fn tasks_of(&self, node: usize) -> &[Runnable] {
        self.queues[self.nodes[node].index()].members()
    }
}

impl Kernel {
    pub(crate) fn choose_scheduler(&mut self) {
        self.ready.scheduler = Scheduler::draw(&mut self.world);
    }

    /// A number for a new task of `node`, which is positive if the scheduler has a use for it.
    pub(crate) fn draw_rank(&mut self, node: NodeId) -> i32 {
        match self.ready.scheduler {
            Scheduler::Pct(_) | Scheduler::StarveTasks => {
                1 + self.choose(node, RANK, 1 << 30) as i32
            }
            _ => 0,
        }
    }

    /// Whether any task besides the running one is ready, or tasks have been spinning.
    pub fn is_busy(&self) -> bool {
        !self.ready.nodes.is_empty() || self.is_spinning()
    }

    /// Whether tasks have run for so long without all waiting that time moves with their steps.
    pub fn is_spinning(&self) -> bool {
        self.world.is_spinning()
    }

    /// Whether `node` has a task that could run, or that is being held.
    pub fn has_ready_task(&mut self, node: NodeId) -> bool {
        self.ready.has_ready(node) || self.holds_a_task_of(node)
    }

    /// Whether the running thread should let the scheduler pick again here.
    #[inline]
    pub fn offers_switch(&mut self) -> bool {
        if self.world.scripts_order() {
            return !self.ready.nodes.is_empty();
        }
        let node = self.world.current;
        // A scheduler with a will of its own is asked every time.
        self.ready.has_ready(node)
            && (!matches!(self.ready.scheduler, Scheduler::Random)
                || self
                    .world
                    .chance(node, Purpose::PREEMPTION, PREEMPTION_CHANCE))
    }

    /// Which of the current node's `waiters` is woken.
    pub fn choose_waiter(&mut self, waiters: u64) -> u64 {
        let scripted = self
            .world
            .scripts_order()
            .then(|| self.scripted(waiters, Cost::Free));
        scripted
            .flatten()
            .unwrap_or_else(|| self.choose(self.world.current, WAKE_ORDER, waiters))
    }
}

#[derive(Default)]
pub(crate) struct ReadyQueues {
    /// Run first and in order, without a choice.
    urgent: VecDeque<(NodeId, Runnable)>,
    /// The nodes that have a ready task and are not paused.
    nodes: Queue<NodeId>,
    tasks: Vec<Queue<Runnable>>,
    scheduler: Scheduler,
}

impl ReadyQueues {
    pub(crate) fn add_node(&mut self) {
        self.tasks.push(Queue::default());
    }

    pub(crate) fn push_urgent(&mut self, node: NodeId, task: Runnable) {
        self.urgent.push_back((node, task));
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, node: NodeId, task: Runnable, paused: bool) {
        let tasks = &mut self.tasks[node.index()];
        if tasks.is_empty() && !paused {
            self.nodes.push(node);
        }
        tasks.push(task);
    }

    #[inline(always)]
    pub(crate) fn pop(
        &mut self,
        world: &mut World,
        tasks: &mut Tasks,
    ) -> Option<(NodeId, Runnable)> {
        if let Some(task) = self.urgent.pop_front() {
            return Some(task);
        }
        let nodes = self.nodes.members();
        let first = *nodes.first()?;
        let queue = &mut self.tasks[first.index()];
        if nodes.len() == 1 && queue.len() == 1 {
            self.nodes.clear();
            return Some((first, queue.take(0)));
        }
        let pick = self.scheduler.pick(Contest {
            world,
            tasks,
            nodes,
            queues: &self.tasks,
        });
        let node = nodes[pick.node];
        let queue = &mut self.tasks[node.index()];
        if queue.len() == 1 {
            self.nodes.take(pick.node);
        }
        let task = match &mut self.scheduler {
            Scheduler::Pct(pct) if world.busy_steps <= UNFAIR_STEPS => {
                pct.take(world, tasks, node, queue)
            }
            _ => queue.take(pick.task),
        };
        Some((node, task))
    }

    #[inline]
    pub(crate) fn has_urgent(&self) -> bool {
        !self.urgent.is_empty()
    }

    #[inline]
    pub(crate) fn has_ready(&self, node: NodeId) -> bool {
        !self.tasks[node.index()].is_empty()
    }

    /// Stops offering the tasks of `node`, and says whether any were ready.
    pub(crate) fn hold(&mut self, node: NodeId) -> bool {
        let had_ready = self.has_ready(node);
        if had_ready {
            self.nodes.remove(node);
        }
        had_ready
    }

    pub(crate) fn release(&mut self, node: NodeId) {
        if self.has_ready(node) {
            self.nodes.push(node);
        }
    }

    pub(crate) fn bury(&mut self, node: NodeId) {
        self.hold(node);
        self.tasks[node.index()].clear();
    }
}
