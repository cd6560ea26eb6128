//! Isolation levels of transactions, after Elle (Kingsbury and Alvaro, 2020) and Adya's
//! "Weak consistency" (1999).
//!
//! [`list_append`] and [`rw_register`] turn what transactions read and wrote into an [`Analysis`]:
//! anomalies that need no graph, the dependencies that are certain, and the writes whose order is
//! open. [`cycles`] looks for forbidden cycles, and [`solver`] for an order of the open writes.
//! [`visibility`] has the rule that some weaker levels add.

pub(crate) mod accesses;
mod cycles;
mod digraph;
mod graph;
mod in_time;
pub(crate) mod level;
pub(crate) mod list_append;
pub(crate) mod rw_register;
mod schedule;
mod solver;
mod visibility;

use std::fmt::Write;

use crate::budget::{Exhausted, Meter};
use crate::report::Findings;
use crate::{BadInput, Budget, Dependency, History, Isolation, Report, Tally, Verdict, Violation};
use graph::{Basis, Edge, Graph, Kind, Txn, TxnId};
use level::Strength;
use solver::{Solution, Version};
use visibility::Views;

/// Why an analysis stopped.
enum Halt {
    BadInput(BadInput),
    Exhausted(Exhausted),
}

impl From<BadInput> for Halt {
    fn from(bad: BadInput) -> Self {
        Self::BadInput(bad)
    }
}

impl From<Exhausted> for Halt {
    fn from(budget: Exhausted) -> Self {
        Self::Exhausted(budget)
    }
}

/// What is known of a history of transactions, which are numbered by their position in it.
struct Analysis {
    level: Isolation,
    meter: Meter,
    txns: Vec<Txn>,
    graph: Graph,
    findings: Findings,
    /// Committed writes whose order within their key is open, grouped by key.
    open_versions: Vec<Version>,
    views: Option<Views>,
    /// How many transactions have a read. Writes alone keep every level.
    readers: usize,
    /// Whether the graph has all that the level demands, so that an order of it is a proof.
    exact: bool,
}

/// What the keys hold.
#[derive(Clone, Copy, PartialEq)]
enum Data {
    Lists,
    Registers,
}

/// Says what a transaction did to a key, both given by number.
type Describe<'a> = dyn Fn(TxnId, u32) -> String + 'a;

impl Analysis {
    fn new<Op, Ret>(history: &History<Op, Ret>, level: Isolation, budget: Budget) -> Self {
        let mut meter = budget.start();
        meter.keep(history.len() * size_of::<Txn>());
        Self {
            level,
            meter,
            txns: history.iter().map(Txn::new).collect(),
            graph: Graph::new(history.len()),
            findings: Findings::default(),
            open_versions: Vec::new(),
            views: level.visibility().map(Views::new),
            readers: 0,
            exact: true,
        }
    }

    fn forbids_dirty_reads(&self) -> bool {
        self.level.strength() >= Strength::Committed
    }

    /// Reports an anomaly of one key, showing what each of `txns` did to it.
    fn anomaly(
        &mut self,
        (name, what): accesses::anomaly::Anomaly,
        txns: &[TxnId],
        key: u32,
        describe: &Describe,
    ) {
        self.findings.add(name, || {
            let mut witness = what.to_owned();
            for &txn in txns {
                let txn_itself = &self.txns[txn as usize];
                let fate = if txn_itself.failed {
                    ", and failed"
                } else {
                    ""
                };
                let _ = write!(
                    witness,
                    "\n  #{} {}{fate}",
                    txn_itself.index,
                    describe(txn, key)
                );
            }
            (
                witness,
                txns.iter()
                    .map(|&txn| self.txns[txn as usize].index)
                    .collect(),
            )
        });
    }

    /// Reports transactions that wrote a key after reading the same version of it.
    fn lost_update(&mut self, updaters: &[TxnId], key: u32, describe: &Describe) {
        if updaters.len() > 1 && self.level.forbids_lost_updates() {
            let what = "two transactions read the same version of a key, and both wrote the key";
            self.anomaly(("lost-update", what), &updaters[..2], key, describe);
        }
    }

    /// Gives the report, once `gathered` has filled the analysis in.
    fn conclude(mut self, gathered: Result<(), Halt>, data: Data, describe: &Describe) -> Report {
        let decided = gathered.and_then(|()| Ok(self.decide(data, describe)?));
        let examined = Tally::new(self.readers, "committed transactions that read");
        let mut report = Report::new(
            self.level.to_string(),
            self.findings.into_verdict(),
            examined,
        );
        match decided {
            Err(Halt::BadInput(bad)) => report.verdict = Verdict::BadInput(bad),
            _ if !report.is_valid() => {}
            Err(Halt::Exhausted(budget)) => report.verdict = Verdict::Unknown(budget.reason()),
            Ok(true) => report.note = Some("an order was found".into()),
            Ok(false) => {
                report.proved = false;
                report.note = Some("no anomaly was found, but neither was an order".into());
            }
        }
        report
    }

    /// Adds the cycles to the findings, and says whether an order was found.
    fn decide(&mut self, data: Data, describe: &Describe) -> Result<bool, Exhausted> {
        self.meter.hold(self.graph.bytes())?;
        let data_edges = self.graph.mark();
        let search = cycles::search(&mut self.graph, &self.txns, self.level, &mut self.meter)?;
        for cycle in &search.cycles {
            self.report_cycle(&cycles::name(cycle), cycle, &[], describe);
        }
        self.graph.rewind(data_edges);
        if self.findings.is_empty() {
            self.find_fractured_reads(describe)?;
        }
        // Appends that nobody saw can go in any serial order, which is also a snapshot order.
        let is_serial = search.serial && (data == Data::Lists || self.open_versions.is_empty());
        let is_solvable = self.level.strength() >= Strength::Snapshot;
        let settled = is_serial
            || !self.level.forbids_lost_updates()
            || is_solvable && self.open_versions.is_empty();
        if settled || !self.findings.is_empty() {
            return Ok(self.exact);
        }
        // The solver knows no weaker level, but an order of snapshots keeps those too.
        let level = if is_solvable {
            self.level
        } else {
            Isolation::SnapshotIsolation
        };
        let (graph, versions) = (&self.graph, &self.open_versions);
        match solver::solve(graph, &self.txns, versions, level, &mut self.meter)? {
            Solution::Order => return Ok(self.exact),
            Solution::Impossible { name, cycle } if is_solvable => {
                self.report_cycle(&name, &cycle, &[], describe);
            }
            Solution::Impossible { .. } | Solution::GaveUp => {}
        }
        Ok(false)
    }

    /// `remarks` may say, for each edge, how its order of writes was inferred.
    fn report_cycle(
        &mut self,
        name: &str,
        cycle: &[Edge],
        remarks: &[Option<String>],
        describe: &Describe,
    ) {
        let index = |txn: TxnId| self.txns[txn as usize].index;
        let mut witness = format!(
            "each of these {} transactions must precede the next",
            cycle.len()
        );
        if cycle.iter().any(|edge| edge.basis != Basis::Observed) {
            witness += "; every other order of the writes also closes a cycle";
        }
        let mut dependencies = Vec::new();
        for (at, edge) in cycle.iter().enumerate() {
            let (from, to) = (index(edge.from), index(edge.to));
            let did = |txn| describe(txn, edge.key);
            let (kind, why) = match edge.kind {
                Kind::Ww => (
                    "ww",
                    format!(
                        "#{from} {}; #{to} wrote later: it {}",
                        did(edge.from),
                        did(edge.to)
                    ),
                ),
                Kind::Wr => (
                    "wr",
                    format!(
                        "#{from} {}; #{to} saw that: it {}",
                        did(edge.from),
                        did(edge.to)
                    ),
                ),
                Kind::Rw | Kind::Onward => (
                    "rw",
                    format!(
                        "#{from} {}, and so missed that #{to} {}",
                        did(edge.from),
                        did(edge.to)
                    ),
                ),
                Kind::Process => {
                    let txn = &self.txns[edge.from as usize];
                    let caller = crate::history::caller(txn.client, txn.process);
                    ("process", format!("{caller} ran them in that order"))
                }
                Kind::Realtime => ("realtime", format!("#{from} completed before #{to} began")),
            };
            let basis = match edge.basis {
                _ if let Some(Some(remark)) = remarks.get(at) => remark,
                Basis::Observed => "",
                Basis::Forced => " [order of writes inferred]",
                Basis::Supposed => " [order of writes supposed]",
            };
            let _ = write!(witness, "\n  #{from} -> #{to} ({kind}) {why}{basis}");
            dependencies.push(Dependency {
                kind: kind.into(),
                why: why + basis,
            });
        }
        let entries = cycle.iter().map(|edge| index(edge.from));
        self.findings.add_with(name, || Violation {
            cycle: dependencies,
            ..Violation::new(name, witness, entries)
        });
    }
}
