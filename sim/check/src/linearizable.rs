//! Linearizability (Herlihy and Wing, 1990) against any model.

mod config;
mod machine;
pub(crate) mod model;
mod search;
mod sweep;
mod timeline;

use std::collections::BTreeMap;
use std::fmt::{Debug, Write};

use crate::budget::Meter;
use crate::report::Findings;
use crate::{Budget, Checker, History, Model, Replica, Report, Tally, Verdict, Violation};
use machine::Machine;
use model::Effect;
use timeline::Timeline;

/// Every operation appears to take effect at one instant between its invocation and its
/// completion, in an order that the [`Model`] allows. Reports `not-linearizable`.
///
/// A failed operation is left out. An unknown one takes effect once, at any time after its
/// invocation, or never.
#[derive(Clone, Debug)]
pub struct Linearizable<M> {
    model: M,
    budget: Budget,
}

impl<M> Linearizable<M> {
    /// Checks against `model`, within the default [`Budget`].
    pub fn new(model: M) -> Self {
        Self {
            model,
            budget: Budget::default(),
        }
    }

    /// Sets the budget, which all keys share.
    #[must_use]
    pub fn budget(mut self, budget: Budget) -> Self {
        self.budget = budget;
        self
    }
}

impl<M: Model, State> Checker<M::Op, M::Ret, State> for Linearizable<M> {
    fn check(&self, history: &History<M::Op, M::Ret>, _: &[Replica<State>]) -> Vec<Report> {
        let mut objects: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut observations = 0;
        for call in calls(history) {
            observations += usize::from(call.ret.is_some() && self.model.observes(call.op));
            objects
                .entry(self.model.key(call.op))
                .or_default()
                .push(call);
        }
        let mut meter = self.budget.start();
        let decide = |calls: &Vec<_>| self.model.decide(calls, &mut meter);
        vec![report(history, objects.values().map(decide), observations)]
    }
}

pub(crate) fn calls<Op, Ret>(
    history: &History<Op, Ret>,
) -> impl Iterator<Item = Call<'_, Op, Ret>> {
    let entries = history.iter().filter(|entry| !entry.outcome.is_failed());
    entries.map(|entry| Call {
        index: entry.index,
        invoked: entry.invoked.order,
        deadline: entry.deadline(),
        op: &entry.op,
        ret: entry.outcome.ok(),
    })
}

/// Joins the decisions on a history's objects.
pub(crate) fn report<Op: Debug, Ret: Debug>(
    history: &History<Op, Ret>,
    decisions: impl IntoIterator<Item = Decision>,
    observations: usize,
) -> Report {
    let mut findings = Findings::default();
    let mut undecided = None;
    for decision in decisions {
        match decision {
            Ok(None) => {}
            Ok(Some(refutation)) => {
                findings.add_with(Refutation::NAME, || refutation.explain(history));
            }
            Err(reason) => undecided = undecided.or(Some(reason)),
        }
    }
    let verdict = match (findings.into_verdict(), undecided) {
        (Verdict::Valid, Some(reason)) => Verdict::Unknown(reason),
        (verdict, _) => verdict,
    };
    let examined = Tally::new(observations, "results that depend on the state");
    Report::new("linearizable", verdict, examined)
}

/// An operation on one object that did not fail.
#[derive(Debug)]
pub struct Call<'a, Op, Ret> {
    /// Its index in the history.
    pub(crate) index: usize,
    pub(crate) invoked: u64,
    /// The order of its completion, or `u64::MAX` if the outcome is unknown.
    pub(crate) deadline: u64,
    pub(crate) op: &'a Op,
    pub(crate) ret: Option<&'a Ret>,
}

/// Why one object's operations have no legal order.
#[derive(Debug)]
pub struct Refutation {
    reason: String,
    /// The one at fault comes last.
    entries: Vec<usize>,
}

/// A refutation, none if the object is linearizable, or the reason for not knowing.
pub(crate) type Decision = Result<Option<Refutation>, String>;

impl<Op, Ret> Call<'_, Op, Ret> {
    /// The same call in another model's vocabulary.
    pub(crate) fn restated<'b, O, R>(&self, op: &'b O, ret: Option<&'b R>) -> Call<'b, O, R> {
        Call {
            index: self.index,
            invoked: self.invoked,
            deadline: self.deadline,
            op,
            ret,
        }
    }
}

impl Refutation {
    const NAME: &str = "not-linearizable";

    pub(crate) fn new(reason: String, entries: impl IntoIterator<Item = usize>) -> Self {
        let entries = entries.into_iter().collect();
        Self { reason, entries }
    }

    fn explain<Op: Debug, Ret: Debug>(mut self, history: &History<Op, Ret>) -> Violation {
        let culprit = self.entries.last().copied();
        self.entries.sort_unstable();
        self.entries.dedup();
        let mut quoted = Vec::new();
        for &index in &self.entries {
            // Under `PerKey` the history is a selection, where an index is not a position.
            let at = history.entries.partition_point(|entry| entry.index < index);
            let _ = write!(self.reason, "\n  {}", history.entries[at]);
            quoted.push((index, history.entries[at].words()));
        }
        Violation {
            culprit,
            quoted,
            ..Violation::new(Self::NAME, self.reason, self.entries)
        }
    }
}

/// Decides one object by the general search.
pub(crate) fn search<M: Model>(
    model: &M,
    calls: &[Call<M::Op, M::Ret>],
    meter: &mut Meter,
) -> Decision {
    let (timeline, classes) = Timeline::new(model, calls);
    let mut machine = Machine::new(model, classes);
    let run = match timeline.slots {
        0..=64 => search::run::<1>,
        65..=256 => search::run::<4>,
        257..=4096 => search::run::<64>,
        _ => return Err("more than 4096 operations on one key were in flight at once".into()),
    };
    let dead_end = run(&timeline, &mut machine, meter).map_err(|budget| budget.reason())?;
    Ok(dead_end.map(|dead_end| {
        let mut refutation = dead_end.refutation(&timeline, &machine);
        let unknown = unknown_writes(model, calls, refutation.entries.last());
        refutation.entries.splice(..0, unknown);
        refutation
    }))
}

/// The last few that may have taken effect before `stuck`, and so be behind the states that it met.
fn unknown_writes<M: Model>(
    model: &M,
    calls: &[Call<M::Op, M::Ret>],
    stuck: Option<&usize>,
) -> Vec<usize> {
    const MOST_SHOWN: usize = 4;
    let stuck = calls.iter().find(|call| Some(&call.index) == stuck);
    let (end, initial) = (stuck.map_or(0, |call| call.deadline), model.initial());
    let writes = |op| match model.effect(op) {
        Effect::Any => !model
            .step(&initial, op, None)
            .into_iter()
            .eq([initial.clone()]),
        effect => effect != Effect::Read,
    };
    let last_first = calls.iter().rev();
    let unknown =
        last_first.filter(|call| call.ret.is_none() && call.invoked < end && writes(call.op));
    unknown.take(MOST_SHOWN).map(|call| call.index).collect()
}
