//! Offers every order to a script, after Musuvathi and Qadeer, "Iterative Context Bounding for
//! Systematic Testing of Multithreaded Programs" (PLDI 2007).
//!
//! Switching away from a task that could go on is a preemption. Any other choice is free.

use super::{Contest, Pick};
use crate::Cost;

/// After this many turns in a row a task is taken to be spinning, and must let another run.
const LONGEST_STREAK: u32 = 1_000;

#[derive(Default)]
pub(super) struct Scripted {
    streak: u32,
}

impl Scripted {
    pub(super) fn pick(&mut self, contest: Contest<'_>) -> Pick {
        let of_node = |node| (0..contest.tasks_of(node).len()).map(move |task| Pick { node, task });
        let mut picks: Vec<Pick> = (0..contest.nodes.len()).flat_map(of_node).collect();
        let is_last = |pick: &Pick| {
            let slot = contest.tasks_of(pick.node)[pick.task].slot();
            contest.tasks.table[slot].serial == contest.tasks.last_polled
        };
        let last = picks
            .iter()
            .position(is_last)
            .map(|place| picks.remove(place));
        let last = last.filter(|_| self.streak < LONGEST_STREAK);
        picks.splice(..0, last);
        let cost = if last.is_some() {
            Cost::Preemption
        } else {
            Cost::Free
        };
        let answer = contest
            .world
            .scripted(picks.len() as u64, cost)
            .unwrap_or(0);
        self.streak = if last.is_some() && answer == 0 {
            self.streak + 1
        } else {
            0
        };
        picks[answer as usize]
    }
}
