//! Decides every verdict: of a test, a replay and a sweep.
//!
//! **Internal.** Depend on `seedbed` instead: this interface changes without notice.
//!
//! It knows plans and results, and nothing of what happens inside a run. It prints nothing.
//!
//! ```text
//! search -> plan -> executor -> result -> tally -> minimize -> confirm -> verdict -> text
//! ```

pub mod claim;
pub mod confirm;
pub mod dice;
pub mod difference;
pub mod doubt;
pub mod evidence;
pub mod executor;
pub mod failure;
pub mod finding;
pub mod job;
pub mod judge;
pub mod loss;
pub mod minimize;
pub mod plan;
pub mod protocol;
mod relog;
pub mod repro;
pub mod result;
pub mod runner;
pub mod search;
pub mod tally;
pub mod text;
pub mod timeline;
pub mod verdict;

pub use xxhash_rust::xxh3::xxh3_64 as hash_bytes;
