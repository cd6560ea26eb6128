//! Roles, moments, budgets, custom faults and drawn settings.

use std::cell::Cell;

use seedbed::Status;
use seedbed::fs::{self, File};
use seedbed::net::UdpSocket;
use seedbed::time::timeout;

use super::*;

fn down(sim: &Sim, cluster: &Cluster) -> Vec<usize> {
    let stopped = cluster.into_iter().filter(|node| !sim.is_running(*node));
    stopped.map(|node| node.index()).collect()
}

#[seedbed::test(runs = 4)]
async fn a_role_means_whoever_has_it_when_the_fault_is_due(sim: Sim) -> Result {
    let (cluster, term) = (idle_cluster(&sim, 3).await?, Rc::new(Cell::new(0)));
    let asked = term.clone();
    let leader = cluster.role("leader", async move |node| node.index() == asked.get());
    for index in [2, 1] {
        term.set(index);
        let kill = sim.inject(Fault::kill(&leader)).await?;
        assert_eq!(down(&sim, &cluster), [index]);
        kill.heal().await;
    }
    Ok(())
}

#[seedbed::test(runs = 20)]
async fn generated_faults_that_are_aimed_at_a_role_favour_its_holder(sim: Sim) -> Result {
    let (starts, seen) = Notes::pair();
    let program = async move |node: Node| {
        starts.add(node.index());
        idle(node).await;
    };
    let cluster = sim.cluster("node", 5).task(program).start().await?;
    let leader = cluster.role("leader", async |node| node.index() == 3);
    for _ in 0..20 {
        let faults = Faults::on(&cluster).graceful_stops().aim_at(&leader);
        sim.run_faults(faults, 10 * SECOND).await?;
    }
    let count = |index| seen.all().iter().filter(|own| **own == index).count();
    assert_eq!((0..5).max_by_key(|index| count(*index)), Some(3));
    Ok(())
}

#[seedbed::claim(runs = 1)]
async fn aims_at_a_vacant_role(sim: Sim) -> Result {
    let leader = idle_cluster(&sim, 3).await?.role("leader", async |_| false);
    sim.inject(Fault::kill(leader)).await.map(drop)
}

#[test]
fn a_fault_on_a_role_that_nobody_has_is_no_evidence() {
    assert_eq!(aims_at_a_vacant_role().run().status(), Status::Inconclusive);
}

/// How many of receiving, writing, syncing and sending a program sees finish, if it is killed
/// just after `moment`.
async fn steps_seen_before_a_kill(sim: &Sim, moment: Moment) -> Result<usize> {
    let (steps, seen) = Notes::pair();
    let program = async move |node| -> Result {
        let socket = UdpSocket::bind("0.0.0.0:7").await?;
        let (_, client) = socket.recv_from(&mut [0]).await?;
        steps.add(());
        fs::write("data", "value").await?;
        steps.add(());
        File::open("data").await?.sync_all().await?;
        steps.add(());
        socket.send_to(b"ok", client).await?;
        // Sending does not wait, so a task goes on to its next await.
        seedbed::task::yield_now().await;
        steps.add(());
        idle(node).await;
        Ok(())
    };
    let node = sim
        .node(format!("{moment:?}"))
        .task(program)
        .start()
        .await?;
    sim.inject(Fault::kill(node).after(moment)).await?;
    sleep(SECOND).await;
    assert!(sim.is_running(node), "it struck before {moment:?}");
    let client = UdpSocket::bind("0.0.0.0:0").await?;
    client.send_to(b"?", (node.ip(), 7)).await?;
    let answered = timeout(SECOND, client.recv(&mut [0])).await.is_ok();
    assert_eq!(answered, moment == Moment::Send);
    Ok(seen.all().len())
}

#[seedbed::test(runs = 20)]
async fn a_fault_strikes_after_its_moment_and_before_the_program_hears_of_it(sim: Sim) -> Result {
    let moments = [Moment::Receive, Moment::Write, Moment::Sync, Moment::Send];
    for (steps, moment) in moments.into_iter().enumerate() {
        assert_eq!(
            steps_seen_before_a_kill(&sim, moment).await?,
            steps,
            "{moment:?}"
        );
    }
    Ok(())
}

#[seedbed::test(runs = 4)]
async fn a_fault_can_wait_for_the_next_start(sim: Sim) -> Result {
    let node = idle_cluster(&sim, 1).await?.node(0);
    let second = sim.inject(Fault::kill(node).after(Moment::Start)).await?;
    sim.inject(Fault::kill(node).lasting(SECOND)).await?;
    assert!(!second.has_landed());
    sleep(2 * SECOND).await;
    assert!(second.has_landed() && !sim.is_running(node));
    Ok(())
}

/// Fails as `too-many` if more than two of five nodes are ever down at once.
async fn at_most_two_are_down(sim: Sim, budget: usize) -> Result {
    let cluster = idle_cluster(&sim, 5).await?;
    let faults = Faults::on(&cluster).kills().power_loss().graceful_stops();
    let watch = async {
        while down(&sim, &cluster).len() <= 2 {
            sleep(SECOND / 200).await;
        }
        Err(Error::violation("too-many", "three nodes are down"))
    };
    let faults = sim.run_faults(faults.at_most_down(budget), 2 * SECOND);
    tokio::select! { biased; ended = watch => ended, ended = faults => ended }
}

#[seedbed::test]
async fn a_budget_bounds_how_many_nodes_are_down(sim: Sim) -> Result {
    at_most_two_are_down(sim, 2).await
}

#[seedbed::test(expect = "too-many")]
async fn a_budget_of_nodes_down_is_used_up(sim: Sim) -> Result {
    at_most_two_are_down(sim, 3).await
}

/// Fails as `too-many` if more than one of three disks is ever wiped.
async fn at_most_one_is_wiped(sim: Sim, budget: fn(Faults) -> Faults) -> Result {
    let cluster = idle_cluster(&sim, 3).await?;
    for node in &cluster {
        sim.write_file(node, "data", "value")?;
    }
    for _ in 0..2 {
        sim.run_faults(budget(Faults::on(&cluster).wipes()), 10 * SECOND)
            .await?;
    }
    let wiped = cluster
        .into_iter()
        .filter(|node| sim.read_file(*node, "data").is_err());
    match wiped.count() {
        0 | 1 => Ok(()),
        _ => Err(Error::violation("too-many", "two disks were wiped")),
    }
}

#[seedbed::test]
async fn only_a_minority_of_disks_is_damaged_by_default(sim: Sim) -> Result {
    at_most_one_is_wiped(sim, |faults| faults).await
}

#[seedbed::test(expect = "too-many")]
async fn a_budget_of_damaged_disks_can_be_raised(sim: Sim) -> Result {
    at_most_one_is_wiped(sim, |faults| faults.at_most_damaged(2)).await
}

#[seedbed::test(runs = 20)]
async fn a_custom_fault_is_undone_on_each_node_where_it_landed(sim: Sim) -> Result {
    let (cluster, (calls, seen)) = (idle_cluster(&sim, 3).await?, Notes::pair());
    let undos = Notes(calls.0.clone());
    let apply = async move |node: Node| {
        calls.add((node.index(), 1));
        node.index() != 0
    };
    sim.define_fault("revoke", apply, async move |node| {
        undos.add((node.index(), -1))
    });
    let by_hand = sim.inject(Fault::custom("revoke", cluster.node(2))).await?;
    assert_eq!(seen.all(), [(2, 1)]);
    by_hand.heal().await;
    assert_eq!(seen.all(), [(2, 1), (2, -1)]);

    sim.run_faults(Faults::on(&cluster).custom("revoke"), 10 * SECOND)
        .await?;
    let calls = seen.all();
    assert!(calls.len() > 2 && !calls.contains(&(0, -1)));
    let open = |index| {
        calls
            .iter()
            .filter(|call| call.0 == index)
            .map(|call| call.1)
            .sum::<i32>()
    };
    assert_eq!([open(1), open(2)], [0, 0]);
    Ok(())
}

#[seedbed::test(expect = "stuck")]
async fn an_undo_that_fails_fails_the_run(sim: Sim) -> Result {
    let node = idle_cluster(&sim, 1).await?.node(0);
    let undo = async |_| Err::<(), _>(Error::violation("stuck", "it stays revoked"));
    sim.define_fault("revoke", async |_| {}, undo);
    sim.inject(Fault::custom("revoke", node))
        .await?
        .heal()
        .await;
    Ok(())
}

#[seedbed::claim]
async fn breaks_with_one_setting(sim: Sim) -> Result {
    let batch = sim.setting("batch", (1..=1000).rev());
    let snapshot_every = sim.setting("snapshot every", [5000, 500, 5]);
    assert_eq!(sim.setting("batch", (1..=1000).rev()), batch);
    match snapshot_every {
        5 => Err(Error::violation("bad-snapshot", "a snapshot was taken")),
        _ => Ok(()),
    }
}

#[test]
fn a_failure_prints_and_pins_the_setting_that_matters_and_shrinks_the_other() {
    let folder = tempfile::tempdir().unwrap();
    let verdict = breaks_with_one_setting().regressions(&folder).run();
    assert_eq!(verdict.violations(), ["bad-snapshot"]);
    let words = verdict.to_string();
    assert!(words.contains("setting snapshot every = 5\n"), "{words}");
    assert!(words.contains("setting batch = 1000\n"), "{words}");

    // The saved repro fails before any seed is tried.
    let again = breaks_with_one_setting().regressions(&folder).runs(1).run();
    assert_eq!(again.status(), Status::Failed);
    assert_eq!(again.repro(), verdict.repro());
}
