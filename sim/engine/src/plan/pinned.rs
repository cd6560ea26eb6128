//! What a plan pins.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::bias::Bias;
use super::fault::Fault;
use super::switch::Switch;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub seed: u64,
    /// Whether to draw evenly and schedule at random, with none of the search's biases.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uniform: bool,
    /// The biases that it does without, if not all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<Bias>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<Branch>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub case: Option<Case>,
    /// Which times each `buggify!` site fires, counted from 1. With `None` the seed decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub buggified: Option<BTreeMap<String, BTreeSet<u64>>>,
    /// The `Debug` form of each setting's value. `None` asks for its first.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, Option<String>>,
    /// One for each workload or spell of faults, in the order in which they start. Those beyond
    /// the list are drawn from the seed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub phases: Vec<Phase>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub switches: Vec<Switch>,
    /// Whether the seed decides the switches. Without it a run has only those that are pinned.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub draws_switches: bool,
}

/// From a point of the run on, choices follow another seed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    pub from: Point,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Point {
    /// Just after so many probes have been passed.
    Probe(u64),
    /// Just before the event with this number.
    Event(u64),
}

/// One case of an exhaustive search, as the kernel's `Script` describes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub faults: u32,
    pub preemptions: Option<u32>,
    pub departures: Departures,
}

/// Each choice at which a case leaves the plain run, and its answer.
pub type Departures = Vec<(u64, u64)>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Phase {
    pub operations: Vec<Operation>,
    pub faults: Vec<TimedFault>,
    /// The seed of the fresh operations that check liveness at the end. With `None` there is no check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub liveness: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    /// Not before this long into the phase. Removing one operation thus moves no other.
    #[serde(with = "humantime_serde")]
    pub at: Duration,
    pub client: usize,
    /// For replay. Without it, the value is generated again from the two fields below.
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    pub value: Option<Box<RawValue>>,
    /// For minimizing, as proptest's value trees cannot be saved: the generator's seed, and the
    /// steps taken since, `s` to simplify and `c` to complicate.
    pub seed: u64,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub shrinks: String,
}

/// `null` is a value too: the operation `()` or `None`.
fn present<'de, D: serde::Deserializer<'de>>(json: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Box::deserialize(json).map(Some)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TimedFault {
    #[serde(with = "humantime_serde")]
    pub at: Duration,
    pub fault: Fault,
}

/// How many steps a plan pins.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub operations: usize,
    /// With the firings of `buggify!` sites.
    pub faults: usize,
    pub switches: usize,
}

impl Size {
    pub fn total(self) -> usize {
        self.operations + self.faults + self.switches
    }
}

impl Plan {
    pub fn seeded(seed: u64) -> Self {
        Self {
            seed,
            ..Self::default()
        }
    }

    pub fn has(&self, bias: Bias) -> bool {
        !self.uniform && !self.without.contains(&bias)
    }

    /// What a run of this plan has drawn when it begins.
    pub fn before_drawing(&self) -> Self {
        Self {
            branches: self.branches.clone(),
            case: self.case.clone(),
            ..self.with_the_same_biases(self.seed)
        }
    }

    /// A bare seed, which draws as this plan's search does.
    pub(crate) fn with_the_same_biases(&self, seed: u64) -> Self {
        Self {
            uniform: self.uniform,
            without: self.without.clone(),
            ..Self::seeded(seed)
        }
    }

    /// The same operations and faults under the nth other schedule; 0 is the plan's own.
    pub fn rescheduled(&self, nth: u64) -> Self {
        let mut plan = self.clone();
        // The way to the last branch is kept, as it is what a guided search found.
        let seed = plan
            .branches
            .last_mut()
            .map_or(&mut plan.seed, |branch| &mut branch.seed);
        *seed = seed.wrapping_add(nth);
        plan
    }

    /// Leaves its switches to the seed.
    pub fn unpin_switches(&mut self) {
        (self.switches, self.draws_switches) = (Vec::new(), true);
    }

    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.phases.iter().flat_map(|phase| &phase.operations)
    }

    /// How many times `buggify!` sites fire.
    pub fn firings(&self) -> usize {
        self.buggified
            .iter()
            .flat_map(BTreeMap::values)
            .map(BTreeSet::len)
            .sum()
    }

    pub fn faults(&self) -> impl Iterator<Item = &TimedFault> {
        self.phases.iter().flat_map(|phase| &phase.faults)
    }

    pub fn operations_mut(&mut self) -> impl Iterator<Item = &mut Operation> {
        self.phases
            .iter_mut()
            .flat_map(|phase| &mut phase.operations)
    }

    pub fn faults_mut(&mut self) -> impl Iterator<Item = &mut TimedFault> {
        self.phases.iter_mut().flat_map(|phase| &mut phase.faults)
    }

    pub fn size(&self) -> Size {
        Size {
            operations: self.operations().count(),
            faults: self.faults().count() + self.firings(),
            switches: self.switches.len(),
        }
    }
}
