//! Runs a `main` that is linked into the test, and hands its system calls to `seedbed-linux`.
//!
//! **Internal.** Depend on `seedbed` instead: this interface changes without notice.
//!
//! A test starts a [`Worker`], which forks once for each run. The child calls [`isolate`], and from
//! then on has one OS thread, on which every simulated thread is a coroutine. In any other process
//! the hooks pass straight through. `docs/architecture.md` tells the whole story.
#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

#[cfg(target_feature = "crt-static")]
compile_error!(
    "Seedbed's Linux shim stands in front of a shared glibc, so it cannot be built with \
     `-C target-feature=+crt-static`. Build the tests without that flag, or depend on seedbed \
     with `default-features = false`"
);

mod arena;
mod aside;
mod block;
mod callers;
mod captures;
mod coroutine;
mod crash;
mod deadlock;
mod exit;
mod fatal;
mod footprint;
mod gate;
mod globals;
mod guest;
mod hardware;
mod heap;
mod host;
mod host_limits;
mod image;
mod isolate;
mod limits;
mod lock_holders;
mod memory;
mod memory_file;
mod own_file;
mod probe_sites;
mod process;
mod program;
mod raw;
mod raw_call;
mod reclaim;
mod state;
mod switch;
mod symbol;
mod thread;
mod trap;
mod wait;
mod watchdog;
mod worker;

pub use aside::{aside, on_host, untrapped, use_side_heap};
pub use callers::{Frame, callers, fatal_callers};
pub use captures::vet_captures;
pub use crash::as_own;
pub use deadlock::{Deadlocked, awaited_locks, deadlocked};
pub use fatal::{Fatal, Hooks, end_run};
pub use gate::offer_switch;
pub use globals::{is_isolated, unswitched};
pub use host::{host, system};
pub use isolate::{attach, isolate, lacked, uncontrolled};
pub use limits::Limits;
pub use lock_holders::watch_locks;
pub use probe_sites::probe_sites;
pub use process::{Launch, before_reading, before_stop, start_process};
pub use seedbed_linux::Wait;
pub use switch::{
    SiteGroup, Sites, SwitchHooks, arm_site, disarm_site, has_spinner, held_callers,
    observe_switches, pass_at_call, unwatch_sites, watch_calls, watch_sites,
};
pub use thread::spawn_thread;
pub use wait::{BlockedThread, Holder, Primitive, blocked_threads};
pub use watchdog::set_limits;
pub use worker::{Worker, WorkerError, reply};
