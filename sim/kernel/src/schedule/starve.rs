//! Random order, except that the victims run only when nothing else can.

use super::{Contest, Pick, Scheduler, WINDOW};

/// About one task in four is a victim.
pub(super) struct StarveTasks;

/// The victim is this number, modulo how many nodes there are.
pub(super) struct StarveNode(pub(super) usize);

impl Scheduler for StarveTasks {
    fn pick(&mut self, mut contest: Contest<'_>) -> Pick {
        let node = contest.random_node();
        let (first, count) = (contest.random_task(node), contest.tasks_of(node).len());
        let mut onward = (0..count.min(WINDOW)).map(|step| Pick {
            node,
            task: (first.task + step) % count,
        });
        onward
            .find(|pick| *contest.rank(*pick) % 4 != 0)
            .unwrap_or(first)
    }
}

impl Scheduler for StarveNode {
    fn pick(&mut self, mut contest: Contest<'_>) -> Pick {
        let node = contest.random_node();
        let is_victim = contest.nodes[node].index() == self.0 % contest.world.nodes.len();
        contest.random_task((node + usize::from(is_victim)) % contest.nodes.len())
    }
}
