//! Carries out runs on all cores, and hands their reports back in order.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Condvar, LazyLock, Mutex, PoisonError, mpsc};

use super::Claim;
use super::search::Search;
use crate::plan::Plan;
use crate::platform;
use crate::run::Job;
use crate::run::report::{Failure, RunReport};

/// libtest runs several claims at once. Together they keep to one run for each core.
static RUNS_UNDER_WAY: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

pub(super) struct Runner<'a> {
    pub(super) claim: &'a Claim,
    log_filter: Option<String>,
    cores: usize,
}

impl<'a> Runner<'a> {
    pub(super) fn new(claim: &'a Claim, log_filter: Option<String>) -> Self {
        Self {
            claim,
            log_filter,
            cores: *CORES,
        }
    }

    pub(super) fn on_cores(self, cores: usize) -> Self {
        Self { cores, ..self }
    }

    /// The plan that this claim's search makes of a seed.
    pub(super) fn seeded(&self, seed: u64) -> Plan {
        Plan {
            uniform: self.claim.search == Search::Uniform,
            ..Plan::seeded(seed)
        }
    }

    /// A run that shows nothing.
    pub(super) fn quiet(&self, plan: Plan) -> Job {
        let claim = self.claim.declared.place_in_registry();
        Job {
            claim,
            plan,
            limits: self.claim.limits,
            log_filter: None,
            wants_plan: false,
            explains: false,
            records_events: false,
            fresh_from: None,
            redraws_faults: false,
            timeline_around: None,
        }
    }

    /// A run that logs as `RUST_LOG` says.
    pub(super) fn watched(&self, plan: Plan) -> Job {
        Job {
            log_filter: self.log_filter.clone(),
            explains: true,
            ..self.quiet(plan)
        }
    }

    pub(super) fn one(&self, job: &Job) -> RunReport {
        let (under_way, freed) = &RUNS_UNDER_WAY;
        let lock = || under_way.lock().unwrap_or_else(PoisonError::into_inner);
        *freed
            .wait_while(lock(), |runs| *runs >= self.cores)
            .unwrap_or_else(PoisonError::into_inner) += 1;
        let report = platform::execute(job);
        *lock() -= 1;
        freed.notify_one();
        super::sweep::serve::pulse();
        report
    }

    /// Prints the log of a watched run, and writes the files that it exported.
    pub(super) fn show(&self, report: &mut RunReport) {
        if self.log_filter.is_some() {
            eprint!("{}", std::mem::take(&mut report.log));
        }
        for (path, text) in std::mem::take(&mut report.exports) {
            if let Err(error) = std::fs::write(&path, text) {
                report.failure = Some(Failure::environment(format!(
                    "cannot write {}: {error}",
                    path.display()
                )));
            }
        }
    }

    /// Gives `visit` each report in the order of the jobs, until it breaks. The result is thus the
    /// same on any number of cores.
    pub(super) fn each<T>(
        &self,
        jobs: impl Iterator<Item = Job> + Send,
        mut visit: impl FnMut(Job, RunReport) -> ControlFlow<T>,
    ) -> Option<T> {
        let jobs = Mutex::new(Some(jobs.enumerate()));
        let queue = || jobs.lock().unwrap_or_else(PoisonError::into_inner);
        let next_job = || queue().as_mut()?.next();
        std::thread::scope(|scope| {
            let (give, reports) = mpsc::channel();
            for give in std::iter::repeat_n(give, self.cores) {
                scope.spawn(move || {
                    while let Some((place, job)) = next_job() {
                        let report = self.one(&job);
                        let _ = give.send((place, (job, report)));
                    }
                });
            }
            let (mut early, mut due) = (BTreeMap::new(), 0);
            for (place, done) in reports {
                early.insert(place, done);
                while let Some((job, report)) = early.remove(&due) {
                    due += 1;
                    if let ControlFlow::Break(result) = visit(job, report) {
                        *queue() = None;
                        return Some(result);
                    }
                }
            }
            None
        })
    }
}
