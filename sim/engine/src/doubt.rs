//! Why runs that all held may still show nothing.

use crate::evidence::Evidence;

/// A kind of operation must be tried this often after a kind of fault before its silence counts.
const LEAST_TRIED_AFTER_FAULT: u64 = 20;

// Sweep folders name a waiver by its `Debug` form, which therefore cannot change.
/// A reason for a claim to be inconclusive. Its message spells out the value to waive.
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
    /// This required probe was never true.
    NeverTrue(&'a str),
    /// No operation of this kind was acknowledged, or none after some kind of fault had healed.
    NeverAcknowledged(&'a str),
    /// Seedbed gave the claim an error with this name, and the claim went on without it.
    DroppedError(&'a str),
}

/// Under which `Evidence::waivers` has its reason.
pub fn waiver_key(doubt: Doubt<'_>) -> String {
    format!("{doubt:?}")
}

/// Whether further runs could remove `doubt`.
pub fn is_removable(doubt: &Doubt<'_>) -> bool {
    !matches!(
        doubt,
        Doubt::Unchecked | Doubt::Undecided | Doubt::DroppedError(_)
    )
}

/// Those that are not waived.
pub fn doubts(evidence: &Evidence) -> Vec<Doubt<'_>> {
    let mut doubts = Vec::new();
    doubts.extend((evidence.histories_checked < evidence.histories).then_some(Doubt::Unchecked));
    doubts.extend(evidence.undecided.as_ref().map(|_| Doubt::Undecided));
    doubts.extend((evidence.dropped_errors.keys()).map(|name| Doubt::DroppedError(name)));

    let unlanded = evidence.landed.iter().filter(|(_, count)| **count == 0);
    doubts.extend(unlanded.map(|(kind, _)| Doubt::NeverLanded(kind)));
    if evidence.histories > 0 && evidence.ok == 0 || faults_stopped_everything(evidence) {
        doubts.push(Doubt::NothingAcknowledged);
    } else {
        let kinds = evidence.kinds.iter().filter(|(kind, outcomes)| {
            !kind.is_empty() && outcomes.ok == 0 || fatal_fault(evidence, kind).is_some()
        });
        doubts.extend(kinds.map(|(kind, _)| Doubt::NeverAcknowledged(kind)));
    }
    doubts.extend((evidence.retried_keys == Some(0)).then_some(Doubt::NeverRetried));
    let idle = (evidence.examined.iter()).filter(|(_, (count, _))| *count == 0);
    doubts.extend(idle.map(|(checker, _)| Doubt::NothingExamined(checker)));
    let was_true = |name: &String| evidence.probes.get(name).is_some_and(|times| *times > 0);
    let untrue = evidence.required.iter().filter(|name| !was_true(name));
    doubts.extend(untrue.map(|name| Doubt::NeverTrue(name)));

    doubts.retain(|doubt| !evidence.waivers.contains_key(&waiver_key(*doubt)));
    doubts
}

/// A kind of fault after which no operation of some kind was ever acknowledged.
pub struct FatalFault<'a> {
    pub kind: &'a str,
    /// Whether it took five of them.
    pub is_fifth: bool,
}

pub fn fatal_fault<'a>(evidence: &'a Evidence, kind: &str) -> Option<FatalFault<'a>> {
    let outcomes = evidence.kinds.get(kind)?;
    let fifths = outcomes.after_fifth_faults.iter().map(|it| (it, true));
    let all = fifths.chain(outcomes.after_faults.iter().map(|it| (it, false)));
    let fatal = all.filter(|((_, (tried, ok)), _)| *tried >= LEAST_TRIED_AFTER_FAULT && *ok == 0);
    let ((kind, _), is_fifth) = fatal.max_by_key(|((_, (tried, _)), _)| *tried)?;
    Some(FatalFault { kind, is_fifth })
}

/// A fault injected by hand may be mild and last throughout, so it does not stand in for
/// generated ones.
fn faults_stopped_everything(evidence: &Evidence) -> bool {
    let (workloads, acknowledged) = (evidence.workloads_under, evidence.acknowledged_under);
    if workloads.generated > 0 {
        acknowledged.generated == 0
    } else {
        workloads.by_hand > 0 && acknowledged.by_hand == 0
    }
}
