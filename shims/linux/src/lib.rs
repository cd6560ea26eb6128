//! What each Linux system call means, in terms of the Seedbed kernel.
//!
//! **Internal.** Depend on `seedbed` instead: this interface changes without notice.
//!
//! A host runs a program's code and catches its calls. It keeps one [`System`] for the run, a
//! [`Process`] and a [`Thread`] for each of the program's, and hands each [`Call`] to [`serve`].
//! This crate reaches back through [`Guest`] and [`Host`], and for a separate executable
//! through [`Program`].
//!
//! It has no statics, as a host may give each process its own copy of them.
#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

mod abi;
mod call;
mod courier;
mod cycles;
mod delivery;
mod descriptor;
mod family;
mod frame;
mod futex;
mod guest;
mod host;
mod io;
mod mapping;
mod pending;
mod process;
mod process_files;
mod program;
mod resolver;
mod shared_memory;
mod signal;
mod stop;
mod syscall;
mod system_files;
mod timekeeper;
mod wait;

pub use abi::{PAGE, Registers, USER};
pub use call::{Call, Caller, NO_PROCESSES, call_name, refusal};
pub use courier::carry_signals;
pub use cycles::next_cycles;
pub use guest::{Answer, End, Guest};
pub use host::{Host, Pages};
pub use mapping::without;
pub use process::{Process, System, Thread};
pub use program::{Launch, Program, Shown};
pub use resolver::start_resolver;
pub use stop::{before_resuming, handles_fault, raise_fault, serve_program, wait_in_spin};
pub use syscall::address::encode as encode_address;
pub use syscall::exec::execute;
pub use syscall::table::{is_on_memory, serve};
pub use system_files::{environment, system_files};
pub use wait::Wait;

/// The folder that a backtrace names for this crate's files.
pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
