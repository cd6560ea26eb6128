//! Eager retries keep the service down, and careful ones let it come back.

use retry_storm::{Retries, recovers_from_an_outage};
use seedbed::{Result, Sim};

#[seedbed::test(expect = "no-recovery")]
async fn eager_retries_outlast_the_outage(sim: Sim) -> Result {
    recovers_from_an_outage(sim, Retries::Eager).await
}

#[seedbed::test]
async fn careful_retries_let_the_service_recover(sim: Sim) -> Result {
    sim.require("expired work is dropped");
    recovers_from_an_outage(sim, Retries::Careful).await
}
