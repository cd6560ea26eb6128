//! Work that a system does on its own.

use crate::hook::simulator;

/// Made by [`background_work`]. The work is pending until this is dropped, or its node dies.
#[derive(Debug)]
#[must_use = "the work counts as done as soon as this is dropped"]
pub struct BackgroundWork(Option<u64>);

/// Declares work, such as a compaction or a queued retry, that `quiesce` must wait for.
#[inline]
pub fn background_work(name: &'static str) -> BackgroundWork {
    BackgroundWork(simulator().map(|simulator| simulator.begin_work(name)))
}

impl Drop for BackgroundWork {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.0
            && let Some(simulator) = simulator()
        {
            simulator.end_work(ticket);
        }
    }
}
