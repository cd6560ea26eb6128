//! A one-node store of numbers, which can acknowledge one before it is durable.

use seedbed::check::{BusinessKey, NoLostAck};
use seedbed::fs::{self, File};
use seedbed::net::UdpSocket;
use seedbed::proptest::prelude::*;
use seedbed::{Faults, Node, Outcome, Result, Sim};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Add(u16);

impl BusinessKey for Add {
    type Key = u16;

    fn business_key(&self) -> Option<u16> {
        Some(self.0)
    }
}

pub async fn idle(_: Node) {
    std::future::pending().await
}

async fn serve(syncs: bool) -> Result {
    let (socket, mut number) = (UdpSocket::bind("0.0.0.0:1").await?, [0; 2]);
    loop {
        let (_, client) = socket.recv_from(&mut number).await?;
        fs::write(format!("/kept/{}", u16::from_le_bytes(number)), "").await?;
        if syncs {
            File::open("/kept").await?.sync_all().await?;
        }
        tracing::info!("stored {}", u16::from_le_bytes(number));
        socket.send_to(&number, client).await?;
    }
}

async fn add(_: &mut (), Add(number): Add) -> Result<Outcome<()>> {
    let socket = UdpSocket::bind("0.0.0.0:0").await?;
    socket.send_to(&number.to_le_bytes(), "store:1").await?;
    socket.recv(&mut [0; 2]).await?;
    Ok(Outcome::Ok(()))
}

pub async fn keeps_what_it_acknowledged(sim: &Sim, syncs: bool) -> Result {
    let store = sim.node("store").file("/kept/.keep", "");
    let store = store
        .task(async move |_| serve(syncs).await)
        .start()
        .await?;
    let adds = sim.workload((0..5000u16).prop_map(Add)).operations(6);
    let history = adds.faults(Faults::on(store).power_loss()).run(add).await?;
    let kept = async |node| -> Result<Vec<u16>> {
        let names = sim.list_files(node, "/kept")?;
        Ok(names.iter().flat_map(|name| name.parse()).collect())
    };
    sim.quiesce(store, kept).await?.check(&history, NoLostAck)
}
