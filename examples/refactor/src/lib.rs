//! A store and its rewrite, which must answer alike. Nobody has written down what they should
//! answer: the old one is the specification.

mod new;
mod old;

use seedbed::proptest::prelude::*;
use seedbed::{Node, Result, Sim};
use serde::{Deserialize, Serialize};

pub use new::Tombstone;

/// Each is answered with the value that its key had.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Request {
    Get(u8),
    Put(u8, String),
    Delete(u8),
}

fn requests() -> impl Strategy<Value = Request> {
    prop_oneof![
        (0..4u8).prop_map(Request::Get),
        (0..4u8, "[a-z]{0,8}").prop_map(|(key, value)| Request::Put(key, value)),
        (0..4u8).prop_map(Request::Delete),
    ]
}

/// The rewrite gives the old store's answers, across restarts too.
pub async fn the_rewrite_answers_alike(sim: Sim, tombstone: Tombstone) -> Result {
    // A request that comes while a store reads its files would be lost.
    let answers = async |node: Node| {
        datagram_rpc::call::<Option<String>>(node.name(), &Request::Get(0))
            .await
            .map(drop)
    };
    let old = sim
        .node("old")
        .task(async |_| old::serve().await)
        .ready(answers)
        .start()
        .await?;
    let new = sim
        .node("new")
        .task(async move |_| new::serve(tombstone).await)
        .ready(answers)
        .start()
        .await?;
    let ask = async |node: Node, request| {
        datagram_rpc::call::<Option<String>>(node.name(), &request).await
    };
    sim.workload(requests())
        .operations(40)
        .compare(old, new, ask)
        .await
}
