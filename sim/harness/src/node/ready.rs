//! Waiting for nodes to be of use.

use std::time::Duration;

use seedbed_engine::failure::Cause;
use seedbed_runtime::time::{sleep, timeout};

use super::handle::Node;
use super::nodes::Nodes;
use crate::error::{Error, Result};
use crate::kernel::now;

const DEADLINE: Duration = Duration::from_secs(60);
const ATTEMPT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub(crate) async fn wait_until_ready(all: &Nodes, nodes: impl IntoIterator<Item = Node>) -> Result {
    let answer = become_ready(all, nodes).await;
    answer.map_err(|cause| all.journal.refusal(cause))
}

/// The same, for a caller that hands the claim no error.
pub(crate) async fn become_ready(
    all: &Nodes,
    nodes: impl IntoIterator<Item = Node>,
) -> std::result::Result<(), Cause> {
    let _calm = all.probes.buggify.calm();
    // Time moves only once every task waits.
    sleep(Duration::from_micros(1)).await;
    let start = now();
    for node in nodes {
        let Some(check) = all.get(node.id).and_then(|one| one.spec.ready.clone()) else {
            continue;
        };
        let mut pause = FIRST_PAUSE;
        loop {
            let last = match timeout(ATTEMPT, all.real_tokio.enter(check(node))).await {
                Ok(Ok(())) => break,
                Ok(Err(error)) => error,
                Err(_) => Error::new(Cause::NoAnswer(ATTEMPT)),
            };
            if now() >= start + DEADLINE {
                return Err(Cause::NotReady {
                    node: node.name().into(),
                    after: DEADLINE,
                    last: last.failure().into(),
                    crashes: all.crashes_since(start),
                });
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
    Ok(())
}
