//! What a piece of work costs.

use std::time::Instant;

use anyhow::{Context, Result};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// Each figure is the median of this many runs.
pub const RUNS: usize = 5;

/// In seconds. CPU time is user and system time, of all threads.
#[derive(Clone, Copy)]
pub struct Cost {
    pub cpu: f64,
    pub wall: f64,
}

pub fn of<T>(work: impl FnOnce() -> T) -> Result<(T, Cost)> {
    let (cpu, wall) = (cpu_seconds()?, Instant::now());
    let result = work();
    let wall = wall.elapsed().as_secs_f64();
    Ok((
        result,
        Cost {
            cpu: cpu_seconds()? - cpu,
            wall,
        },
    ))
}

fn cpu_seconds() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_SELF)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

/// The most memory that this program has had resident. `getrusage` would count its parent's too.
pub fn peak_bytes() -> Result<f64> {
    let status = procfs::process::Process::myself()?.status()?;
    Ok(status.vmhwm.context("Linux gave no peak")? as f64 * 1024.0)
}
