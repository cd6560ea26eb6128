//! Rules across nodes that must hold all through a run.

use seedbed_kernel::{EventKind, hash_bytes, with};

use crate::run::report::Failure;
use crate::{Ending, Node, Result, Sim};

pub(super) struct Invariant {
    name: String,
    rule: Box<dyn Fn(&Sim) -> Result>,
}

impl Sim {
    /// From now on, checks `rule` after every step of every task and every `state!`. If it returns
    /// `false` or an error, the run fails with a violation called `name`.
    ///
    /// It can read [`states`](Self::states), and whatever the test shares with its task nodes.
    pub fn invariant<R: Ending>(
        &self,
        name: impl Into<String>,
        rule: impl Fn(&Sim) -> R + 'static,
    ) {
        self.0.probes.invariants.borrow_mut().push(Invariant {
            name: name.into(),
            rule: Box::new(move |sim| rule(sim).into_result()),
        });
        with(|kernel| kernel.halt_after_each_poll());
    }

    /// The value that each running node last gave to the `state!` called `name`, since it started.
    ///
    /// The claim then [requires](Self::require) that some run reports it.
    pub fn states(&self, name: &str) -> Vec<(Node, String)> {
        if !self.0.evidence.borrow().required.contains(name) {
            self.require(name);
        }
        let states = self.0.probes.states.borrow();
        let live = states.iter().filter(|((known, process), _)| {
            *known == name && with(|kernel| kernel.is_alive(*process))
        });
        live.filter_map(|((_, process), value)| {
            Some((self.machine(process.node)?.node, value.clone()))
        })
        .collect()
    }

    pub(super) fn set_state(&self, name: &'static str, value: String) {
        let process = with(|kernel| {
            let (process, digest) = (kernel.current_process(), hash_bytes(value.as_bytes()));
            kernel.record(
                process.node,
                EventKind::Output,
                digest,
                format_args!("{name} is {value}"),
            );
            process
        });
        let states = &self.0.probes.states;
        if states.borrow().get(&(name, process)) != Some(&value) {
            with(|kernel| kernel.note_probe());
        }
        states.borrow_mut().insert((name, process), value);
        self.broken_invariant()
            .into_iter()
            .for_each(|failure| self.fail(failure));
    }

    pub(crate) fn broken_invariant(&self) -> Option<Failure> {
        self.0
            .probes
            .invariants
            .borrow()
            .iter()
            .find_map(|Invariant { name, rule }| {
                self.0
                    .evidence
                    .borrow_mut()
                    .note_examined(name, 1, "moments");
                let mut words = rule(self).err()?.message;
                for ((state, process), value) in &*self.0.probes.states.borrow() {
                    if with(|kernel| kernel.is_alive(*process)) {
                        let node = with(|kernel| kernel.name(process.node).clone());
                        words += &format!("\n{node}: {state} is {value}");
                    }
                }
                Some(Failure::new(name, words))
            })
    }
}
