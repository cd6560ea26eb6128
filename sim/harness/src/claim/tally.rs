//! Adds up a claim's runs as they come in, and stops at the one that settles the matter.

use std::ops::ControlFlow;

use super::runner::Runner;
use super::verdict::{Status, Verdict};
use super::{failed, flaky};
use crate::run::Job;
use crate::run::evidence::{Evidence, count};
use crate::run::report::{ENVIRONMENT, Failure, RunReport};

/// One run in this many is repeated, to check that it is the same.
pub(super) const REPEAT_ONE_IN: usize = 20;
/// How many runs may fail in another way while the expected violation is looked for.
const MOST_STRAYS: u64 = 50;
/// A broken test, or one that spins, is not worth searching on.
pub const ENDS_SEARCH: [&str; 4] = [ENVIRONMENT, "bad-test", "endless-loop", "livelock"];

pub(super) struct Tally<'a> {
    pub(super) runner: &'a Runner<'a>,
    pub(super) evidence: Evidence,
    traces: Vec<u64>,
    /// The search of one repro may rightly lack evidence that the whole claim has.
    is_part: bool,
    /// Failures other than the expected one, which the same bug may well cause: the first, and how
    /// many.
    strays: Option<(RunReport, u64)>,
}

enum Stop {
    Enough,
    Failed(RunReport),
    Differed(Box<Job>, u64, RunReport),
}

impl<'a> Tally<'a> {
    pub(super) fn new(runner: &'a Runner<'a>) -> Self {
        Self {
            runner,
            evidence: Evidence::default(),
            traces: Vec::new(),
            is_part: false,
            strays: None,
        }
    }

    pub(super) fn of_a_part(self) -> Self {
        Self {
            is_part: true,
            ..self
        }
    }

    /// Gives a verdict as soon as one run settles the matter. `go_on` sees each other run, and the
    /// evidence with it added.
    pub(super) fn try_jobs(
        &mut self,
        jobs: impl Iterator<Item = Job> + Send,
        mut go_on: impl FnMut(&Evidence, &RunReport) -> bool,
    ) -> Option<Verdict> {
        let runner = self.runner;
        let jobs = jobs.zip(self.traces.len()..).flat_map(|(job, nth)| {
            let quiet = || Job {
                log_filter: None,
                explains: false,
                ..job.clone()
            };
            let repeat = nth.is_multiple_of(REPEAT_ONE_IN).then(quiet);
            [job].into_iter().chain(repeat)
        });
        let mut repeated = None;
        let stop = runner.each(jobs, |job, mut report| {
            match repeated.take() {
                Some(first) if first == report.trace => return ControlFlow::Continue(()),
                Some(first) => {
                    return ControlFlow::Break(Stop::Differed(job.into(), first, report));
                }
                None => {}
            }
            runner.show(&mut report);
            repeated = self
                .traces
                .len()
                .is_multiple_of(REPEAT_ONE_IN)
                .then_some(report.trace);
            self.traces.push(report.trace);
            self.evidence.add(&report.evidence);
            if report
                .failure
                .as_ref()
                .is_some_and(|failure| !self.is_stray(failure))
            {
                return ControlFlow::Break(Stop::Failed(report));
            }
            let is_wanted = go_on(&self.evidence, &report);
            if report.failure.is_some() {
                self.strays.get_or_insert((report, 0)).1 += 1;
            }
            if is_wanted
                && self
                    .strays
                    .as_ref()
                    .is_none_or(|(_, count)| *count < MOST_STRAYS)
            {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(Stop::Enough)
            }
        });
        match stop? {
            Stop::Enough => self.stray_failure(),
            Stop::Failed(report) => {
                let verdict = failed::verdict(runner, report, Some(self.evidence.runs));
                Some(verdict.with_notes(self.strays.iter().map(stray_note).collect()))
            }
            Stop::Differed(job, first, second) => {
                Some(flaky::verdict(runner, &job, first, &second))
            }
        }
    }

    fn is_stray(&self, failure: &Failure) -> bool {
        let expected = self.runner.claim.expected.as_deref();
        expected.is_some_and(|expected| {
            !failure.is(expected) && !ENDS_SEARCH.iter().any(|name| failure.is(name))
        })
    }

    fn stray_failure(&mut self) -> Option<Verdict> {
        let (first, _) = self.strays.take()?;
        Some(failed::verdict(
            self.runner,
            first,
            Some(self.evidence.runs),
        ))
    }

    /// The verdict after the last run, unless all held and none was expected to fail.
    pub(super) fn unless_all_held(&mut self) -> Option<Verdict> {
        self.stray_failure().or_else(|| {
            let name = self.runner.claim.expected.as_ref()?;
            Some(failed::not_found(
                self.runner,
                name,
                &self.evidence.to_string(),
            ))
        })
    }

    /// The verdict on runs that all held.
    pub(super) fn weigh(&self, opening: &str) -> Verdict {
        let doubts = self.evidence.doubts();
        let status = if doubts.is_empty() || self.is_part && self.evidence.flaws().is_empty() {
            Status::Passed
        } else {
            Status::Inconclusive
        };
        self.runner
            .claim
            .verdict(status, format!("{opening}{}", self.evidence))
            .with_notes(doubts)
    }

    pub(super) fn sign(self, mut verdict: Verdict) -> Verdict {
        verdict.traces = self.traces;
        verdict
    }
}

fn stray_note((first, runs): &(RunReport, u64)) -> String {
    let name = first
        .failure
        .as_ref()
        .map_or("", |failure| &failure.names[0]);
    let (runs, seed) = (count(*runs, "run"), first.drawn.seed);
    format!("{runs} failed in another way before that, the first with {name} at seed={seed}")
}
