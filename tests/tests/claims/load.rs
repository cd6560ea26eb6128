//! Open-loop load: availability, and recovery from a surge.

use std::time::Duration;

use seedbed::net::UdpSocket;
use seedbed::task::work;
use seedbed::time::{sleep, timeout};
use seedbed::{Load, Result, Sim, Status, Target};

use crate::assert_verdict;

const SECOND: Duration = Duration::from_secs(1);

async fn ask(server: &str) -> Result {
    let socket = UdpSocket::bind("0.0.0.0:0").await?;
    socket.send_to(b"?", (server, 1)).await?;
    timeout(SECOND / 4, socket.recv(&mut [0])).await??;
    Ok(())
}

/// Each of two servers can do 50 requests a second. A client that gets no answer asks the other.
async fn ten_a_second(sim: &Sim, zones: [&str; 2]) -> Result<Load> {
    let serve = async |_| -> Result {
        let socket = UdpSocket::bind("0.0.0.0:1").await?;
        loop {
            let (_, client) = socket.recv_from(&mut [0]).await?;
            work(SECOND / 50).await;
            socket.send_to(b"!", client).await?;
        }
    };
    sim.cluster("server", 2)
        .zones(zones)
        .task(serve)
        .start()
        .await?;
    sim.load(10, SECOND, async |_| {
        ask("server-0").await.is_ok() || ask("server-1").await.is_ok()
    })
}

#[test]
fn a_service_in_two_zones_stays_available() {
    #[seedbed::claim(runs = 5)]
    async fn spread(sim: Sim) -> Result {
        let load = ten_a_second(&sim, ["east", "west"]).await?;
        load.stays_available(Target::zone("east"), 1.0, SECOND * 3)
            .await
    }
    assert_verdict(
        spread(),
        Status::Passed,
        &["availability examined 150 requests"],
    );
}

#[test]
fn a_service_in_one_zone_does_not() {
    #[seedbed::claim]
    async fn together(sim: Sim) -> Result {
        let load = ten_a_second(&sim, ["east", "east"]).await?;
        load.stays_available(Target::zone("east"), 0.5, SECOND * 3)
            .await
    }
    assert_verdict(
        together(),
        Status::Failed,
        &["unavailable", "while zone east was down, 0 of 30 requests"],
    );
}

async fn recovers_within(sim: Sim, within: Duration) -> Result {
    let load = ten_a_second(&sim, ["east", "west"]).await?;
    sleep(SECOND * 2).await;
    load.surge(20, SECOND).await;
    load.recovers(0.9, within).await
}

#[seedbed::test(runs = 3)]
async fn a_queue_drains_after_a_surge(sim: Sim) -> Result {
    recovers_within(sim, SECOND * 10).await
}

#[seedbed::test(expect = "no-recovery")]
async fn but_not_at_once(sim: Sim) -> Result {
    recovers_within(sim, Duration::ZERO).await
}

#[test]
fn recovery_without_a_trigger_shows_nothing() {
    #[seedbed::claim(runs = 1)]
    async fn hollow(sim: Sim) -> Result {
        let load = sim.load(1, SECOND, async |_| true)?;
        sleep(SECOND * 3).await;
        load.recovers(0.9, SECOND).await
    }
    assert_verdict(
        hollow(),
        Status::Inconclusive,
        &["recovery examined no requests after a trigger"],
    );
}
