//! Whom a fault strikes.

use std::fmt;
use std::time::Duration;

use futures::future::join_all;
use seedbed_kernel::{NodeId, with};
use serde::{Deserialize, Serialize};

use crate::node::builder::NodeFn;
use crate::time::timeout;
use crate::{Cluster, Node, Sim};

const ROLE_TIMEOUT: Duration = Duration::from_secs(1);

/// The nodes that a fault strikes. A [`Node`], a list of them, a [`Cluster`] and a node's name all
/// convert into one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Target(pub(super) Aim);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Aim {
    Nodes(Vec<String>),
    Role(String),
    Zone(String),
}

#[derive(Clone)]
pub(crate) struct Role {
    pub(crate) cluster: Cluster,
    pub(crate) holds: NodeFn,
}

impl Target {
    pub(crate) fn role(name: impl Into<String>) -> Self {
        Self(Aim::Role(name.into()))
    }

    /// Every node in that [zone](crate::Builder::zones).
    pub fn zone(name: impl Into<String>) -> Self {
        Self(Aim::Zone(name.into()))
    }

    /// The test's own node, where clients run. Only network faults can aim at it.
    pub fn clients() -> Self {
        "test".into()
    }
}

impl From<&str> for Target {
    fn from(name: &str) -> Self {
        Self(Aim::Nodes(vec![name.into()]))
    }
}

impl From<Node> for Target {
    fn from(node: Node) -> Self {
        node.name().into()
    }
}

impl From<&[Node]> for Target {
    fn from(nodes: &[Node]) -> Self {
        Self(Aim::Nodes(
            nodes.iter().map(|node| node.name().into()).collect(),
        ))
    }
}

impl<const N: usize> From<[Node; N]> for Target {
    fn from(nodes: [Node; N]) -> Self {
        nodes[..].into()
    }
}

impl From<Vec<Node>> for Target {
    fn from(nodes: Vec<Node>) -> Self {
        nodes[..].into()
    }
}

impl From<Cluster> for Target {
    fn from(cluster: Cluster) -> Self {
        cluster.nodes().into()
    }
}

impl<T: Clone + Into<Target>> From<&T> for Target {
    fn from(target: &T) -> Self {
        target.clone().into()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Aim::Nodes(names) if names.len() == 1 => f.write_str(&names[0]),
            Aim::Nodes(names) => write!(f, "{{{}}}", names.join(", ")),
            Aim::Role(name) => write!(f, "the {name}"),
            Aim::Zone(name) => write!(f, "zone {name}"),
        }
    }
}

impl Sim {
    /// Every node that `target` can turn out to mean, or why it means none.
    pub(crate) fn candidates(&self, target: &Target) -> Result<Vec<NodeId>, String> {
        let nodes: Vec<NodeId> = match &target.0 {
            Aim::Nodes(names) => {
                let find = |name: &String| {
                    with(|kernel| kernel.node_named(name))
                        .ok_or_else(|| format!("there is no node called {name:?}"))
                };
                names.iter().map(find).collect::<Result<_, _>>()?
            }
            Aim::Role(name) => {
                let role = self.0.faults.roles.borrow().get(name).cloned();
                let role = role.ok_or_else(|| {
                    format!("there is no role called {name:?}; name one with `Cluster::role`")
                })?;
                role.cluster.nodes().iter().map(|node| node.id).collect()
            }
            Aim::Zone(name) => {
                let machines = self.0.machines.borrow();
                machines
                    .values()
                    .filter(|machine| machine.zone() == Some(name))
                    .map(|machine| machine.node.id)
                    .collect()
            }
        };
        if nodes.is_empty() {
            Err(format!("there is no node in {target}"))
        } else {
            Ok(nodes)
        }
    }

    /// The nodes that `target` means now.
    pub(super) async fn resolve(&self, target: &Target) -> Vec<NodeId> {
        let mut nodes = self.candidates(target).unwrap_or_default();
        nodes.retain(|node| {
            !self
                .machine(*node)
                .is_some_and(|machine| machine.removed.get())
        });
        let Aim::Role(name) = &target.0 else {
            return nodes;
        };
        let holds = self.0.faults.roles.borrow()[name].holds.clone();
        let running = nodes
            .iter()
            .filter_map(|node| self.machine(*node))
            .filter(|machine| machine.is_running());
        let answers = running.map(|machine| {
            let answer = timeout(ROLE_TIMEOUT, self.with_real_tokio(holds(machine.node)));
            async move { matches!(answer.await, Ok(Ok(()))).then_some(machine.node.id) }
        });
        join_all(answers).await.into_iter().flatten().collect()
    }
}
