//! Simulated machines.

pub(crate) mod files;
mod furnish;
pub(crate) mod handle;
pub(crate) mod machine;
pub(crate) mod nodes;
mod ready;
pub(crate) mod recipe;
pub(crate) mod spec;
pub(crate) mod target;

pub(crate) use files::{copy_from_host, list_files, read_file, write_file};
pub(crate) use ready::{become_ready, wait_until_ready};
