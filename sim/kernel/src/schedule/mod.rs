//! Which ready task runs next.
//!
//! Time stands still while any task is ready, so a scheduler only orders what is ready at one
//! instant. Holding a node back for longer is a fault.

mod pct;
mod random;
mod scripted;
mod starve;

use std::collections::VecDeque;

use crate::task::{Runnable, Tasks};
use crate::world::World;
use crate::{Cost, Kernel, NodeId, Purpose, Ratio, TaskTag};

const SCHEDULER: Purpose = Purpose::named("scheduler");
const RANK: Purpose = Purpose::named("task rank");
const PREEMPTION: Purpose = Purpose::named("preemption");
const PREEMPTION_CHANCE: Ratio = Ratio::new(1, 4).unwrap();
const WAKE_ORDER: Purpose = Purpose::named("wake order");
/// How many of a node's ready tasks are compared, so that a pick costs little in a crowd.
const WINDOW: usize = 8;
/// Past this many steps without a pause, some task may be spinning until a starved one has run.
const UNFAIR_STEPS: u64 = 2_000;

trait Scheduler {
    /// Called when at least two tasks are ready.
    fn pick(&mut self, contest: Contest<'_>) -> Pick;

    /// Whether it lets every ready task run before long.
    fn is_fair(&self) -> bool {
        false
    }
}

/// The tasks that are ready.
struct Contest<'a> {
    world: &'a mut World,
    tasks: &'a mut Tasks,
    nodes: &'a VecDeque<NodeId>,
    queues: &'a [VecDeque<Runnable>],
}

/// A place among the ready nodes, and one among that node's ready tasks.
#[derive(Clone, Copy, Default)]
struct Pick {
    node: usize,
    task: usize,
}

impl Contest<'_> {
    #[inline]
    fn tasks_of(&self, node: usize) -> &VecDeque<Runnable> {
        &self.queues[self.nodes[node].index()]
    }

    #[inline]
    fn tag(&self, pick: Pick) -> TaskTag {
        *self.tasks_of(pick.node)[pick.task].metadata()
    }

    /// A positive number that is drawn once for the task.
    #[inline]
    fn rank(&mut self, pick: Pick) -> &mut i32 {
        let slot = self.tag(pick).slot();
        let rank = &mut self.tasks.table[slot].rank;
        if *rank == 0 {
            *rank = 1 + self.world.choose(self.nodes[pick.node], RANK, 1 << 30) as i32;
        }
        rank
    }
}

/// `None` stands for the random one, which is then called directly.
fn draw_scheduler(world: &mut World) -> Option<Box<dyn Scheduler>> {
    if world.scripts_order() {
        return Some(Box::<scripted::Scripted>::default());
    }
    let kinds = if world.plan.mixes_schedulers { 8 } else { 1 };
    let mut choose = |n| world.choose(NodeId::TEST, SCHEDULER, n);
    match choose(kinds) {
        0..3 => None,
        3..6 => Some(Box::new(pct::Pct::new(4 << choose(6)))),
        6 => Some(Box::new(starve::StarveTasks)),
        _ => Some(Box::new(starve::StarveNode(choose(1 << 16) as usize))),
    }
}

impl Kernel {
    pub(crate) fn choose_scheduler(&mut self) {
        self.ready.scheduler = draw_scheduler(&mut self.world);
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
            && (self.ready.scheduler.is_some() || self.chance(node, PREEMPTION, PREEMPTION_CHANCE))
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
    urgent: VecDeque<Runnable>,
    /// The nodes that have a ready task and are not paused.
    nodes: VecDeque<NodeId>,
    tasks: Vec<VecDeque<Runnable>>,
    /// Tasks of dead processes. Dropping them would run their destructors.
    buried: Vec<Runnable>,
    scheduler: Option<Box<dyn Scheduler>>,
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
    pub(crate) fn pop(&mut self, world: &mut World, tasks: &mut Tasks) -> Option<Runnable> {
        if let Some(task) = self.urgent.pop_front() {
            return Some(task);
        }
        let is_alone = self.tasks[self.nodes.front()?.index()].len() == 1 && self.nodes.len() == 1;
        let is_spinning = world.busy_steps > UNFAIR_STEPS;
        let contest = Contest {
            world,
            tasks,
            nodes: &self.nodes,
            queues: &self.tasks,
        };
        let pick = match &mut self.scheduler {
            _ if is_alone => Pick::default(),
            Some(scheduler) if !is_spinning || scheduler.is_fair() => scheduler.pick(contest),
            _ => random::Random.pick(contest),
        };
        let queue = &mut self.tasks[self.nodes[pick.node].index()];
        let task = queue.swap_remove_front(pick.task)?;
        if queue.is_empty() {
            self.nodes.swap_remove_front(pick.node);
        }
        tasks.last_polled = task.metadata().serial();
        Some(task)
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
