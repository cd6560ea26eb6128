//! Runs a plan again for its timeline.

use anyhow::Result;
use seedbed_engine::job::Job;
use seedbed_engine::plan::Plan;
use seedbed_engine::result::RunResult;
use seedbed_engine::runner::Runner;
use seedbed_engine::timeline::Timeline;

/// A run of `plan` that keeps the events nearest to `focus`.
pub(super) fn run(runner: &Runner, plan: &Plan, focus: u64, logs: bool) -> Result<RunResult> {
    let shown = std::env::var("RUST_LOG").ok().filter(|set| !set.is_empty());
    let filter = format!("{},seedbed=off", shown.as_deref().unwrap_or("info"));
    Ok(runner.run(&Job {
        log_filter: logs.then_some(filter),
        timeline_around: Some(focus),
        ..runner.claim.job(plan.clone())
    })?)
}

/// Only a run with the trace of `known` is drawn, even if that means leaving out its logs.
pub(super) fn again(runner: &Runner, known: &RunResult, focus: u64) -> Result<Option<Timeline>> {
    for logs in [true, false] {
        let run = run(runner, &known.drawn, focus, logs)?;
        if run.trace == known.trace {
            return Ok(run.timeline);
        }
    }
    Ok(None)
}

/// Around the moment when the promise was broken, which may be long before the end.
pub(super) fn failure(runner: &Runner, failed: &RunResult) -> Result<Option<Timeline>> {
    let ending = again(runner, failed, u64::MAX)?;
    let cut = ending.as_ref().filter(|ending| ending.earlier > 0);
    match cut.and_then(|ending| ending.witnessed_at) {
        Some(focus) => again(runner, failed, focus),
        None => Ok(ending),
    }
}
