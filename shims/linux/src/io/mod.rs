//! Moving bytes between a guest and what it has open, and waiting for that.

pub(crate) mod file;
pub(crate) mod ready;
pub(crate) mod rights;
pub(crate) mod socket;
