//! The old store, which writes everything out after each request.

use std::collections::BTreeMap;

use seedbed::{Result, fs};

use crate::Request;

pub(crate) async fn serve() -> Result {
    let mut values: BTreeMap<u8, String> = BTreeMap::new();
    if fs::try_exists("/values").await? {
        values = serde_json::from_slice(&fs::read("/values").await?)?;
    }
    datagram_rpc::serve(async |request| {
        let before = match request {
            Request::Get(key) => values.get(&key).cloned(),
            Request::Put(key, value) => values.insert(key, value),
            Request::Delete(key) => values.remove(&key),
        };
        fs::write("/values", serde_json::to_vec(&values)?).await?;
        Ok(before)
    })
    .await
}
