//! A claim's handle on its run.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use seedbed_kernel::{Cost, EventKind, Halt, NodeId, Process, Purpose, hash_bytes, with};
use tokio::sync::Notify;

use crate::Error;
use crate::fault::inject::Injections;
use crate::node::machine::Machine;
use crate::plan::Plan;
use crate::platform::aside;
use crate::probe::Probes;
use crate::run::Job;
use crate::run::evidence::Evidence;
use crate::run::log::Log;
use crate::run::recording::Recording;
use crate::run::report::{Failure, STALE_PLAN, Step};
use crate::run::timeline::Timeline;
use crate::workload::load::Requests;

/// The simulated world of one run. Clones are cheap and share it.
///
/// The claim itself runs on a node called `test`, which can reach every other and which no
/// generated fault stops.
#[derive(Clone)]
pub struct Sim(pub(crate) Rc<State>);

type Describe = Box<dyn Fn() -> Vec<Step>>;

pub(crate) struct State {
    pub(crate) job: Job,
    pub(crate) drawn: RefCell<Plan>,
    pub(crate) machines: RefCell<BTreeMap<NodeId, Rc<Machine>>>,
    pub(crate) faults: Injections,
    pub(crate) evidence: RefCell<Evidence>,
    pub(crate) steps: RefCell<Vec<Step>>,
    /// Put each history into words, which only a failure needs.
    pub(crate) histories: RefCell<Vec<Describe>>,
    pub(crate) exports: RefCell<Vec<(PathBuf, String)>>,
    pub(crate) failure: RefCell<Option<Failure>>,
    pub(crate) log: Log,
    pub(crate) recording: Recording,
    pub(crate) timeline: Timeline,
    pub(crate) probes: Probes,
    pub(crate) loads: RefCell<Vec<Rc<Requests>>>,
    /// Told whenever a node starts or stops, or a fault moves on.
    pub(crate) changes: Notify,
    pub(crate) operations_begun: Cell<u64>,
    pub(crate) operations_in_flight: Cell<u64>,
    pub(crate) real_tokio: OnceCell<Option<tokio::runtime::Handle>>,
    /// Set after the verdict, when undoing a fault must no longer restart anything.
    pub(crate) closed: Cell<bool>,
}

impl Sim {
    pub(crate) fn new(job: Job) -> Self {
        let timeline = Timeline::around(job.timeline_around);
        Self(Rc::new(State {
            drawn: RefCell::new(aside(|| job.plan.before_drawing())),
            log: Log::new(job.log_filter.is_some(), timeline.clone()),
            timeline,
            job,
            machines: RefCell::default(),
            faults: Injections::default(),
            evidence: RefCell::default(),
            steps: RefCell::default(),
            histories: RefCell::default(),
            exports: RefCell::default(),
            failure: RefCell::default(),
            recording: Recording::default(),
            probes: Probes::default(),
            loads: RefCell::default(),
            changes: Notify::new(),
            operations_begun: Cell::new(0),
            operations_in_flight: Cell::new(0),
            real_tokio: OnceCell::new(),
            closed: Cell::new(false),
        }))
    }

    /// True simulated time since the run began, whatever the nodes' clocks say.
    pub fn elapsed(&self) -> Duration {
        with(|kernel| kernel.now().since_start())
    }

    /// Draws one of `values` from the seed, such as a snapshot threshold of 5 in place of 5,000.
    ///
    /// A repro pins the value by its `Debug` form, a failure prints it, and minimizing tries the
    /// first, so put the ordinary value there. One name has one value throughout a run.
    ///
    /// # Panics
    /// If there are no values.
    #[track_caller]
    pub fn setting<T: Debug>(&self, name: &str, values: impl IntoIterator<Item = T>) -> T {
        let mut values: Vec<T> = values.into_iter().collect();
        assert!(
            !values.is_empty(),
            "the setting {name:?} has no values to draw from"
        );
        let purpose = Purpose::named(&format!("setting {name}"));
        let (count, is_new) = (
            values.len() as u64,
            !self.0.drawn.borrow().settings.contains_key(name),
        );
        let drawn = with(|kernel| {
            let scripted = is_new.then(|| kernel.scripted(count, Cost::Free)).flatten();
            scripted.unwrap_or_else(|| kernel.choose(NodeId::TEST, purpose, count))
        }) as usize;
        let (place, words) = aside(|| {
            let settings = &mut self.0.drawn.borrow_mut().settings;
            let place = match settings.get(name).or(self.0.job.plan.settings.get(name)) {
                None => drawn,
                Some(None) => 0,
                Some(Some(pinned)) => values
                    .iter()
                    .position(|value| format!("{value:?}") == *pinned)
                    .unwrap_or_else(|| {
                        self.fail(Failure::new(
                            STALE_PLAN,
                            format!("the setting {name:?} cannot be {pinned}"),
                        ));
                        0
                    }),
            };
            let words = format!("{:?}", values[place]);
            (
                place,
                settings
                    .insert(name.into(), Some(words.clone()))
                    .is_none()
                    .then_some(words),
            )
        });
        if let Some(words) = words {
            self.note_step(format_args!("setting {name} = {words}"));
        }
        values.swap_remove(place)
    }

    /// Ends the run as failed, whatever the claim does next. The first failure stands.
    pub(crate) fn fail(&self, failure: Failure) {
        self.0.failure.borrow_mut().get_or_insert(failure);
        seedbed_kernel::halt(Halt::Requested);
    }

    /// Fails the run even if the caller drops the error.
    pub(crate) fn fail_with(&self, error: Error) -> Error {
        self.fail(Failure::new(&error.name, &error.message));
        error
    }

    /// Adds to the trace, and to the steps that a failure lists.
    pub(crate) fn note_step(&self, words: fmt::Arguments<'_>) {
        let words = words.to_string();
        let digest = hash_bytes(words.as_bytes());
        with(|kernel| {
            kernel.record(
                NodeId::TEST,
                EventKind::Fault,
                digest,
                format_args!("{words}"),
            )
        });
        self.0.steps.borrow_mut().push(Step {
            time: self.elapsed(),
            words,
        });
    }

    /// Waits until `holds`, which may only depend on nodes' lives and faults' stages.
    pub(crate) async fn until(&self, holds: impl Fn() -> bool) {
        while !holds() {
            with(|kernel| kernel.waits_for("a node to stop or a fault to end"));
            self.0.changes.notified().await;
        }
    }

    pub(crate) fn test_process(&self) -> Process {
        with(|kernel| kernel.process(NodeId::TEST))
    }

    /// Lets go of everything that refers back to the `Sim`.
    #[allow(dead_code, reason = "a run that has its own process just exits")]
    pub(crate) fn close(&self) {
        self.0.closed.set(true);
        drop((self.0.machines.take(), self.0.histories.take()));
        self.0.faults.close();
        self.0.probes.close();
    }
}

impl Debug for Sim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sim").finish_non_exhaustive()
    }
}
