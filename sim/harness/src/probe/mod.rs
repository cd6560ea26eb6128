//! The run's side of `seedbed-probe`.

pub(crate) mod background;
mod buggify;
mod invariant;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Arguments;
use std::time::Duration;

use seedbed_kernel::{Process, hash_bytes, in_run, try_with, with};
use seedbed_probe::__private::{Simulator, Site};
use serde::{Deserialize, Serialize};

use crate::Sim;
use crate::plan::Point;
use crate::platform::{aside, offer_switch};
use crate::run::report::Failure;

/// A state with more values than this is too fine to guide a search.
const MOST_SIGHTINGS: usize = 2_000;

#[derive(Default)]
pub(crate) struct Probes {
    /// How many have been passed, which names a point of the run.
    passed: Cell<u64>,
    sightings: RefCell<BTreeMap<u64, Sighting>>,
    states: RefCell<BTreeMap<(&'static str, Process), String>>,
    invariants: RefCell<Vec<invariant::Invariant>>,
    buggify: buggify::Sites,
    pub(crate) work: background::Work,
}

/// Where a run first met a probe, or a value of a state.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Sighting {
    pub(crate) after_probes: u64,
    pub(crate) time: Duration,
}

impl Probes {
    pub(crate) fn sightings(&self) -> BTreeMap<u64, Sighting> {
        self.sightings.take()
    }

    pub(crate) fn close(&self) {
        drop(self.invariants.take());
    }
}

/// Connects the probes of the statics that are in force. A process node has its own.
pub(crate) fn install() {
    seedbed_probe::__private::install(&Hook);
}

struct Hook;

fn in_sim<R: Default>(call: impl FnOnce(&Sim) -> R) -> R {
    let state = try_with(|kernel| kernel.attachment().clone()).flatten();
    let state = state.and_then(|state| state.upgrade()?.downcast().ok());
    state.map_or_else(R::default, |state| call(&Sim(state)))
}

impl Simulator for Hook {
    fn in_run(&self) -> bool {
        in_run()
    }

    fn reached(&self, site: &'static Site, held: bool) {
        in_sim(|sim| {
            sim.pass_probe(site, held.then_some(""));
            if held {
                with(|kernel| kernel.note_probe());
            }
        });
        offer_switch();
    }

    fn broken(&self, site: &'static Site, words: Arguments<'_>) {
        let failure = Failure {
            place: Some(site.place.into()),
            ..Failure::new(site.name, words.to_string())
        };
        in_sim(|sim| sim.fail(failure.on(with(|kernel| kernel.current_node()))));
    }

    fn buggify(&self, site: &'static Site) -> bool {
        in_sim(|sim| {
            let fires = sim.buggify(site.name);
            sim.pass_probe(site, fires.then_some(""));
            fires
        })
    }

    fn state(&self, site: &'static Site, value: Arguments<'_>) {
        let value = value.to_string();
        in_sim(|sim| {
            sim.pass_probe(site, Some(&value));
            sim.set_state(site.name, value);
        });
        offer_switch();
    }

    fn begin_work(&self, name: &'static str) -> u64 {
        in_sim(|sim| sim.begin_work(name))
    }

    fn end_work(&self, ticket: u64) {
        in_sim(|sim| sim.0.probes.work.end(ticket, sim.elapsed()));
    }
}

impl Sim {
    /// Makes the claim inconclusive unless, in some run, the `sometimes!` called `name` was true,
    /// or the other probe of that name was reached or fired.
    pub fn require(&self, name: &str) {
        self.0.evidence.borrow_mut().required.insert(name.into());
    }

    fn has_passed_last_branch(&self) -> bool {
        let last = self.0.job.plan.branches.last().map(|branch| branch.from);
        matches!(last, Some(Point::Probe(after)) if self.0.probes.passed.get() >= after)
    }

    /// `seen` is what the probe showed, unless its condition was false.
    fn pass_probe(&self, site: &Site, seen: Option<&str>) {
        let probes = &self.0.probes;
        probes.passed.update(|passed| passed + 1);
        let after_probes = probes.passed.get();
        self.0
            .evidence
            .borrow_mut()
            .note_probe(site.name, seen.is_some());
        if let Some(seen) = seen.filter(|_| self.0.job.wants_plan) {
            let sight =
                hash_bytes(site.name.as_bytes()).rotate_left(1) ^ hash_bytes(seen.as_bytes());
            let (time, sightings) = (self.elapsed(), &mut *probes.sightings.borrow_mut());
            if sightings.len() < MOST_SIGHTINGS && !sightings.contains_key(&sight) {
                aside(|| sightings.insert(sight, Sighting { after_probes, time }));
            }
        }
        for branch in &self.0.job.plan.branches {
            if branch.from == Point::Probe(after_probes) {
                with(|kernel| kernel.reseed(branch.seed));
            }
        }
    }
}
