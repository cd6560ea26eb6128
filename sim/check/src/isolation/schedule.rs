//! Runs the transactions of an acyclic graph one vertex at a time, the earliest first.
//!
//! A write waits until all who read the key's current version have begun and, under snapshots,
//! until no other writer of the key is running. A run that ends is an order that explains every
//! read. One that deadlocks names two writes whose order is worth reversing.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::digraph::{Digraph, Shape, Vertex};
use super::graph::Txn;
use super::solver::Version;
use crate::budget::{Exhausted, Meter};

/// Two versions of one key by position, the earlier first.
pub(super) type Pair = (usize, usize);

type VersionsByTxn = Vec<SmallVec<[u32; 4]>>;

pub(super) struct Scheduler<'a> {
    txns: &'a [Txn],
    versions: &'a [Version],
    shape: Shape,
    reads: VersionsByTxn,
    writes: VersionsByTxn,
}

/// The vertices whose predecessors have all run.
struct Ready<'a> {
    scheduler: &'a Scheduler<'a>,
    digraph: &'a Digraph,
    waiting_for: Vec<u32>,
    heap: BinaryHeap<Reverse<(u64, Vertex)>>,
}

impl<'a> Ready<'a> {
    fn new(scheduler: &'a Scheduler, digraph: &'a Digraph) -> Self {
        let vertices = 0..digraph.vertices() as Vertex;
        let mut ready = Self {
            scheduler,
            digraph,
            waiting_for: vec![0; vertices.len()],
            heap: BinaryHeap::new(),
        };
        for link in vertices.clone().flat_map(|vertex| digraph.out_of(vertex)) {
            ready.waiting_for[link.to as usize] += 1;
        }
        vertices.for_each(|vertex| ready.offer(vertex));
        ready
    }

    fn offer(&mut self, vertex: Vertex) {
        if self.waiting_for[vertex as usize] == 0 {
            let txn = self
                .scheduler
                .txns
                .get(self.scheduler.shape.txn(vertex) as usize);
            let midpoint = |txn: &Txn| match txn.deadline {
                u64::MAX => txn.invoked,
                deadline => txn.invoked.midpoint(deadline),
            };
            self.heap.push(Reverse((txn.map_or(0, midpoint), vertex)));
        }
    }

    fn pop(&mut self) -> Option<Vertex> {
        self.heap.pop().map(|Reverse((_, vertex))| vertex)
    }

    fn release_successors(&mut self, vertex: Vertex) {
        for link in self.digraph.out_of(vertex) {
            self.waiting_for[link.to as usize] -= 1;
            self.offer(link.to);
        }
    }
}

#[derive(Clone, Default)]
struct KeyState {
    current: Option<usize>,
    /// The version whose writer has begun and not committed.
    running: Option<usize>,
    parked: Vec<Vertex>,
}

struct Run<'a> {
    scheduler: &'a Scheduler<'a>,
    ready: Ready<'a>,
    /// For each vertex, when it ran.
    ran_at: Vec<Option<u32>>,
    clock: u32,
    keys: Vec<KeyState>,
    /// For each version, how many of its readers have yet to begin.
    unread: Vec<usize>,
}

impl<'a> Scheduler<'a> {
    pub fn new(txns: &'a [Txn], versions: &'a [Version], shape: Shape) -> Self {
        let mut reads = vec![SmallVec::new(); txns.len()];
        let mut writes = reads.clone();
        for (version, at) in versions.iter().zip(0..) {
            writes[version.writer as usize].push(at);
            version
                .readers
                .iter()
                .for_each(|&reader| reads[reader as usize].push(at));
        }
        Self {
            txns,
            versions,
            shape,
            reads,
            writes,
        }
    }

    /// None if the graph has a cycle.
    pub fn topological_order(&self, digraph: &Digraph) -> Option<Vec<Vertex>> {
        let mut ready = Ready::new(self, digraph);
        let mut order = Vec::with_capacity(digraph.vertices());
        while let Some(vertex) = ready.pop() {
            order.push(vertex);
            ready.release_successors(vertex);
        }
        (order.len() == digraph.vertices()).then_some(order)
    }

    /// Up to `most` deadlocks, each broken by letting a write go ahead. None means an order.
    pub fn deadlocks(
        &self,
        digraph: &Digraph,
        most: usize,
        meter: &mut Meter,
    ) -> Result<Vec<Pair>, Exhausted> {
        meter.spend(8 * digraph.size())?;
        let keys = self.versions.last().map_or(0, |last| last.key as usize + 1);
        let mut run = Run {
            scheduler: self,
            ready: Ready::new(self, digraph),
            ran_at: vec![None; digraph.vertices()],
            clock: 0,
            keys: vec![KeyState::default(); keys],
            unread: self
                .versions
                .iter()
                .map(|version| version.readers.len())
                .collect(),
        };
        let (mut deadlocks, mut reversed) = (Vec::new(), None);
        let mut first_left = 0;
        while deadlocks.len() < most {
            while let Some(vertex) = run.ready.pop() {
                meter.spend(8)?;
                match run.obstacle(vertex) {
                    _ if run.ran_at[vertex as usize].is_some() => {}
                    Some((first, _)) => run.keys[self.versions[first].key as usize]
                        .parked
                        .push(vertex),
                    None => run.perform(vertex),
                }
            }
            first_left += run.ran_at[first_left..]
                .iter()
                .take_while(|ran| ran.is_some())
                .count();
            if first_left == digraph.vertices() {
                break;
            }
            let reversed = reversed.get_or_insert_with(|| digraph.reversed());
            let (vertex, pair) = run.weakest_wait(first_left as Vertex, reversed, meter)?;
            deadlocks.push(pair);
            run.perform(vertex);
        }
        Ok(deadlocks)
    }

    /// The versions that a vertex's transaction has in `table`; a junction has none.
    fn of<'t>(
        &self,
        table: &'t VersionsByTxn,
        vertex: Vertex,
    ) -> impl Iterator<Item = usize> + use<'t> {
        table
            .get(self.shape.txn(vertex) as usize)
            .into_iter()
            .flatten()
            .map(|&at| at as usize)
    }

    /// Whether a vertex is a begin, and whether it is a commit. A whole transaction is both.
    fn phases(&self, vertex: Vertex) -> (bool, bool) {
        let txn = self.shape.txn(vertex);
        (
            self.shape.begin(txn) == vertex,
            self.shape.commit(txn) == vertex,
        )
    }
}

impl Run<'_> {
    /// The version that keeps a vertex from running, and the vertex's own version of that key.
    fn obstacle(&self, vertex: Vertex) -> Option<Pair> {
        let scheduler = self.scheduler;
        let (begins, commits) = scheduler.phases(vertex);
        scheduler.of(&scheduler.writes, vertex).find_map(|mine| {
            let key = &self.keys[scheduler.versions[mine].key as usize];
            let is_awaited = |&current: &usize| {
                let own_read = begins
                    && scheduler
                        .of(&scheduler.reads, vertex)
                        .any(|read| read == current);
                self.unread[current] > usize::from(own_read)
            };
            let other = if commits {
                key.current.filter(is_awaited)
            } else {
                key.running
            };
            Some((other?, mine))
        })
    }

    fn perform(&mut self, vertex: Vertex) {
        let scheduler = self.scheduler;
        let (begins, commits) = scheduler.phases(vertex);
        self.ran_at[vertex as usize] = Some(self.clock);
        self.clock += 1;
        for read in scheduler.of(&scheduler.reads, vertex).filter(|_| begins) {
            self.unread[read] -= 1;
            if self.unread[read] <= 1 {
                self.wake(read);
            }
        }
        for mine in scheduler.of(&scheduler.writes, vertex) {
            let key = &mut self.keys[scheduler.versions[mine].key as usize];
            key.running = (!commits).then_some(mine);
            if commits {
                key.current = Some(mine);
                self.wake(mine);
            }
        }
        self.ready.release_successors(vertex);
    }

    fn wake(&mut self, version: usize) {
        let key = &mut self.keys[self.scheduler.versions[version].key as usize];
        key.parked
            .drain(..)
            .for_each(|vertex| self.ready.offer(vertex));
    }

    /// Follows who waits for whom from `vertex` into a cycle, and picks there the write that waits
    /// for the most recent other.
    fn weakest_wait(
        &self,
        mut vertex: Vertex,
        reversed: &Digraph,
        meter: &mut Meter,
    ) -> Result<(Vertex, Pair), Exhausted> {
        let Scheduler {
            versions, shape, ..
        } = *self.scheduler;
        let is_left = |vertex: &Vertex| self.ran_at[*vertex as usize].is_none();
        let mut waits = Vec::new();
        let mut visited = FxHashMap::default();
        while !visited.contains_key(&vertex) {
            meter.spend(8 + reversed.out_of(vertex).len())?;
            visited.insert(vertex, waits.len());
            let predecessor = reversed
                .out_of(vertex)
                .iter()
                .map(|link| link.to)
                .find(is_left);
            let next = predecessor.or_else(|| {
                let pair = self.obstacle(vertex)?;
                waits.push((vertex, pair));
                let Version {
                    writer, readers, ..
                } = &versions[pair.0];
                let readers = readers.iter().map(|&reader| shape.begin(reader));
                [shape.commit(*writer)]
                    .into_iter()
                    .chain(readers)
                    .filter(|&other| other != vertex)
                    .find(is_left)
            });
            vertex = next.expect("a vertex that cannot run waits for another");
        }
        let recency = |(_, (first, _)): &&(Vertex, Pair)| {
            self.ran_at[shape.begin(versions[*first].writer) as usize]
        };
        let weakest = waits[visited[&vertex]..].iter().max_by_key(recency);
        Ok(*weakest.expect("the graph has no cycle of its own"))
    }
}
