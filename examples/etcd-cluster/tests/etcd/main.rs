//! Real etcd servers under kills, power loss and partitions. `examples/servers.sh` runs these.

mod member;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Client;
use seedbed::check::{NoLostAck, workload::unique};
use seedbed::{Faults, Node, Outcome, Result, Sim};
use serde_json::{Value, json};

async fn ask(client: &Client, node: Node, call: &str, body: Value) -> reqwest::Result<Value> {
    let request = client
        .post(format!("http://{node}:2379/v3/kv/{call}"))
        .json(&body);
    request.send().await?.error_for_status()?.json().await
}

async fn keys(node: Node) -> Result<Vec<u64>> {
    let everything = BASE64_STANDARD.encode([0]);
    let range = json!({"key": everything, "range_end": everything});
    let (reply, mut keys) = (ask(&Client::new(), node, "range", range).await?, Vec::new());
    for entry in reply["kvs"].as_array().into_iter().flatten() {
        let key = BASE64_STANDARD.decode(entry["key"].as_str().unwrap_or_default())?;
        keys.push(String::from_utf8(key)?.parse()?);
    }
    Ok(keys)
}

async fn no_acknowledged_put_is_lost(sim: Sim, size: usize) -> Result {
    let cluster = sim
        .cluster("etcd", size)
        .program("etcd")
        .args(member::flags)
        // etcd does not sync the folders above its log, and relies on ext4 for that.
        .sync_keeps_name()
        .ready(async |node| keys(node).await.map(drop))
        .start()
        .await?;
    let nodes = cluster.nodes();
    let put = async move |client: &mut Client, key: u64| {
        let body = json!({"key": BASE64_STANDARD.encode(key.to_string())});
        ask(client, nodes[key as usize % size], "put", body)
            .await
            .map(|_| Outcome::Ok(()))
    };
    let history = sim
        .workload(unique())
        .clients(4, |_| Client::new())
        .faults(Faults::on(&cluster).kills().power_loss().partitions())
        .run(put)
        .await?;
    sim.quiesce(&cluster, keys)
        .await?
        .check(&history, NoLostAck)
}

#[seedbed::test(runs = 10)]
#[ignore = "needs etcd: see examples/servers.sh"]
async fn three_nodes_lose_no_put(sim: Sim) -> Result {
    no_acknowledged_put_is_lost(sim, 3).await
}

/// Version 3.4.16 answers before its log is synced if it has no peers: etcd's issue 14370.
#[seedbed::test(expect = "lost-ack")]
#[ignore = "needs etcd: see examples/servers.sh"]
async fn a_single_node_loses_a_put(sim: Sim) -> Result {
    no_acknowledged_put_is_lost(sim, 1).await
}
