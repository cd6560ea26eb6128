//! All that a program can learn follows the seed.

use std::collections::BTreeSet;

use seedbed::{Fault, Result, Sim, Status};

use crate::{CASES, HABITS, STORE, assert_fails, node, output, output_of, verdict};

#[seedbed::claim(runs = 12)]
async fn busy(sim: Sim) -> Result {
    let cases = [
        "spin_loops_give_way",
        "commands_are_spawned",
        "memory_is_shared",
    ];
    for (name, case) in ["a", "b", "c"].into_iter().zip(cases) {
        node(&sim, name, &[CASES, case]).start().await?;
    }
    node(&sim, "store", &[STORE]).start().await?;
    output(&sim, &[HABITS, "draws"]).await?;
    seedbed::time::sleep(seedbed::time::Duration::from_secs(1)).await;
    Ok(())
}

#[test]
fn a_seed_has_one_trace() {
    let [first, second] = [busy(), busy()].map(verdict);
    assert_eq!(first.status(), Status::Passed, "{first}");
    assert_eq!(first.traces(), second.traces());
    assert_eq!(BTreeSet::from_iter(first.traces()).len(), 12);
}

#[seedbed::test(runs = 2)]
async fn each_source_of_entropy_gives_two_nodes_different_values(sim: Sim) -> Result {
    let one = output_of(&sim, node(&sim, "one", &[HABITS, "draws"])).await?;
    let other = output_of(&sim, node(&sim, "other", &[HABITS, "draws"])).await?;
    assert_eq!(one.lines().count(), 6);
    assert!(
        one.lines()
            .zip(other.lines())
            .all(|(one, other)| one != other),
        "{one}{other}"
    );
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn every_clock_is_the_nodes(sim: Sim) -> Result {
    let clock = node(&sim, "clock", &[HABITS, "tells_the_time"])
        .start()
        .await?;
    sim.inject(Fault::clock_ahead(
        clock,
        seedbed::time::Duration::from_secs(1_000),
    ))
    .await?;
    sim.stopped(clock).await;
    assert_eq!(sim.output(clock), "1893457864 1893457864 1893457864");
    Ok(())
}

#[seedbed::test(runs = 2)]
async fn names_are_the_simulations(sim: Sim) -> Result {
    let other = sim.node("other").start().await?;
    let look_up =
        async |own, name| output_of(&sim, node(&sim, own, &[HABITS, "looks_up", name])).await;
    assert_eq!(look_up("a", "other").await?, format!("{}\n", other.ip()));
    assert_eq!(look_up("b", "example.com").await?, "unknown\n");
    let late = node(
        &sim,
        "late",
        &["sh", "-c", "sleep 1; habits looks_up other"],
    );
    let late = late
        .env(|_| [("PATH", concat!(env!("OUT_DIR"), ":/usr/bin:/bin"))])
        .start()
        .await?;
    sim.inject(Fault::name_failure(late)).await?;
    sim.stopped(late).await;
    assert_eq!(sim.output(late), "again\n");
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn interfaces_are_the_nodes(sim: Sim) -> Result {
    let listed = output(&sim, &[HABITS, "lists_addresses"]).await?;
    assert_eq!(
        listed,
        "lo 127.0.0.1\neth0 10.0.0.2\nlo ::1\neth0 fd00::2\n"
    );
    Ok(())
}

/// Programs that seed their election timeouts with the time would otherwise tie for ever.
#[seedbed::test(runs = 5)]
async fn nodes_that_start_together_read_different_times(sim: Sim) -> Result {
    let cluster = sim.cluster("clock", 3).program("date").args(|_| ["+%N"]);
    let cluster = cluster.on_exit(seedbed::Policy::Allow).start().await?;
    seedbed::time::sleep(seedbed::time::Duration::from_secs(1)).await;
    assert_eq!(
        BTreeSet::from_iter(cluster.into_iter().map(|it| sim.output(it))).len(),
        3
    );
    Ok(())
}

#[test]
fn a_race_between_two_calls_is_found() {
    #[seedbed::claim]
    async fn claim(sim: Sim) -> Result {
        output(&sim, &[HABITS, "races"]).await.map(drop)
    }
    assert_fails(claim(), "abort", &["program"]);
}
