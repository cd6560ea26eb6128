//! What redb promises about power loss, checked through the server's own `main`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use seedbed::check::NoLostAck;
use seedbed::proptest::prelude::any;
use seedbed::task::spawn_blocking;
use seedbed::{Faults, Node, Outcome, Result, Sim};

/// An ordinary blocking client.
fn ask(request: &str) -> anyhow::Result<String> {
    let (mut stream, mut answer) = (TcpStream::connect("store:7000")?, String::new());
    stream.write_all(format!("{request}\n").as_bytes())?;
    BufReader::new(stream).read_line(&mut answer)?;
    anyhow::ensure!(answer.ends_with('\n'), "the server hung up");
    Ok(answer)
}

async fn numbers(_: Node) -> Result<Vec<u32>> {
    let list = spawn_blocking(|| ask("list")).await??;
    Ok(list
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<_, _>>()?)
}

/// Adds numbers, durably or not, through power loss. Those that are `promised` must be left.
async fn numbers_survive(sim: Sim, promised: fn(bool) -> bool) -> Result {
    let store = sim
        .node("store")
        .process(crate::main)
        .args(|_| ["0.0.0.0:7000", "/var/lib"])
        .ready_on_port(7000)
        .start()
        .await?;
    let history = sim
        .workload(any::<(bool, u32)>())
        .operations(20)
        .faults(Faults::on(store).power_loss())
        .run_blocking(|(), (is_durable, number)| {
            let verb = if is_durable { "durable" } else { "eventual" };
            ask(&format!("{verb} {number}")).map(Outcome::Ok)
        })
        .await?;
    let key = |(is_durable, number): &(bool, u32)| promised(*is_durable).then_some(*number);
    let settled = sim.quiesce(store, numbers).await?;
    settled.check(&history, NoLostAck::by(key, Vec::clone))
}

#[seedbed::test(runs = 40)]
async fn every_durable_commit_survives_power_loss(sim: Sim) -> Result {
    numbers_survive(sim, |is_durable| is_durable).await
}

#[seedbed::test(expect = "lost-ack")]
async fn a_commit_that_is_not_durable_is_lost(sim: Sim) -> Result {
    numbers_survive(sim, |is_durable| !is_durable).await
}
