//! A metastable failure. The service has room to spare, until a short outage fills its queue. From
//! then on it works only on requests whose clients have given up and sent them again.

mod client;

use std::time::{Duration, SystemTime};

use seedbed::task::work;
use seedbed::time::sleep;
use seedbed::{Faults, Result, Sim};
use seedbed_probe::reachable;

use client::Client;

/// The service can do 25 requests a second.
const COST: Duration = Duration::from_millis(40);
const REQUESTS_A_SECOND: u32 = 15;
const USERS_WAIT: Duration = Duration::from_secs(2);

/// How the clients and the service deal with lateness.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retries {
    /// Clients try again at once, and the service does all that it is sent: the bug.
    Eager,
    /// Clients back off with jitter and within a budget, and the service drops expired work.
    Careful,
}

async fn service(retries: Retries) -> Result {
    datagram_rpc::serve(async |deadline: SystemTime| {
        if retries == Retries::Careful && SystemTime::now() + COST > deadline {
            reachable!("expired work is dropped");
            return Ok(false);
        }
        work(COST).await;
        Ok(true)
    })
    .await
}

/// Five seconds after pauses and partitions end, goodput is back to nine tenths of what it was.
pub async fn recovers_from_an_outage(sim: Sim, retries: Retries) -> Result {
    let node = sim.node("service").cores(1);
    let node = node
        .task(async move |_| service(retries).await)
        .start()
        .await?;
    let client = Client::new(retries);
    let load = sim.load(REQUESTS_A_SECOND, USERS_WAIT, async move |_| {
        client.request().await
    })?;

    sleep(Duration::from_secs(5)).await;
    sim.run_faults(
        Faults::on(node).pauses().partitions(),
        Duration::from_secs(4),
    )
    .await?;
    load.recovers(0.9, Duration::from_secs(5)).await
}
