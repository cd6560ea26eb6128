//! Looks for an order of each key's writes that closes no forbidden cycle.
//!
//! This is Papadimitriou's polygraph problem (1979). As in Cobra (Tan and others, 2020) and PolySI
//! (Huang and others, 2023), reachability first settles most pairs of writes. Where those hand the
//! rest to a SAT solver, we run the transactions in time order and branch where that deadlocks.

use rustc_hash::FxHashSet;

use super::cycles::{Core, Cycle, FAMILIES, family_of};
use super::digraph::{Digraph, Shape, Vertex};
use super::graph::{Basis, Edge, Graph, Kind, Txn, TxnId};
use super::level::{Scope, Strength};
use super::schedule::{Pair, Scheduler};
use crate::Isolation;
use crate::budget::{Exhausted, Meter};

/// A committed transaction's last write to a key, and who read it.
pub(super) struct Version {
    pub key: u32,
    pub writer: TxnId,
    pub readers: Vec<TxnId>,
}

pub(super) enum Solution {
    Order,
    Impossible { name: String, cycle: Cycle },
    GaveUp,
}

pub(super) fn solve(
    graph: &Graph,
    txns: &[Txn],
    versions: &[Version],
    level: Isolation,
    meter: &mut Meter,
) -> Result<Solution, Exhausted> {
    let shapes: &[Shape] = match level.strength() {
        Strength::Snapshot => &[Shape::Split],
        _ => &[Shape::Split, Shape::Whole],
    };
    let (shape, scope) = (shapes[shapes.len() - 1], level.scope());
    let solver = |shape, scope| Solver::new(graph, txns, versions, shape, scope);

    // Real time settles most pairs, and an order that keeps more rules will do.
    if scope != Scope::Realtime
        && solver(shape, Scope::Realtime).run(false, meter)? == Answer::Order
    {
        return Ok(Solution::Order);
    }
    let mut exact = solver(shape, scope);
    match exact.run(true, meter)? {
        Answer::Order => return Ok(Solution::Order),
        Answer::GaveUp => return Ok(Solution::GaveUp),
        Answer::Cycle => {}
    }
    // Inferred edges rest on the rules in force, so the weakest rules that fail name the anomaly.
    let rules = scope
        .and_weaker()
        .flat_map(|scope| shapes.iter().map(move |&shape| (shape, scope)));
    for (weaker_shape, weaker_scope) in rules.take_while(|&rules| rules != (shape, scope)) {
        let mut weaker = solver(weaker_shape, weaker_scope);
        if weaker.run(true, meter) == Ok(Answer::Cycle) {
            return weaker.witness();
        }
    }
    exact.witness()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    Order,
    /// The graph, as it is left, has one.
    Cycle,
    GaveUp,
}

struct Solver<'a> {
    graph: Graph,
    txns: &'a [Txn],
    versions: &'a [Version],
    shape: Shape,
    scope: Scope,
    scheduler: Scheduler<'a>,
    give_up_at: u64,
}

impl<'a> Solver<'a> {
    /// The effort allowed: this much, and so much for each edge.
    const STEPS: (u64, u64) = (30_000_000, 1_500);

    fn new(
        graph: &Graph,
        txns: &'a [Txn],
        versions: &'a [Version],
        shape: Shape,
        scope: Scope,
    ) -> Self {
        let mut graph = graph.clone();
        graph.link_scope(txns, scope);
        let scheduler = Scheduler::new(txns, versions, shape);
        Self {
            graph,
            txns,
            versions,
            shape,
            scope,
            scheduler,
            give_up_at: 0,
        }
    }

    fn run(&mut self, exhaustive: bool, meter: &mut Meter) -> Result<Answer, Exhausted> {
        let effort =
            Self::STEPS.0 + Self::STEPS.1 * (self.graph.edges.len() + self.versions.len()) as u64;
        self.give_up_at = meter.spent() + effort;
        let Some(digraph) = self.infer(meter)? else {
            return Ok(Answer::Cycle);
        };
        let certain = self.graph.mark();
        if self.guess(digraph, meter)? {
            return Ok(Answer::Order);
        }
        if !exhaustive {
            return Ok(Answer::GaveUp);
        }
        self.graph.rewind(certain);
        self.give_up_at = meter.spent() + effort;
        self.backtrack(meter)
    }

    /// Reverses the writes behind all deadlocks at once, which suits long histories.
    fn guess(&mut self, mut digraph: Digraph, meter: &mut Meter) -> Result<bool, Exhausted> {
        while meter.spent() < self.give_up_at {
            let deadlocks = self.scheduler.deadlocks(&digraph, usize::MAX, meter)?;
            if deadlocks.is_empty() {
                return Ok(true);
            }
            deadlocks
                .into_iter()
                .for_each(|(first, second)| self.suppose((second, first)));
            match self.infer(meter)? {
                Some(next) => digraph = next,
                None => break,
            }
        }
        Ok(false)
    }

    fn backtrack(&mut self, meter: &mut Meter) -> Result<Answer, Exhausted> {
        let mut untried = Vec::new();
        while meter.spent() < self.give_up_at {
            if let Some(digraph) = self.infer(meter)? {
                let Some(&(first, second)) = self.scheduler.deadlocks(&digraph, 1, meter)?.first()
                else {
                    return Ok(Answer::Order);
                };
                untried.push((self.graph.mark(), (first, second)));
                self.suppose((second, first));
            } else if let Some((mark, pair)) = untried.pop() {
                self.graph.rewind(mark);
                self.suppose(pair);
            } else {
                return Ok(Answer::Cycle);
            }
        }
        Ok(Answer::GaveUp)
    }

    fn suppose(&mut self, pair: Pair) {
        self.graph
            .edges
            .extend(edges_of(self.versions, pair, Basis::Supposed));
    }

    /// Adds forced edges until there are no more. None if that closes a cycle.
    fn infer(&mut self, meter: &mut Meter) -> Result<Option<Digraph>, Exhausted> {
        loop {
            let digraph = Digraph::new(self.graph.nodes, &self.graph.edges, self.shape, |_| true);
            meter.hold(3 * self.graph.bytes() + 8 * Reach::WORDS * digraph.vertices())?;
            meter.spend(16 * digraph.size() + 256)?;
            let Some(order) = self.scheduler.topological_order(&digraph) else {
                return Ok(None);
            };
            if meter.spent() > self.give_up_at {
                return Ok(Some(digraph));
            }
            let reach = Reach::new(&digraph, &order);
            let known = self.graph.edges.len();
            let mut first_of_key = 0;
            for same_key in self.versions.chunk_by(|one, other| one.key == other.key) {
                let members = first_of_key..first_of_key + same_key.len();
                first_of_key = members.end;
                self.infer_for_key(members.collect(), &reach, meter)?;
            }
            if self.graph.edges.len() == known {
                return Ok(Some(digraph));
            }
        }
    }

    /// A write precedes another if it reaches that one's commit, or one of that one's readers.
    /// Only nearby writes are compared: the order of distant ones follows from theirs.
    fn infer_for_key(
        &mut self,
        mut members: Vec<usize>,
        reach: &Reach,
        meter: &mut Meter,
    ) -> Result<(), Exhausted> {
        const NEARBY: (usize, usize) = (12, 4);
        let (shape, versions) = (self.shape, self.versions);
        let place = |version: usize| reach.place(shape.commit(versions[version].writer));
        members.sort_unstable_by_key(|&version| place(version));
        let mut settled = FxHashSet::default();
        let mut added = FxHashSet::default();
        for &second in &members {
            settled.clear();
            let readers = versions[second]
                .readers
                .iter()
                .map(|&reader| (shape.begin(reader), true));
            for (probe, is_reader) in
                readers.chain([(shape.commit(versions[second].writer), false)])
            {
                let middle =
                    members.partition_point(|&version| place(version) < reach.place(probe));
                for &first in
                    &members[middle.saturating_sub(NEARBY.0)..members.len().min(middle + NEARBY.1)]
                {
                    let writer = versions[first].writer;
                    let source = if is_reader {
                        shape.commit(writer)
                    } else {
                        shape.begin(writer)
                    };
                    meter.spend(1)?;
                    if first != second
                        && reach.reaches(source, probe) == Some(true)
                        && settled.insert(first)
                    {
                        meter.spend(2 + versions[first].readers.len())?;
                        let edges = edges_of(versions, (first, second), Basis::Forced);
                        self.graph.edges.extend(edges.filter(|edge| {
                            let (from, to) = shape.ends(edge);
                            reach.reaches(from, to) == Some(false) && added.insert((from, to))
                        }));
                    }
                }
            }
        }
        Ok(())
    }

    /// The verdict is certain by now, and the search is linear, so it needs no budget.
    fn witness(&self) -> Result<Solution, Exhausted> {
        let mut meter = crate::Budget::default()
            .work(u64::MAX)
            .memory(usize::MAX)
            .start();
        let core = Core::new(&self.graph, self.txns.len(), &mut meter)?;
        let [g0, g1c, single, nonadjacent, g2] = &FAMILIES;
        let (families, least): (&[_], _) = match self.shape {
            Shape::Split => (&[single, nonadjacent, g1c, g0], single),
            Shape::Whole => (&[g2, g1c, g0], g2),
        };
        let mut found = None;
        for family in families {
            core.each_cycle(family, self.scope, &mut meter, |cycle| {
                found.replace(cycle).is_none()
            })?;
            if let Some(cycle) = found {
                let own = family_of(&cycle);
                let family = if own.forbidden_from < least.forbidden_from {
                    least
                } else {
                    own
                };
                let name = format!("{}{}", family.name, self.scope.suffix());
                return Ok(Solution::Impossible { name, cycle });
            }
        }
        unreachable!("every cycle belongs to a family")
    }
}

/// What follows if one version comes before another.
fn edges_of(
    versions: &[Version],
    (first, second): Pair,
    basis: Basis,
) -> impl Iterator<Item = Edge> {
    let (
        Version {
            key,
            writer,
            readers,
        },
        to,
    ) = (&versions[first], versions[second].writer);
    let sources = readers
        .iter()
        .map(|&reader| (reader, Kind::Rw))
        .chain([(*writer, Kind::Ww)]);
    sources
        .filter(move |(from, _)| *from != to)
        .map(move |(from, kind)| Edge {
            from,
            to,
            key: *key,
            kind,
            basis,
        })
}

/// Which vertices each one reaches, among the thousand or so after it in a topological order.
struct Reach {
    places: Vec<u32>,
    /// By place. A row's first word is the one that holds its own place.
    rows: Vec<[u64; Self::WORDS]>,
}

impl Reach {
    const WORDS: usize = 16;

    fn new(digraph: &Digraph, order: &[Vertex]) -> Self {
        let mut places = vec![0; order.len()];
        order
            .iter()
            .zip(0..)
            .for_each(|(&vertex, place)| places[vertex as usize] = place);
        let mut rows = vec![[0; Self::WORDS]; order.len()];
        for (place, &vertex) in order.iter().enumerate().rev() {
            let mut row = [0; Self::WORDS];
            for link in digraph.out_of(vertex) {
                let next = places[link.to as usize] as usize;
                if let Some(rest @ [_, ..]) = row.get_mut(next / 64 - place / 64..) {
                    rest[0] |= 1 << (next % 64);
                    rest.iter_mut()
                        .zip(&rows[next])
                        .for_each(|(mine, theirs)| *mine |= theirs);
                }
            }
            rows[place] = row;
        }
        Self { places, rows }
    }

    fn place(&self, vertex: Vertex) -> usize {
        self.places[vertex as usize] as usize
    }

    /// None if `to` is too far ahead to tell.
    fn reaches(&self, from: Vertex, to: Vertex) -> Option<bool> {
        let (from, to) = (self.place(from), self.place(to));
        if to <= from {
            return Some(false);
        }
        self.rows[from]
            .get(to / 64 - from / 64)
            .map(|word| word & (1 << (to % 64)) != 0)
    }
}
