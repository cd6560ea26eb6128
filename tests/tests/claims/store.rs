//! A one-node store of numbers, which can acknowledge one before it is durable.

use seedbed::check::{BusinessKey, NoLostAck};
use seedbed::fs::{self, File};
use seedbed::net::UdpSocket;
use seedbed::proptest::prelude::*;
use seedbed::{Faults, History, Node, Outcome, Result, Sim};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Add(pub u16);

impl BusinessKey for Add {
    type Key = u16;

    fn business_key(&self) -> Option<u16> {
        Some(self.0)
    }
}

/// Numbers from `unsynced_from` up are not synced.
pub async fn start(sim: &Sim, unsynced_from: u16) -> Result<Node> {
    let serve = async move |_| -> Result {
        let socket = UdpSocket::bind("0.0.0.0:1").await?;
        let mut bytes = [0; 2];
        loop {
            let (_, from) = socket.recv_from(&mut bytes).await?;
            let number = u16::from_le_bytes(bytes);
            fs::create_dir_all(format!("/numbers/{number}")).await?;
            if number < unsynced_from {
                File::open("/numbers").await?.sync_all().await?;
            }
            socket.send_to(&bytes, from).await?;
        }
    };
    let store = sim.node("store").file("/numbers/.keep", "");
    store.task(serve).start().await
}

pub async fn add(_: &mut (), Add(number): Add) -> Result<Outcome<()>> {
    let socket = UdpSocket::bind("0.0.0.0:0").await?;
    socket.send_to(&number.to_le_bytes(), "store:1").await?;
    socket.recv(&mut [0; 2]).await?;
    Ok(Outcome::Ok(()))
}

pub fn adds() -> impl Strategy<Value = Add> {
    (0..5000u16).prop_map(Add)
}

pub async fn numbers(sim: &Sim, node: Node) -> Result<Vec<u16>> {
    let names = sim.list_files(node, "/numbers")?;
    Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
}

pub async fn add_under(sim: &Sim, faults: Faults) -> Result<History<Add, ()>> {
    let workload = sim.workload(adds()).operations(30);
    workload.faults(faults).run(add).await
}

pub async fn keeps_what_it_acknowledged(sim: Sim, unsynced_from: u16) -> Result {
    let store = start(&sim, unsynced_from).await?;
    let history = add_under(&sim, Faults::on(store).power_loss().partitions()).await?;
    let settled = sim.quiesce(store, async |node| numbers(&sim, node).await);
    settled.await?.check(&history, NoLostAck)
}
