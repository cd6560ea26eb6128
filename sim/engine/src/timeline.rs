//! What a run did around its failure, for the report to draw. Times are nanoseconds.

use std::collections::VecDeque;
use std::time::Duration;

use seedbed_check::Witness;
use serde::{Deserialize, Serialize};

/// The node on which the claim and its clients run.
pub const TEST_NODE: &str = "test";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    pub events: VecDeque<Event>,
    /// How many events were left out before those kept, and after them.
    pub earlier: u64,
    pub later: u64,
    pub operations: Vec<Span>,
    pub faults: Vec<Span>,
    pub witnesses: Vec<Witness>,
    /// When the last operation of a witness ended.
    pub witnessed_at: Option<u64>,
    /// Whether the violation is in the operations alone, and not in the final state.
    pub is_in_history: bool,
    /// For each load: its requests, in stretches that begin and end where faults do.
    pub loads: Vec<Vec<Stretch>>,
}

/// How many requests of a load began from `start` to `end`, and how many of those succeeded.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stretch {
    pub start: u64,
    pub end: u64,
    pub begun: u64,
    pub ok: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// Its place in the trace. A log line has none.
    pub id: Option<u64>,
    pub time: u64,
    /// A node or a client.
    pub lane: String,
    pub kind: String,
    pub cause: Option<u64>,
    pub words: String,
    pub is_causal: bool,
}

/// An operation or a fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub lanes: Vec<String>,
    pub start: u64,
    /// None if it was still going on at the end.
    pub end: Option<u64>,
    /// An operation's outcome, or a fault's kind.
    pub kind: String,
    pub words: String,
    /// For an operation, a shorter form that leaves out what its lane shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub is_witnessed: bool,
    pub is_causal: bool,
}

pub fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}
