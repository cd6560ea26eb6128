//! A set of numbers in a write-ahead log, which is now and then folded into a snapshot.

use std::collections::BTreeSet;
use std::time::Duration;

use datagram_rpc::call;
use seedbed::check::NoLostAck;
use seedbed::check::workload::unique;
use seedbed::fs::{self, File, OpenOptions};
use seedbed::{Faults, Outcome, Policy, Result, Sim};
use seedbed_probe::reachable;
use tokio::io::AsyncWriteExt;

use super::sync;

/// Not a divisor of a sector, so that some records can be torn.
const RECORD: usize = 400;

#[derive(Clone, Copy, PartialEq)]
pub enum Bug {
    RenameBeforeSync,
    NoDirectorySync,
    SyncRetried,
    ShortWriteIgnored,
    TornTailKept,
    RecoveryNotSynced,
    RepairInPlace,
}

fn encode<'a>(numbers: impl IntoIterator<Item = &'a u64>) -> Vec<u8> {
    numbers
        .into_iter()
        .flat_map(|number| (!number).to_le_bytes().repeat(RECORD / 8))
        .collect()
}

/// The records up to the first that is damaged.
fn decode(bytes: &[u8]) -> Vec<u64> {
    let whole = |record: &[u8]| {
        let number = !u64::from_le_bytes(*record.first_chunk()?);
        (number != u64::MAX && record == encode([&number])).then_some(number)
    };
    bytes.chunks(RECORD).map_while(whole).collect()
}

struct Store {
    numbers: BTreeSet<u64>,
    log: File,
    logged: usize,
    bug: Option<Bug>,
}

impl Store {
    async fn recover(bug: Option<Bug>) -> Result<Self> {
        let bytes = fs::read("/log").await?;
        let logged = decode(&bytes);
        let mut numbers = BTreeSet::from_iter(decode(&fs::read("/snapshot").await?));
        numbers.extend(&logged);
        let log = OpenOptions::new().append(true).open("/log").await?;
        let mut store = Self {
            numbers,
            log,
            logged: logged.len(),
            bug,
        };
        if logged.len() * RECORD < bytes.len() {
            reachable!("the log has a torn tail");
            match bug {
                Some(Bug::TornTailKept) => {}
                Some(Bug::RepairInPlace) => fs::write("/log", encode(&logged)).await?,
                _ => store.log.set_len((logged.len() * RECORD) as u64).await?,
            }
        }
        // After a kill, or a sync that failed, the last record may be in the page cache alone.
        let mut file = OpenOptions::new().write(true).open("/log").await?;
        file.write_all(&encode(&logged)).await?;
        file.flush().await?;
        if bug != Some(Bug::RecoveryNotSynced) {
            store.sync_log().await?;
        }
        sync("/").await?;
        Ok(store)
    }

    async fn sync_log(&mut self) -> Result {
        self.log.flush().await?;
        match self.log.sync_data().await {
            Err(_) if self.bug == Some(Bug::SyncRetried) => Ok(self.log.sync_data().await?),
            result => Ok(result?),
        }
    }

    async fn add(&mut self, number: u64) -> Result {
        if !self.numbers.insert(number) {
            return Ok(());
        }
        let record = encode([&number]);
        if self.bug == Some(Bug::ShortWriteIgnored) {
            // tokio's `write` takes the whole buffer, and std's does not.
            let mut log = std::fs::File::options().append(true).open("/log")?;
            let _written = std::io::Write::write(&mut log, &record)?;
        } else {
            self.log.write_all(&record).await?;
        }
        self.logged += 1;
        self.sync_log().await
    }

    async fn fold(&mut self) -> Result {
        fs::write("/snapshot.new", encode(&self.numbers)).await?;
        if self.bug != Some(Bug::RenameBeforeSync) {
            sync("/snapshot.new").await?;
        }
        fs::rename("/snapshot.new", "/snapshot").await?;
        if self.bug != Some(Bug::NoDirectorySync) {
            sync("/").await?;
        }
        sync("/snapshot").await?;
        self.log.set_len(0).await?;
        self.logged = 0;
        self.sync_log().await
    }
}

async fn serve(fold_after: usize, bug: Option<Bug>) -> Result {
    let mut store = Store::recover(bug).await?;
    datagram_rpc::serve(async |request: Option<u64>| {
        let Some(number) = request else {
            return Ok(Some(store.numbers.clone()));
        };
        store.add(number).await?;
        if store.logged >= fold_after {
            store.fold().await?;
        }
        Ok(None)
    })
    .await
}

pub async fn claim(sim: Sim, bug: Option<Bug>) -> Result {
    let fold_after = sim.setting("fold after", [1_000, 10, 2]);
    let node = sim
        .node("store")
        .file("/log", "")
        .file("/snapshot", "")
        .on_error(Policy::Restart);
    let node = node
        .task(async move |_| serve(fold_after, bug).await)
        .start()
        .await?;
    let history = sim
        .workload(unique())
        .operations(40)
        .timeout(Duration::from_millis(300))
        .retry_unknown(3)
        .faults(
            Faults::on(node)
                .kills()
                .power_loss()
                .failed_syncs()
                .short_writes()
                .partitions(),
        )
        .run(async |_, number| call::<()>("store", &number).await.map(Outcome::Ok))
        .await?;
    let settled = sim
        .quiesce(node, async |_| call::<Vec<u64>>("store", &()).await)
        .await?;
    settled.check(&history, NoLostAck)
}
