//! Explores on from the points at which earlier runs met something rare.
//!
//! A further run follows its parent up to that point, and from there draws new choices, operations
//! and faults. It is an ordinary plan, and so replays alone. Preferring what was seldom seen is the
//! idea of Böhme and others' AFLFast, and restarting there that of Ecoffet and others' Go-Explore.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::tally::Tally;
use super::verdict::Verdict;
use crate::dice::{Dice, Stream};
use crate::plan::{Branch, Plan, Point};
use crate::probe::Sighting;
use crate::run::Job;
use crate::run::report::RunReport;

/// Runs are planned so many at a time, so that the search is the same on any number of cores.
const BATCH: u64 = 8;
const WAYS_KEPT: usize = 4;
const MOST_SIGHTS: usize = 20_000;
/// The least explored of this many sights is explored next.
const CONTESTANTS: usize = 16;

/// A probe that was true, or a value of a state.
#[derive(Default)]
struct Sight {
    /// The runs that met it or set out from it.
    runs: u64,
    /// The earliest are kept, as they leave the most time to go on.
    ways: Vec<(Arc<Plan>, Sighting)>,
}

#[derive(Default)]
struct Corpus {
    sights: Vec<Sight>,
    places: BTreeMap<u64, usize>,
}

impl Corpus {
    fn learn(&mut self, report: &RunReport) {
        let plan = Arc::new(report.drawn.clone());
        for (key, sighting) in &report.sightings {
            if self.sights.len() >= MOST_SIGHTS && !self.places.contains_key(key) {
                continue;
            }
            let place = *self.places.entry(*key).or_insert_with(|| {
                self.sights.push(Sight::default());
                self.sights.len() - 1
            });
            let Sight { runs, ways } = &mut self.sights[place];
            *runs += 1;
            // A run meets again what its parent met before they parted.
            if ways.iter().all(|(_, known)| known.time != sighting.time) {
                ways.push((plan.clone(), *sighting));
                ways.sort_by_key(|(_, sighting)| sighting.time);
                ways.truncate(WAYS_KEPT);
            }
        }
    }

    fn branch(&mut self, dice: &mut Dice) -> Option<(Plan, Sighting)> {
        let count = self.sights.len() as u64;
        let contestants = (0..CONTESTANTS)
            .filter(|_| count > 0)
            .map(|_| dice.below(count) as usize);
        let place = contestants.min_by_key(|place| self.sights[*place].runs)?;
        let sight = &mut self.sights[place];
        sight.runs += 1;
        let (parent, sighting) = dice.pick(&sight.ways);
        let mut plan = Plan::clone(&parent);
        plan.branches.retain(
            |branch| matches!(branch.from, Point::Probe(after) if after < sighting.after_probes),
        );
        plan.branches.push(Branch {
            from: Point::Probe(sighting.after_probes),
            seed: dice.seed(),
        });
        Some((plan, sighting))
    }
}

pub(super) fn explore(tally: &mut Tally, first_seed: u64, runs: u64) -> Option<Verdict> {
    let (runner, mut corpus, mut dice) = (
        tally.runner,
        Corpus::default(),
        Dice::new(first_seed, Stream::Guidance),
    );
    for first in (0..runs).step_by(BATCH as usize) {
        let job = |nth: u64| {
            let branch = (nth % 2 == 1).then(|| corpus.branch(&mut dice)).flatten();
            let (plan, sighting) = branch.unzip();
            let plan = plan.unwrap_or_else(|| runner.seeded(first_seed.wrapping_add(nth)));
            Job {
                wants_plan: true,
                fresh_from: sighting.map(|sighting| sighting.time),
                ..runner.watched(plan)
            }
        };
        let jobs: Vec<Job> = (first..runs.min(first.saturating_add(BATCH)))
            .map(job)
            .collect();
        let verdict = tally.try_jobs(jobs.into_iter(), |_, report| {
            corpus.learn(report);
            true
        });
        if verdict.is_some() {
            return verdict;
        }
    }
    None
}
