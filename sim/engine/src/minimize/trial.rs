//! Tries candidates on all cores, and keeps the first that still fails alike.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::Instant;

use crate::executor::Result;
use crate::hash_bytes;
use crate::job::{Job, Limits};
use crate::plan::Plan;
use crate::result::RunResult;
use crate::runner::{Progress, Runner};

pub(super) struct Minimizer<'a> {
    pub(super) runner: &'a Runner<'a>,
    pub(super) name: &'a str,
    pub(super) best: RunResult,
    pub(super) deadline: Option<Instant>,
    /// Those of each candidate's run.
    pub(super) limits: Limits,
    pub(super) improvements: u64,
    /// Off while another failure is being tried, which may turn out larger.
    pub(super) tells: bool,
    /// The hashes of the candidates that did not fail alike, so that none is run twice.
    pub(super) misses: HashSet<u64>,
}

pub(super) fn has_time(deadline: Option<Instant>) -> bool {
    deadline.is_none_or(|deadline| Instant::now() < deadline)
}

/// What a plan pins, apart from its schedule.
pub(super) fn causes(plan: &Plan) -> String {
    let causes = (
        &plan.phases,
        &plan.settings,
        &plan.buggified,
        &plan.switches,
        plan.branches.len(),
    );
    serde_json::to_string(&causes).expect("a plan is plain data")
}

impl<'a> Minimizer<'a> {
    /// For another failure, which may turn out no smaller.
    pub(super) fn aside(&self, best: RunResult) -> Minimizer<'a> {
        Self {
            best,
            improvements: 0,
            tells: false,
            misses: HashSet::new(),
            ..*self
        }
    }

    pub(super) fn job(&self, plan: Plan) -> Job {
        Job {
            limits: self.limits,
            ..self.runner.claim.job(plan)
        }
    }

    pub(super) fn fails_alike(&self, run: &RunResult) -> bool {
        // A failure that comes in a later workload would bring that one's unpinned draws.
        run.drawn.phases.len() <= self.best.drawn.phases.len()
            && run.fails_like(&self.best, self.name)
    }

    pub(super) fn keep(&mut self, run: RunResult) -> Result {
        if self.tells {
            (self.runner.listener)(Progress::Minimized(self.name, &run))?;
        }
        self.best = run;
        self.improvements += 1;
        Ok(())
    }

    /// Under how many of so many other schedules the best plan fails alike.
    pub(super) fn failures_among(&self, schedules: u64) -> Result<u64> {
        let others = (1..=schedules).map(|nth| self.job(self.best.drawn.rescheduled(nth)));
        let mut failed = 0;
        self.runner
            .find(others.take_while(|_| has_time(self.deadline)), |run| {
                failed += u64::from(self.fails_alike(run));
                false
            })?;
        Ok(failed)
    }

    /// Keeps the first edit that still fails under one of so many schedules, and gives its place.
    pub(super) fn keep_first(
        &mut self,
        edits: impl Iterator<Item = Plan> + Send,
        schedules: u64,
    ) -> Result<Option<usize>> {
        let (this, unedited, mut missed) = (&*self, causes(&self.best.drawn), Vec::new());
        let hashed = |plan: Plan| {
            let json = serde_json::to_vec(&plan).expect("a plan is plain data");
            (hash_bytes(&json), plan)
        };
        let candidates = (edits.enumerate())
            .filter(|(_, plan)| causes(plan) != unedited)
            .flat_map(|(place, plan)| {
                (0..schedules).map(move |nth| (place, hashed(plan.rescheduled(nth))))
            })
            .take_while(|_| has_time(this.deadline))
            .filter(|(_, (hash, _))| !this.misses.contains(hash));
        let found = this.runner.each(
            candidates,
            |(place, (hash, plan))| Ok((place, hash, this.runner.run(&this.job(plan))?)),
            |(place, hash, run)| {
                if this.fails_alike(&run) {
                    return Ok(ControlFlow::Break((place, run)));
                }
                missed.push(hash);
                Ok(ControlFlow::Continue(()))
            },
        )?;
        self.misses.extend(missed);
        let Some((place, better)) = found else {
            return Ok(None);
        };
        self.keep(better)?;
        Ok(Some(place))
    }
}
