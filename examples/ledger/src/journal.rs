//! The ledger's one file: a line of JSON for each batch of records, which thus survives whole or
//! not at all.

use seedbed::Result;
use seedbed::fs::{self, File, OpenOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;

const PATH: &str = "/journal";
const REPLACEMENT: &str = "/journal.new";

pub(crate) struct Journal {
    file: File,
    pub(crate) batches: usize,
}

impl Journal {
    /// Opens it, and gives the records that survived.
    pub(crate) async fn recover<T: DeserializeOwned>() -> Result<(Self, Vec<T>)> {
        let file = OpenOptions::new()
            .create(true)
            .append(true)
            .open(PATH)
            .await?;
        let (mut records, mut batches, mut whole) = (Vec::new(), 0, 0);
        for line in fs::read(PATH).await?.split_inclusive(|byte| *byte == b'\n') {
            match serde_json::from_slice::<Vec<T>>(line) {
                Ok(batch) if line.ends_with(b"\n") => records.extend(batch),
                _ => break,
            }
            (batches, whole) = (batches + 1, whole + line.len());
        }
        // What a killed process wrote may be only in the page cache.
        file.set_len(whole as u64).await?;
        file.sync_all().await?;
        File::open("/").await?.sync_all().await?;
        Ok((Self { file, batches }, records))
    }

    pub(crate) async fn append(&mut self, batch: &[impl Serialize]) -> Result {
        let line = serde_json::to_string(batch)? + "\n";
        self.file.write_all(line.as_bytes()).await?;
        self.file.flush().await?;
        self.file.sync_data().await?;
        self.batches += 1;
        Ok(())
    }

    /// Puts one batch in the place of all.
    pub(crate) async fn replace(&mut self, batch: &[impl Serialize]) -> Result {
        let file = File::create(REPLACEMENT).await?;
        *self = Self { file, batches: 0 };
        self.append(batch).await?;
        fs::rename(REPLACEMENT, PATH).await?;
        Ok(File::open("/").await?.sync_all().await?)
    }
}
