//! Where to look first after a failure.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::report::{ENVIRONMENT, Failure, STALE_PLAN};

/// How std's messages begin for a panic that nobody wrote as a check.
const ACCIDENTS: [&str; 6] = [
    "called `",
    "index out of",
    "attempt to",
    "range ",
    "not yet impl",
    "RefCell",
];

/// Whose fault a failure is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Blame {
    /// The system broke a promise, crashed or hung.
    #[default]
    System,
    /// The test asked for something impossible, or its own code went wrong.
    Test,
    /// The history is not one that the checker can judge.
    History,
    /// The machine refused something, or the program needs what is not simulated.
    Environment,
}

impl Blame {
    /// With no nodes, whatever is under test runs in the claim itself.
    pub(super) fn of(failure: &Failure, has_nodes: bool) -> Self {
        let is_in_test = has_nodes && failure.node.as_deref().is_none_or(|node| node == "test");
        let is_accident = ACCIDENTS
            .iter()
            .any(|start| failure.message.starts_with(start));
        match &*failure.names[0] {
            ENVIRONMENT | "not-simulated" => Self::Environment,
            "bad-history" => Self::History,
            "bad-test" | STALE_PLAN => Self::Test,
            "panic" if is_in_test && is_accident => Self::Test,
            "error" | "exit" | "abort" | "crash" | "endless-loop" if is_in_test => Self::Test,
            _ => Self::System,
        }
    }
}

impl fmt::Display for Blame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::System => "the system",
            Self::Test => "the test",
            Self::History => "the history",
            Self::Environment => "the environment",
        })
    }
}
