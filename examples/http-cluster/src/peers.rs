//! The other nodes: copying new numbers to them, and fetching those that were missed.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Client;
use tokio::task::JoinSet;

use crate::store::Store;

const PATIENCE: Duration = Duration::from_millis(500);
const CATCH_UP_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Peers {
    client: Client,
    addresses: Arc<[String]>,
}

impl Peers {
    pub fn new(addresses: Vec<String>) -> reqwest::Result<Self> {
        Ok(Self {
            client: Client::builder().timeout(PATIENCE).build()?,
            addresses: addresses.into(),
        })
    }

    /// Says whether enough peers stored `number` to make a majority with this node.
    pub async fn copy_to_a_majority(&self, number: u32) -> bool {
        let copy = |address| {
            let url = format!("http://{address}/copies/{number}");
            self.client.put(url).send()
        };
        let mut copies: JoinSet<_> = self.addresses.iter().map(copy).collect();
        let mut needed = self.addresses.len().div_ceil(2);
        while needed > 0
            && let Some(answer) = copies.join_next().await
        {
            needed -= usize::from(matches!(answer, Ok(Ok(reply)) if reply.status().is_success()));
        }
        copies.detach_all();
        needed == 0
    }

    pub async fn keep_catching_up(self, store: Store) {
        loop {
            tokio::time::sleep(CATCH_UP_EVERY).await;
            for address in self.addresses.iter() {
                if let Err(error) = self.catch_up_with(address, &store).await {
                    tracing::warn!("cannot catch up with {address}: {error:#}");
                }
            }
        }
    }

    async fn catch_up_with(&self, address: &str, store: &Store) -> anyhow::Result<()> {
        let reply = self.client.get(format!("http://{address}/numbers")).send();
        let numbers = reply.await?.error_for_status()?.json().await?;
        store.insert(numbers).await
    }
}
