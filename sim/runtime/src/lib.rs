//! An async front on the Seedbed kernel, with tokio's names and signatures.
//!
//! **Internal.** Use these modules through `seedbed` or `seedbed-tokio`.

pub mod fs;
pub mod net;
mod path;
pub mod runtime;
pub mod signal;
pub mod task;
pub mod time;
