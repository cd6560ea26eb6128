//! All that a run records about itself: its evidence, steps, logs and failure.

mod answers;
mod goodput;
mod log;
mod losses;
mod record;
mod recording;
mod subscriber;
pub(crate) mod timeline;

pub(crate) use record::Journal;
