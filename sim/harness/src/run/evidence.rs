//! What runs did and examined: the grounds of a pass.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use seedbed_check::{ExactlyOnce, Outcome, Report};
use serde::{Deserialize, Serialize};

const UNREACHED_SHOWN: usize = 8;

/// A sweep stores this, so a field may be added, with a default, but not changed. A reader that
/// skipped a field would skip a ground for doubt.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Evidence {
    pub(crate) runs: u64,
    pub(crate) ok: u64,
    pub(crate) failed: u64,
    pub(crate) unknown: u64,
    /// Acknowledged after their workload had met a fault.
    pub(crate) acknowledged_under: Sorts,
    pub(crate) workloads_under: Sorts,
    /// If exactly-once was checked, how many keys were retried after an unknown outcome.
    pub(crate) retried_keys: Option<u64>,
    /// For each kind of fault that was enabled or injected, how many landed.
    pub(crate) landed: BTreeMap<String, u64>,
    /// For each checker, how many it examined, and of what.
    pub(crate) examined: BTreeMap<String, (u64, String)>,
    /// Exits, errors and panics that a node's policy declared.
    pub(crate) fail_stops: u64,
    pub(crate) histories: u64,
    pub(crate) histories_checked: u64,
    /// How many phases the run reached.
    pub(crate) phases: usize,
    /// Why a checker could not tell.
    pub(crate) undecided: Option<String>,
    pub(crate) uncontrolled: BTreeSet<String>,
    /// For each probe that was reached, how often it was true.
    pub(crate) probes: BTreeMap<String, u64>,
    pub(crate) required: BTreeSet<String>,
    /// Each waived doubt, with the reason.
    pub(crate) waivers: BTreeMap<String, String>,
    /// The names of the background work that nodes declared.
    pub(crate) declared_work: BTreeSet<String>,
    /// What `quiesce` saw through its windows, besides declared work.
    pub(crate) settled_on: BTreeSet<String>,
}

/// A count for each sort of fault.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sorts {
    pub(crate) generated: u64,
    pub(crate) by_hand: u64,
}

impl Sorts {
    pub(crate) fn add(&mut self, other: Self) {
        self.generated += other.generated;
        self.by_hand += other.by_hand;
    }
}

impl Evidence {
    /// Gives the same sum in any order, which sweeps rely on.
    pub(crate) fn add(&mut self, other: &Self) {
        self.runs += other.runs;
        self.ok += other.ok;
        self.failed += other.failed;
        self.unknown += other.unknown;
        self.acknowledged_under.add(other.acknowledged_under);
        self.workloads_under.add(other.workloads_under);
        other
            .retried_keys
            .into_iter()
            .for_each(|keys| *self.retried_keys.get_or_insert(0) += keys);
        self.fail_stops += other.fail_stops;
        self.histories += other.histories;
        self.histories_checked += other.histories_checked;
        self.phases = self.phases.max(other.phases);
        for (kind, count) in &other.landed {
            *self.landed.entry(kind.clone()).or_default() += count;
        }
        for (checker, (count, unit)) in &other.examined {
            self.note_examined(checker, *count, unit);
        }
        for (name, count) in &other.probes {
            *self.probes.entry(name.clone()).or_default() += count;
        }
        self.required.extend(other.required.iter().cloned());
        for (doubt, reason) in &other.waivers {
            let least = self.waivers.get(doubt).unwrap_or(reason).min(reason);
            self.waivers.insert(doubt.clone(), least.clone());
        }
        self.declared_work
            .extend(other.declared_work.iter().cloned());
        self.settled_on.extend(other.settled_on.iter().cloned());
        self.undecided = self.undecided.iter().chain(&other.undecided).min().cloned();
        self.uncontrolled.extend(other.uncontrolled.iter().cloned());
    }

    pub(crate) fn note_outcome<R>(&mut self, outcome: &Outcome<R>, met: Sorts) {
        *match outcome {
            Outcome::Ok(_) => &mut self.ok,
            Outcome::Failed(_) => &mut self.failed,
            Outcome::Unknown(_) => &mut self.unknown,
        } += 1;
        if outcome.ok().is_some() {
            self.acknowledged_under.add(met);
        }
    }

    pub(crate) fn note_report(&mut self, report: &Report) {
        self.note_examined(
            &report.checker,
            report.examined.count,
            &report.examined.unit,
        );
        if let Some(retried) = report
            .details
            .iter()
            .find(|detail| detail.unit == ExactlyOnce::RETRIED)
        {
            *self.retried_keys.get_or_insert(0) += retried.count;
        }
    }

    pub(crate) fn note_examined(&mut self, checker: &str, count: u64, unit: &str) {
        match self.examined.get_mut(checker) {
            Some((sum, _)) => *sum += count,
            None => drop(self.examined.insert(checker.into(), (count, unit.into()))),
        }
    }

    pub(crate) fn note_landing(&mut self, kind: &str) {
        *self.landed.entry(kind.into()).or_default() += 1;
    }

    pub(crate) fn note_probe(&mut self, name: &str, held: bool) {
        match self.probes.get_mut(name) {
            Some(count) => *count += u64::from(held),
            None => drop(self.probes.insert(name.into(), held.into())),
        }
    }

    /// The probes of this executable that were never reached, or never true.
    pub(crate) fn unreached(&self) -> BTreeSet<&str> {
        let mut names: BTreeSet<&str> = self.probes.keys().map(|name| &**name).collect();
        names.extend(crate::platform::probe_names().map(|name| -> &str { name }));
        names.retain(|name| self.probes.get(*name).is_none_or(|count| *count == 0));
        names
    }
}

/// "1 run", "2 runs".
pub fn count(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&count(self.runs, "run"))?;
        if self.histories > 0 {
            write!(
                f,
                "; operations: {} ok, {} failed, {} unknown",
                self.ok, self.failed, self.unknown
            )?;
        }
        if self.landed.values().all(|count| *count == 0) {
            f.write_str("; no faults landed, so only a smoke test")?;
        } else {
            let kinds: Vec<_> = self
                .landed
                .iter()
                .map(|(kind, count)| format!("{count} {kind}"))
                .collect();
            write!(f, "; faults landed: {}", kinds.join(", "))?;
        }
        if self.fail_stops > 0 {
            write!(f, "; {}", count(self.fail_stops, "declared fail-stop"))?;
        }
        for (checker, (count, unit)) in &self.examined {
            write!(f, "; {checker} examined {count} {unit}")?;
        }
        for what in &self.uncontrolled {
            write!(f, "; not controlled: {what}")?;
        }
        if !self.settled_on.is_empty() {
            write!(f, "\nsettled on {}", listed(&self.settled_on))?;
            if self.declared_work.is_empty() {
                f.write_str(", as no background work was declared")?;
            } else {
                write!(f, ", and no {} pending", listed(&self.declared_work))?;
            }
        }
        let unreached = self.unreached();
        if !unreached.is_empty() {
            let shown = unreached
                .iter()
                .take(UNREACHED_SHOWN)
                .map(|name| format!("{name:?}"));
            write!(f, "\nprobes never reached or never true: {}", listed(shown))?;
            if unreached.len() > UNREACHED_SHOWN {
                write!(f, " and {} more", unreached.len() - UNREACHED_SHOWN)?;
            }
        }
        self.waivers
            .iter()
            .try_for_each(|(doubt, reason)| write!(f, "\nwaived {doubt}: {reason}"))
    }
}

fn listed(items: impl IntoIterator<Item: ToString>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
