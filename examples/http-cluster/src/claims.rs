//! What the cluster promises, checked by running its own `main` three times over.

use reqwest::Client;
use seedbed::check::NoLostAck;
use seedbed::proptest::prelude::any;
use seedbed::{Cluster, Fault, Faults, Node, Outcome, Result, Sim};

async fn start(sim: &Sim, synchronous: &'static str) -> Result<Cluster> {
    let peers = |node: Node| {
        let others = node
            .peers()
            .split(',')
            .filter(move |peer| *peer != node.name());
        others.map(|peer| format!("--peers={peer}:80"))
    };
    sim.cluster("set", 3)
        .process(crate::main)
        .args(move |_| ["--listen", "0.0.0.0:80", "--synchronous", synchronous])
        .args(peers)
        .ready_on_port(80)
        .start()
        .await
}

async fn numbers(node: Node) -> reqwest::Result<Vec<u32>> {
    let reply = reqwest::get(format!("http://{node}/numbers")).await?;
    reply.error_for_status()?.json().await
}

async fn add(client: &mut Client, number: u32) -> reqwest::Result<Outcome<()>> {
    let url = format!("http://set-{}/numbers/{number}", number % 3);
    client.put(url).send().await?.error_for_status()?;
    Ok(Outcome::Ok(()))
}

async fn no_acknowledged_number_is_lost(sim: Sim, synchronous: &'static str) -> Result {
    let cluster = start(&sim, synchronous).await?;
    let history = sim
        .workload(any::<u32>())
        .operations(30)
        .clients(3, |_| Client::new())
        .faults(Faults::on(&cluster).partitions().power_loss())
        .run(add)
        .await?;
    let settled = sim.quiesce(&cluster, numbers).await?;
    settled.check(&history, NoLostAck)
}

#[seedbed::test(runs = 40)]
async fn an_acknowledged_number_survives_partitions_and_power_loss(sim: Sim) -> Result {
    no_acknowledged_number_is_lost(sim, "full").await
}

#[seedbed::test(expect = "lost-ack")]
async fn with_synchronous_off_an_acknowledged_number_is_lost(sim: Sim) -> Result {
    no_acknowledged_number_is_lost(sim, "off").await
}

#[seedbed::test(runs = 4)]
async fn a_rolling_restart_stops_each_node_gracefully_and_loses_nothing(sim: Sim) -> Result {
    let cluster = start(&sim, "full").await?;
    add(&mut Client::new(), 7).await?;
    sim.inject(Fault::rolling_restart(&cluster)).await?;
    for node in &cluster {
        assert!(sim.output(node).contains("stopping"));
    }
    let settled = sim.quiesce(&cluster, numbers).await?;
    assert_eq!(settled.replicas()[0].state, [7]);
    Ok(())
}
