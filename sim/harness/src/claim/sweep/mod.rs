//! The test binary's side of `cargo seedbed`, and the words in which the two talk.
//!
//! The command finds claims by their labels in the executable. It starts one as a test, with
//! [`SERVE`] set, and the claim then answers requests in place of running by itself.

mod causes;
mod grounds;
mod inevitable;
mod investigate;
mod pinned;
pub(super) mod serve;
mod story;
mod wire;

pub use super::command::quoted;
pub use super::tally::ENDS_SEARCH;
pub use crate::run::evidence::count;
pub use grounds::{Facts, Grounds};
pub use seedbed_kernel::hash_bytes;
pub use story::Story;
pub use wire::{
    Bounds, Cause, FLAKY, Finding, Inquiry, LABEL_END, LABEL_START, OwnSearch, PROTOCOL, PULSE,
    Profile, REPLY_START, Ran, Reply, Request, SERVE, Start, Symptom,
};
