//! Runs a separate executable under ptrace, and hands its system calls to `seedbed-linux`.
//!
//! **Internal.** Depend on `seedbed` instead: this interface changes without notice.
//!
//! Each address space of a guest is one real process with one real thread, which makes no system
//! call of its own. A guest's thread is a set of registers that takes turns on it, and a task of the
//! kernel's. `docs/architecture.md` tells the whole story.
//!
//! It has no statics, as the process that it runs in may swap them.
#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

mod affinity;
mod cache;
mod context;
mod coroutine;
mod embedder;
mod host;
mod inspect;
mod installed;
mod instruction;
mod load;
mod memory;
mod prepared;
mod programs;
mod space;
mod spawn;
mod spin;
mod symbol;
mod thread;
mod tracee;
mod turn;
mod vdso;

pub use embedder::{Embedder, Ending, Limits};
pub use prepared::Prepared;
pub use programs::{Command, Programs};
