//! What a piece of work costs.

use std::time::Instant;

use anyhow::Result;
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
    let status = std::fs::read_to_string("/proc/self/status")?;
    let mut words = status
        .split_whitespace()
        .skip_while(|word| *word != "VmHWM:");
    Ok(words.nth(1).unwrap_or_default().parse::<f64>()? * 1024.0)
}

pub fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<f64> = figures.collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

pub fn rounded(figure: f64, places: i32) -> f64 {
    (figure * 10_f64.powi(places)).round() / 10_f64.powi(places)
}
