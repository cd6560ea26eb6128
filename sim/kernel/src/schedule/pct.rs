//! Priorities that rarely change, after Burckhardt and others, "A Randomized Scheduler with
//! Probabilistic Guarantees of Finding Bugs" (ASPLOS 2010).
//!
//! It differs in two ways. Nodes share no memory, so they take turns at random and priorities hold
//! within each. And the length of a run is not known beforehand, so the running task drops to the
//! lowest priority at a rate that the run draws, not at a set number of points.

use super::random::TASK_ORDER;
use super::{Contest, Pick, Scheduler, WINDOW};

pub(super) struct Pct {
    change_one_in: u64,
    /// Below every priority that was drawn or given so far.
    lowest: i32,
}

impl Pct {
    pub(super) fn new(change_one_in: u64) -> Self {
        Self {
            change_one_in,
            lowest: 0,
        }
    }
}

impl Scheduler for Pct {
    fn pick(&mut self, mut contest: Contest<'_>) -> Pick {
        let node = contest.random_node();
        let count = contest.tasks_of(node).len().min(WINDOW);
        let task = (0..count).max_by_key(|task| *contest.rank(Pick { node, task: *task }));
        let pick = Pick {
            node,
            task: task.unwrap_or(0),
        };
        if count > 1
            && contest
                .world
                .choose(contest.nodes[node], TASK_ORDER, self.change_one_in)
                == 1
        {
            self.lowest = self.lowest.saturating_sub(1);
            *contest.rank(pick) = self.lowest;
        }
        pick
    }
}
