//! Faults that the test defines.

use seedbed_kernel::{NodeId, with};

use super::inject::Injection;
use super::kind::Kind;
use crate::node::builder::{NodeFn, node_fn};
use crate::{Ending, Node, Sim};

#[derive(Clone)]
pub(super) struct Custom {
    apply: NodeFn,
    undo: NodeFn,
}

impl Sim {
    /// Defines a fault of your own, for [`Fault::custom`](crate::Fault::custom) and
    /// [`Faults::custom`](crate::Faults::custom). Both functions run on the test's node.
    ///
    /// It has landed on a node if `apply` succeeds, and only then is `undo` called. If that fails,
    /// so does the run.
    pub fn define_fault<A: Ending, U: Ending>(
        &self,
        name: impl Into<String>,
        apply: impl AsyncFn(Node) -> A + 'static,
        undo: impl AsyncFn(Node) -> U + 'static,
    ) {
        self.0.faults.customs.borrow_mut().insert(
            name.into(),
            Custom {
                apply: node_fn(apply),
                undo: node_fn(undo),
            },
        );
    }

    /// Gives the future that undoes it.
    pub(super) async fn begin_custom(
        &self,
        injection: &Injection,
        nodes: &[NodeId],
    ) -> impl Future<Output = ()> + use<> {
        let mut undos = Vec::new();
        if let Kind::Custom(name) = &injection.fault.kind {
            let Custom { apply, undo } = self.0.faults.customs.borrow()[name].clone();
            for machine in nodes.iter().filter_map(|node| self.machine(*node)) {
                if self.with_real_tokio(apply(machine.node)).await.is_ok() {
                    with(|kernel| kernel.land(injection.id));
                    undos.push(self.with_real_tokio(undo(machine.node)));
                }
            }
        }
        let sim = self.clone();
        async move {
            for undo in undos {
                undo.await.unwrap_or_else(|error| sim.fail(error.into()));
            }
        }
    }
}
