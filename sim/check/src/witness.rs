//! A violation together with the operations in it, which is enough to draw it.

use serde::{Deserialize, Serialize};

use crate::{Dependency, Entry, History, Outcome, Violation};

/// A violation that can be shown without its history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Witness {
    /// The violation's name.
    pub name: String,
    /// The evidence in words.
    pub words: String,
    /// The operations involved. Those of a cycle are in the cycle's order.
    pub operations: Vec<Witnessed>,
    /// If the operations form a cycle, why each must precede the next.
    pub cycle: Vec<Dependency>,
    /// The index of the operation at fault. There is none if it takes them all, as in a cycle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub culprit: Option<usize>,
}

/// One operation of a [`Witness`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Witnessed {
    /// Its index in the history.
    pub index: usize,
    /// The client that made the attempt.
    pub process: u64,
    /// The number by which messages call that client, unless the history is from a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<u32>,
    /// The place of its invocation in real-time order.
    pub invoked: u64,
    /// The place of its completion, unless it may still take effect.
    pub completed: Option<u64>,
    /// `ok`, `failed` or `unknown`.
    pub outcome: String,
    /// What was asked and answered, if the evidence spells that out.
    pub words: Option<String>,
}

impl<R> Outcome<R> {
    /// `ok`, `failed` or `unknown`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ok(_) => "ok",
            Self::Failed(_) => "failed",
            Self::Unknown(_) => "unknown",
        }
    }
}

impl<Op, Ret> History<Op, Ret> {
    /// Joins a violation that was found in this history with its operations.
    #[doc(hidden)]
    pub fn witness(&self, violation: &Violation) -> Witness {
        let entries = violation.entries.iter();
        let entries = entries.filter_map(|index| self.entries.get(*index));
        let culprit = violation.culprit.or(violation.entries.last().copied());
        Witness {
            name: violation.name.clone(),
            words: violation.witness.clone(),
            operations: entries.map(|entry| witnessed(entry, violation)).collect(),
            cycle: violation.cycle.clone(),
            culprit: culprit.filter(|_| violation.cycle.is_empty() && !violation.is_joint),
        }
    }
}

fn witnessed<Op, Ret>(entry: &Entry<Op, Ret>, violation: &Violation) -> Witnessed {
    // Only the checker can put an operation into words: a file's are stored as bare numbers.
    let mut quoted = violation.quoted.iter();
    let quoted = quoted.find(|(index, _)| *index == entry.index);
    Witnessed {
        index: entry.index,
        process: entry.process,
        client: entry.client,
        invoked: entry.invoked.order,
        completed: Some(entry.deadline()).filter(|order| *order != u64::MAX),
        outcome: entry.outcome.name().into(),
        words: quoted.map(|(_, words)| words.clone()),
    }
}
