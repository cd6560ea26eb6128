//! What a power loss took from a disk, as data.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One file or directory that is not as its program had left it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loss {
    pub time: Duration,
    pub node: String,
    pub path: String,
    pub harm: Harm,
    /// When the file was last synced in this run, or its directory if the harm is to its name.
    pub last_sync: Option<Duration>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Harm {
    /// The name leads nowhere.
    Vanished,
    /// The name had been removed, and is there again.
    Returned,
    /// The name leads to the file that had it before.
    Reverted,
    Data {
        /// The bytes that no longer read as they did.
        lost: Vec<Range<u64>>,
        /// Before and after.
        sizes: [u64; 2],
        /// Whether some of what was not synced has survived.
        is_torn: bool,
    },
}
