//! Host names. Each node's name leads to its IPv4 address, unless the test points it elsewhere.
//!
//! A lookup takes no time, crosses any cut, and is never cached.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::NetFault;
use crate::{EventKind, Kernel, NodeId, hash_bytes};

/// Why a name gave no address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LookupError {
    /// `EAI_NONAME`: there is no such name.
    Unknown,
    /// `EAI_AGAIN`: a fault is in the way.
    Temporary,
}

#[derive(Default)]
pub(super) struct Names {
    pointed: BTreeMap<String, Vec<IpAddr>>,
    /// The nodes whose names are not in their canonical form.
    respelt: BTreeMap<String, NodeId>,
}

impl Names {
    pub(super) fn add_node(&mut self, name: &str, node: NodeId) {
        if canonical(name) != name {
            self.respelt.entry(canonical(name)).or_insert(node);
        }
    }
}

fn canonical(name: &str) -> String {
    name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase()
}

impl Kernel {
    /// Points `name` at `addresses`, or at nothing if there are none. `None` undoes that.
    pub fn set_name(&mut self, name: &str, addresses: Option<Vec<IpAddr>>) {
        match addresses {
            Some(addresses) => self.net.names.pointed.insert(canonical(name), addresses),
            None => self.net.names.pointed.remove(&canonical(name)),
        };
    }

    /// The addresses that `node` finds for `name`, of which there is at least one.
    pub fn lookup(&mut self, node: NodeId, name: &str) -> Result<Vec<IpAddr>, LookupError> {
        if let Ok(literal) = name.parse() {
            return Ok(vec![literal]);
        }
        let name = canonical(name);
        if name == "localhost" {
            return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        }
        self.record(
            node,
            EventKind::Socket,
            hash_bytes(name.as_bytes()),
            format_args!("looks up {name}"),
        );
        let named = self
            .node_named(&name)
            .or(self.net.names.respelt.get(&name).copied());
        let failure = self.net.faults.iter().find(|active| {
            matches!(&active.fault, NetFault::NameFailure { nodes, name: only }
                if nodes.contains(node) && only.as_deref().map_or(named != Some(node), |only| canonical(only) == name))
        });
        if let Some(failure) = failure {
            self.world.faults.land(failure.id);
            return Err(LookupError::Temporary);
        }
        let set = self.net.names.pointed.get(&name).cloned();
        let found = set.or_else(|| Some(vec![named?.ipv4().into()]));
        found
            .filter(|found| !found.is_empty())
            .ok_or(LookupError::Unknown)
    }
}
