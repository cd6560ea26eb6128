//! The two ways to run a plan in this executable: in a forked process, or on a plain thread.

mod build;
#[cfg(all(
    feature = "linux",
    target_os = "linux",
    target_arch = "x86_64",
    target_env = "gnu"
))]
#[path = "forked.rs"]
mod chosen;
#[cfg(not(all(
    feature = "linux",
    target_os = "linux",
    target_arch = "x86_64",
    target_env = "gnu"
)))]
#[path = "threaded.rs"]
mod chosen;
#[cfg(all(
    feature = "linux",
    target_os = "linux",
    target_arch = "x86_64",
    target_env = "gnu"
))]
mod deadlock;
#[cfg(all(
    feature = "linux",
    target_os = "linux",
    target_arch = "x86_64",
    target_env = "gnu"
))]
mod prepare;

pub(crate) use chosen::of;
