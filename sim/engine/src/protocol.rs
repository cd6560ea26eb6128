//! How a test binary is told what to do: by variables, or by `cargo seedbed`.
//!
//! The command finds claims by their labels in the executable, and starts one as a test with
//! [`SERVE`] set. That replies with [`PROTOCOL`] and its [`Claim`](crate::claim::Claim), and then
//! with the result of each [`Job`](crate::job::Job) that it reads. Each is one line of JSON.

use crate::executor::{Error, Result};

pub const SEED: &str = "SEEDBED_SEED";
pub const RUNS: &str = "SEEDBED_RUNS";
pub const REPLAY: &str = "SEEDBED_REPLAY";

/// The variable that names the claim which is to serve.
pub const SERVE: &str = "CARGO_SEEDBED_SERVE";
/// A label is this, and then the package, its folder, the claim's name and [`LABEL_END`], each
/// followed by a zero byte.
pub const LABEL_START: &str = "\0seedbed-claim\0";
/// The last field of the label of a claim that libtest runs.
pub const LABEL_END: &str = "test";
/// Sets a reply apart from whatever else a test prints.
pub const REPLY_START: &str = "seedbed-reply ";
/// Changes with anything that jobs and replies hold.
pub const PROTOCOL: u32 = 3;

/// One would be ignored, and something else be run than its writer meant.
pub fn refuse_mistyped_variables() -> Result {
    let mut names = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
    let is_mistyped = |name: &String| {
        name.to_uppercase().starts_with("SEEDBED_") && ![SEED, RUNS, REPLAY].contains(&&**name)
    };
    names.find(is_mistyped).map_or(Ok(()), |name| {
        Err(Error::BadInput(format!(
            "{name} is not one of Seedbed's variables, which are {SEED}, {RUNS} and {REPLAY}"
        )))
    })
}
