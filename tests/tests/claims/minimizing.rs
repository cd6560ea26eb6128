//! A failure comes back with only what it needs.

use std::cell::Cell;
use std::future::pending;

use seedbed::check::{NoLostAck, workload};
use seedbed::net::UdpSocket;
use seedbed::proptest::prelude::*;
use seedbed::time::Duration;
use seedbed::{Error, Faults, Outcome, Result, Sim, Status, fs};

use crate::{assert_verdict, store};

#[seedbed::claim]
pub async fn large_numbers_are_not_synced(sim: Sim) -> Result {
    store::keeps_what_it_acknowledged(sim, 1234).await
}

#[seedbed::test]
async fn a_store_that_syncs_everything_holds(sim: Sim) -> Result {
    store::keeps_what_it_acknowledged(sim, u16::MAX).await
}

#[test]
fn one_operation_with_the_least_value_and_one_fault_remain() {
    let smallest = [
        "lost-ack",
        "to 1 operation and 1 fault.",
        "Add(1234)",
        "power",
    ];
    assert_verdict(large_numbers_are_not_synced(), Status::Failed, &smallest);
}

#[test]
fn a_smaller_run_that_fails_in_another_way_is_not_taken() {
    #[seedbed::claim]
    async fn fails_either_way(sim: Sim) -> Result {
        store::start(&sim, 0).await?;
        let history = sim.workload(store::adds()).run(store::add).await?;
        Err(Error::violation(
            if history.len() >= 3 { "many" } else { "few" },
            "",
        ))
    }
    assert_verdict(
        fails_either_way(),
        Status::Failed,
        &["FAILED: many", "to 3 operations"],
    );
}

#[test]
fn a_setting_that_does_not_matter_returns_to_its_first_value() {
    #[seedbed::claim]
    async fn breaks_with_a_small_cache(sim: Sim) {
        sim.setting("batch", 0..1000);
        assert_ne!(sim.setting("cache", [1024, 64, 1]), 1);
    }
    let settings = ["setting batch = 0\n", "setting cache = 1\n"];
    assert_verdict(breaks_with_a_small_cache(), Status::Failed, &settings);
}

#[test]
fn values_come_back_small_even_those_that_must_be_unique() {
    #[seedbed::claim]
    async fn forgets(sim: Sim) -> Result {
        let node = sim.node("store").task(|_| pending::<()>()).start().await?;
        let puts = (workload::unique(), any::<u64>(), 1u64 << 40..1 << 50);
        let put = async |_: &mut (), _| Outcome::Ok(());
        let history = sim.workload(puts).run(put).await?;
        // It keeps one key, so it takes two to lose one.
        let first = async |_| Result::<_>::Ok(history.iter().next().map(|entry| entry.op.0));
        let by_key = NoLostAck::by(|put: &(u64, _, _)| Some(put.0), |kept: &Option<u64>| *kept);
        sim.quiesce(node, first).await?.check(&history, by_key)
    }
    let words = [
        "key 2 was",
        "(1, 0, 1099511627776)",
        "(2, 0, 1099511627776)",
    ];
    assert_verdict(forgets(), Status::Failed, &words);
}

#[test]
fn an_operation_of_the_check_of_liveness_that_matters_becomes_a_step() {
    #[seedbed::claim]
    async fn answers_late(sim: Sim) -> Result {
        let is_warm = Cell::new(false);
        let call = async move |_: &mut (), _| match is_warm.replace(true) {
            true => Outcome::Ok(()),
            false => pending().await,
        };
        let workload = sim.workload(workload::unique()).clients(1, |_| ());
        let history = workload.operations(1).run(call).await?;
        match history.iter().any(|entry| entry.outcome.ok().is_some()) {
            true => Err(Error::violation("answered", "")),
            false => Ok(()),
        }
    }
    let words = ["#1 client 0: 2 -> ()", "to 2 operations"];
    assert_verdict(answers_late(), Status::Failed, &words);
}

#[test]
fn a_panic_after_disk_errors_comes_back_with_a_few_steps() {
    #[seedbed::claim(minimize_for = Duration::from_secs(600))]
    async fn poisoned(sim: Sim) -> Result {
        let serve = async |_| -> Result {
            let (socket, mut has_failed) = (UdpSocket::bind("0.0.0.0:1").await?, false);
            loop {
                let (_, from) = socket.recv_from(&mut [0; 2]).await?;
                assert!(!has_failed, "needs recovery");
                has_failed = fs::write("/page", "data").await.is_err();
                socket.send_to(&[0; 2], from).await?;
            }
        };
        let node = sim.node("store").task(serve).start().await?;
        let faults = Faults::on(node).io_errors().full_disks().kills();
        store::add_under(&sim, faults).await.map(drop)
    }
    let words = ["needs recovery", "to 2 operations and 1 fault."];
    assert_verdict(poisoned(), Status::Failed, &words);
}

#[cfg(feature = "linux")]
#[test]
fn an_endless_loop_comes_back_with_one_operation_and_where_it_spins() {
    #[inline(never)]
    fn search_for_a_free_slot() {
        while std::hint::black_box(true) {}
    }
    #[seedbed::claim(runs = 1, cpu_limit = Duration::from_millis(1_500), minimize_for = Duration::from_secs(600))]
    async fn spins(sim: Sim) -> Result {
        let serve = async |_| -> Result {
            let (socket, mut bytes) = (UdpSocket::bind("0.0.0.0:1").await?, [0; 2]);
            seedbed::time::sleep(Duration::from_micros(1)).await;
            socket.recv_from(&mut bytes).await?;
            search_for_a_free_slot();
            Ok(())
        };
        sim.node("store").task(serve).start().await?;
        let adds = sim.workload(Just(store::Add(0))).operations(50);
        adds.clients(1, |_| ()).run(store::add).await.map(drop)
    }
    let words = [
        "endless-loop on store",
        "1s 500ms",
        "search_for_a_free_slot",
        "to 1 operation",
    ];
    assert_verdict(spins(), Status::Failed, &words);
}
