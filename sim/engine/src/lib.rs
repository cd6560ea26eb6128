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

/// What [`hash_bytes`] gives for the file's contents, which can be hundreds of megabytes.
pub fn hash_file(path: &std::path::Path) -> std::io::Result<u64> {
    let (mut file, mut buffer) = (std::fs::File::open(path)?, vec![0; 1 << 17]);
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    while let len @ 1.. = std::io::Read::read(&mut file, &mut buffer)? {
        hasher.update(&buffer[..len]);
    }
    Ok(hasher.digest())
}
