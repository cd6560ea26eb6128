//! The states that nodes report, and the rules across nodes that must hold all through a run.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::Location;

use seedbed_engine::failure::{Cause, Failure, NodeState};
use seedbed_kernel::{EventKind, NodeId, Process, hash_bytes, with};

use crate::error::Result;
use crate::journal::Journal;
use crate::kernel::{failure, name_of};

type Rule = Box<dyn Fn() -> Result>;

/// Stands for a probe and what it showed.
pub(super) fn sight(name: &str, value: &str) -> u64 {
    hash_bytes(name.as_bytes()).rotate_left(1) ^ hash_bytes(value.as_bytes())
}

#[derive(Default)]
pub(crate) struct States {
    values: RefCell<BTreeMap<(&'static str, Process), String>>,
    invariants: RefCell<Vec<(String, &'static Location<'static>, Rule)>>,
}

impl States {
    pub(crate) fn add_invariant(
        &self,
        name: String,
        place: &'static Location<'static>,
        rule: Rule,
    ) {
        self.invariants.borrow_mut().push((name, place, rule));
        with(|kernel| kernel.halt_after_each_poll());
    }

    /// The name, node and value of each state of a live process that `is_wanted` takes by name.
    pub(crate) fn live(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<(&str, NodeId, String)> {
        let values = self.values.borrow();
        let live = values.iter().filter(|((name, process), _)| {
            is_wanted(name) && with(|kernel| kernel.is_alive(*process))
        });
        live.map(|((name, process), value)| (*name, process.node, value.clone()))
            .collect()
    }

    pub(super) fn set(&self, name: &'static str, value: &str) {
        let process = with(|kernel| {
            let (process, digest) = (kernel.current_process(), hash_bytes(value.as_bytes()));
            let words = format_args!("{name} is {value}");
            kernel.record(process.node, EventKind::Output, digest, words);
            process
        });
        let mut values = self.values.borrow_mut();
        if values.get(&(name, process)).is_none_or(|old| old != value) {
            with(|kernel| kernel.note_probe(sight(name, value)));
            values.insert((name, process), value.into());
        }
    }

    pub(crate) fn broken_invariant(&self, journal: &Journal) -> Option<Failure> {
        let state = |(name, node, value): (&str, NodeId, String)| NodeState {
            node: name_of(node).to_string(),
            name: name.into(),
            value,
        };
        self.invariants
            .borrow()
            .iter()
            .find_map(|(name, place, rule)| {
                journal.evidence().note_examined(name, 1, "moments");
                let broken = failure(Cause::Invariant {
                    error: rule().err()?.failure().cause.into(),
                    name: name.clone(),
                    states: self.live(|_| true).into_iter().map(state).collect(),
                });
                let place = Some(place.to_string());
                Some(Failure { place, ..broken })
            })
    }

    /// Rules hold on to the run.
    pub(crate) fn close(&self) {
        drop(self.invariants.take());
    }
}
