//! Orders of tasks that only a scheduler with priorities reaches.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use seedbed::__private::{Bias, without};
use seedbed::task::{spawn, yield_now};
use seedbed::{Result, Sim, Status};

use crate::assert_verdict;

/// Counts on a task of one step to end before a task of forty does.
#[seedbed::claim]
async fn the_short_task_ends_first(_: Sim) -> Result {
    let is_set = Arc::new(AtomicBool::new(false));
    let (own, seen) = (is_set.clone(), is_set);
    spawn(async move { own.store(true, Relaxed) });
    let long = spawn(async move {
        for _ in 0..40 {
            yield_now().await;
        }
        seen.load(Relaxed)
    });
    assert!(long.await?, "it was not set");
    Ok(())
}

#[test]
fn a_task_that_is_passed_over_many_times_is_found_and_not_by_chance() {
    assert_verdict(
        the_short_task_ends_first(),
        Status::Failed,
        &["it was not set"],
    );
    let by_chance = without(the_short_task_ends_first(), &[Bias::Schedulers]);
    assert_verdict(by_chance, Status::Passed, &[]);
}
