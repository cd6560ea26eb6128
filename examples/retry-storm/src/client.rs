//! The client library, shared by all requests.

use std::cell::Cell;
use std::time::{Duration, SystemTime};

use seedbed::time::{sleep, timeout};

use crate::Retries;

const ATTEMPTS: u32 = 4;
const ATTEMPT_TIMEOUT: Duration = Duration::from_millis(400);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
/// A success earns one token, and a retry costs this many.
const RETRY_PRICE: u32 = 10;
const MOST_TOKENS: u32 = 50;

pub(crate) struct Client {
    retries: Retries,
    tokens: Cell<u32>,
}

impl Client {
    pub(crate) fn new(retries: Retries) -> Self {
        Self {
            retries,
            tokens: MOST_TOKENS.into(),
        }
    }

    /// Whether some attempt was served.
    pub(crate) async fn request(&self) -> bool {
        for attempt in 0..ATTEMPTS {
            let deadline = SystemTime::now() + ATTEMPT_TIMEOUT;
            if let Ok(Ok(true)) =
                timeout(ATTEMPT_TIMEOUT, datagram_rpc::call("service", &deadline)).await
            {
                self.tokens.update(|tokens| MOST_TOKENS.min(tokens + 1));
                return true;
            }
            if self.retries == Retries::Careful {
                let Some(left) = self.tokens.get().checked_sub(RETRY_PRICE) else {
                    break;
                };
                self.tokens.set(left);
                sleep(rand::random_range(
                    Duration::ZERO..FIRST_BACKOFF * 2u32.pow(attempt),
                ))
                .await;
            }
        }
        false
    }
}
