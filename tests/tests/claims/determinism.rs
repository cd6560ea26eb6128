//! A seed gives one run, however it is started and whoever is watching.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use futures::FutureExt;
use seedbed::net::UdpSocket;
use seedbed::time::{Duration, sleep};
use seedbed::{Faults, Node, Result, Sim, Status};

use crate::{assert_says, in_another_process};

const SEEDS: usize = 100;

/// A value from each source that usually differs from run to run.
async fn unrepeatable() -> String {
    let map: HashMap<u8, ()> = (0..16).map(|key| (key, ())).collect();
    let mut branches = Vec::new();
    for _ in 0..8 {
        branches.push(tokio::select! { () = async {} => 0, () = async {} => 1 });
        branches.push(futures::select! { () = async {}.fuse() => 0, () = async {}.fuse() => 1 });
    }
    let (old, current) = (rand_08::random::<u64>(), rand::random::<u64>());
    let (now, address) = (SystemTime::now(), Box::new(0));
    format!("{map:?} {branches:?} {old} {current} {now:?} {address:p}")
}

/// What is sent is in the trace.
async fn gossip(node: Node) -> Result {
    let socket = UdpSocket::bind("0.0.0.0:1").await?;
    for peer in node.peers().split(',').cycle() {
        let words = unrepeatable().await;
        tracing::info!(peer, "telling {words}");
        socket.send_to(words.as_bytes(), (peer, 1)).await?;
        sleep(Duration::from_millis(rand::random_range(100..400))).await;
    }
    Ok(())
}

/// So is what is printed.
#[tokio::main(worker_threads = 2)]
async fn chatter() {
    loop {
        let tasks = [(); 3].map(|()| tokio::spawn(async { println!("{}", rand::random::<u8>()) }));
        println!("{}", unrepeatable().await);
        futures::future::join_all(tasks).await;
        tokio::time::sleep(Duration::from_millis(rand_08::random::<u64>() % 900)).await;
    }
}

#[seedbed::claim(runs = SEEDS as u64)]
async fn a_noisy_program(sim: Sim) -> Result {
    let mut nodes = sim.cluster("gossip", 2).task(gossip).start().await?.nodes();
    nodes.push(sim.node("chatter").process(chatter).start().await?);
    let faults = Faults::on(nodes).kills().pauses();
    sim.run_faults(faults, Duration::from_secs(1)).await?;
    sleep(Duration::from_millis(500)).await;
    Ok(())
}

#[test]
fn different_seeds_give_different_runs() {
    let verdict = a_noisy_program().run();
    assert_eq!(verdict.status(), Status::Passed);
    let traces = verdict.traces();
    assert_eq!(traces.iter().collect::<HashSet<_>>().len(), traces.len());
    println!("all traces: {traces:x?}");
}

#[test]
fn a_seed_is_the_same_alone_in_a_batch_in_another_process_and_with_logging_on() {
    let test = "determinism::different_seeds_give_different_runs";
    let batch = a_noisy_program().run().traces().to_vec();
    assert_eq!(batch.len(), SEEDS);
    let all = format!("all traces: {batch:x?}");
    assert_says(in_another_process(test, &[]).1, &[&all]);

    let (_, logged) = in_another_process(test, &[("RUST_LOG", "trace")]);
    let stamped = "s gossip-1: INFO claims::determinism: telling {";
    assert_says(logged, &[&all, stamped]);

    for (seed, trace) in batch.iter().enumerate() {
        let (_, alone) = in_another_process(test, &[("SEEDBED_SEED", &seed.to_string())]);
        assert_says(alone, &[&format!("seed={seed} trace={trace:016x}")]);
    }
}
