//! The life of one fault: waiting for its time and moment, striking, lasting, healing.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::future::{Either, select};
use seedbed_kernel::{FaultId, NodeId, Origin, with};
use tokio::sync::Notify;

use super::Fault;
use super::Moment;
use super::cue::{ANY_MOMENT, Cue, moments};
use super::custom::Custom;
use super::generate::Enabled;
use super::target::{Aim, Role};
use crate::plan::TimedFault;
use crate::run::evidence::{Evidence, Sorts};
use crate::run::report::STALE_PLAN;
use crate::time::{Instant, sleep, sleep_until};
use crate::{Error, Result, Sim};

/// Dropping it heals a fault.
pub(super) type Undo = Box<dyn Any>;

pub(super) fn undo(heal: impl FnOnce() + 'static) -> Undo {
    struct OnDrop<F: FnOnce()>(Option<F>);

    impl<F: FnOnce()> Drop for OnDrop<F> {
        fn drop(&mut self) {
            self.0.take().into_iter().for_each(|heal| heal());
        }
    }
    Box::new(OnDrop(Some(heal)))
}

/// The faults of a run, and the names that they can refer to.
#[derive(Default)]
pub(crate) struct Injections {
    pub(crate) all: RefCell<Vec<Rc<Injection>>>,
    pub(crate) roles: RefCell<BTreeMap<String, Role>>,
    pub(super) customs: RefCell<BTreeMap<String, Custom>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Planned,
    /// Waiting for a moment.
    Armed,
    Striking,
    Active,
    Over,
}

pub(crate) struct Injection {
    pub(super) fault: Fault,
    pub(super) id: FaultId,
    /// Its place among the plan's faults. `None` if the claim injected it.
    place: Option<usize>,
    pub(super) stage: Cell<Stage>,
    /// Whom it struck; empty if it has not.
    pub(super) nodes: RefCell<Vec<NodeId>>,
    struck_at: Cell<Option<Duration>>,
    over_at: Cell<Option<Duration>>,
    is_generated: bool,
    pub(super) must_heal: Cell<bool>,
    healing: Notify,
}

impl Injection {
    pub(crate) fn is_over(&self) -> bool {
        self.stage.get() == Stage::Over
    }

    pub(super) fn is_active(&self) -> bool {
        matches!(self.stage.get(), Stage::Striking | Stage::Active)
    }

    /// The output of `future`, unless the fault is told to heal first.
    async fn unless_healed<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        if self.must_heal.get() {
            return None;
        }
        match select(pin!(self.healing.notified()), pin!(future)).await {
            Either::Left(_) => None,
            Either::Right((output, _)) => Some(output),
        }
    }
}

impl Injections {
    /// The faults that are in force, in words.
    pub(crate) fn active(&self) -> Vec<String> {
        self.all
            .borrow()
            .iter()
            .filter(|one| one.is_active())
            .map(|one| one.fault.to_string())
            .collect()
    }

    /// Counts the faults that landed, and gives the places of the planned ones among them.
    pub(crate) fn tally(&self, evidence: &mut Evidence) -> BTreeSet<usize> {
        let mut places = BTreeSet::new();
        // A crash may have come while the list was borrowed.
        for one in self.all.try_borrow().iter().flat_map(|all| all.iter()) {
            let landed =
                seedbed_kernel::try_with(|kernel| kernel.landings(one.id) > 0).unwrap_or(false);
            *evidence
                .landed
                .entry(one.fault.kind.name().into())
                .or_default() += u64::from(landed);
            places.extend(one.place.filter(|_| landed));
        }
        places
    }

    /// The sorts of fault that have been in force, from `since` on.
    pub(crate) fn met_since(&self, since: Duration) -> Sorts {
        let all = self.all.borrow();
        let mut met = all.iter().filter(|one| {
            let lasted = || one.over_at.get().is_none_or(|over| over > since);
            one.struck_at
                .get()
                .is_some_and(|at| at >= since || lasted())
        });
        Sorts {
            generated: met.clone().any(|one| one.is_generated).into(),
            by_hand: met.any(|one| !one.is_generated).into(),
        }
    }

    /// When the first fault struck, from `since` on.
    pub(crate) fn first_strike(&self, since: Duration) -> Option<Duration> {
        let all = self.all.borrow();
        all.iter()
            .filter_map(|one| one.struck_at.get())
            .filter(|at| *at >= since)
            .min()
    }

    /// The chances that each planned fault with a rate took, by its place.
    pub(crate) fn hits(&self) -> BTreeMap<usize, Vec<u64>> {
        let of = |one: &Rc<Injection>| {
            let hits = seedbed_kernel::try_with(|kernel| kernel.hits(one.id).to_vec())?;
            Some((one.place.filter(|_| !hits.is_empty())?, hits))
        };
        self.all
            .try_borrow()
            .iter()
            .flat_map(|all| all.iter())
            .filter_map(of)
            .collect()
    }

    pub(crate) fn close(&self) {
        drop((self.all.take(), self.roles.take(), self.customs.take()));
    }
}

/// A fault that was injected by hand. Dropping this does not heal it.
pub struct ActiveFault(Sim, Rc<Injection>);

impl ActiveFault {
    /// Ends the fault. Nodes that it took down have started again when this returns, but need not
    /// be [ready](Sim::wait_until_ready).
    pub async fn heal(&self) {
        self.0.heal(std::slice::from_ref(&self.1)).await;
    }

    /// Waits until the fault has struck and run its course.
    pub async fn over(&self) {
        self.0.until(|| self.1.is_over()).await;
    }

    /// Whether it has touched something yet: a packet, a write, a live program.
    pub fn has_landed(&self) -> bool {
        with(|kernel| kernel.landings(self.1.id)) > 0
    }
}

impl fmt::Debug for ActiveFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ActiveFault").field(&self.1.fault).finish()
    }
}

impl Sim {
    /// Injects `fault`, and returns once it has struck or is waiting for its moment.
    ///
    /// # Errors
    /// If the fault is impossible, as with an unknown node or a probability above 1.
    pub async fn inject(&self, fault: Fault) -> Result<ActiveFault> {
        self.vet_by_hand(&fault)
            .map_err(|flaw| Error::misuse(format!("cannot {fault}: {flaw}")))?;
        let awaited = if fault.after.is_some() {
            Stage::Armed
        } else {
            Stage::Active
        };
        let injection = self.launch(fault, None, None, None);
        self.until(|| injection.stage.get() >= awaited).await;
        Ok(ActiveFault(self.clone(), injection))
    }

    pub(crate) fn plan_fault(
        &self,
        timed: &TimedFault,
        start: Instant,
        place: usize,
        budget: Option<&Rc<Enabled>>,
    ) -> Result<Rc<Injection>> {
        let fault = &timed.fault;
        let at = self.vet(fault).and_then(|()| {
            start
                .checked_add(timed.at)
                .ok_or_else(|| "it is due too late".into())
        });
        let at =
            at.map_err(|flaw| Error::violation(STALE_PLAN, format!("cannot {fault}: {flaw}")))?;
        Ok(self.launch(fault.clone(), Some(at), Some(place), budget.cloned()))
    }

    pub(super) fn launch(
        &self,
        fault: Fault,
        at: Option<Instant>,
        place: Option<usize>,
        budget: Option<Rc<Enabled>>,
    ) -> Rc<Injection> {
        let injection = Rc::new(Injection {
            fault,
            id: with(|kernel| kernel.new_fault()),
            place,
            stage: Cell::new(Stage::Planned),
            nodes: RefCell::default(),
            struck_at: Cell::default(),
            over_at: Cell::default(),
            is_generated: place.is_some() || budget.is_some(),
            must_heal: Cell::new(false),
            healing: Notify::new(),
        });
        with(|kernel| kernel.pin_hits(injection.id, injection.fault.only.clone()));
        self.0.faults.all.borrow_mut().push(injection.clone());
        let (sim, own) = (self.clone(), injection.clone());
        let life = async move {
            if let Some((nodes, others)) = own.unless_healed(sim.take_aim(&own, at)).await
                && !nodes.is_empty()
                && budget.is_none_or(|budget| budget.allows(&sim, &own.fault.kind, &nodes))
            {
                sim.strike(&own, nodes, others).await;
            }
            own.over_at.set(Some(sim.elapsed()));
            sim.advance(&own, Stage::Over);
        };
        seedbed_kernel::spawn_urgent(self.test_process(), Origin::Named("a fault".into()), life)
            .detach();
        injection
    }

    fn advance(&self, injection: &Injection, stage: Stage) {
        injection.stage.set(stage);
        self.0.changes.notify_waiters();
    }

    /// Waits until the fault is due, and gives its nodes and those on the far side.
    async fn take_aim(
        &self,
        injection: &Injection,
        at: Option<Instant>,
    ) -> (Vec<NodeId>, Vec<NodeId>) {
        let fault = &injection.fault;
        if let Some(at) = at {
            sleep_until(at).await;
        }
        let mut nodes = self.resolve(&fault.target).await;
        match fault.once {
            Some(Cue::Restarted) if !nodes.is_empty() => moments(&nodes, &[Moment::Start], 1).await,
            Some(Cue::RoleChanged) => nodes = self.next_holders(&fault.target, &nodes).await,
            _ => {}
        }
        let mut others = match fault.kind.other_side() {
            Some(other) => self.resolve(other).await,
            None => Vec::new(),
        };
        others.retain(|other| !nodes.contains(other));
        if (fault.after.is_some() || fault.nth.is_some()) && !nodes.is_empty() {
            let sorts = fault
                .after
                .as_ref()
                .map_or(&ANY_MOMENT[..], std::slice::from_ref);
            self.advance(injection, Stage::Armed);
            moments(&nodes, sorts, fault.nth.unwrap_or(1)).await;
        }
        (nodes, others)
    }

    async fn strike(&self, injection: &Rc<Injection>, nodes: Vec<NodeId>, others: Vec<NodeId>) {
        let fault = &injection.fault;
        let who = match fault.target.0 {
            Aim::Nodes(_) => fault.target.to_string(),
            _ => {
                let names: Vec<_> = nodes
                    .iter()
                    .map(|node| with(|kernel| kernel.name(*node).clone()))
                    .collect();
                format!("{} ({})", fault.target, names.join(", "))
            }
        };
        let (words, timeline) = (fault.naming(&who), &self.0.timeline);
        self.note_step(format_args!("{words}"));
        let band = timeline.strike(self.elapsed(), &nodes, fault.kind.name(), words);
        injection.nodes.replace(nodes.clone());
        injection.struck_at.set(Some(self.elapsed()));
        injection.stage.set(Stage::Striking);

        let kind = &fault.kind;
        let undo = [
            super::net::begin(self, injection.id, kind, &nodes, &others),
            super::disk::begin(injection.id, kind, &nodes),
            super::process::begin(self, injection, &nodes).await,
        ];
        let custom = self.begin_custom(injection, &nodes).await;
        if !kind.lasts() {
            timeline.heal(band, self.elapsed());
            return;
        }
        self.advance(injection, Stage::Active);
        let lasting = async {
            match fault.lasting {
                Some(span) => sleep(span.0).await,
                None => std::future::pending().await,
            }
        };
        if injection.unless_healed(lasting).await.is_none() {
            self.note_step(format_args!("heal the {} of {who}", kind.name()));
        }
        timeline.heal(band, self.elapsed());
        drop(undo);
        custom.await;
    }

    /// Heals those faults, and calls off the ones that have not struck.
    pub(crate) async fn heal(&self, injections: &[Rc<Injection>]) {
        for injection in injections {
            injection.must_heal.set(true);
            injection.healing.notify_waiters();
        }
        self.until(|| injections.iter().all(|injection| injection.is_over()))
            .await;
    }

    /// Heals every fault, and calls off those that have not struck yet.
    pub async fn heal_all(&self) {
        let all = self.0.faults.all.borrow().clone();
        self.heal(&all).await;
    }
}
