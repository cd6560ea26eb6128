//! Every case within stated bounds, those with the fewest departures from the plain run first.

use std::collections::VecDeque;

use super::sweep::Bounds;
use super::tally::Tally;
use super::verdict::{Status, Verdict};
use crate::plan::{Case, Plan};
use crate::run::Job;
use crate::run::evidence::count;
use crate::run::report::RunReport;

const BATCH: usize = 256;

/// The bounds of a [`Search::Exhaustive`](crate::Search::Exhaustive).
///
/// It tries every value of each [setting](crate::Sim::setting), and every disk state that a power
/// loss may leave. Operations, latencies and entropy are those of the claim's first seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Exhaustive(pub(super) Bounds);

impl Default for Exhaustive {
    fn default() -> Self {
        Self::new()
    }
}

impl Exhaustive {
    /// Up to one fault, under the seed's schedule.
    pub const fn new() -> Self {
        Self(Bounds {
            faults: 1,
            preemptions: None,
        })
    }

    /// Places up to `most` faults and `buggify!` firings. Each kind that a phase enables can strike
    /// each node as the phase begins and ends, and just after each start, write, sync, send and
    /// receive. It lasts for a quarter of the phase.
    pub const fn faults(self, most: u32) -> Self {
        Self(Bounds {
            faults: most,
            ..self.0
        })
    }

    /// Also tries every order of the tasks and threads that are ready at one instant, in which at
    /// most `most` switches leave one that could have gone on.
    pub const fn preemptions(self, most: u32) -> Self {
        Self(Bounds {
            preemptions: Some(most),
            ..self.0
        })
    }

    pub(super) fn first_case(self, seed: u64) -> Plan {
        let case = Case {
            faults: self.0.faults,
            preemptions: self.0.preemptions,
            departures: Vec::new(),
        };
        Plan {
            case: Some(case),
            ..Plan::seeded(seed)
        }
    }
}

type Departures = Vec<(u64, u64)>;

/// Each way to depart once more than `parent`, whose further choices had `open` answers.
pub(super) fn further(
    parent: &[(u64, u64)],
    open: Vec<u64>,
) -> impl Iterator<Item = (u64, u64)> + Clone + use<> {
    let first = parent.last().map_or(0, |(choice, _)| choice + 1);
    (first..)
        .zip(open)
        .flat_map(|(choice, answers)| (1..answers).map(move |answer| (choice, answer)))
}

/// The cases that are known and not yet tried.
#[derive(Default)]
struct Frontier {
    families: VecDeque<Box<dyn Iterator<Item = Departures> + Send>>,
    size: u64,
}

impl Frontier {
    /// Adds the cases that depart once more than `parent` did.
    fn add(&mut self, parent: Departures, open: Vec<u64>) {
        let further = further(&parent, open);
        self.size += further.clone().count() as u64;
        self.families.push_back(Box::new(
            further.map(move |last| [&parent[..], &[last]].concat()),
        ));
    }
}

impl Iterator for Frontier {
    type Item = Departures;

    fn next(&mut self) -> Option<Departures> {
        loop {
            if let Some(case) = self.families.front_mut()?.next() {
                self.size -= 1;
                return Some(case);
            }
            self.families.pop_front();
        }
    }
}

/// Tries `first` and the cases that follow from it, but no more than `most`.
pub(super) fn judge(tally: &mut Tally, first: Plan, most: u64) -> Verdict {
    let (runner, case) = (tally.runner, first.case.clone().unwrap_or_default());
    let (mut frontier, mut batch, mut strayed) = (Frontier::default(), vec![Departures::new()], 0);
    while !batch.is_empty() {
        let job = |departures: &Departures| -> Job {
            let case = Some(Case {
                departures: departures.clone(),
                ..case
            });
            runner.watched(Plan {
                case,
                ..first.clone()
            })
        };
        let mut parents = batch.iter().cloned();
        let learn = |_: &_, report: &RunReport| {
            match (parents.next(), report.open_choices.clone()) {
                (Some(parent), Some(open)) => frontier.add(parent, open),
                _ => strayed += 1,
            }
            true
        };
        if let Some(verdict) = tally.try_jobs(batch.iter().map(job), learn) {
            return verdict;
        }
        let left = most.saturating_sub(tally.evidence.runs);
        batch = frontier.by_ref().take(BATCH.min(left as usize)).collect();
    }
    if let Some(verdict) = tally.unless_all_held() {
        return verdict;
    }
    let (faults, preemptions) = (case.faults, case.preemptions);
    let (tried, within) = (
        count(tally.evidence.runs, "case"),
        Bounds {
            faults,
            preemptions,
        },
    );
    if strayed > 0 {
        let words = format!(
            "{} did not meet the choices that an earlier run had met",
            count(strayed, "case")
        );
        return runner.claim.verdict(Status::Flaky, words);
    }
    let known = frontier.size;
    let Some(next) = frontier.next() else {
        return tally.weigh(&format!("all {tried} {within}; "));
    };
    let words = format!(
        "stopped after {tried} {within}, and at least {known} more remain\n\
         All that make fewer than {} off the plain run held. Raise `runs`, lower the bounds, or use `cargo seedbed sweep --exhaustive`.\n{}",
        count(next.len(), "choice"),
        tally.evidence,
    );
    runner.claim.verdict(Status::Inconclusive, words)
}
