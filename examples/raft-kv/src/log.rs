//! The Raft log on disk: checksummed records in one file that only grows.

use protobuf::Message as _;
use raft::eraftpb::{Entry, HardState};
use raft::storage::MemStorage;
use seedbed::fs::{File, OpenOptions};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use xxhash_rust::xxh3::xxh3_64;

const PATH: &str = "/raft.log";

#[derive(Serialize, Deserialize)]
enum Record {
    Entry(Vec<u8>),
    State { term: u64, vote: u64, commit: u64 },
}

pub struct Log {
    file: File,
    has_unsynced: bool,
}

/// The first record and what follows it, unless it is torn.
fn split_record(bytes: &[u8]) -> Option<(Record, &[u8])> {
    let ((checksum, body), rest) = postcard::take_from_bytes::<(u64, &[u8])>(bytes).ok()?;
    (checksum == xxh3_64(body)).then_some((postcard::from_bytes(body).ok()?, rest))
}

impl Log {
    /// Opens the log, and replays it into `storage`.
    pub async fn recover(storage: &MemStorage) -> seedbed::Result<Self> {
        let mut file = OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .open(PATH)
            .await?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).await?;
        let mut rest = &bytes[..];
        while let Some((record, after)) = split_record(rest) {
            match record {
                Record::Entry(entry) => storage.wl().append(&[Entry::parse_from_bytes(&entry)?])?,
                Record::State { term, vote, commit } => storage.wl().set_hardstate(HardState {
                    term,
                    vote,
                    commit,
                    ..HardState::default()
                }),
            }
            rest = after;
        }
        // What was read may so far be only in the page cache, and so may the file's name.
        file.set_len((bytes.len() - rest.len()) as u64).await?;
        file.sync_all().await?;
        File::open("/").await?.sync_all().await?;
        Ok(Self {
            file,
            has_unsynced: false,
        })
    }

    pub async fn append(
        &mut self,
        entries: &[Entry],
        state: Option<&HardState>,
    ) -> seedbed::Result {
        let entries = entries
            .iter()
            .map(|entry| entry.write_to_bytes().map(Record::Entry));
        let state = state.map(
            |&HardState {
                 term, vote, commit, ..
             }| Ok(Record::State { term, vote, commit }),
        );
        let mut bytes = Vec::new();
        for record in entries.chain(state) {
            let body = postcard::to_stdvec(&record?)?;
            bytes.extend(postcard::to_stdvec(&(xxh3_64(&body), body))?);
        }
        if !bytes.is_empty() {
            self.file.write_all(&bytes).await?;
            self.file.flush().await?;
            self.has_unsynced = true;
        }
        Ok(())
    }

    pub async fn sync(&mut self) -> seedbed::Result {
        if std::mem::take(&mut self.has_unsynced) {
            self.file.sync_data().await?;
        }
        Ok(())
    }
}
