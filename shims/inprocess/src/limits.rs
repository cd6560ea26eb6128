//! A run's own limits.

use std::cell::Cell;
use std::time::Duration;

use crate::globals::unswapped;

/// Where a run is ended from within, so that it can still report.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The CPU time of one poll.
    pub cpu: Duration,
    /// The real time of the whole run. It is looked at only while the run uses the CPU.
    pub real_time: Duration,
    /// The bytes that the run may hold. Untouched pages of large blocks and of stacks do not count.
    pub memory: u64,
    /// For a run that has ended with [`WorkerError::NeedsEndedMemory`](crate::WorkerError).
    pub keeps_ended_memory: bool,
}

unswapped! {
    pub(crate) static LIMITS: Cell<Limits> = Cell::new(Limits {
        cpu: Duration::MAX,
        real_time: Duration::MAX,
        memory: u64::MAX,
        keeps_ended_memory: false,
    });
}
