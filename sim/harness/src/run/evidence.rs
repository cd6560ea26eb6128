//! What runs did and examined: the grounds of a pass.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use seedbed_check::{ExactlyOnce, Outcome, Report};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Evidence {
    pub(crate) runs: u64,
    pub(crate) ok: u64,
    pub(crate) failed: u64,
    pub(crate) unknown: u64,
    /// Acknowledged after a generated fault of their workload had struck.
    pub(crate) ok_under_faults: u64,
    pub(crate) workloads_with_faults: u64,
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
    /// The places of the planned faults that landed.
    pub(crate) pinned_landed: BTreeSet<usize>,
    /// Why a checker could not tell.
    pub(crate) undecided: Option<String>,
    pub(crate) uncontrolled: Option<String>,
}

impl Evidence {
    pub(crate) fn add(&mut self, other: &Self) {
        self.runs += other.runs;
        self.ok += other.ok;
        self.failed += other.failed;
        self.unknown += other.unknown;
        self.ok_under_faults += other.ok_under_faults;
        self.workloads_with_faults += other.workloads_with_faults;
        other
            .retried_keys
            .into_iter()
            .for_each(|keys| *self.retried_keys.get_or_insert(0) += keys);
        self.fail_stops += other.fail_stops;
        self.histories += other.histories;
        self.histories_checked += other.histories_checked;
        self.phases = self.phases.max(other.phases);
        self.pinned_landed.extend(&other.pinned_landed);
        for (kind, count) in &other.landed {
            *self.landed.entry(kind.clone()).or_default() += count;
        }
        for (checker, (count, unit)) in &other.examined {
            self.note_examined(checker, *count, unit);
        }
        self.undecided = self.undecided.take().or_else(|| other.undecided.clone());
        self.uncontrolled = self
            .uncontrolled
            .take()
            .or_else(|| other.uncontrolled.clone());
    }

    pub(crate) fn note_outcome<R>(&mut self, outcome: &Outcome<R>, under_faults: bool) {
        *match outcome {
            Outcome::Ok(_) => &mut self.ok,
            Outcome::Failed(_) => &mut self.failed,
            Outcome::Unknown(_) => &mut self.unknown,
        } += 1;
        self.ok_under_faults += u64::from(under_faults && outcome.ok().is_some());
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

    fn note_examined(&mut self, checker: &str, count: u64, unit: &str) {
        self.examined
            .entry(checker.into())
            .or_insert_with(|| (0, unit.into()))
            .0 += count;
    }

    /// What further seeds might yet supply, each with its remedy.
    pub(crate) fn gaps(&self) -> Vec<String> {
        let mut gaps = Vec::new();
        for (kind, _) in self.landed.iter().filter(|(_, count)| **count == 0) {
            gaps.push(format!("no {kind} fault ever landed: aim it at nodes that use what it breaks, or leave it out"));
        }
        if self.histories > 0 && self.ok == 0 {
            gaps.push(
                "no operation was ever acknowledged: see why with RUST_LOG=seedbed=info".into(),
            );
        } else if self.workloads_with_faults > 0 && self.ok_under_faults == 0 {
            gaps.push("no operation was acknowledged once faults had begun: give the workload longer, or the faults a budget".into());
        }
        if self.retried_keys == Some(0) {
            let remedy = "use `retry_unknown`, and a key that names the act and not the attempt";
            gaps.push(format!("exactly-once was checked, but no key was retried after an unknown outcome: {remedy}"));
        }
        for (checker, (_, unit)) in self.examined.iter().filter(|(_, (count, _))| *count == 0) {
            gaps.push(format!(
                "{checker} examined no {unit}: give it a workload that has some"
            ));
        }
        gaps
    }

    /// What no further seed can mend.
    pub(crate) fn flaws(&self) -> Vec<String> {
        let unchecked = (self.histories_checked < self.histories)
            .then(|| "a history was recorded and never checked: call `check` on it".to_owned());
        unchecked
            .into_iter()
            .chain(self.undecided.clone())
            .collect()
    }
}

/// "1 run", "2 runs".
pub(crate) fn count(count: impl TryInto<u64>, noun: &str) -> String {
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
        self.uncontrolled
            .as_ref()
            .map_or(Ok(()), |what| write!(f, "; not controlled: {what}"))
    }
}
