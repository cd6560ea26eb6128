//! The storage engines, with their default settings and their most durable commit.

use std::path::Path;

use anyhow::Result;
use fjall::{KeyspaceCreateOptions, PersistMode};
use redb::{ReadableDatabase, ReadableTable, TableDefinition};
use serde::{Deserialize, Serialize};

/// Values of these sizes, to be written together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Batch {
    pub id: u32,
    pub sizes: Vec<usize>,
}

type Record = (Vec<u8>, Vec<u8>);

impl Batch {
    /// A key is the batch as JSON, and then a byte for the place in it. Values do not compress.
    fn records(&self) -> impl Iterator<Item = Record> {
        let name = serde_json::json!(self).to_string();
        self.sizes.iter().zip(0..).map(move |(size, place)| {
            let mut value = vec![0; *size];
            fastrand::Rng::with_seed(u64::from(self.id) + u64::from(place)).fill(&mut value);
            ([name.as_bytes(), &[place]].concat(), value)
        })
    }

    /// The batches that are whole among `records`, which come in the order of their keys.
    fn gather(records: &[Record]) -> Vec<Self> {
        let name = |(key, _): &Record| serde_json::from_slice::<Self>(key.split_last()?.1).ok();
        let whole = |records: &[Record]| {
            name(&records[0]).filter(|batch| batch.records().eq(records.iter().cloned()))
        };
        let batches = records.chunk_by(|one, next| name(one) == name(next));
        batches.filter_map(whole).collect()
    }
}

pub trait Engine: Sized + Sync + 'static {
    fn open(path: &Path) -> Result<Self>;
    fn write(&self, batch: &Batch) -> Result<()>;
    fn list(&self) -> Result<Vec<Batch>>;
}

pub struct Redb(redb::Database);

const TABLE: TableDefinition<&[u8], &[u8]> = TableDefinition::new("records");

impl Engine for Redb {
    fn open(path: &Path) -> Result<Self> {
        let engine = Self(redb::Database::create(path)?);
        let transaction = engine.0.begin_write()?;
        transaction.open_table(TABLE)?;
        transaction.commit()?;
        Ok(engine)
    }

    fn write(&self, batch: &Batch) -> Result<()> {
        let transaction = self.0.begin_write()?;
        let mut table = transaction.open_table(TABLE)?;
        for (key, value) in batch.records() {
            table.insert(&*key, &*value)?;
        }
        drop(table);
        Ok(transaction.commit()?)
    }

    fn list(&self) -> Result<Vec<Batch>> {
        let mut records = Vec::new();
        for record in self.0.begin_read()?.open_table(TABLE)?.iter()? {
            let (key, value) = record?;
            records.push((key.value().to_vec(), value.value().to_vec()));
        }
        Ok(Batch::gather(&records))
    }
}

pub struct Fjall(fjall::Database, fjall::Keyspace);

impl Engine for Fjall {
    fn open(path: &Path) -> Result<Self> {
        let database = fjall::Database::builder(path).open()?;
        let keyspace = database.keyspace("records", KeyspaceCreateOptions::default)?;
        Ok(Self(database, keyspace))
    }

    fn write(&self, batch: &Batch) -> Result<()> {
        let mut writes = self.0.batch().durability(Some(PersistMode::SyncAll));
        for (key, value) in batch.records() {
            writes.insert(&self.1, key, value);
        }
        Ok(writes.commit()?)
    }

    fn list(&self) -> Result<Vec<Batch>> {
        let mut records = Vec::new();
        for record in self.1.iter() {
            let (key, value) = record.into_inner()?;
            records.push((key.to_vec(), value.to_vec()));
        }
        Ok(Batch::gather(&records))
    }
}
