//! Simulated machines, alone and in clusters.

pub(crate) mod builder;
pub(crate) mod cluster;
mod files;
mod inspect;
pub(crate) mod machine;
mod ready;

use std::collections::BTreeSet;
use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::{Mutex, PoisonError};

use seedbed_kernel::NodeId;

/// A simulated machine: addresses, a disk, a clock, and an entry point that starts again after a
/// crash.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    pub(crate) id: NodeId,
    name: &'static str,
    index: usize,
    peers: &'static str,
}

impl Node {
    /// Its name, which is also its host name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its place in its cluster, from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The names of its cluster's nodes when it joined, its own among them, joined by commas.
    pub fn peers(&self) -> &'static str {
        self.peers
    }

    /// Its IPv4 address.
    pub fn ip(&self) -> Ipv4Addr {
        self.id.ipv4()
    }

    /// Its IPv6 address.
    pub fn ipv6(&self) -> Ipv6Addr {
        self.id.ipv6()
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

/// Lets a `Node` be `Copy`. Runs that share a process share their names too, so little leaks.
fn intern(text: &str) -> &'static str {
    static KNOWN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let interned = known
        .get(text)
        .copied()
        .unwrap_or_else(|| text.to_owned().leak());
    known.insert(interned);
    interned
}
