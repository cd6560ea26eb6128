//! What the ledger is tested for.

use std::time::Duration;

use datagram_rpc::call;
use seedbed::check::workload::unique;
use seedbed::check::{ExactlyOnce, History, Invariant, NoLostAck};
use seedbed::proptest::prelude::*;
use seedbed::{Faults, Outcome, Result, Sim};

use crate::Bug;
use crate::service::{Books, Request, Transfer, serve};

fn transfers() -> impl Strategy<Value = Transfer> {
    (unique(), 0..4u8, 0..4u8, 1..100i64).prop_map(|(id, from, to, amount)| Transfer {
        id,
        from,
        to,
        amount,
    })
}

/// Each balance is the sum of the posted transfers, so none was applied to one side only.
fn balances_add_up(history: &History<Transfer, ()>, books: &Books) -> Result<(), String> {
    let mut expected = Books::default();
    let transfer = |id: &u64| history.iter().find(|entry| entry.op.id == *id);
    books
        .posted
        .iter()
        .filter_map(transfer)
        .for_each(|entry| expected.post(&entry.op));
    if expected.balances == books.balances {
        Ok(())
    } else {
        Err(format!(
            "the balances are {:?}, and the postings give {:?}",
            books.balances, expected.balances
        ))
    }
}

/// Under crashes and partitions, with clients that retry: no acknowledged transfer is lost, none is
/// posted twice, and the balances add up.
pub async fn posts_each_transfer_once(sim: Sim, bug: Option<Bug>) -> Result {
    let compact_after = sim.setting("compact after", [1_000, 8, 1]);
    let ledger = sim
        .node("ledger")
        .task(async move |_| serve(compact_after, bug).await)
        .start()
        .await?;
    sim.require("a posted transfer is retried");
    sim.require("the journal is compacted");

    let history = sim
        .workload(transfers())
        .operations(40)
        .timeout(Duration::from_millis(500))
        .retry_unknown(3)
        .faults(Faults::on(ledger).kills().power_loss().partitions())
        .run(async |_, transfer| {
            call("ledger", &Request::Post(transfer))
                .await
                .map(Outcome::Ok)
        })
        .await?;

    let settled = sim
        .quiesce(ledger, async |_| {
            call::<Books>("ledger", &Request::Audit).await
        })
        .await?;
    let (of_op, of_books) = (
        |transfer: &Transfer| Some(transfer.id),
        |books: &Books| books.posted.clone(),
    );
    let checkers = (
        NoLostAck::by(of_op, of_books),
        ExactlyOnce::by(of_op, of_books),
        Invariant::of_state("balances-add-up", balances_add_up),
    );
    settled.check(&history, checkers)
}
