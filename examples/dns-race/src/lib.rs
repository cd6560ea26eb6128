//! A model of the race behind the DynamoDB outage of 19 and 20 October 2025, from Amazon's public
//! summary of it.
//!
//! A planner makes numbered DNS plans. Three enactors each take the latest, check that it is newer
//! than the one in force, apply it to every endpoint, and delete plans that are much older. One that
//! stalls after its check applies an old plan over a new one, and another's clean-up then deletes
//! the plan in force.

mod dns;
mod enactor;

use std::time::Duration;

use seedbed::time::Instant;
use seedbed::{Faults, Result, Sim};

const PLAN_EVERY: Duration = Duration::from_millis(400);

/// When an enactor makes sure that its plan is newer than the one in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// Before it begins: the bug.
    Once,
    /// Also in the transaction that updates each endpoint.
    WithEachUpdate,
}

async fn planner() -> Result {
    let start = Instant::now();
    datagram_rpc::serve(async |()| Ok(start.elapsed().div_duration_f64(PLAN_EVERY) as u64 + 1))
        .await
}

/// However the enactors stall or restart, no endpoint is left without a plan.
pub async fn every_endpoint_resolves(sim: Sim, check: Check) -> Result {
    sim.node("planner")
        .task(async |_| planner().await)
        .start()
        .await?;
    sim.node("dns")
        .task(async |_| dns::serve().await)
        .start()
        .await?;
    let enactors = sim
        .cluster("enactor", 3)
        .task(async move |_| enactor::run(check).await)
        .start()
        .await?;

    sim.require(dns::STALE_UPDATE);
    sim.invariant("empty-record", |sim| {
        sim.states(dns::EMPTY)
            .iter()
            .all(|(_, endpoints)| endpoints == "0")
    });
    let faults = Faults::on(enactors).pauses().kills().clogs();
    sim.run_faults(faults, Duration::from_secs(10)).await
}
