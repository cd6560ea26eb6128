//! A request for one run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::plan::Plan;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub plan: Plan,
    pub limits: Limits,
    /// Whether the phases that the run draws end with a check of liveness.
    pub checks_liveness: bool,
    /// Pinned operations, faults, switches and `buggify!` firings count only up to this time. Later
    /// ones are drawn from the seed of the plan's last branch.
    pub fresh_from: Option<Duration>,
    /// Whether to draw faults even for the phases that the plan pins.
    pub redraws_faults: bool,
    /// Whether the values of `workload::unique` are 1, 2, 3 in operations that are generated again.
    pub numbers_unique_values: bool,
    /// The `RUST_LOG` of process and program nodes. What they then log is part of the run.
    pub node_log_filter: Option<String>,

    // The rest only watch, and change nothing in the run.
    /// The host's `RUST_LOG`.
    pub log_filter: Option<String>,
    /// Whether to report the drawn plan and the probes met, even if the run holds.
    pub wants_plan: bool,
    /// Whether a failure is for a person to read, and so worth backtraces and what each fault hit.
    pub explains: bool,
    /// The addresses of locks whose holders are to be noted.
    pub watched_locks: Vec<u64>,
    /// Whether to report every event.
    pub records_events: bool,
    /// Asks for only one event for each of these places in the trace, which are in order: the last
    /// up to there that is no poll.
    pub sampled_events: Vec<u64>,
    /// Asks for a timeline of the events nearest to this time, in nanoseconds.
    pub timeline_around: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// Simulated time.
    pub time: Duration,
    /// Steps without every task waiting.
    pub steps: u64,
    /// The CPU time of one step.
    pub cpu: Duration,
    pub real_time: Duration,
    /// Bytes.
    pub memory: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(3600),
            steps: 3_000_000,
            cpu: Duration::from_secs(5),
            real_time: Duration::MAX,
            memory: 4 << 30,
        }
    }
}
