//! The ledger's server.

use std::collections::{BTreeMap, BTreeSet};

use seedbed::Result;
use seedbed_probe::{always, background_work, reachable, sometimes};
use serde::{Deserialize, Serialize};

use crate::journal::Journal;

/// A mistake to plant in the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// The record that a transfer was seen is written after its posting, not with it.
    DedupNotAtomic,
    /// Compaction keeps the books, and not the records of what was seen.
    CompactionDropsDedup,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Transfer {
    /// Chosen by the client, and the same for each retry.
    pub(crate) id: u64,
    pub(crate) from: u8,
    pub(crate) to: u8,
    pub(crate) amount: i64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Post(Transfer),
    Audit,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Books {
    pub(crate) posted: Vec<u64>,
    pub(crate) balances: BTreeMap<u8, i64>,
}

impl Books {
    pub(crate) fn post(&mut self, transfer: &Transfer) {
        self.posted.push(transfer.id);
        *self.balances.entry(transfer.from).or_default() -= transfer.amount;
        *self.balances.entry(transfer.to).or_default() += transfer.amount;
    }
}

#[derive(Serialize, Deserialize)]
enum Record {
    Posting(Transfer),
    Seen(u64),
    Snapshot(Books),
}

#[derive(Default)]
struct State {
    books: Books,
    seen: BTreeSet<u64>,
}

impl State {
    fn apply(&mut self, record: Record) {
        match record {
            Record::Posting(transfer) => self.books.post(&transfer),
            Record::Seen(id) => drop(self.seen.insert(id)),
            Record::Snapshot(books) => self.books = books,
        }
        always!(
            self.books.balances.values().sum::<i64>() == 0,
            "the books balance"
        );
    }
}

struct Ledger {
    state: State,
    journal: Journal,
    compact_after: usize,
    bug: Option<Bug>,
}

impl Ledger {
    async fn post(&mut self, transfer: Transfer) -> Result {
        let is_repeat = self.state.seen.contains(&transfer.id);
        sometimes!(is_repeat, "a posted transfer is retried");
        if is_repeat {
            return Ok(());
        }
        let seen = Record::Seen(transfer.id);
        let records = [Record::Posting(transfer), seen];
        let batch_size = if self.bug == Some(Bug::DedupNotAtomic) {
            1
        } else {
            2
        };
        for batch in records.chunks(batch_size) {
            self.journal.append(batch).await?;
        }
        records
            .into_iter()
            .for_each(|record| self.state.apply(record));
        if self.journal.batches > self.compact_after {
            self.compact().await?;
        }
        Ok(())
    }

    async fn compact(&mut self) -> Result {
        let _work = background_work("compaction");
        let mut records = vec![Record::Snapshot(self.state.books.clone())];
        if self.bug != Some(Bug::CompactionDropsDedup) {
            records.extend(self.state.seen.iter().copied().map(Record::Seen));
        }
        self.journal.replace(&records).await?;
        reachable!("the journal is compacted");
        Ok(())
    }
}

/// Only an audit is answered with the books.
pub(crate) async fn serve(compact_after: usize, bug: Option<Bug>) -> Result {
    let (journal, records) = Journal::recover().await?;
    let mut ledger = Ledger {
        state: State::default(),
        journal,
        compact_after,
        bug,
    };
    records
        .into_iter()
        .for_each(|record| ledger.state.apply(record));
    datagram_rpc::serve(async |request| match request {
        Request::Post(transfer) => ledger.post(transfer).await.map(|()| None),
        Request::Audit => Ok(Some(ledger.state.books.clone())),
    })
    .await
}
