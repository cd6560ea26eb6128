//! Marks what can have led to a failure: Lamport's happened-before, over lanes and messages.
//!
//! It does not see memory that the test shares between nodes or clients.

use std::collections::{BTreeMap, BTreeSet};

use seedbed_engine::timeline::{TEST_NODE, Timeline};
use serde::{Deserialize, Serialize};

/// For each lane, the last time at which it can have had a part in the failure.
struct Horizons<'a> {
    /// For lanes that have none of their own.
    all: Option<u64>,
    lanes: BTreeMap<&'a str, u64>,
    clients: BTreeSet<&'a str>,
}

impl<'a> Horizons<'a> {
    fn of(&self, lane: &str) -> Option<u64> {
        self.lanes.get(lane).copied().max(self.all)
    }

    fn raise(&mut self, lane: &'a str, time: u64) {
        let horizon = self.lanes.entry(lane).or_default();
        *horizon = time.max(*horizon);
    }

    fn on_the_test_node(&self) -> Option<u64> {
        let lanes = self
            .lanes
            .iter()
            .filter(|(lane, _)| self.is_on_the_test_node(lane));
        lanes.map(|(_, time)| *time).max().max(self.all)
    }

    fn is_on_the_test_node(&self, lane: &str) -> bool {
        lane == TEST_NODE || self.clients.contains(lane)
    }
}

/// Where the chains of causes end.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Root {
    Witness,
    Node,
    /// A checker judged the state that the whole run left.
    FinalState,
    /// The test's own code judged, and may have looked at anything.
    Test,
}

/// `node` is where the run failed, if that is known.
pub(super) fn mark(timeline: &mut Timeline, node: Option<&str>) -> Root {
    let original = timeline.clone();
    let mut horizons = roots(&original, node);
    let mut wanted = BTreeSet::new();
    for (event, marked) in original.events.iter().zip(&mut timeline.events).rev() {
        // The test's other tasks may work for any client, and an arrival's client is a guess.
        let is_shared = event.lane == TEST_NODE || event.kind == "deliver";
        let horizon = match is_shared && horizons.is_on_the_test_node(&event.lane) {
            true => horizons.on_the_test_node(),
            false => horizons.of(&event.lane),
        };
        let is_wanted = event.id.is_some_and(|id| wanted.contains(&id));
        marked.is_causal = is_wanted || horizon >= Some(event.time);
        if !marked.is_causal {
            continue;
        }
        wanted.extend(event.cause);
        if is_wanted && event.lane == TEST_NODE {
            let clients = horizons.clients.clone().into_iter();
            clients.for_each(|client| horizons.raise(client, event.time));
        }
        if is_wanted {
            horizons.raise(&event.lane, event.time);
        }
    }
    for operation in &mut timeline.operations {
        let is_felt = |lane: &String| horizons.of(lane) >= Some(operation.start);
        operation.is_causal = operation.is_witnessed || operation.lanes.iter().any(is_felt);
    }
    // A fault also acts by what it keeps from happening, which no message shows.
    let last = horizons.lanes.values().copied().max().max(horizons.all);
    for fault in &mut timeline.faults {
        fault.is_causal = last >= Some(fault.start);
    }
    match horizons.all {
        None if timeline.is_in_history => Root::Witness,
        None => Root::Node,
        Some(_) if timeline.witnesses.is_empty() => Root::Test,
        Some(_) => Root::FinalState,
    }
}

fn roots<'a>(timeline: &'a Timeline, node: Option<&'a str>) -> Horizons<'a> {
    let clients = timeline.operations.iter().flat_map(|span| &span.lanes);
    let mut horizons = Horizons {
        all: None,
        lanes: BTreeMap::new(),
        clients: clients.map(String::as_str).collect(),
    };
    if timeline.is_in_history {
        for operation in timeline.operations.iter().filter(|one| one.is_witnessed) {
            let end = operation.end.or(timeline.witnessed_at).unwrap_or(u64::MAX);
            horizons.raise(&operation.lanes[0], end);
        }
    } else if let Some(node) = node.filter(|node| *node != TEST_NODE && timeline.later == 0) {
        horizons.raise(node, u64::MAX);
    }
    if horizons.lanes.is_empty() {
        horizons.all = Some(u64::MAX);
    }
    horizons
}
