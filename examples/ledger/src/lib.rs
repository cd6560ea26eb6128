//! A ledger that must post each transfer exactly once, however often a client retries it.

mod journal;
mod promise;
mod service;

pub use promise::posts_each_transfer_once;
pub use service::Bug;
