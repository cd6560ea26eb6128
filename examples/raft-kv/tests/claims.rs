//! Each planted bug is found, and the correct store holds.

use raft_kv::{Bug, store_keeps_its_promises};
use seedbed::Sim;

#[seedbed::test]
async fn the_store_is_linearizable_and_durable(sim: Sim) -> seedbed::Result {
    store_keeps_its_promises(sim, None).await
}

#[seedbed::test(expect = "lost-ack")]
async fn acknowledging_before_the_sync_loses_a_write(sim: Sim) -> seedbed::Result {
    store_keeps_its_promises(sim, Some(Bug::AckBeforeSync)).await
}

#[seedbed::test(expect = "not-linearizable")]
async fn a_deposed_leader_serves_a_stale_read(sim: Sim) -> seedbed::Result {
    store_keeps_its_promises(sim, Some(Bug::ReadFromDeposedLeader)).await
}

#[seedbed::test(expect = "double-vote")]
async fn a_forgotten_vote_is_cast_again(sim: Sim) -> seedbed::Result {
    store_keeps_its_promises(sim, Some(Bug::ForgetVote)).await
}
