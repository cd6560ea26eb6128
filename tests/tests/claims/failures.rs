//! Each way in which a run can go wrong is a failure with a seed, a place and a command.

use std::future::pending;
use std::time::Duration;

use seedbed::net::TcpListener;
use seedbed::time::sleep;
use seedbed::{Claim, Error, Result, Sim, Status, task};

use crate::assert_verdict;

const SECOND: Duration = Duration::from_secs(1);

#[track_caller]
fn assert_fails(claim: Claim, parts: &[&str]) {
    let always = [
        "seed=0 trace=",
        "SEEDBED_REPLAY=",
        "cargo test -p seedbed-tests",
    ];
    assert_verdict(claim, Status::Failed, &[&always, parts].concat());
}

#[test]
fn a_panic_in_a_detached_task_fails_the_run() {
    #[seedbed::claim]
    async fn panics(sim: Sim) -> Result {
        let program = async |_| {
            task::spawn(async {
                sleep(2 * SECOND).await;
                panic!("out of cheese");
            });
            pending::<()>().await
        };
        sim.node("mouse").task(program).start().await?;
        sleep(3 * SECOND).await;
        Ok(())
    }
    assert_fails(
        panics(),
        &["panic on mouse at 2.0", "failures.rs", "out of cheese"],
    );
}

#[test]
fn a_deadlock_lists_the_blocked_tasks() {
    #[seedbed::claim]
    async fn deadlocks(sim: Sim) -> Result {
        let program = async |_| {
            TcpListener::bind("0.0.0.0:1")
                .await?
                .accept()
                .await
                .map(drop)
        };
        sim.node("lonely").task(program).start().await?;
        pending().await
    }
    let blocked = [
        "deadlock",
        "lonely: the entry point waits for a",
        "test: the claim waits",
    ];
    assert_fails(deadlocks(), &blocked);
}

#[test]
fn tasks_that_never_rest_are_a_livelock() {
    #[seedbed::claim(step_limit = 50_000)]
    async fn spins() {
        loop {
            task::yield_now().await;
        }
    }
    assert_fails(spins(), &["livelock", "test: the claim ran "]);
}

#[test]
fn a_claim_that_never_ends_runs_out_of_time() {
    #[seedbed::claim(time_limit = 90 * SECOND)]
    async fn dawdles() {
        loop {
            sleep(SECOND).await;
        }
    }
    assert_fails(dawdles(), &["out-of-time", "1m 30s"]);
}

#[cfg(feature = "linux")]
#[test]
fn an_abort_is_contained() {
    #[seedbed::claim]
    async fn aborts(sim: Sim) -> Result {
        sim.node("rash")
            .process(|| -> () { std::process::abort() })
            .start()
            .await?;
        sleep(SECOND).await;
        Ok(())
    }
    assert_fails(aborts(), &["abort on rash"]);
}

#[cfg(feature = "linux")]
#[test]
fn an_exit_with_status_zero_from_the_claim_is_no_pass() {
    #[seedbed::claim]
    async fn exits() {
        std::process::exit(0)
    }
    assert_fails(exits(), &["exit"]);
}

#[cfg(feature = "linux")]
#[test]
fn an_endless_loop_is_stopped() {
    #[seedbed::claim(cpu_limit = SECOND / 2)]
    async fn loops(sim: Sim) -> Result {
        let program = async |_| while std::hint::black_box(true) {};
        sim.node("busy").task(program).start().await?;
        sleep(SECOND).await;
        Ok(())
    }
    assert_fails(loops(), &["endless-loop on busy"]);
}

#[cfg(feature = "linux")]
#[test]
fn a_stack_overflow_is_contained() {
    fn descend(depth: u64) -> u64 {
        match std::hint::black_box([depth; 512]) {
            [u64::MAX, ..] => 0,
            frame => descend(depth + 1) + frame[1],
        }
    }
    #[seedbed::claim]
    async fn overflows() {
        descend(0);
    }
    assert_fails(overflows(), &["overflowed its stack"]);
}

#[test]
fn an_error_says_where_it_was_passed_up() {
    #[seedbed::claim]
    async fn errs() -> Result {
        seedbed::fs::read("/absent").await?;
        Ok(())
    }
    assert_fails(errs(), &["failures.rs", "No such file"]);
}

#[test]
fn an_expected_violation_is_red_unless_that_one_is_found() {
    #[seedbed::claim(runs = 30)]
    async fn breaks_now_and_then(sim: Sim) -> Result {
        match sim.setting("value", [3, 2, 1, 0]) {
            0 => Err(Error::violation("too-low", "it was 0")),
            _ => Ok(()),
        }
    }
    #[seedbed::claim(runs = 30, expect = "too-low")]
    async fn holds() {}

    let expecting = |name| breaks_now_and_then().expect(name);
    assert_verdict(
        expecting("too-low"),
        Status::Passed,
        &["found too-low as expected"],
    );
    assert_verdict(
        expecting("too-high"),
        Status::Failed,
        &["in place of the expected too-high"],
    );
    assert_verdict(
        holds(),
        Status::Failed,
        &["too-low was not found", "30 runs"],
    );
}

#[test]
#[should_panic(expected = "called outside a Seedbed run")]
fn a_simulated_call_outside_a_run_says_so() {
    futures::executor::block_on(async { sleep(SECOND).await });
}
