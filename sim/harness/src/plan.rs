//! A plan: a seed, and whatever is pinned. A run is a function of the program and a plan.
//!
//! These types are the body of a repro file, so a change to them is a change of its format.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Fault;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Plan {
    pub(crate) seed: u64,
    /// The `Debug` form of each setting's value. `None` asks for its first.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) settings: BTreeMap<String, Option<String>>,
    /// One for each workload or spell of faults, in the order in which they start. Those beyond
    /// the list are drawn from the seed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) phases: Vec<Phase>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Phase {
    pub(crate) operations: Vec<Operation>,
    pub(crate) faults: Vec<TimedFault>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Operation {
    /// Not before this long into the phase. Removing one operation thus moves no other.
    #[serde(with = "humantime_serde")]
    pub(crate) at: Duration,
    pub(crate) client: usize,
    /// For replay. Without it, the value is generated again from the two fields below.
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    pub(crate) value: Option<Box<RawValue>>,
    /// For minimizing, as proptest's value trees cannot be saved: the generator's seed, and the
    /// steps taken since, `s` to simplify and `c` to complicate.
    pub(crate) seed: u64,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) shrinks: String,
}

/// `null` is a value too: the operation `()` or `None`.
fn present<'de, D: serde::Deserializer<'de>>(json: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Box::deserialize(json).map(Some)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TimedFault {
    #[serde(with = "humantime_serde")]
    pub(crate) at: Duration,
    pub(crate) fault: Fault,
}

impl Plan {
    pub(crate) fn seeded(seed: u64) -> Self {
        Self {
            seed,
            ..Self::default()
        }
    }

    /// The same operations and faults under the nth other schedule; 0 is the plan's own.
    pub(crate) fn rescheduled(&self, nth: u64) -> Self {
        Self {
            seed: self.seed.wrapping_add(nth),
            ..self.clone()
        }
    }

    pub(crate) fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.phases.iter().flat_map(|phase| &phase.operations)
    }

    pub(crate) fn faults(&self) -> impl Iterator<Item = &TimedFault> {
        self.phases.iter().flat_map(|phase| &phase.faults)
    }
}
