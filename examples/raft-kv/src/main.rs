//! Finds a planted bug and minimizes it, and then passes the correct store.

use std::process::ExitCode;

use raft_kv::{Bug, store_keeps_its_promises};
use seedbed::{Sim, Status};

#[seedbed::claim(runs = 2_000)]
async fn reads_without_a_majority_are_fresh(sim: Sim) -> seedbed::Result {
    store_keeps_its_promises(sim, Some(Bug::ReadFromDeposedLeader)).await
}

#[seedbed::claim]
async fn the_store_is_linearizable_and_durable(sim: Sim) -> seedbed::Result {
    store_keeps_its_promises(sim, None).await
}

fn main() -> ExitCode {
    println!("First with a planted bug: a leader answers reads without asking a majority.\n");
    let planted = reads_without_a_majority_are_fresh().run();
    println!("\nNow the correct store.\n");
    let correct = the_store_is_linearizable_and_durable().run();
    // The replay command skips the correct store.
    let is_as_meant = planted.status() == Status::Failed
        && matches!(correct.status(), Status::Passed | Status::Skipped);
    if is_as_meant {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
