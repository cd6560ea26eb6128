//! Nodes that run the same program.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;

use super::builder::{Spec, node_fn};
use super::{Node, intern};
use crate::fault::target::Role;
use crate::{Ending, Error, Result, Sim, Target};

/// Nodes that run the same program. Clones are cheap, and see the same members.
#[derive(Clone)]
pub struct Cluster(Rc<Members>);

struct Members {
    sim: Sim,
    name: String,
    spec: Rc<Spec>,
    nodes: RefCell<Vec<Node>>,
    ever_added: Cell<usize>,
}

impl Cluster {
    pub(super) fn new(sim: Sim, name: &str, spec: Rc<Spec>) -> Self {
        Self(Rc::new(Members {
            sim,
            name: name.into(),
            spec,
            nodes: RefCell::default(),
            ever_added: Cell::new(0),
        }))
    }

    pub(super) async fn grow(&self, count: usize) -> Result<Vec<Node>> {
        let Members {
            sim,
            name,
            spec,
            nodes,
            ever_added,
        } = &*self.0;
        let first = ever_added.replace(ever_added.get() + count);
        let named = || (first..first + count).map(|index| (format!("{name}-{index}"), index));
        let earlier = self.nodes().into_iter().map(|node| node.to_string());
        let peers = earlier.chain(named().map(|(name, _)| name));
        let peers = intern(&Vec::from_iter(peers).join(","));
        let added = named().map(|(name, index)| sim.add_machine(&name, index, peers, spec));
        let added = added.collect::<Result<Vec<_>>>()?;
        nodes.borrow_mut().extend(&added);
        added.iter().try_for_each(|node| sim.boot(*node))?;
        sim.wait_until_ready(added.iter().copied()).await?;
        Ok(added)
    }

    /// Its nodes, oldest first.
    pub fn nodes(&self) -> Vec<Node> {
        let mut nodes = self.0.nodes.borrow_mut();
        nodes.retain(|node| {
            !self
                .0
                .sim
                .machine(node.id)
                .is_some_and(|machine| machine.removed.get())
        });
        nodes.clone()
    }

    /// The node with that [`index`](Node::index).
    ///
    /// # Panics
    /// If the cluster has none.
    #[track_caller]
    pub fn node(&self, index: usize) -> Node {
        let node = self.nodes().into_iter().find(|node| node.index == index);
        let Some(node) = node else {
            panic!("the cluster {} has no node with index {index}", self.0.name)
        };
        node
    }

    /// Starts one more node, with the next index and a fresh disk, and waits until it is ready.
    pub async fn add(&self) -> Result<Node> {
        Ok(self.grow(1).await?[0])
    }

    /// [Removes](Sim::remove) `node`, and [adds](Self::add) another.
    pub async fn replace(&self, node: Node) -> Result<Node> {
        if !self.nodes().contains(&node) {
            let words = format!("{node} is not in the cluster {}", self.0.name);
            return Err(Error::misuse(words));
        }
        self.0.sim.remove(node);
        self.add().await
    }

    /// Names a role, such as "leader", for faults to aim at. When one is due, `holds` is asked
    /// about each running node, on the test's node. An error, or no answer in a second, is a no.
    pub fn role<R: Ending>(&self, name: &str, holds: impl AsyncFn(Node) -> R + 'static) -> Target {
        let role = Role {
            cluster: self.clone(),
            holds: node_fn(holds),
        };
        self.0
            .sim
            .0
            .faults
            .roles
            .borrow_mut()
            .insert(name.into(), role);
        Target::role(name)
    }
}

impl IntoIterator for &Cluster {
    type Item = Node;
    type IntoIter = std::vec::IntoIter<Node>;

    fn into_iter(self) -> Self::IntoIter {
        self.nodes().into_iter()
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.nodes().fmt(f)
    }
}
