//! One claim for any storage engine: a batch that it acknowledged is there after any crash.

mod engine;
mod server;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use seedbed::check::NoLostAck;
use seedbed::proptest::collection::vec;
use seedbed::proptest::prelude::{Strategy, any};
use seedbed::task::spawn_blocking;
use seedbed::{Fault, Faults, Node, Outcome, Policy, Result, Sim};

use engine::{Batch, Engine, Fjall, Redb};
use server::{PORT, Request};

/// About as long as the batches take one after another, so that the store is seldom idle.
const BUSY: Duration = Duration::from_secs(1);

fn power_loss(store: Node) -> Faults {
    Faults::on(store).kills().power_loss()
}

fn disk_errors(store: Node) -> Faults {
    Faults::on(store).kills().io_errors().full_disks()
}

#[seedbed::claim]
pub async fn redb_survives_power_loss(sim: Sim) -> Result {
    keeps_what_it_acknowledged::<Redb>(sim, power_loss).await
}

#[seedbed::claim]
pub async fn redb_survives_disk_errors(sim: Sim) -> Result {
    keeps_what_it_acknowledged::<Redb>(sim, disk_errors).await
}

#[seedbed::claim]
pub async fn fjall_survives_power_loss(sim: Sim) -> Result {
    keeps_what_it_acknowledged::<Fjall>(sim, power_loss).await
}

#[seedbed::claim]
pub async fn fjall_survives_disk_errors(sim: Sim) -> Result {
    keeps_what_it_acknowledged::<Fjall>(sim, disk_errors).await
}

/// One to four values, of 1 byte to 64 KiB.
fn batches() -> impl Strategy<Value = Batch> {
    let size = (0..=16).prop_map(|power| 1_usize << power);
    (any::<u32>(), vec(size, 1..=4)).prop_map(|(id, sizes)| Batch { id, sizes })
}

fn ask(request: &Request) -> anyhow::Result<Vec<Batch>> {
    let (mut stream, mut answer) = (TcpStream::connect(("store", PORT))?, String::new());
    stream.write_all((serde_json::to_string(request)? + "\n").as_bytes())?;
    BufReader::new(stream).read_line(&mut answer)?;
    Ok(serde_json::from_str(&answer)?)
}

async fn stored(_: Node) -> Result<Vec<Batch>> {
    Ok(spawn_blocking(|| ask(&Request::List)).await??)
}

async fn keeps_what_it_acknowledged<E: Engine>(sim: Sim, faults: fn(Node) -> Faults) -> Result {
    let store = sim
        .node("store")
        .process(server::main::<E>)
        .on_error(Policy::Restart)
        .ready_on_port(PORT)
        .start()
        .await?;
    let history = sim
        .workload(batches())
        .duration(BUSY)
        .faults(faults(store))
        .run_blocking(|(), batch| ask(&Request::Write(batch)).map(|_| Outcome::Ok(())))
        .await?;
    // What is only in memory does not count as kept.
    sim.inject(Fault::power_loss(store)).await?.heal().await;
    let settled = sim.quiesce(store, stored).await?;
    let key = |batch: &Batch| Some(batch.clone());
    settled.check(&history, NoLostAck::by(key, Vec::clone))
}
