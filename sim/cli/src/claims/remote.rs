//! The engine's executor for a claim in a test binary, which passes each job on to a worker.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use seedbed_engine::executor::{self, Error, Executor};
use seedbed_engine::job::Job;
use seedbed_engine::protocol::refuse_mistyped_variables;
use seedbed_engine::result::RunResult;
use seedbed_engine::runner::{Progress, Runner};
use seedbed_engine::{claim, text};

use super::Claim;
use super::limits::Limits;
use super::worker::{Worker, is_stopping};
use crate::output::remark;
use crate::provenance::Provenance;

/// The idle workers of all claims, each with its claim's label, and the longest idle first.
type Idle = VecDeque<(String, Worker)>;

pub struct Remote {
    found: Claim,
    /// What it says of itself, with the command's limits.
    pub claim: claim::Claim,
    cores: usize,
    idle: Arc<Mutex<Idle>>,
}

impl Remote {
    /// Starts each claim, to learn its options.
    pub fn start_all(claims: Vec<Claim>, limits: Limits) -> Result<Vec<Self>> {
        refuse_mistyped_variables()?;
        let idle = Arc::<Mutex<Idle>>::default();
        let start = |found: Claim| {
            let (worker, mut claim) = Worker::start(&found)?;
            limits.apply(&mut claim.limits);
            let (cores, idle) = (limits.jobs(), idle.clone());
            let remote = Self {
                found,
                claim,
                cores,
                idle,
            };
            remote.keep(worker);
            Ok(remote)
        };
        claims.into_iter().map(start).collect()
    }

    pub fn runner(&self) -> Runner<'_> {
        Runner {
            claim: &self.claim,
            executor: self,
            cores: self.cores,
            log_filter: None,
            listener: &tell,
        }
    }

    pub fn label(&self) -> String {
        self.found.label()
    }

    pub fn provenance(&self) -> Provenance {
        Provenance::now(self.found.binary.command().get_current_dir())
    }

    fn idle(&self) -> MutexGuard<'_, Idle> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn keep(&self, worker: Worker) {
        let mut idle = self.idle();
        idle.push_back((self.label(), worker));
        let excess = idle.len().saturating_sub(self.cores);
        idle.drain(..excess);
    }

    fn worker(&self) -> executor::Result<Worker> {
        let (label, mut idle) = (self.label(), self.idle());
        let place = idle.iter().rposition(|(own, _)| *own == label);
        if let Some((_, worker)) = place.and_then(|place| idle.remove(place)) {
            return Ok(worker);
        }
        drop(idle);
        match Worker::start(&self.found) {
            Ok((worker, _)) => Ok(worker),
            Err(_) if is_stopping() => Err(Error::Interrupted),
            Err(error) => Err(Error::Environment(format!("{error:#}"))),
        }
    }
}

impl Executor for Remote {
    fn execute(&self, job: &Job) -> executor::Result<RunResult> {
        let mut worker = self.worker()?;
        let result = worker.run(job)?;
        // It is dead, or without the Linux shim has a thread that spins on.
        if result.trace.is_some() {
            self.keep(worker);
        }
        Ok(result)
    }

    fn build(&self) -> Option<String> {
        Some(self.found.binary.build.clone())
    }
}

pub fn tell(progress: Progress<'_>) -> executor::Result {
    if let Progress::Retrying(failure) = progress {
        remark(format_args!("trying again: {}", text::message(failure)));
    }
    Ok(())
}
