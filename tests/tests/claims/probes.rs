//! Probes and invariants, in each kind of node.

use std::time::Duration;

use seedbed::time::sleep;
use seedbed::{Fault, Moment, Node, Result, Sim, Status};
use seedbed_probe::{always, buggify, sometimes, state};

use crate::assert_verdict;

const SECOND: Duration = Duration::from_secs(1);

async fn forever() {
    std::future::pending().await
}

#[test]
fn outside_a_run_no_probe_acts_or_evaluates_anything() {
    let fail = || -> bool { panic!("evaluated") };
    always!(fail(), "outside");
    sometimes!(fail(), "outside");
    assert!((0..1000).all(|_| !buggify!("outside")));
}

#[test]
fn a_broken_always_names_itself_its_place_and_its_node() {
    #[seedbed::claim]
    async fn broken(sim: Sim) -> Result {
        let count = async |_| always!(1 + 1 == 3, "sums add up", "it was {}", 1 + 1);
        sim.node("counter").task(count).start().await.map(drop)
    }
    assert_verdict(
        broken(),
        Status::Failed,
        &["sums add up on counter", "probes.rs:", "it was 2"],
    );
}

#[test]
fn a_required_probe_must_be_true_in_some_run() {
    #[seedbed::claim(runs = 1)]
    async fn hollow(sim: Sim) {
        sometimes!(sim.elapsed() > SECOND, "a second has passed");
        sim.require("a second has passed");
        sim.require("misspelt");
    }
    let words = [
        r#""a second has passed" was never true"#,
        r#""misspelt" was never reached"#,
    ];
    assert_verdict(hollow(), Status::Inconclusive, &words);
}

#[test]
fn further_seeds_are_tried_for_a_required_probe() {
    #[seedbed::claim(runs = 1)]
    async fn rare(sim: Sim) {
        sim.require("the last value is drawn");
        sometimes!(sim.setting("value", 0..20) == 19, "the last value is drawn");
    }
    let verdict = rare().run();
    assert_eq!(verdict.status(), Status::Passed);
    assert!((2..200).contains(&verdict.traces().len()), "{verdict}");
}

#[cfg(feature = "linux")]
#[test]
fn probes_work_in_a_process_node_and_those_never_reached_are_listed() {
    fn main() {
        let worker = std::thread::spawn(|| seedbed_probe::reachable!("a thread of a process runs"));
        worker.join().unwrap();
        std::thread::sleep(Duration::MAX);
        seedbed_probe::reachable!("a beginning that never comes");
    }
    #[seedbed::claim(runs = 2)]
    async fn reached(sim: Sim) -> Result {
        sim.require("a thread of a process runs");
        sim.node("program").process(main).start().await.map(drop)
    }
    assert_verdict(
        reached(),
        Status::Passed,
        &[r#"never reached or never true: "a beginning that never comes""#],
    );
}

#[test]
fn buggify_is_minimized_to_the_firings_that_matter() {
    #[seedbed::claim]
    async fn fragile(_: Sim) {
        let fired: Vec<bool> = (0..50).map(|_| buggify!("the write is put off")).collect();
        assert!(!fired.windows(2).any(|pair| pair == [true, true]));
    }
    assert_verdict(
        fragile(),
        Status::Failed,
        &[r#"buggify "the write is put off""#, "and 2 faults."],
    );
}

#[seedbed::test]
async fn buggify_is_quiet_while_a_node_gets_ready(sim: Sim) -> Result {
    let starting = async |_| {
        assert!((0..100).all(|_| !buggify!("the start fails")));
        forever().await;
    };
    sim.node("node").task(starting).start().await.map(drop)
}

async fn lead_from(node: Node, start: Duration) {
    sleep(start * node.index() as u32).await;
    state!("role", "leader");
    forever().await;
}

#[test]
fn an_invariant_across_nodes_fails_at_the_step_that_breaks_it() {
    #[seedbed::claim]
    async fn two_leaders(sim: Sim) -> Result {
        sim.invariant("one-leader", |sim| sim.states("role").len() <= 1);
        sim.cluster("node", 2)
            .task(async |node| lead_from(node, SECOND).await)
            .start()
            .await?;
        sleep(SECOND * 9).await;
        Ok(())
    }
    assert_verdict(
        two_leaders(),
        Status::Failed,
        &[
            "one-leader at 1.",
            "node-0: role is leader",
            "node-1: role is leader",
        ],
    );
}

#[seedbed::test(runs = 5)]
async fn a_state_dies_with_its_node(sim: Sim) -> Result {
    sim.invariant("one-leader", |sim| sim.states("role").len() <= 1);
    let nodes = sim
        .cluster("node", 2)
        .task(async |node| lead_from(node, SECOND).await)
        .start()
        .await?;
    sim.inject(Fault::kill(nodes.node(0))).await?;
    sim.inject(Fault::kill(nodes.node(1)).after(Moment::Probe))
        .await?;
    sleep(SECOND / 2).await;
    assert!(sim.is_running(nodes.node(1)));
    sleep(SECOND).await;
    assert!(sim.states("role").is_empty());
    Ok(())
}
