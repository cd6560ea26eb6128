//! The dependencies between transactions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::level::Scope;
use crate::Entry;

/// A transaction's position in the history. Larger numbers are junctions, through which many
/// transactions precede many others without an edge for each pair.
pub(super) type TxnId = u32;

pub(super) struct Txn {
    pub index: usize,
    pub process: u64,
    pub client: Option<u32>,
    pub invoked: u64,
    pub deadline: u64,
    pub failed: bool,
    /// Acknowledged, or shown to have committed by a read.
    pub committed: bool,
}

impl Txn {
    pub fn new<Op, Ret>(entry: &Entry<Op, Ret>) -> Self {
        let committed = entry.outcome.ok().is_some();
        Self {
            index: entry.index,
            process: entry.process,
            client: entry.client,
            invoked: entry.invoked.order,
            deadline: if committed {
                entry.deadline()
            } else {
                u64::MAX
            },
            failed: entry.outcome.is_failed(),
            committed,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Ww,
    Wr,
    Rw,
    /// Continues an `Rw` edge out of a junction.
    Onward,
    Process,
    Realtime,
}

impl Kind {
    pub fn scope(self) -> Scope {
        match self {
            Self::Process => Scope::Process,
            Self::Realtime => Scope::Realtime,
            _ => Scope::Data,
        }
    }
}

/// How the order of writes behind an edge is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Basis {
    Observed,
    /// The other order would close a cycle.
    Forced,
    /// It is one branch of a search.
    Supposed,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub from: TxnId,
    pub to: TxnId,
    pub key: u32,
    pub kind: Kind,
    pub basis: Basis,
}

#[derive(Clone)]
pub(super) struct Graph {
    /// Transactions and junctions.
    pub nodes: usize,
    pub edges: Vec<Edge>,
}

/// The size of a graph, to go back to.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize, usize);

impl Graph {
    pub fn new(txns: usize) -> Self {
        Self {
            nodes: txns,
            edges: Vec::new(),
        }
    }

    pub fn mark(&self) -> Mark {
        Mark(self.nodes, self.edges.len())
    }

    pub fn rewind(&mut self, Mark(nodes, edges): Mark) {
        self.nodes = nodes;
        self.edges.truncate(edges);
    }

    /// About what the graph and one search of it hold.
    pub fn bytes(&self) -> usize {
        32 * self.edges.len() + 96 * self.nodes
    }

    pub fn link(&mut self, from: TxnId, to: TxnId, kind: Kind, key: u32) {
        if from != to {
            self.edges.push(Edge {
                from,
                to,
                key,
                kind,
                basis: Basis::Observed,
            });
        }
    }

    fn junction(&mut self) -> TxnId {
        self.nodes += 1;
        (self.nodes - 1) as TxnId
    }

    /// Each of `readers` missed the write of each of `writers`, which are sorted, but its own.
    pub fn link_missed(&mut self, readers: &[TxnId], writers: &[TxnId], key: u32) {
        if readers.is_empty() || writers.is_empty() {
            return;
        }
        let (both, readers): (Vec<TxnId>, Vec<TxnId>) = readers
            .iter()
            .partition(|txn| writers.binary_search(txn).is_ok());
        // Two that both read and write already make a cycle; more would cost quadratic space.
        for &reader in both.iter().take(2) {
            writers
                .iter()
                .for_each(|&writer| self.link(reader, writer, Kind::Rw, key));
        }
        let target = match *writers {
            [only] => only,
            _ => {
                let junction = self.junction();
                writers
                    .iter()
                    .for_each(|&writer| self.link(junction, writer, Kind::Onward, key));
                junction
            }
        };
        readers
            .into_iter()
            .for_each(|reader| self.link(reader, target, Kind::Rw, key));
    }

    /// Adds the edges of process order, or those of real time, which imply them.
    pub fn link_scope(&mut self, txns: &[Txn], scope: Scope) {
        let committed = (0..txns.len() as TxnId).filter(|&txn| txns[txn as usize].committed);
        match scope {
            Scope::Data => {}
            Scope::Realtime => self.link_in_time(txns, committed, Kind::Realtime),
            Scope::Process => {
                let mut processes: BTreeMap<u64, Vec<TxnId>> = BTreeMap::new();
                committed.for_each(|txn| {
                    processes
                        .entry(txns[txn as usize].process)
                        .or_default()
                        .push(txn)
                });
                for own in processes.into_values() {
                    self.link_in_time(txns, own.into_iter(), Kind::Process);
                }
            }
        }
    }

    /// Links each of `members` to all that began after it completed, along a chain of junctions.
    fn link_in_time(&mut self, txns: &[Txn], members: impl Iterator<Item = TxnId>, kind: Kind) {
        let mut running = BinaryHeap::<Reverse<(u64, TxnId)>>::new();
        let mut past = None;
        for txn in members {
            let Txn {
                invoked, deadline, ..
            } = txns[txn as usize];
            let mut now = None;
            while let Some(&Reverse((_, done))) = running.peek().filter(|first| first.0.0 < invoked)
            {
                running.pop();
                let junction = *now.get_or_insert_with(|| self.junction());
                self.link(done, junction, kind, 0);
            }
            if let Some((before, now)) = past.zip(now) {
                self.link(before, now, kind, 0);
            }
            past = now.or(past);
            if let Some(past) = past {
                self.link(past, txn, kind, 0);
            }
            running.push(Reverse((deadline, txn)));
        }
    }
}
