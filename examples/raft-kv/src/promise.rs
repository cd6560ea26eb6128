//! What the store promises, and how it is put to the test.

use seedbed::check::{BusinessKey, Linearizable, Model, NoLostAck, workload};
use seedbed::proptest::prelude::*;
use seedbed::{Faults, Sim};

use crate::ballots::Ballots;
use crate::client::{self, Client};
use crate::replica::{self, Bug};
use crate::wire::Op;

/// Each key holds the last value that was put.
struct Registers;

impl Model for Registers {
    type State = Option<u64>;
    type Op = Op;
    type Ret = Option<u64>;

    fn initial(&self) -> Option<u64> {
        None
    }

    fn step(
        &self,
        held: &Option<u64>,
        op: &Op,
        read: Option<&Option<u64>>,
    ) -> impl IntoIterator<Item = Option<u64>> {
        match op {
            Op::Put { value, .. } => Some(Some(*value)),
            Op::Get { .. } => read.is_none_or(|read| read == held).then_some(*held),
        }
    }

    fn key(&self, (Op::Get { key } | Op::Put { key, .. }): &Op) -> impl Ord {
        *key
    }
}

/// No two puts have the same value.
impl BusinessKey for Op {
    type Key = u64;

    fn business_key(&self) -> Option<u64> {
        match self {
            Op::Put { value, .. } => Some(*value),
            Op::Get { .. } => None,
        }
    }
}

fn operations() -> impl Strategy<Value = Op> {
    prop_oneof![
        (0..2u8).prop_map(|key| Op::Get { key }),
        (0..2u8, workload::unique()).prop_map(|(key, value)| Op::Put { key, value }),
    ]
}

/// Under partitions and power loss, three replicas are linearizable, lose no acknowledged put,
/// and converge.
pub async fn store_keeps_its_promises(sim: Sim, bug: Option<Bug>) -> seedbed::Result {
    let ballots = Ballots::default();
    let store = sim
        .cluster("kv", 3)
        .task(async move |node| replica::serve(node, bug, ballots.clone()).await)
        .ready(async |node| client::applied(node).await.map(drop))
        .start()
        .await?;

    let nodes = store.nodes();
    let history = sim
        .workload(operations())
        .clients(4, move |process| Client::new(process, nodes.clone()))
        .faults(Faults::on(&store).partitions().power_loss())
        .run(Client::call)
        .await?;

    let settled = sim.quiesce(&store, client::applied).await?;
    settled.check(&history, (Linearizable::new(Registers), NoLostAck))
}
