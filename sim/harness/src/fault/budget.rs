//! Keeps generated faults within what the system claims to survive.
//!
//! It is decided when a fault is due, so it also holds for roles, moments and minimized plans.

use std::collections::BTreeSet;

use seedbed_kernel::NodeId;

use super::generate::Enabled;
use super::kind::Kind;
use crate::Sim;

impl Enabled {
    pub(super) fn allows(&self, sim: &Sim, kind: &Kind, nodes: &[NodeId]) -> bool {
        let all = sim.0.faults.all.borrow();
        let (mut down, mut rolling, mut damaged) = (BTreeSet::new(), 0, BTreeSet::new());
        let mut count = |kind: &Kind, nodes: &[NodeId], is_active: bool| {
            let own = nodes
                .iter()
                .copied()
                .filter(|id| self.nodes.iter().any(|node| node.id == *id));
            match kind {
                Kind::RollingRestart { .. } => rolling += usize::from(is_active),
                _ if is_active && kind.takes_down() => down.extend(own.clone()),
                _ => {}
            }
            if kind.damages() {
                damaged.extend(own);
            }
        };
        all.iter()
            .for_each(|other| count(&other.fault.kind, &other.nodes.borrow(), other.is_active()));
        count(kind, nodes, true);
        (!kind.takes_down() || down.len() + rolling <= self.at_most_down)
            && (!kind.damages() || damaged.len() <= self.at_most_damaged)
    }
}
