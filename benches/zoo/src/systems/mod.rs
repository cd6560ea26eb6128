//! Small systems with switches that plant bugs. All the bugs of one system meet the same workload
//! and faults, and none reads the seed.

pub mod commit;
pub mod lease;
pub mod migration;
pub mod paxos;
pub mod replication;
pub mod tasks;
pub mod threads;
pub mod wal;

use std::io::ErrorKind;

use seedbed::Result;
use seedbed::check::Invariant;
use seedbed::fs::{self, File};
use serde::Serialize;
use serde::de::DeserializeOwned;

async fn sync(path: &str) -> Result {
    Ok(File::open(path).await?.sync_all().await?)
}

/// Replaces the node's one durable value, atomically.
async fn save(value: &impl Serialize) -> Result {
    fs::write("/state.new", serde_json::to_vec(value)?).await?;
    sync("/state.new").await?;
    fs::rename("/state.new", "/state").await?;
    sync("/").await
}

async fn load<T: DeserializeOwned + Default>() -> Result<T> {
    sync("/").await?;
    match fs::read("/state").await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        bytes => Ok(serde_json::from_slice(&bytes?)?),
    }
}

/// For operations that judge themselves, and return whether all was well.
fn all_true<Op>(name: &'static str) -> Invariant<Op, bool> {
    Invariant::of_results(name, |_, held: &bool| {
        held.then_some(()).ok_or_else(|| "it did not hold".into())
    })
}
