//! What each probe does when it is passed.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Arguments;
use std::rc::Rc;

use seedbed_engine::evidence::entry;
use seedbed_engine::failure::{Cause, Failure};
use seedbed_engine::plan::Point;
use seedbed_engine::result::Sighting;
use seedbed_kernel::{hash_bytes, in_run, try_with, with};
use seedbed_probe::__private::{Simulator, Site};

use super::background::Work;
use super::buggify::Sites;
use super::state::{States, sight};
use crate::draws::Draws;
use crate::host::{aside, offer_switch, unswitched};
use crate::journal::Journal;
use crate::kernel::{failure_on, now};

/// A state with more values than this is too fine to guide a search.
const MOST_SIGHTINGS: usize = 2_000;

pub(crate) struct Probes {
    pub(crate) buggify: Sites,
    pub(crate) states: States,
    pub(crate) work: Work,
    /// How many have been passed, which names a point of the run.
    passed: Cell<u64>,
    sightings: RefCell<BTreeMap<u64, Sighting>>,
    draws: Rc<Draws>,
    journal: Rc<Journal>,
}

impl Probes {
    /// Code under test has no handle on its run, and finds these through the kernel.
    pub(crate) fn attach(draws: &Rc<Draws>, journal: &Rc<Journal>) -> Rc<Self> {
        let probes = Rc::new(Self {
            buggify: Sites::default(),
            states: States::default(),
            work: Work::default(),
            passed: Cell::default(),
            sightings: RefCell::default(),
            draws: draws.clone(),
            journal: journal.clone(),
        });
        with(|kernel| *kernel.attachment() = Some(Rc::downgrade(&probes) as _));
        probes
    }

    pub(crate) fn sightings(&self) -> BTreeMap<u64, Sighting> {
        let sightings = self.sightings.try_borrow();
        sightings.map(|all| all.clone()).unwrap_or_default()
    }

    /// `seen` is what the probe showed, unless its condition was false.
    fn pass(&self, site: &Site, seen: Option<&str>) {
        self.passed.update(|passed| passed + 1);
        let (job, after_probes) = (&self.draws.job, self.passed.get());
        *entry(&mut self.journal.evidence().probes, site.name) += u64::from(seen.is_some());
        if let Some(seen) = seen.filter(|_| job.wants_plan) {
            let sight = sight(site.name, seen);
            let (time, sightings) = (now(), &mut *self.sightings.borrow_mut());
            if sightings.len() < MOST_SIGHTINGS && !sightings.contains_key(&sight) {
                aside(|| sightings.insert(sight, Sighting { after_probes, time }));
            }
        }
        for branch in &job.plan.branches {
            if branch.from == Point::Probe(after_probes) {
                with(|kernel| kernel.reseed(branch.seed));
            }
        }
    }

    fn has_passed_last_branch(&self) -> bool {
        let last = self.draws.job.plan.branches.last();
        matches!(last.map(|last| last.from), Some(Point::Probe(after)) if self.passed.get() >= after)
    }
}

/// Connects the probes of the statics that are in force. A process node has its own.
pub(crate) fn install() {
    seedbed_probe::__private::install(&Hook);
}

struct Hook;

fn with_probes<R: Default>(call: impl FnOnce(&Probes) -> R) -> R {
    let attached = try_with(|kernel| kernel.attachment().clone()).flatten();
    let probes = attached.and_then(|attached| attached.upgrade()?.downcast().ok());
    probes.map_or_else(R::default, |probes| unswitched(|| call(&probes)))
}

impl Simulator for Hook {
    fn in_run(&self) -> bool {
        in_run()
    }

    fn reached(&self, site: &'static Site, held: bool) {
        with_probes(|probes| {
            probes.pass(site, held.then_some(""));
            if held {
                with(|kernel| kernel.note_probe(hash_bytes(site.name.as_bytes())));
            }
        });
        offer_switch();
    }

    fn broken(&self, site: &'static Site, words: Arguments<'_>) {
        let cause = Cause::violation(site.name, words.to_string());
        with_probes(|probes| {
            probes.journal.fail(Failure {
                place: Some(site.place.into()),
                ..failure_on(with(|kernel| kernel.current_node()), cause)
            });
        });
    }

    fn buggify(&self, site: &'static Site) -> bool {
        with_probes(|probes| {
            let Probes { draws, journal, .. } = probes;
            let is_fresh = draws.job.fresh_from.is_some() && probes.has_passed_last_branch();
            let fires = probes.buggify.fires(site.name, is_fresh, draws, journal);
            probes.pass(site, fires.then_some(""));
            fires
        })
    }

    fn state(&self, site: &'static Site, value: Arguments<'_>) {
        let value = value.to_string();
        with_probes(|probes| {
            probes.pass(site, Some(&value));
            probes.states.set(site.name, &value);
            if let Some(failure) = probes.states.broken_invariant(&probes.journal) {
                probes.journal.fail(failure);
            }
        });
        offer_switch();
    }

    fn begin_work(&self, name: &'static str) -> u64 {
        with_probes(|probes| {
            probes.journal.evidence().declared_work.insert(name.into());
            probes.work.begin(name)
        })
    }

    fn end_work(&self, ticket: u64) {
        with_probes(|probes| probes.work.end(ticket));
    }
}
