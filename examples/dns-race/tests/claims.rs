//! The race is found, and a conditional update closes it.

use dns_race::{Check, every_endpoint_resolves};
use seedbed::{Result, Sim};

#[seedbed::test(expect = "empty-record")]
async fn a_stalled_enactor_gets_the_plan_in_force_deleted(sim: Sim) -> Result {
    every_endpoint_resolves(sim, Check::Once).await
}

#[seedbed::test]
async fn conditional_updates_keep_every_endpoint_resolving(sim: Sim) -> Result {
    every_endpoint_resolves(sim, Check::WithEachUpdate).await
}
