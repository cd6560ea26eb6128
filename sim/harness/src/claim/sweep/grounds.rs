//! Evidence as the command sees it: to be added up, stored and read.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::run::evidence::Evidence;

/// The evidence of any number of runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grounds(pub(super) Evidence);

/// The evidence as `summary.json` has it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    /// As `cargo test` prints it.
    pub words: String,
    /// How many operations were `ok`, `failed` and `unknown`.
    pub operations: BTreeMap<String, u64>,
    /// For each kind of fault that was enabled, how many landed.
    pub landed: BTreeMap<String, u64>,
    /// For each checker, how much it examined.
    pub examined: BTreeMap<String, u64>,
    /// For each probe that was reached, how often it was true.
    pub probes: BTreeMap<String, u64>,
    /// Each waived doubt, with the reason.
    pub waivers: BTreeMap<String, String>,
    /// What the simulator did not control.
    pub uncontrolled: BTreeSet<String>,
}

impl Grounds {
    /// Gives the same sum in any order.
    pub fn add(&mut self, Self(other): &Self) {
        self.0.add(other);
    }

    /// Why these runs, even if all held, do not make a pass.
    pub fn doubts(&self) -> Vec<String> {
        self.0.doubts()
    }

    /// `runs` also counts those that died before they could give evidence.
    pub fn facts(&self, runs: u64) -> Facts {
        let mut evidence = Evidence {
            runs,
            ..self.0.clone()
        };
        let probes = std::mem::take(&mut evidence.probes);
        let waivers = std::mem::take(&mut evidence.waivers);
        let outcomes = [
            ("ok", evidence.ok),
            ("failed", evidence.failed),
            ("unknown", evidence.unknown),
        ];
        let examined = evidence.examined.iter();
        Facts {
            words: evidence.to_string(),
            operations: outcomes.map(|(name, count)| (name.into(), count)).into(),
            examined: examined
                .map(|(name, (count, _))| (name.clone(), *count))
                .collect(),
            landed: evidence.landed,
            probes,
            waivers,
            uncontrolled: evidence.uncontrolled,
        }
    }
}
