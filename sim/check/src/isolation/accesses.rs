//! Regroups the steps of all transactions by key.

use std::fmt::Debug;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::graph::TxnId;
use super::{Analysis, Halt};
use crate::op::{ListStep, Step};
use crate::report::brief;
use crate::{BadInput, History};

/// A step of either kind of transaction.
pub(super) trait TxnStep {
    type Key: Eq + Hash + Debug;
    type Value: Eq + Hash + Debug;
    /// What a read returns.
    type Seen: Debug;
    const WROTE: &str;

    /// The key, and the value if the step writes.
    fn parts(&self) -> (&Self::Key, Option<&Self::Value>);
    fn show(seen: &Self::Seen) -> String;
}

impl<K: Eq + Hash + Debug, V: Eq + Hash + Debug> TxnStep for ListStep<K, V> {
    type Key = K;
    type Value = V;
    type Seen = Vec<V>;
    const WROTE: &str = "appended";

    fn parts(&self) -> (&K, Option<&V>) {
        match self {
            Self::Read(key) => (key, None),
            Self::Append(key, value) => (key, Some(value)),
        }
    }

    fn show(seen: &Vec<V>) -> String {
        brief(seen)
    }
}

impl<K: Eq + Hash + Debug, V: Eq + Hash + Debug> TxnStep for Step<K, V> {
    type Key = K;
    type Value = V;
    type Seen = Option<V>;
    const WROTE: &str = "wrote";

    fn parts(&self) -> (&K, Option<&V>) {
        match self {
            Self::Read(key) => (key, None),
            Self::Write(key, value) => (key, Some(value)),
        }
    }

    fn show(seen: &Option<V>) -> String {
        seen.as_ref().map_or("no value".into(), brief)
    }
}

pub(super) type Transactions<S> = History<Vec<S>, Vec<<S as TxnStep>::Seen>>;

pub(super) enum Access<'a, S: TxnStep> {
    /// Only acknowledged transactions have reads.
    Read(TxnId, &'a S::Seen),
    Write(TxnId, &'a S::Value),
}

impl<S: TxnStep> Access<'_, S> {
    pub fn txn(&self) -> TxnId {
        let (Self::Read(txn, _) | Self::Write(txn, _)) = self;
        *txn
    }
}

pub(crate) fn check_result_count(
    index: usize,
    reads: usize,
    results: usize,
) -> Result<(), BadInput> {
    if reads == results {
        return Ok(());
    }
    let cause =
        format!("#{index} has {reads} reads but {results} results; return one for each read");
    Err(BadInput::new(cause, [index]))
}

/// The keys of a history, numbered as they first appear.
pub(super) struct Keys<'a, S: TxnStep> {
    history: &'a Transactions<S>,
    names: Vec<&'a S::Key>,
}

impl<'a, S: TxnStep> Keys<'a, S> {
    pub fn new(history: &'a Transactions<S>) -> Self {
        Self {
            history,
            names: Vec::new(),
        }
    }

    /// For each key, its accesses in the order of transactions and of steps.
    pub fn accesses(&mut self, analysis: &mut Analysis) -> Result<Vec<Vec<Access<'a, S>>>, Halt> {
        const BYTES_PER_STEP: usize = 64;
        let mut numbers = FxHashMap::default();
        let mut accesses: Vec<Vec<_>> = Vec::new();
        let mut steps = 0;
        for (entry, txn) in self.history.iter().zip(0..) {
            steps += entry.op.len() + 1;
            analysis.meter.spend(entry.op.len())?;
            analysis.meter.hold(steps * BYTES_PER_STEP)?;
            let results = entry.outcome.ok();
            if let Some(results) = results {
                let reads = entry.op.iter().filter(|step| step.parts().1.is_none());
                check_result_count(entry.index, reads.count(), results.len())?;
            }
            let mut results = results.into_iter().flatten();
            for (key, value) in entry.op.iter().map(S::parts) {
                let number = *numbers.entry(key).or_insert_with(|| {
                    self.names.push(key);
                    accesses.push(Vec::new());
                    accesses.len() - 1
                });
                accesses[number].extend(match value {
                    Some(value) => Some(Access::Write(txn, value)),
                    None => results.next().map(|seen| Access::Read(txn, seen)),
                });
            }
        }
        Ok(accesses)
    }

    /// What a transaction did to a key, in words.
    pub fn describe(&self, txn: TxnId, key: u32) -> String {
        let (entry, name) = (
            &self.history.entries[txn as usize],
            self.names[key as usize],
        );
        let mut results = entry.outcome.ok().into_iter().flatten();
        let steps = entry
            .op
            .iter()
            .map(S::parts)
            .filter_map(|(key, value)| match value {
                Some(value) => (key == name).then(|| format!("{} {}", S::WROTE, brief(value))),
                None => results
                    .next()
                    .filter(|_| key == name)
                    .map(|seen| format!("read {}", S::show(seen))),
            });
        format!(
            "{} at key {}",
            steps.take(8).collect::<Vec<_>>().join(" then "),
            brief(name)
        )
    }

    /// Fills `writes` with who wrote each value of one key. A failed write may be repeated.
    pub fn index_writes(
        &self,
        key: u32,
        accesses: &[Access<'a, S>],
        writes: &mut Writes<'a, S::Value>,
    ) -> Result<(), BadInput> {
        // Clearing costs the capacity, which one hot key may have made large.
        if writes.capacity() > 8 * accesses.len().max(32) {
            *writes = Writes::default();
        }
        writes.clear();
        for own in accesses.chunk_by(|one, other| one.txn() == other.txn()) {
            let entry = &self.history.entries[own[0].txn() as usize];
            let mut own = own
                .iter()
                .filter_map(|access| match access {
                    Access::Write(txn, value) => Some((*txn, *value)),
                    Access::Read(..) => None,
                })
                .peekable();
            let mut previous = None;
            while let Some((txn, value)) = own.next() {
                let failed = entry.outcome.is_failed();
                let write = Write {
                    txn,
                    failed,
                    previous,
                    last: own.peek().is_none(),
                    offset: None,
                };
                previous = Some(value);
                match writes.insert(value, write) {
                    Some(other) if other.failed => {}
                    Some(other) if failed => drop(writes.insert(value, other)),
                    Some(other) => {
                        let what = format!(
                            "{} at key {}",
                            brief(value),
                            brief(self.names[key as usize])
                        );
                        let first = self.history.entries[other.txn as usize].index;
                        return Err(BadInput::repeated(what, first, entry.index));
                    }
                    None => {}
                }
            }
        }
        Ok(())
    }
}

pub(super) type Writes<'a, V> = FxHashMap<&'a V, Write<'a, V>>;

pub(super) struct Write<'a, V> {
    pub txn: TxnId,
    pub failed: bool,
    /// What the same transaction wrote to the key just before.
    pub previous: Option<&'a V>,
    /// Whether it is the transaction's last write to the key.
    pub last: bool,
    /// Where a list has it, once that is known.
    pub offset: Option<usize>,
}

/// Anomalies of one read, as a name and an opening for the witness.
pub(super) mod anomaly {
    pub type Anomaly = (&'static str, &'static str);

    pub const GARBAGE: Anomaly = ("garbage-read", "a read returned a value that nobody wrote");
    pub const ABORTED: Anomaly = ("G1a", "a read saw the write of a failed transaction");
    pub const INTERMEDIATE: Anomaly = ("G1b", "a read saw another transaction half done");
    pub const FUTURE: Anomaly = ("future-read", "a transaction read what it only wrote later");
    pub const OWN_WRITES: Anomaly = ("internal", "a transaction did not read back its own writes");
    pub const FUZZY: Anomaly = (
        "internal",
        "a key changed between two reads of one transaction",
    );
    pub const DUPLICATE: Anomaly = ("duplicate-elements", "a list has an element twice");
    pub const FORKED: Anomaly = (
        "incompatible-order",
        "of two reads, neither is a prefix of the other",
    );
    pub const REORDERED: Anomaly = (
        "incompatible-order",
        "a list has an append without the one that its transaction made before",
    );
}
