//! A replicated key-value store on the `raft` crate, written against Seedbed's sockets and files,
//! and the promise that it is tested for.

mod ballots;
mod client;
mod log;
mod logger;
mod promise;
mod replica;
mod wire;

pub use promise::store_keeps_its_promises;
pub use replica::Bug;
