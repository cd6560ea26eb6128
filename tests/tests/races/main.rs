//! Races between threads in ordinary code, and correct code that must survive the search for them.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

use std::time::Duration;

use seedbed::{Claim, Policy, Result, Sim, Status, Verdict};
use tempfile::TempDir;

mod allocator;
mod deadlocks;
mod finding;
mod orders;
mod places;
mod servers;
mod spinning;

async fn run_to_end(sim: &Sim, main: fn()) -> Result {
    let node = sim.node("program").process(main).on_exit(Policy::Allow);
    sim.stopped(node.start().await?).await;
    Ok(())
}

/// Runs `claim`, and keeps its repro out of the source tree.
#[track_caller]
fn judged(claim: Claim, status: Status) -> (Verdict, TempDir) {
    let folder = TempDir::new().unwrap();
    let verdict = claim.regressions(folder.path()).run();
    assert_eq!(verdict.status(), status, "{verdict}");
    (verdict, folder)
}

/// What `claim` says of the failure called `name`, which is not minimized.
#[track_caller]
fn failure(claim: Claim, name: &str) -> String {
    let (verdict, _) = judged(claim.minimize_for(Duration::ZERO), Status::Failed);
    assert_eq!(verdict.failure_name(), Some(name), "{verdict}");
    verdict.to_string()
}
