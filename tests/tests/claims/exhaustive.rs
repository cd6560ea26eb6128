//! Exhaustive search, against counts worked out by hand.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use seedbed::fs::{self, OpenOptions};
use seedbed::task::{spawn_local, yield_now};
use seedbed::time::sleep;
use seedbed::{Claim, Exhaustive, Faults, Result, Search, Sim, Status};
use seedbed_probe::buggify;
use tokio::io::AsyncWriteExt;

use crate::{assert_says, assert_verdict, judge};

const SECOND: Duration = Duration::from_secs(1);

fn within(claim: Claim, bounds: Exhaustive) -> Claim {
    claim.search(Search::Exhaustive(bounds))
}

#[track_caller]
fn assert_cases(claim: Claim, bounds: Exhaustive, cases: u64) {
    assert_verdict(
        within(claim, bounds),
        Status::Passed,
        &[&format!("all {cases} cases")],
    );
}

#[seedbed::claim]
async fn five_sites_and_a_setting(sim: Sim) {
    sim.setting("size", [1, 2, 3]);
    let fired = (0..5).filter(|_| buggify!("a step is skipped")).count();
    assert!(fired <= 3);
}

#[test]
fn every_placement_of_up_to_k_faults() {
    // Three settings, times the ways to choose at most k of five.
    assert_cases(five_sites_and_a_setting(), Exhaustive::new().faults(0), 3);
    assert_cases(
        five_sites_and_a_setting(),
        Exhaustive::new().faults(1),
        3 * (1 + 5),
    );
    assert_cases(
        five_sites_and_a_setting(),
        Exhaustive::new().faults(3),
        3 * (1 + 5 + 10 + 10),
    );
    assert_verdict(
        within(five_sites_and_a_setting(), Exhaustive::new().faults(4)),
        Status::Failed,
        &["fired <= 3"],
    );
}

#[test]
fn a_search_that_is_cut_short_says_how_far_it_got() {
    let claim = within(five_sites_and_a_setting(), Exhaustive::new().faults(3)).runs(10);
    let (verdict, _folder) = judge(claim);
    assert_eq!(verdict.status(), Status::Inconclusive);
    assert_says(
        &verdict,
        &[
            "stopped after 10 cases with up to 3 faults",
            "fewer than 2 choices",
        ],
    );
    assert!(!verdict.to_string().contains("all 10"));
}

/// Starts `program` a second into a phase of power losses, and again at once after each of them.
async fn under_power_loss(sim: &Sim, program: impl AsyncFn() -> Result + 'static) -> Result {
    let is_first = Cell::new(true);
    let main = async move |_| -> Result {
        if is_first.replace(false) {
            sleep(SECOND).await;
        }
        program().await?;
        std::future::pending().await
    };
    let node = sim
        .node("node")
        .file("/data", [0; 1024])
        .task(main)
        .start()
        .await?;
    sim.run_faults(Faults::on(node).power_loss(), SECOND * 4)
        .await
}

async fn fill(path: &str, byte: u8) -> Result {
    let mut file = OpenOptions::new().write(true).open(path).await?;
    file.write_all(&[byte; 1024]).await?;
    file.flush().await?;
    Ok(file.sync_all().await?)
}

#[seedbed::claim]
async fn two_sectors_are_overwritten(sim: Sim) -> Result {
    under_power_loss(&sim, async || fill("/data", 1).await).await
}

#[test]
fn every_crash_point_with_every_disk_state() {
    // No crash; or one at the beginning, after the write with each sector old or new, after the
    // sync, or at the end.
    let crashes = 1 + 2 * 2 + 1 + 1;
    assert_cases(
        two_sectors_are_overwritten(),
        Exhaustive::new(),
        1 + crashes,
    );
    // A recovery has the same points, with its start in place of the beginning.
    assert_cases(
        two_sectors_are_overwritten(),
        Exhaustive::new().faults(2),
        1 + crashes + crashes * crashes,
    );
}

#[test]
fn a_second_crash_during_recovery_is_found_and_replays() {
    #[seedbed::claim]
    async fn repair_is_safe(sim: Sim) -> Result {
        let program = async || {
            let data = fs::read("/data").await?;
            assert_ne!((data[0], data[1023]), (2, 1), "the repair was torn");
            fill("/data", if data[0] == data[1023] { 1 } else { 2 }).await
        };
        under_power_loss(&sim, program).await
    }
    assert_cases(repair_is_safe(), Exhaustive::new(), 8);
    let claim = within(repair_is_safe(), Exhaustive::new().faults(2));
    let (verdict, folder) = judge(claim.clone());
    assert_says(&verdict, &["the repair was torn"]);
    assert_says(
        claim.regressions(folder.path()).run(),
        &["FAILED", "exactly"],
    );
}

/// Two tasks take `steps` turns each. Gives who took each turn.
async fn interleave(steps: usize) -> String {
    let order = Rc::new(RefCell::new(String::new()));
    let task = |name| {
        let order = order.clone();
        spawn_local(async move {
            order.borrow_mut().push(name);
            for _ in 1..steps {
                yield_now().await;
                order.borrow_mut().push(name);
            }
        })
    };
    let _tasks = ['a', 'b'].map(task);
    sleep(SECOND).await;
    order.take()
}

#[test]
fn every_schedule_with_up_to_k_preemptions() {
    #[seedbed::claim]
    async fn three_turns_each(_: Sim) {
        assert_eq!(interleave(3).await.len(), 6);
    }
    // Of the 20 orders of aaabbb, 2 have two blocks, 4 have three, 8 have four, 4 five and 2 six.
    for (preemptions, orders) in [(0, 2), (1, 6), (2, 14), (3, 18), (4, 20), (9, 20)] {
        assert_cases(
            three_turns_each(),
            Exhaustive::new().preemptions(preemptions),
            orders,
        );
    }
}

#[test]
fn one_interleaving_in_millions_is_found() {
    // There are 10,400,600 orders, and a random scheduler gives this one once in 2^23 runs.
    #[seedbed::claim]
    async fn thirteen_turns_each(_: Sim) {
        assert_ne!(interleave(13).await, "aaaaaabbbbbbbbbbaaaaaaabbb");
    }
    let claim = within(thirteen_turns_each(), Exhaustive::new().preemptions(2));
    assert_verdict(claim, Status::Failed, &["aaaaaabbbbbbbbbbaaaaaaabbb"]);
}

#[test]
fn faults_at_one_instant_are_placed_together() {
    #[seedbed::claim]
    async fn two_idle_nodes(sim: Sim) -> Result {
        let nodes = sim
            .cluster("node", 2)
            .task(async |_| std::future::pending::<()>().await)
            .start()
            .await?;
        let own = nodes.clone();
        sim.invariant("one-is-up", move |sim| {
            own.nodes().iter().any(|node| sim.is_running(*node))
        });
        sim.run_faults(Faults::on(nodes).kills(), SECOND).await
    }
    // No kill; or one of either node, at the beginning or the end.
    assert_cases(two_idle_nodes(), Exhaustive::new(), 5);
    assert_verdict(
        within(two_idle_nodes(), Exhaustive::new().faults(2)),
        Status::Failed,
        &["one-is-up"],
    );
}

#[test]
fn all_cases_are_no_pass_without_evidence() {
    #[seedbed::claim]
    async fn hollow(sim: Sim) {
        sim.require("a probe that no case reaches");
    }
    let claim = within(hollow(), Exhaustive::new());
    assert_verdict(
        claim,
        Status::Inconclusive,
        &["all 1 case", "was never reached"],
    );
}

#[test]
fn a_repro_whose_places_have_moved_has_its_bounds_searched_again() {
    #[seedbed::claim]
    async fn mended(_: Sim) {
        let _ = buggify!("a step is skipped");
    }
    #[seedbed::claim]
    async fn emptied(_: Sim) {}

    let claim = within(five_sites_and_a_setting(), Exhaustive::new().faults(4));
    let (verdict, folder) = judge(claim);
    let path = verdict.repro().unwrap();
    let mut repro: serde_json::Value =
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    repro["build"] = "an earlier one".into();
    repro["plan"]["case"]["departures"] = serde_json::json!([[99, 1]]);
    repro["plan"]["buggified"].take();
    let mut replay_as = |name: &str, claim: Claim| {
        repro["claim"] = format!("claims::exhaustive::{name}").into();
        std::fs::write(path, repro.to_string()).unwrap();
        claim.runs(1).regressions(folder.path()).run()
    };
    let still = replay_as("five_sites_and_a_setting", five_sites_and_a_setting());
    assert_says(still, &["FAILED", "fired <= 3", "searched again"]);
    assert_says(replay_as("mended", mended()), &["passed", "all cases held"]);
    let words = ["INCONCLUSIVE", "no longer has its workloads or choices"];
    assert_says(replay_as("emptied", emptied()), &words);
}

#[test]
fn every_version_and_both_ways_of_a_clock_are_tried() {
    async fn on_an_idle_node(sim: &Sim, kinds: fn(Faults) -> Faults) -> Result {
        let idle = async |_| std::future::pending::<()>().await;
        let node = sim.node("node").task(idle).version("2").task(idle);
        let node = node.version("3").task(idle).start().await?;
        sim.waive(
            seedbed::Doubt::NeverLanded("clock-jump"),
            "no clock is read",
        );
        sim.run_faults(kinds(Faults::on(node)), SECOND).await
    }
    #[seedbed::claim]
    async fn versions(sim: Sim) -> Result {
        on_an_idle_node(&sim, |faults| faults.version_changes(["2", "3"])).await
    }
    #[seedbed::claim]
    async fn clocks(sim: Sim) -> Result {
        on_an_idle_node(&sim, Faults::clock_jumps).await
    }
    // None; or either of two, at the beginning or the end.
    assert_cases(versions(), Exhaustive::new(), 5);
    assert_cases(clocks(), Exhaustive::new(), 5);
}
