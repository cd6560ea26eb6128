//! Priorities that rarely change, after Burckhardt and others, "A Randomized Scheduler with
//! Probabilistic Guarantees of Finding Bugs" (ASPLOS 2010).
//!
//! It differs in two ways. Nodes share no memory, so they take turns at random and priorities hold
//! within each. And the length of a run is not known beforehand, so the running task drops to the
//! lowest priority at a rate that the run draws, not at a set number of points.

use super::{Contest, Pick, WINDOW};
use crate::Purpose;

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

    #[inline(always)]
    pub(super) fn pick(&mut self, contest: &mut Contest<'_>, node: usize) -> Pick {
        let owner = contest.nodes[node];
        let ready = contest.queues[owner.index()].members();
        if ready.len() == 1 {
            return Pick { node, task: 0 };
        }
        // The place rides below the rank, so that finding the highest takes no branch.
        let mut best = i64::MIN;
        for (place, task) in ready[..ready.len().min(WINDOW)].iter().enumerate() {
            best = best.max(i64::from(task.rank) << 32 | place as i64);
        }
        let task = best as u32 as usize;
        if contest
            .world
            .choose(owner, Purpose::TASK_ORDER, self.change_one_in)
            == 1
        {
            self.lowest = self.lowest.saturating_sub(1);
            contest.tasks.table[ready[task].slot()].rank = self.lowest;
        }
        Pick { node, task }
    }
}
