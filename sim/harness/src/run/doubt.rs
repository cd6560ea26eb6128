//! Why runs that all held may still show nothing, and the waivers that accept it.

use super::evidence::Evidence;
use crate::{Error, Sim};

// Sweep folders name a waiver by its `Debug` form, which therefore cannot change.
/// A reason for a claim to be inconclusive. Its message spells out the value to
/// [`waive`](Sim::waive).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Doubt<'a> {
    /// This kind of fault was enabled or injected, and never touched anything.
    NeverLanded(&'a str),
    /// No operation was acknowledged, or none while faults were being injected.
    NothingAcknowledged,
    /// A history or a load was recorded and never checked.
    Unchecked,
    /// A checker ran out of budget.
    Undecided,
    /// This checker was given nothing of the sort that it judges.
    NothingExamined(&'a str),
    /// Exactly-once was checked, but no key was retried after an unknown outcome.
    NeverRetried,
    /// This [required](Sim::require) probe was never true.
    NeverTrue(&'a str),
}

impl Sim {
    /// Lets the claim pass in spite of `doubt`. The verdict shows `reason`, which cannot be blank.
    pub fn waive(&self, doubt: Doubt<'_>, reason: &str) {
        if reason.trim().is_empty() {
            self.fail(
                Error::misuse(format!("the waiver of {doubt:?} needs a written reason")).into(),
            );
        }
        let waivers = &mut self.0.evidence.borrow_mut().waivers;
        waivers.insert(format!("{doubt:?}"), reason.into());
    }
}

impl Evidence {
    fn unless_waived<'a>(
        &self,
        doubts: impl IntoIterator<Item = (Doubt<'a>, String)>,
    ) -> Vec<String> {
        let unwaived = |(doubt, _): &(Doubt, _)| !self.waivers.contains_key(&format!("{doubt:?}"));
        let words = |(doubt, words)| format!("{words}; or `sim.waive(Doubt::{doubt:?}, \"why\")`");
        doubts.into_iter().filter(unwaived).map(words).collect()
    }

    /// A fault injected by hand may be mild and last throughout, so it does not stand in for
    /// generated ones.
    fn faults_stopped_everything(&self) -> bool {
        let (workloads, acknowledged) = (self.workloads_under, self.acknowledged_under);
        if workloads.generated > 0 {
            acknowledged.generated == 0
        } else {
            workloads.by_hand > 0 && acknowledged.by_hand == 0
        }
    }

    /// Why these runs, even if all held, do not make a pass.
    pub(crate) fn doubts(&self) -> Vec<String> {
        [self.flaws(), self.gaps()].concat()
    }

    /// What further seeds might yet supply, each with its remedy.
    pub(crate) fn gaps(&self) -> Vec<String> {
        let mut gaps = Vec::new();
        for (kind, _) in self.landed.iter().filter(|(_, count)| **count == 0) {
            let remedy = "aim it at nodes that use what it breaks, or leave it out";
            gaps.push((
                Doubt::NeverLanded(kind),
                format!("no {kind} fault ever landed: {remedy}"),
            ));
        }
        if self.histories > 0 && self.ok == 0 {
            let words = "no operation was ever acknowledged: see why with RUST_LOG=seedbed=info";
            gaps.push((Doubt::NothingAcknowledged, words.into()));
        } else if self.faults_stopped_everything() {
            let words = "no operation was acknowledged once faults had begun: give the workload \
                         longer, or the faults a budget";
            gaps.push((Doubt::NothingAcknowledged, words.into()));
        }
        if self.retried_keys == Some(0) {
            let words = "exactly-once was checked, but no key was retried after an unknown outcome: \
                         use `retry_unknown`, and a key that names the act and not the attempt";
            gaps.push((Doubt::NeverRetried, words.into()));
        }
        for (checker, (_, unit)) in self.examined.iter().filter(|(_, (count, _))| *count == 0) {
            let words = format!("{checker} examined no {unit}: see that there are some");
            gaps.push((Doubt::NothingExamined(checker), words));
        }
        for name in &self.required {
            let words = match self.probes.get(name) {
                None => "reached: check its name, or drive the system there",
                Some(0) => "true: add the operations or faults that lead to it",
                Some(_) => continue,
            };
            gaps.push((
                Doubt::NeverTrue(name),
                format!("the required probe {name:?} was never {words}"),
            ));
        }
        self.unless_waived(gaps)
    }

    /// What no further seed can mend.
    pub(crate) fn flaws(&self) -> Vec<String> {
        let unchecked = (self.histories_checked < self.histories).then(|| {
            let words = "a history was recorded and never checked: give it to a checker";
            (Doubt::Unchecked, words.to_owned())
        });
        let undecided = self.undecided.iter().map(|reason| {
            let remedy = "raise its budget, or use fewer clients and operations";
            (Doubt::Undecided, format!("{reason}: {remedy}"))
        });
        self.unless_waived(unchecked.into_iter().chain(undecided))
    }
}
