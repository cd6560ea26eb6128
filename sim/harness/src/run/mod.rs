//! One run of a claim, from the inside.

pub(crate) mod evidence;
pub(crate) mod halt;
pub(crate) mod log;
pub(crate) mod report;
mod subscriber;

use std::ops::ControlFlow;
use std::time::Duration;

use seedbed_kernel::{ChoicePlan, Halt, NodeId, Origin, Run, with};
use serde::{Deserialize, Serialize};

use crate::Sim;
use crate::claim::declared::CLAIMS;
use crate::plan::Plan;
use crate::platform::aside;
use report::Failure;

/// A request for one run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job {
    /// The claim's place in the registry.
    pub(crate) claim: usize,
    pub(crate) plan: Plan,
    pub(crate) limits: Limits,
    /// The host's `RUST_LOG`, which only filters what is shown.
    pub(crate) log_filter: Option<String>,
    /// Whether to report the drawn plan even if the run holds.
    pub(crate) wants_plan: bool,
    /// Whether a failure is for a person to read, and so worth a backtrace.
    pub(crate) explains: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub(crate) time: Duration,
    pub(crate) steps: u64,
    pub(crate) cpu: Duration,
}

pub(crate) fn begin(job: &Job) -> (Run, Sim) {
    let run = Run::new(ChoicePlan {
        seed: job.plan.seed,
        ..ChoicePlan::default()
    });
    with(|kernel| {
        *kernel.limits() = seedbed_kernel::Limits {
            time: job.limits.time,
            busy_steps: job.limits.steps,
        }
    });
    (run, Sim::new(aside(|| job.clone())))
}

/// Runs the claim to its end, or to its first failure.
pub(crate) fn drive(run: &mut Run, sim: &Sim) -> Option<Failure> {
    let _logging = subscriber::install(&sim.0.log, sim.0.job.log_filter.as_deref());
    let (body, own) = (CLAIMS[sim.0.job.claim].body, sim.clone());
    let claim = async move {
        if let Err(error) = own.with_real_tokio(body(own.clone())).await {
            own.fail(error.into());
        }
        seedbed_kernel::halt(Halt::Requested);
    };
    let test = with(|kernel| kernel.process(NodeId::TEST));
    seedbed_kernel::spawn(test, Origin::Named("the claim".into()), claim).detach();
    loop {
        if let ControlFlow::Break(failure) = halt::handle(sim, run.resume()) {
            return failure;
        }
    }
}
