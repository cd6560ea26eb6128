//! Assertions, coverage marks and fault points to leave in production code.
//!
//! They act only inside a Seedbed run. Anywhere else each is one load and one branch, and its
//! arguments are not evaluated. This crate has no dependencies.
//!
//! ```
//! use seedbed_probe::{always, background_work, buggify, reachable, sometimes, state};
//!
//! fn compact(log: &mut Vec<u64>) {
//!     let _work = background_work("compaction");
//!     if buggify!("compaction is skipped") {
//!         return;
//!     }
//!     sometimes!(log.len() > 100, "a long log is compacted");
//!     log.dedup();
//!     always!(log.is_sorted(), "the log is in order", "it is {log:?}");
//!     state!("log length", log.len());
//!     reachable!("a compaction ends");
//! }
//!
//! // Outside a run nothing fires, and nothing fails.
//! let mut log = vec![2, 2, 1];
//! compact(&mut log);
//! assert_eq!(log, [2, 1]);
//! ```

mod background;
mod hook;
mod macros;

pub use background::{BackgroundWork, background_work};

/// For the macros and the simulator alone.
#[doc(hidden)]
pub mod __private {
    pub use crate::hook::{Simulator, Site, install, simulator};
}
