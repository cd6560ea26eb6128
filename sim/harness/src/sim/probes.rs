//! What a claim can ask of the probes in the system's code.

use std::panic::Location;

use super::handle::Sim;
use crate::error::Ending;
use crate::node::handle::Node;

impl Sim {
    /// Makes the claim inconclusive unless, in some run, the `sometimes!` called `name` was true,
    /// or the other probe of that name was reached or fired.
    pub fn require(&self, name: &str) {
        let required = &mut self.journal.evidence().required;
        if !required.contains(name) {
            required.insert(name.into());
        }
    }

    /// From now on, checks `rule` after every step of every task and every `state!`. If it returns
    /// `false` or an error, the run fails with a violation called `name`.
    ///
    /// It can read [`states`](Self::states), and whatever the test shares with its task nodes.
    #[track_caller]
    pub fn invariant<R: Ending>(
        &self,
        name: impl Into<String>,
        rule: impl Fn(&Sim) -> R + 'static,
    ) {
        let sim = self.clone();
        let rule = Box::new(move || rule(&sim).into_result());
        self.probes
            .states
            .add_invariant(name.into(), Location::caller(), rule);
    }

    /// The value that each running node last gave to the `state!` called `name`, since it started.
    ///
    /// The claim then [requires](Self::require) that some run reports it.
    pub fn states(&self, name: &str) -> Vec<(Node, String)> {
        self.require(name);
        let live = self.probes.states.live(|known| known == name).into_iter();
        live.filter_map(|(_, node, value)| Some((self.nodes.get(node)?.node, value)))
            .collect()
    }
}
