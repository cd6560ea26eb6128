//! One run of a claim, from the inside.

pub(crate) mod blame;
pub(crate) mod doubt;
pub(crate) mod evidence;
pub(crate) mod halt;
pub(crate) mod log;
pub(crate) mod recording;
pub(crate) mod report;
mod subscriber;
pub(crate) mod timeline;

use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::Duration;

use seedbed_kernel::{ChoicePlan, EventId, Halt, NodeId, Origin, Reseed, Run, Script, with};
use serde::{Deserialize, Serialize};

use crate::Sim;
use crate::claim::declared::CLAIMS;
use crate::plan::{Plan, Point};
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
    /// Whether to report every event.
    pub(crate) records_events: bool,
    /// Pinned operations, faults and `buggify!` firings count only up to this time. Later ones are
    /// drawn from the seed of the plan's last branch.
    pub(crate) fresh_from: Option<Duration>,
    /// Whether to draw faults even for the phases that the plan pins.
    pub(crate) redraws_faults: bool,
    /// Asks for a timeline of the events nearest to this time, in nanoseconds.
    pub(crate) timeline_around: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub(crate) time: Duration,
    pub(crate) steps: u64,
    pub(crate) cpu: Duration,
}

pub(crate) fn begin(job: &Job) -> (Run, Sim) {
    let run = Run::new(aside(|| choices(&job.plan)));
    with(|kernel| {
        *kernel.limits() = seedbed_kernel::Limits {
            time: job.limits.time,
            busy_steps: job.limits.steps,
        }
    });
    let sim = Sim::new(aside(|| job.clone()));
    with(|kernel| *kernel.attachment() = Some(Rc::downgrade(&sim.0) as _));
    (run, sim)
}

fn choices(plan: &Plan) -> ChoicePlan {
    let reseeds = plan.branches.iter().filter_map(|branch| match branch.from {
        Point::Event(from) => Some(Reseed {
            from: EventId(from),
            seed: branch.seed,
        }),
        Point::Probe(_) => None,
    });
    ChoicePlan {
        seed: plan.seed,
        reseeds: reseeds.collect(),
        mixes_schedulers: !plan.uniform,
        script: plan.case.clone().map(|case| Script {
            departures: case.departures,
            faults: case.faults,
            preemptions: case.preemptions,
        }),
        ..ChoicePlan::default()
    }
}

/// Runs the claim to its end, or to its first failure.
pub(crate) fn drive(run: &mut Run, sim: &Sim) -> Option<Failure> {
    let _logging = subscriber::install(&sim.0.log, sim.0.job.log_filter.as_deref());
    crate::probe::install();
    sim.0.timeline.start();
    if sim.0.job.records_events {
        sim.0.recording.start();
    }
    let (body, own) = (CLAIMS[sim.0.job.claim].body, sim.clone());
    let claim = async move {
        let whole = async {
            if own.0.job.plan.case.is_some() {
                // Lets real tokio's thread park first, or its start would multiply the cases.
                crate::time::sleep(Duration::from_micros(1)).await;
            }
            body(own.clone()).await
        };
        if let Err(error) = own.with_real_tokio(whole).await {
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
