//! The rewrite, which keeps a file for each key and writes only what changed.

use std::collections::BTreeMap;

use seedbed::{Result, fs};

use crate::Request;

/// What the rewrite puts in the file of a deleted key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tombstone {
    /// Nothing: the bug, as an empty value then reads back as deleted.
    Empty,
    /// A byte that no text has.
    NotText,
}

pub(crate) async fn serve(tombstone: Tombstone) -> Result {
    let tombstone: &[u8] = match tombstone {
        Tombstone::Empty => &[],
        Tombstone::NotText => &[0xff],
    };
    let mut values: BTreeMap<u8, String> = BTreeMap::new();
    fs::create_dir_all("/keys").await?;
    let mut files = fs::read_dir("/keys").await?;
    while let Some(file) = files.next_entry().await? {
        let bytes = fs::read(file.path()).await?;
        if bytes != tombstone {
            values.insert(
                file.file_name().to_string_lossy().parse()?,
                String::from_utf8(bytes)?,
            );
        }
    }
    datagram_rpc::serve(async |request| {
        Ok(match request {
            Request::Get(key) => values.get(&key).cloned(),
            Request::Put(key, value) => {
                fs::write(format!("/keys/{key}"), &value).await?;
                values.insert(key, value)
            }
            Request::Delete(key) => {
                fs::write(format!("/keys/{key}"), tombstone).await?;
                values.remove(&key)
            }
        })
    })
    .await
}
