//! Guided search, on a bug that lies behind several rare steps.

use std::time::Duration;

use seedbed::time::sleep;
use seedbed::{Outcome, Result, Search, Sim, Status};
use seedbed_probe::state;

use crate::hollow::anything_goes;
use crate::{assert_says, judge};

/// A lock that jams at the first wrong digit. One run in 4^7 = 16,384 opens it by chance.
#[seedbed::claim(runs = 1000, minimize_for = Duration::ZERO)]
async fn the_lock_stays_shut(sim: Sim) -> Result {
    let dial = async |right: &mut Option<u8>, digit: u8| {
        *right = right
            .filter(|right| digit == right % 4)
            .map(|right| right + 1);
        state!("right digits", format!("{right:?}"));
        assert_ne!(*right, Some(7), "the lock opened");
        sleep(Duration::from_millis(1)).await;
        Outcome::Ok(())
    };
    let workload = sim.workload(0..4u8).operations(20).clients(1, |_| Some(0));
    workload.run(dial).await?.check(anything_goes())
}

#[test]
fn it_gets_past_steps_that_a_swarm_does_not_and_its_find_replays() {
    assert_eq!(judge(the_lock_stays_shut()).0.status(), Status::Passed);
    let guided = the_lock_stays_shut().search(Search::Guided);
    let (verdict, folder) = judge(guided.clone());
    assert_says(verdict, &["FAILED", "the lock opened"]);
    let again = guided.regressions(folder.path()).run();
    assert_says(again, &["the lock opened", "exactly"]);
}
