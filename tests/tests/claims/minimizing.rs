//! A failure comes back with only what it needs.

use seedbed::{Error, Result, Sim, Status};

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
