//! Tries seeds until one fails, and decides what the runs amount to.

use std::ops::{ControlFlow, Range};

use super::minimize::minimize;
use super::runner::Runner;
use super::verdict::{Status, Verdict};
use super::{command, explain, repro};
use crate::plan::Plan;
use crate::run::Job;
use crate::run::evidence::{Evidence, count};
use crate::run::report::{ENVIRONMENT, Failure, RunReport};

/// One run in this many is repeated, to check that it is the same.
const REPEAT_ONE_IN: u64 = 20;
/// How many further seeds may be tried for evidence that is missing.
const FURTHER_SEEDS: u64 = 200;
/// How many runs may fail in another way while the expected violation is looked for.
const MOST_STRAYS: u64 = 50;

#[derive(Default)]
struct Tally {
    evidence: Evidence,
    traces: Vec<u64>,
    /// Failures other than the expected one, which the same bug may well cause: the first, and how
    /// many.
    strays: Option<(RunReport, u64)>,
}

impl Tally {
    /// Gives a verdict as soon as one seed settles the matter.
    fn try_seeds(
        &mut self,
        runner: &Runner,
        seeds: Range<u64>,
        until_complete: bool,
    ) -> Option<Verdict> {
        let jobs = seeds.flat_map(|seed| {
            let repeat = seed
                .is_multiple_of(REPEAT_ONE_IN)
                .then(|| runner.quiet(Plan::seeded(seed)));
            [runner.watched(Plan::seeded(seed))]
                .into_iter()
                .chain(repeat)
        });
        let stop = runner.each(jobs, |job, mut report| {
            let seed = job.plan.seed;
            if let Some(first) = self.traces.get(seed as usize) {
                return if *first == report.trace {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(Some(Err((seed, *first, report))))
                };
            }
            runner.show(&mut report);
            self.traces.push(report.trace);
            self.evidence.add(&report.evidence);
            match &report.failure {
                Some(failure) if is_stray(runner, failure) => {
                    let (_, count) = self.strays.get_or_insert((report, 0));
                    *count += 1;
                    if *count < MOST_STRAYS {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(None)
                    }
                }
                Some(_) => ControlFlow::Break(Some(Ok(report))),
                None if until_complete && self.evidence.gaps().is_empty() => {
                    ControlFlow::Break(None)
                }
                None => ControlFlow::Continue(()),
            }
        });
        Some(match stop.flatten()? {
            Ok(report) => failed(runner, report, Some(self.evidence.runs)),
            Err((seed, first, second)) => flaky(runner, seed, first, &second),
        })
    }

    fn conclude(&mut self, runner: &Runner, runs: u64) -> Verdict {
        if let Some(verdict) = self.try_seeds(runner, 0..runs, false) {
            let note = |(first, runs): &(RunReport, u64)| {
                let name = first
                    .failure
                    .as_ref()
                    .map_or("", |failure| &failure.names[0]);
                format!(
                    "{} failed in another way before that, the first with {name} at seed={}",
                    count(*runs, "run"),
                    first.drawn.seed
                )
            };
            return verdict.with_notes(self.strays.iter().map(note).collect());
        }
        if let Some((first, _)) = self.strays.take() {
            return failed(runner, first, Some(self.evidence.runs));
        }
        if let Some(name) = &runner.claim.expected {
            return not_found(runner, name, &self.evidence.to_string());
        }
        if self.evidence.flaws().is_empty()
            && !self.evidence.gaps().is_empty()
            && let Some(verdict) =
                self.try_seeds(runner, runs..runs.saturating_add(FURTHER_SEEDS), true)
        {
            return verdict;
        }
        let doubts = [self.evidence.flaws(), self.evidence.gaps()].concat();
        let status = if doubts.is_empty() {
            Status::Passed
        } else {
            Status::Inconclusive
        };
        runner
            .claim
            .verdict(status, self.evidence.to_string())
            .with_notes(doubts)
    }
}

/// Whether to look on for the expected violation. A broken test, or one that spins, is not worth it.
fn is_stray(runner: &Runner, failure: &Failure) -> bool {
    let ends_search = |expected| {
        [
            expected,
            ENVIRONMENT,
            "bad-test",
            "endless-loop",
            "livelock",
        ]
        .iter()
        .any(|name| failure.is(name))
    };
    runner
        .claim
        .expected
        .as_deref()
        .is_some_and(|expected| !ends_search(expected))
}

pub(super) fn seeds(runner: &Runner, runs: u64) -> Verdict {
    let mut tally = Tally::default();
    let mut verdict = tally.conclude(runner, runs);
    verdict.traces = tally.traces;
    verdict
}

pub(super) fn one_seed(runner: &Runner, seed: u64) -> Verdict {
    let mut report = runner.one(&runner.watched(Plan::seeded(seed)));
    runner.show(&mut report);
    let trace = report.trace;
    let words = format!("seed={seed} trace={trace:016x}; {}", report.evidence);
    let mut verdict = match (&report.failure, &runner.claim.expected) {
        (Some(_), _) => failed(runner, report, None),
        (None, Some(name)) => not_found(runner, name, &words),
        (None, None) => runner
            .claim
            .verdict(Status::Passed, words)
            .with_notes(report.evidence.flaws()),
    };
    verdict.traces = vec![trace];
    verdict
}

pub(super) fn not_found(runner: &Runner, name: &str, evidence: &str) -> Verdict {
    runner.claim.verdict(
        Status::Failed,
        format!("the expected violation {name} was not found\n{evidence}"),
    )
}

fn flaky(runner: &Runner, seed: u64, first: u64, second: &RunReport) -> Verdict {
    let mut words = format!(
        "seed={seed} gave trace={first:016x}, and then trace={:016x}",
        second.trace
    );
    words += "\nSomething that the seed does not control reaches the run, such as a hardware counter or random instruction";
    words.extend(
        second
            .evidence
            .uncontrolled
            .iter()
            .map(|what| format!(", or {what}")),
    );
    runner.claim.verdict(Status::Flaky, words)
}

/// The verdict on a seed that failed: the last of `after` runs, or one that was asked for.
fn failed(runner: &Runner, first: RunReport, after: Option<u64>) -> Verdict {
    let (claim, seed) = (runner.claim, first.drawn.seed);
    let failure: &Failure = first.failure.as_ref().expect("the run failed");
    if failure.is(ENVIRONMENT) {
        return claim.verdict(Status::BadInput, &failure.message);
    }
    let expected = claim.expected.as_ref().filter(|name| failure.is(name));
    let name = expected.unwrap_or(&failure.names[0]);
    let mut found = format!("seed={seed} trace={:016x}", first.trace);
    found.extend(after.map(|runs| format!(", after {}", count(runs, "run"))));

    let smallest = if expected.is_some() && after.is_some() {
        first.clone()
    } else {
        minimize(runner, &first, name)
    };
    let mut again = runner.one(&Job {
        explains: true,
        ..runner.quiet(smallest.drawn.clone())
    });
    let mut verdict = if again.trace != smallest.trace
        || !again.failure.as_ref().is_some_and(|again| again.is(name))
    {
        let failure = format!("\nOne of the two failed:\n{}", explain::failure(&smallest));
        flaky(runner, smallest.drawn.seed, smallest.trace, &again).with_notes(vec![failure])
    } else if expected.is_some() {
        let shown = after.is_none().then(|| explain::failure(&again));
        claim
            .verdict(
                Status::Passed,
                format!("found {name} as expected, at {found}"),
            )
            .with_notes(shown.into_iter().collect())
    } else {
        again.drawn = smallest.drawn;
        let unexpected = claim
            .expected
            .as_ref()
            .map(|name| format!(", in place of the expected {name}"));
        let mut words = format!("{name}{}, at {found}\n\n", unexpected.unwrap_or_default());
        words += &explain::failure(&again);
        words += &explain::shrinkage(&first.drawn, &again.drawn);
        let saved = repro::save(claim, name, &again);
        words += &match &saved {
            Ok(path) => format!(
                "\nReplay it (confirmed in a fresh run) with:\n  {}",
                command::replay(claim, path)
            ),
            Err(error) => format!(
                "\nThe repro was not saved: {error}. Find it again with:\n  {}",
                command::seed(claim, seed)
            ),
        };
        let mut verdict = claim.verdict(Status::Failed, words);
        verdict.repro = saved.ok();
        verdict
    };
    verdict.violations = failure.names.clone();
    verdict
}
