//! Switching threads between system calls: at locks, atomics, loads, stores and spin loops.
//!
//! The executable is decoded once for all workers, into a table of sites. The harness arms a few
//! of them in a run, and says at each pass whether to hold the thread. None of this begins before
//! some process has started a second thread.

mod breakpoint;
mod decode;
mod hooks;
mod owner;
mod pause;
mod pure_loop;
mod resume;
mod running;
mod site;
mod table;
mod table_memory;
mod update;

pub use breakpoint::{arm_site, disarm_site, unwatch_sites, watch_sites};
pub use hooks::{SwitchHooks, held_callers, observe_switches, pass_at_call, watch_calls};
pub(crate) use hooks::{at_call, before_turn, note_second_thread};
pub(crate) use owner::is_programs;
pub use pause::has_spinner;
pub(crate) use running::note_call;
pub use table::{SiteGroup, Sites};
pub(crate) use table_memory::{reserve, table_file};
