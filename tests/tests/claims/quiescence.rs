//! Each part of settling, and the liveness failure that names it.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use seedbed::check::NoLostAck;
use seedbed::task::spawn_local;
use seedbed::time::sleep;
use seedbed::{Claim, Fault, Node, Outcome, Result, Sim, Status, fs};
use seedbed_probe::background_work;

use crate::{assert_verdict, store};

const SECOND: Duration = Duration::from_secs(1);

async fn idle(_: Node) {
    pending().await
}

#[track_caller]
fn assert_unsettled(claim: Claim, reason: &str) {
    assert_verdict(claim, Status::Failed, &["not-settled", reason]);
}

async fn settle_beside(sim: &Sim, program: impl AsyncFn(Node) + 'static) -> Result {
    let node = sim.node("worker").task(program).start().await?;
    sim.quiesce(node, async |_| Result::<()>::Ok(()))
        .timeout(SECOND * 10)
        .await
        .map(drop)
}

#[test]
fn quiesce_waits_for_declared_work_and_not_for_heartbeats() {
    #[seedbed::claim(runs = 2)]
    async fn slow(sim: Sim) -> Result {
        let program = async |_| {
            let work = background_work("compaction");
            sleep(SECOND * 5).await;
            drop(work);
            loop {
                sleep(SECOND / 10).await;
            }
        };
        settle_beside(&sim, program).await?;
        assert!(sim.elapsed() > SECOND * 5);
        Ok(())
    }
    assert_verdict(
        slow(),
        Status::Passed,
        &["idle disks, and no compaction pending"],
    );
}

#[test]
fn work_that_keeps_coming_back_is_a_liveness_failure() {
    #[seedbed::claim]
    async fn restless(sim: Sim) -> Result {
        let program = async |_| loop {
            drop(background_work("repair"));
            sleep(SECOND / 2).await;
        };
        settle_beside(&sim, program).await
    }
    assert_unsettled(restless(), "worker still had background work: repair");
}

#[test]
fn without_declared_work_the_evidence_says_what_was_seen() {
    #[seedbed::claim(runs = 1)]
    async fn silent(sim: Sim) -> Result {
        settle_beside(&sim, idle).await
    }
    assert_verdict(
        silent(),
        Status::Passed,
        &["idle disks, as no background work was declared"],
    );
}

#[test]
fn work_on_a_node_that_is_not_read_counts() {
    #[seedbed::claim]
    async fn hollow(sim: Sim) -> Result {
        let repair = async |node| {
            let _work = background_work("repair");
            idle(node).await
        };
        sim.node("repairer").task(repair).start().await?;
        settle_beside(&sim, idle).await
    }
    assert_unsettled(hollow(), "repairer still had background work: repair");
}

#[seedbed::test(runs = 40)]
async fn a_whole_window_follows_the_end_of_the_work(sim: Sim) -> Result {
    let lasts = SECOND * sim.setting("tenths", 1..40) / 10;
    let program = async move |node| {
        let work = background_work("flush");
        sleep(lasts).await;
        drop(work);
        idle(node).await
    };
    settle_beside(&sim, program).await?;
    assert!(sim.elapsed() >= lasts + SECOND);
    Ok(())
}

#[test]
fn an_operation_in_flight() {
    #[seedbed::claim]
    async fn hollow(sim: Sim) -> Result {
        let workload = sim.workload(0..9u8).operations(1).duration(SECOND / 10);
        let stuck = async |_: &mut (), _| pending::<Outcome<()>>().await;
        let _running = spawn_local(workload.timeout(SECOND * 99).run(stuck));
        settle_beside(&sim, idle).await
    }
    assert_unsettled(hollow(), "a workload was still running");
}

#[test]
fn operations_that_keep_coming_and_end_at_once() {
    #[seedbed::claim]
    async fn hollow(sim: Sim) -> Result {
        let _load = sim.load(5, SECOND, async |_| ())?;
        settle_beside(&sim, idle).await
    }
    assert_unsettled(hollow(), "a workload was still running");
}

async fn write_for_ever(_: Node) {
    loop {
        fs::write("/heartbeat", "alive").await.unwrap();
        sleep(SECOND / 2).await;
    }
}

#[test]
fn a_busy_disk_unless_the_claim_allows_it() {
    #[seedbed::claim]
    async fn hollow(sim: Sim) -> Result {
        settle_beside(&sim, write_for_ever).await
    }
    #[seedbed::claim(runs = 1)]
    async fn allowed(sim: Sim) -> Result {
        let node = sim.node("worker").task(write_for_ever).start().await?;
        let settling = sim.quiesce(node, async |_| Result::<()>::Ok(()));
        settling.despite_disk_activity().await.map(drop)
    }
    assert_unsettled(hollow(), "the disk of worker was still busy");
    let words = ["settled on converged and steady states, as no"];
    assert_verdict(allowed(), Status::Passed, &words);
}

#[test]
fn replicas_that_differ_or_break_the_claims_own_rule() {
    #[seedbed::claim]
    async fn differing(sim: Sim) -> Result {
        let nodes = sim.cluster("replica", 3).task(idle).start().await?;
        let read = async |node: Node| Result::<bool>::Ok(node.index() == 2);
        sim.quiesce(&nodes, read).await.map(drop)
    }
    #[seedbed::claim]
    async fn against_the_rule(sim: Sim) -> Result {
        let nodes = sim.cluster("shard", 2).task(idle).start().await?;
        let settling = sim.quiesce(&nodes, async |_| Result::<u8>::Ok(1));
        let are_disjoint = settling.converged(|shards| shards[0].state != shards[1].state);
        are_disjoint.await.map(drop)
    }
    let words = ["not-settled", "had not converged", "replica-2"];
    assert_verdict(differing(), Status::Failed, &words);
    assert_unsettled(against_the_rule(), "the rule for convergence did not hold");
}

#[test]
fn a_state_that_still_changes() {
    #[seedbed::claim]
    async fn hollow(sim: Sim) -> Result {
        let count = Rc::new(Cell::new(0));
        let own = count.clone();
        let program = async move |_| loop {
            sleep(SECOND / 2).await;
            own.update(|count| count + 1);
        };
        let node = sim.node("counter").task::<()>(program).start().await?;
        let read = async |_| Result::<u32>::Ok(count.get());
        sim.quiesce(node, read).await.map(drop)
    }
    assert_unsettled(hollow(), "the state of counter was still changing");
}

#[seedbed::test(runs = 3)]
async fn faults_are_healed_before_anything_is_read(sim: Sim) -> Result {
    let node = sim.node("worker").task(idle).start().await?;
    sim.inject(Fault::kill(node)).await?;
    assert!(!sim.is_running(node));
    let read = async |node| -> Result {
        assert!(sim.is_running(node));
        Ok(())
    };
    sim.quiesce(node, read).await.map(drop)
}

#[test]
fn a_state_from_before_the_workload() {
    #[seedbed::claim]
    async fn hollow(sim: Sim) -> Result {
        let store = store::start(&sim, 0).await?;
        let early = sim
            .quiesce(store, async |node| store::numbers(&sim, node).await)
            .await?;
        let history = sim
            .workload(store::adds())
            .operations(2)
            .run(store::add)
            .await?;
        early.check(&history, NoLostAck)
    }
    assert_verdict(
        hollow(),
        Status::Failed,
        &["read before the workload ended", "with the test"],
    );
}

#[test]
fn a_node_that_answers_only_after_the_deadline() {
    #[seedbed::claim]
    async fn hollow(sim: Sim) -> Result {
        let store = store::start(&sim, 0).await?;
        let slow = async |node| {
            sleep(Duration::from_secs(4)).await;
            store::numbers(&sim, node).await
        };
        sim.quiesce(store, slow)
            .timeout(Duration::from_secs(1))
            .await
            .map(drop)
    }
    assert_verdict(
        hollow(),
        Status::Failed,
        &["not-settled", "had not all answered"],
    );
}

#[test]
fn no_node_to_read() {
    #[seedbed::claim]
    async fn hollow(sim: Sim) -> Result {
        let settling = sim.quiesce(seedbed::Target::clients(), async |_| Result::<()>::Ok(()));
        settling.await.map(drop)
    }
    assert_verdict(
        hollow(),
        Status::Failed,
        &["no node to read", "with the test"],
    );
}
