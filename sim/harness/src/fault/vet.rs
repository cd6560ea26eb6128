//! Why a fault is impossible, found out before it is due.

use seedbed_kernel::{NodeId, with};

use super::Fault;
use super::kind::Kind;
use super::target::Aim;
use crate::Sim;

impl Sim {
    pub(super) fn vet(&self, fault: &Fault) -> Result<(), String> {
        fault.mistake.clone().map_or(Ok(()), Err)?;
        let nodes = self.candidates(&fault.target)?;
        fault
            .kind
            .other_side()
            .map(|other| self.candidates(other))
            .transpose()?;
        fault.kind.flaw(nodes.len()).map_or(Ok(()), Err)?;
        let lacks = |version| {
            nodes
                .iter()
                .filter_map(|node| self.machine(*node))
                .find(|machine| machine.version_named(version).is_none())
        };
        match &fault.kind {
            kind if !kind.is_network() && nodes.contains(&NodeId::TEST) => {
                Err("only network faults can aim at the test's node".into())
            }
            Kind::Custom(name) if !self.0.faults.customs.borrow().contains_key(name) => Err(
                format!("there is no fault called {name:?}; make one with `Sim::define_fault`"),
            ),
            Kind::RollingRestart {
                version: Some(version),
            } => lacks(version).map_or(Ok(()), |machine| {
                Err(format!("{} has no version {version:?}", machine.node))
            }),
            _ => Ok(()),
        }
    }

    /// Also refuses a fault that would do nothing. A drawn one may, but nobody writes one on purpose.
    pub(super) fn vet_by_hand(&self, fault: &Fault) -> Result<(), String> {
        self.vet(fault)?;
        if fault.lasting.is_some() && !fault.kind.lasts() {
            return Err("it leaves nothing to heal, so it cannot be `lasting`".into());
        }
        let Aim::Nodes(names) = &fault.target.0 else {
            return Ok(());
        };
        for (place, name) in names.iter().enumerate() {
            let machine = with(|kernel| kernel.node_named(name)).and_then(|id| self.machine(id));
            if machine.is_some_and(|machine| machine.removed.get()) {
                return Err(format!("{name} has been removed"));
            }
            if names[..place].contains(name) {
                return Err(format!("{name} is named twice"));
            }
        }
        match fault.kind.other_side().map(|other| &other.0) {
            Some(Aim::Nodes(others)) if others.iter().all(|other| names.contains(other)) => {
                Err("that leaves nobody on the far side".into())
            }
            _ => Ok(()),
        }
    }
}
