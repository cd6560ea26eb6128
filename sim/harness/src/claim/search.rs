//! Which runs to try, and what they amount to.

use super::exhaustive::{self, Exhaustive};
use super::runner::Runner;
use super::tally::Tally;
use super::verdict::{Status, Verdict};
use super::{failed, guided};

/// How many further seeds may be tried for evidence that is missing.
const FURTHER_SEEDS: u64 = 200;

/// How a claim looks for a failure. `docs/search.md` compares them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Search {
    /// Each run has its own kinds of fault and operation, `buggify!` sites, intensities and
    /// scheduler, and faults favour telling moments.
    #[default]
    Swarm,
    /// A swarm in which half of the runs explore on from where an earlier one met a rare probe or
    /// state.
    Guided,
    /// Every case within the bounds.
    Exhaustive(Exhaustive),
    /// Faults of every kind on one node at any time, and the random scheduler: the baseline that
    /// the others are measured against.
    Uniform,
}

pub(super) fn all(runner: &Runner, runs: u64) -> Verdict {
    let (first, mut tally) = (runner.claim.first_seed, Tally::new(runner));
    let verdict = match runner.claim.search {
        Search::Exhaustive(bounds) => exhaustive::judge(&mut tally, bounds.first_case(first), runs),
        Search::Guided => {
            guided::explore(&mut tally, first, runs).unwrap_or_else(|| conclude(&mut tally, runs))
        }
        Search::Swarm | Search::Uniform => {
            let jobs = (0..runs).map(|nth| runner.watched(runner.seeded(first.wrapping_add(nth))));
            tally
                .try_jobs(jobs, |_, _| true)
                .unwrap_or_else(|| conclude(&mut tally, runs))
        }
    };
    tally.sign(verdict)
}

/// Before it calls the runs inconclusive, it tries further seeds.
fn conclude(tally: &mut Tally, runs: u64) -> Verdict {
    let runner = tally.runner;
    if let Some(verdict) = tally.unless_all_held() {
        return verdict;
    }
    if tally.evidence.flaws().is_empty() && !tally.evidence.gaps().is_empty() {
        let next = runner.claim.first_seed.wrapping_add(runs);
        let jobs =
            (0..FURTHER_SEEDS).map(|nth| runner.watched(runner.seeded(next.wrapping_add(nth))));
        if let Some(verdict) = tally.try_jobs(jobs, |evidence, _| !evidence.gaps().is_empty()) {
            return verdict;
        }
    }
    tally.weigh("")
}

pub(super) fn one_seed(runner: &Runner, seed: u64) -> Verdict {
    let mut report = runner.one(&runner.watched(runner.seeded(seed)));
    runner.show(&mut report);
    let trace = report.trace;
    let words = format!("seed={seed} trace={trace:016x}; {}", report.evidence);
    let mut verdict = match (&report.failure, &runner.claim.expected) {
        (Some(_), _) => failed::verdict(runner, report, None),
        (None, Some(name)) => failed::not_found(runner, name, &words),
        (None, None) => runner
            .claim
            .verdict(Status::Passed, words)
            .with_notes(report.evidence.flaws()),
    };
    verdict.traces = vec![trace];
    verdict
}
