//! The journal that every part of a run writes to.

use std::cell::{Cell, RefCell, RefMut};
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use seedbed_engine::evidence::{Evidence, entry};
use seedbed_engine::failure::{Cause, Failure};
use seedbed_engine::job::Job;
use seedbed_engine::plan::numbered::Source;
use seedbed_engine::result::{RunResult, Step, planned_step};
use seedbed_kernel::{EventKind, Halt, NodeId, hash_bytes, with};
use tracing::subscriber::DefaultGuard;

use super::answers::Answers;
use super::log::Log;
use super::recording::Recording;
use super::timeline::Recorder;
use super::{losses, subscriber};
use crate::error::Error;
use crate::host::aside;
use crate::kernel::now;

/// Adds to the result of a failed run what would be wasted on any other.
type Detail = Box<dyn Fn(&mut RunResult)>;

pub(crate) struct Journal {
    pub(crate) log: Log,
    pub(crate) timeline: Recorder,
    pub(crate) answers: Answers,
    node_log_filter: Option<String>,
    has_own_loggers: Cell<bool>,
    recording: Recording,
    evidence: RefCell<Evidence>,
    steps: RefCell<Vec<Step>>,
    details: RefCell<Vec<Detail>>,
    exports: RefCell<Vec<(PathBuf, String)>>,
    failure: RefCell<Option<Failure>>,
}

/// A crash may have come while the cell was borrowed.
fn salvage<T: Default>(cell: &RefCell<T>) -> T {
    let contents = cell.try_borrow_mut().map(|mut it| std::mem::take(&mut *it));
    contents.unwrap_or_default()
}

impl Journal {
    pub(crate) fn new(job: &Job) -> Self {
        let timeline = Recorder::around(job.timeline_around);
        Self {
            log: Log::new(job.log_filter.is_some(), timeline.clone()),
            timeline,
            answers: Answers::default(),
            node_log_filter: aside(|| job.node_log_filter.clone()),
            has_own_loggers: Cell::default(),
            recording: Recording::default(),
            evidence: RefCell::default(),
            steps: RefCell::default(),
            details: RefCell::default(),
            exports: RefCell::default(),
            failure: RefCell::default(),
        }
    }

    /// Starts to watch the run as `job` asks. Logs are taken until the guard is dropped.
    pub(crate) fn watch(&self, job: &Job) -> DefaultGuard {
        let logging = subscriber::install(&self.log, job.log_filter.as_deref());
        self.timeline.start();
        if job.records_events {
            self.recording.start();
        } else if !job.sampled_events.is_empty() {
            self.recording.sample(&job.sampled_events);
        }
        if job.explains || job.timeline_around.is_some() {
            self.answers.start();
            losses::start();
        }
        logging
    }

    /// The environment of a process or a program, with the `RUST_LOG` that the job has for it.
    pub(crate) fn logging_in(
        &self,
        mut env: Vec<(OsString, OsString)>,
    ) -> Vec<(OsString, OsString)> {
        self.has_own_loggers.set(true);
        if let Some(filter) = &self.node_log_filter {
            env.retain(|(name, _)| name != "RUST_LOG");
            env.push(("RUST_LOG".into(), filter.into()));
        }
        env
    }

    pub(crate) fn evidence(&self) -> RefMut<'_, Evidence> {
        self.evidence.borrow_mut()
    }

    /// For what is no fault of the kernel's, such as a `buggify!` firing.
    pub(crate) fn note_landing(&self, kind: &str) {
        *entry(&mut self.evidence().landed, kind) += 1;
    }

    /// Adds to the trace, and to the steps that a failure lists.
    pub(crate) fn note_step(&self, words: fmt::Arguments<'_>) {
        self.note_planned_step(None, words);
    }

    /// For one that carries out `source`.
    pub(crate) fn note_planned_step(&self, source: Option<Source>, words: fmt::Arguments<'_>) {
        let words = words.to_string();
        let (digest, kind) = (hash_bytes(words.as_bytes()), EventKind::Fault);
        with(|kernel| kernel.record(NodeId::TEST, kind, digest, format_args!("{words}")));
        self.steps
            .borrow_mut()
            .push(planned_step(now(), words, source));
    }

    pub(crate) fn on_failure(&self, detail: impl Fn(&mut RunResult) + 'static) {
        self.details.borrow_mut().push(Box::new(detail));
    }

    pub(crate) fn export(&self, path: PathBuf, text: String) {
        self.exports.borrow_mut().push((path, text));
    }

    /// Ends the run as failed, whatever the claim does next. The first failure stands.
    pub(crate) fn fail(&self, failure: Failure) {
        self.failure.borrow_mut().get_or_insert(failure);
        seedbed_kernel::halt(Halt::Requested);
    }

    /// An error that fails the run even if the claim drops it.
    pub(crate) fn fatal(&self, cause: Cause) -> Error {
        let error = Error::new(cause);
        self.fail(error.failure());
        error
    }

    /// An error that the claim may be expecting. If it then passes, it has to say so.
    pub(crate) fn refusal(&self, cause: Cause) -> Error {
        let error = Error::new(cause);
        let dropped = &mut self.evidence().dropped_errors;
        dropped
            .entry(error.name().into())
            .or_insert_with(|| error.to_string());
        error
    }

    /// The test asked for something impossible.
    pub(crate) fn misuse(&self, words: impl Into<String>) -> Error {
        self.refusal(Cause::Misuse(words.into()))
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failure.borrow().is_some()
    }

    pub(crate) fn take_failure(&self) -> Option<Failure> {
        self.failure.take()
    }

    /// Its part of the run's result.
    pub(crate) fn close(&self, failure: Option<Failure>) -> RunResult {
        let mut result = RunResult {
            evidence: salvage(&self.evidence),
            log: self.log.take(failure.is_some()),
            exports: salvage(&self.exports),
            events: self.recording.take(),
            failure,
            ..RunResult::default()
        };
        let details = salvage(&self.details);
        if result.failure.is_some() {
            result.evidence.dropped_errors.clear();
            result.steps = salvage(&self.steps);
            result.losses = losses::take();
            result.answered_by = self.answers.of_violation();
            result.has_own_loggers = self.has_own_loggers.get();
            details.iter().for_each(|detail| detail(&mut result));
            result.steps.sort_by_key(|step| step.time);
        } else if self.timeline.is_on() {
            // A run that held is drawn beside one that failed, and needs its operations.
            (details.iter()).for_each(|detail| detail(&mut RunResult::default()));
        }
        result.timeline = self.timeline.take();
        result
    }
}
