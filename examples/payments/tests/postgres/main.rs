//! The service's own executable on a real PostgreSQL. `examples/servers.sh` runs these.

mod isolation;
mod server;

use reqwest::Client;
use seedbed::check::{ExactlyOnce, NoLostAck, workload::unique};
use seedbed::{Faults, Node, Outcome, Result, Sim};

async fn pay(client: &mut Client, id: u64) -> reqwest::Result<Outcome<()>> {
    let reply = client
        .put(format!("http://payments:8080/payments/{id}"))
        .send();
    reply.await?.error_for_status().map(|_| Outcome::Ok(()))
}

async fn ledger(node: Node) -> reqwest::Result<Vec<u64>> {
    let reply = reqwest::get(format!("http://{node}:8080/ledger")).await?;
    reply.error_for_status()?.json().await
}

async fn each_payment_is_booked_once(sim: Sim, flags: &'static [&str]) -> Result {
    let db = server::start(&sim, "initdb", flags).await?;
    let service = sim
        .node("payments")
        .program(env!("CARGO_BIN_EXE_payments"))
        .env(|_| [("DATABASE_URL", server::URL)])
        .ready_on_port(8080)
        .start()
        .await?;
    let history = sim
        .workload(unique())
        .clients(4, |_| Client::new())
        .retry_unknown(3)
        .faults(Faults::on([db, service]).kills().power_loss().partitions())
        .run(pay)
        .await?;
    let settled = sim.quiesce(service, ledger).await?;
    settled.check(&history, (NoLostAck, ExactlyOnce))
}

#[seedbed::test(runs = 20)]
#[ignore = "needs PostgreSQL: see examples/servers.sh"]
async fn a_payment_is_booked_once_and_never_lost(sim: Sim) -> Result {
    // By default a recovery syncs each of a thousand files, and the next fault comes first.
    each_payment_is_booked_once(sim, &["--recovery-init-sync-method=syncfs"]).await
}

#[seedbed::test(expect = "lost-ack")]
#[ignore = "needs PostgreSQL: see examples/servers.sh"]
async fn with_fsync_off_a_payment_is_lost(sim: Sim) -> Result {
    each_payment_is_booked_once(sim, &["--fsync=off"]).await
}
