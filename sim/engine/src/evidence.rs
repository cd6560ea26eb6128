//! What runs exercised. Sweep folders store it: a field may be added, with a default, but not changed.
//!
//! Evidence adds up to the same sum in any order, which shards rely on.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// More than this means that a name has a value in it. The first in order are kept.
const MOST_KINDS: usize = 256;
const MOST_ERRORS: usize = 64;
const LONGEST_ERROR: usize = 160;

/// A reader that skipped a field would skip a ground for doubt.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    pub runs: u64,
    pub ok: u64,
    pub failed: u64,
    pub unknown: u64,
    /// The outcomes of each kind of operation. Operations of no kind are under "".
    #[serde(default)]
    pub kinds: BTreeMap<String, Outcomes>,
    /// Why operations failed or stayed unknown, by the words without their digits.
    #[serde(default)]
    pub errors: BTreeMap<String, Errors>,
    /// Acknowledged after their workload had met a fault.
    pub acknowledged_under: FaultCounts,
    pub workloads_under: FaultCounts,
    /// If exactly-once was checked, how many keys were retried after an unknown outcome.
    pub retried_keys: Option<u64>,
    /// For each kind of fault that was enabled or injected, how many landed.
    pub landed: BTreeMap<String, u64>,
    /// For each checker, how many it examined, and of what.
    pub examined: BTreeMap<String, (u64, String)>,
    /// Exits, errors and panics that a node's policy declared.
    pub fail_stops: u64,
    /// For each node, how often it had to be killed after `SIGTERM`.
    #[serde(default)]
    pub forced_stops: BTreeMap<String, u64>,
    /// How many workloads were served once their faults had healed.
    #[serde(default)]
    pub recoveries: u64,
    /// How often a thread or task was held, and how many of those times at an instruction.
    #[serde(default)]
    pub switches: u64,
    #[serde(default)]
    pub switches_in_code: u64,
    pub histories: u64,
    pub histories_checked: u64,
    /// How many phases the run reached.
    pub phases: usize,
    /// Why a checker could not tell.
    pub undecided: Option<String>,
    /// By name, an error of Seedbed's that the claim was given, and passed in spite of.
    #[serde(default)]
    pub dropped_errors: BTreeMap<String, String>,
    pub uncontrolled: BTreeSet<String>,
    /// For each probe that was reached, how often it was true.
    pub probes: BTreeMap<String, u64>,
    pub required: BTreeSet<String>,
    /// Each waived doubt, with the reason.
    pub waivers: BTreeMap<String, String>,
    /// The names of the background work that nodes declared.
    pub declared_work: BTreeSet<String>,
    /// What `quiesce` saw through its windows, besides declared work.
    pub settled_on: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outcomes {
    pub ok: u64,
    pub failed: u64,
    pub unknown: u64,
    /// For the first fault of each kind: how many were tried after it had healed, while no other
    /// was in force, and how many of those were acknowledged.
    pub after_faults: BTreeMap<String, (u64, u64)>,
    /// The same for the fifth, as the first few may come before there is anything to break.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub after_fifth_faults: BTreeMap<String, (u64, u64)>,
}

impl Outcomes {
    /// Counts one that was tried after faults of this kind had healed so many `times`.
    pub fn note_after(&mut self, fault: &str, times: u64, is_ok: bool) {
        add_tries(&mut self.after_faults, fault, (1, is_ok.into()));
        if times >= 5 {
            add_tries(&mut self.after_fifth_faults, fault, (1, is_ok.into()));
        }
    }
}

fn add_tries(sums: &mut BTreeMap<String, (u64, u64)>, fault: &str, (tried, ok): (u64, u64)) {
    let sum = entry(sums, fault);
    *sum = (sum.0 + tried, sum.1 + ok);
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Errors {
    pub count: u64,
    pub example: String,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FaultCounts {
    pub generated: u64,
    pub by_hand: u64,
}

impl FaultCounts {
    pub fn add(&mut self, other: Self) {
        self.generated += other.generated;
        self.by_hand += other.by_hand;
    }
}

/// The value at `key`. Unlike a map's `entry`, it copies the key only when that is new.
pub fn entry<'a, T: Default>(map: &'a mut BTreeMap<String, T>, key: &str) -> &'a mut T {
    if !map.contains_key(key) {
        map.insert(key.into(), T::default());
    }
    map.get_mut(key).expect("it is there")
}

fn add_counts(sum: &mut BTreeMap<String, u64>, more: &BTreeMap<String, u64>) {
    for (name, count) in more {
        *entry(sum, name) += count;
    }
}

fn keep_least(kept: &mut BTreeMap<String, String>, more: &BTreeMap<String, String>) {
    for (key, words) in more {
        if kept.get(key).is_none_or(|known| words < known) {
            kept.insert(key.clone(), words.clone());
        }
    }
}

impl Evidence {
    pub fn add(&mut self, other: &Self) {
        self.runs += other.runs;
        self.ok += other.ok;
        self.failed += other.failed;
        self.unknown += other.unknown;
        for (kind, more) in &other.kinds {
            let sum = entry(&mut self.kinds, kind);
            sum.ok += more.ok;
            sum.failed += more.failed;
            sum.unknown += more.unknown;
            for (sums, more) in [
                (&mut sum.after_faults, &more.after_faults),
                (&mut sum.after_fifth_faults, &more.after_fifth_faults),
            ] {
                more.iter()
                    .for_each(|(fault, more)| add_tries(sums, fault, *more));
            }
        }
        while self.kinds.len() > MOST_KINDS {
            self.kinds.pop_last();
        }
        for (pattern, errors) in &other.errors {
            self.add_errors(pattern, errors.count, &errors.example);
        }
        self.acknowledged_under.add(other.acknowledged_under);
        self.workloads_under.add(other.workloads_under);
        if let Some(keys) = other.retried_keys {
            *self.retried_keys.get_or_insert(0) += keys;
        }
        self.fail_stops += other.fail_stops;
        self.recoveries += other.recoveries;
        self.switches += other.switches;
        self.switches_in_code += other.switches_in_code;
        self.histories += other.histories;
        self.histories_checked += other.histories_checked;
        self.phases = self.phases.max(other.phases);
        add_counts(&mut self.landed, &other.landed);
        add_counts(&mut self.forced_stops, &other.forced_stops);
        add_counts(&mut self.probes, &other.probes);
        for (checker, (count, unit)) in &other.examined {
            self.note_examined(checker, *count, unit);
        }
        keep_least(&mut self.waivers, &other.waivers);
        keep_least(&mut self.dropped_errors, &other.dropped_errors);
        self.undecided = self.undecided.iter().chain(&other.undecided).min().cloned();
        for (all, more) in [
            (&mut self.required, &other.required),
            (&mut self.declared_work, &other.declared_work),
            (&mut self.settled_on, &other.settled_on),
            (&mut self.uncontrolled, &other.uncontrolled),
        ] {
            all.extend(more.iter().cloned());
        }
    }

    pub fn note_examined(&mut self, checker: &str, count: u64, unit: &str) {
        match self.examined.get_mut(checker) {
            Some((sum, _)) => *sum += count,
            None => drop(self.examined.insert(checker.into(), (count, unit.into()))),
        }
    }

    /// Errors that differ only in their numbers count as one.
    pub fn note_error(&mut self, words: &str) {
        let example = &words[..words.floor_char_boundary(LONGEST_ERROR)];
        let pattern = example.replace(|letter: char| letter.is_ascii_digit(), "");
        self.add_errors(&pattern, 1, example);
    }

    fn add_errors(&mut self, pattern: &str, count: u64, example: &str) {
        if let Some(known) = self.errors.get_mut(pattern) {
            known.count += count;
            if *example < *known.example {
                known.example = example.into();
            }
            return;
        }
        let example = example.into();
        self.errors
            .insert(pattern.into(), Errors { count, example });
        // The longest goes, as it is the likeliest to hold data. Counts cannot decide, since they
        // depend on the order of the runs.
        if self.errors.len() > MOST_ERRORS {
            let longest = self.errors.keys().max_by_key(|pattern| pattern.len());
            self.errors.remove(&longest.cloned().unwrap_or_default());
        }
    }
}
