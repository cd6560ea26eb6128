//! System calls: one table, and a file of handlers for each family.

pub(crate) mod address;
mod child;
mod clone;
mod descriptor;
mod entropy;
pub(crate) mod exec;
mod file;
mod futex;
mod identity;
mod io;
mod limit;
mod lock;
mod memory;
mod message;
mod name;
mod path;
mod poll;
mod priority;
mod segment;
mod signal;
mod socket;
mod socket_option;
mod status;
pub(crate) mod table;
mod thread;
mod time;
mod timer;
