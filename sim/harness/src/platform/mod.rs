//! What differs with and without the Linux shim. Both modules have the same interface.

#[cfg(all(
    feature = "linux",
    target_os = "linux",
    target_arch = "x86_64",
    target_env = "gnu"
))]
#[path = "linux.rs"]
mod chosen;
#[cfg(not(all(
    feature = "linux",
    target_os = "linux",
    target_arch = "x86_64",
    target_env = "gnu"
)))]
#[path = "portable.rs"]
mod chosen;

pub(crate) use chosen::{
    HAS_SHIM, aside, before_reading, before_stop, execute, offer_switch, on_host, probe_names,
    spawn_thread, start_process, uncontrolled, use_side_heap,
};
