//! What a run sends back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use seedbed_kernel::{NodeId, try_with};
use serde::{Deserialize, Serialize};

use super::Job;
use super::blame::Blame;
use super::evidence::Evidence;
use super::recording::Recorded;
use super::timeline::Drawing;
use crate::plan::Plan;
use crate::probe::Sighting;
use crate::{Error, Sim, platform};

/// The platform, and not the claim, is at fault.
pub(crate) const ENVIRONMENT: &str = "environment";
/// A pinned operation, fault or setting means nothing to this build.
pub(crate) const STALE_PLAN: &str = "stale-plan";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RunReport {
    pub(crate) trace: u64,
    pub(crate) failure: Option<Failure>,
    pub(crate) evidence: Evidence,
    /// The places of the planned faults that landed.
    pub(crate) pinned_landed: BTreeSet<usize>,
    /// Everything that the run drew. Pinning it gives the same run.
    pub(crate) drawn: Plan,
    /// The operations and faults of a failed run, in words.
    pub(crate) steps: Vec<Step>,
    /// Everything if `RUST_LOG` is set, and otherwise the last output of a failed run.
    pub(crate) log: String,
    /// Files to write on the host.
    pub(crate) exports: Vec<(PathBuf, String)>,
    /// If the job records them.
    pub(crate) events: Vec<Recorded>,
    /// If the job asks for a timeline.
    pub(crate) drawing: Option<Drawing>,
    /// For each load of a failed run: the requests begun in each second, and how many succeeded.
    pub(crate) goodput: Vec<Vec<[u64; 2]>>,
    /// What the probes showed, if the job wants the plan.
    pub(crate) sightings: BTreeMap<u64, Sighting>,
    /// For each planned fault of a failed run that has a rate, by place: the chances that it took.
    pub(crate) hits: BTreeMap<usize, Vec<u64>>,
    /// For a case of an exhaustive search: how many answers each of its further choices had.
    pub(crate) open_choices: Option<Vec<u64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    pub(crate) time: Duration,
    pub(crate) words: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    /// One for each kind of violation that the run showed.
    pub(crate) names: Vec<String>,
    /// Tells panics and errors of one name apart.
    pub(crate) place: Option<String>,
    pub(crate) message: String,
    pub(crate) node: Option<String>,
    pub(crate) time: Option<Duration>,
    pub(crate) blame: Blame,
}

impl Failure {
    /// A failure now, if this is inside a run.
    pub(crate) fn new(name: impl Into<String>, message: impl Into<String>) -> Self {
        let time = try_with(|kernel| kernel.now().since_start());
        Self {
            names: vec![name.into()],
            place: None,
            message: message.into(),
            node: None,
            time,
            blame: Blame::System,
        }
    }

    pub(crate) fn environment(message: impl Into<String>) -> Self {
        Self::new(ENVIRONMENT, message).blamed(false)
    }

    pub(crate) fn on(self, node: NodeId) -> Self {
        Self {
            node: try_with(|kernel| kernel.name(node).to_string()),
            ..self
        }
    }

    #[allow(
        dead_code,
        reason = "only the Linux shim ends a run from inside a task"
    )]
    pub(crate) fn in_current_task(mut self) -> Self {
        if let Some(task) = try_with(|kernel| kernel.current_task()).flatten() {
            self.message += &format!("\nin {}", task.origin);
            self.node = Some(task.node.to_string());
        }
        self
    }

    fn blamed(self, has_nodes: bool) -> Self {
        Self {
            blame: Blame::of(&self, has_nodes),
            ..self
        }
    }

    pub(crate) fn is(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            place: error.place.map(ToString::to_string),
            ..Self::new(error.name, error.message)
        }
    }
}

impl RunReport {
    /// For a run that could not report for itself.
    pub(crate) fn lost(job: &Job, failure: Failure) -> Self {
        Self {
            failure: Some(failure.blamed(false)),
            drawn: job.plan.clone(),
            ..Self::default()
        }
    }
}

impl Sim {
    pub(crate) fn report(&self, failure: Option<Failure>) -> RunReport {
        let (state, failed) = (&self.0, failure.is_some());
        let mut evidence = state.evidence.take();
        evidence.runs = 1;
        let uncontrolled = platform::uncontrolled();
        evidence.uncontrolled.extend(uncontrolled.map(Into::into));
        let pinned_landed = state.faults.tally(&mut evidence);
        // A crash may have come while these were borrowed.
        let has_nodes = state
            .machines
            .try_borrow()
            .map_or(true, |machines| !machines.is_empty());
        let (mut steps, mut goodput, mut hits) = (Vec::new(), Vec::new(), BTreeMap::new());
        if failed {
            goodput.extend(state.loads.take().iter().map(|load| load.by_second()));
            hits = state.faults.hits();
            steps = state.steps.take();
            steps.extend(
                state
                    .histories
                    .take()
                    .iter()
                    .flat_map(|describe| describe()),
            );
            steps.sort_by_key(|step| step.time);
        }
        RunReport {
            trace: try_with(|kernel| kernel.trace_hash()).unwrap_or(0),
            failure: failure.map(|failure| failure.blamed(has_nodes)),
            evidence,
            pinned_landed,
            drawn: if failed || state.job.wants_plan {
                state.drawn.take()
            } else {
                Plan::default()
            },
            steps,
            log: state.log.take(failed),
            exports: state.exports.take(),
            events: state.recording.take(),
            drawing: state.timeline.take(),
            goodput,
            sightings: state.probes.sightings(),
            hits,
            open_choices: try_with(|kernel| kernel.open_choices()).flatten(),
        }
    }
}
