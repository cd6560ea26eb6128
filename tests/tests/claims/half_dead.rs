//! Systems that serve a little, or seem to, and correct ones that look like them.

use std::time::Duration;

use seedbed::net::TcpListener;
use seedbed::time::{sleep, timeout};
use seedbed::{Error, Fault, Faults, Node, Policy, Result, Sim, Status, task};

use crate::dead::checked;
use crate::hollow::anything_goes;
use crate::liveness::{assert_is, assert_stalls, idle};
use crate::service::{self, Conduct, Op, Reply, SOUND, verdict, when};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_server_that_refuses_writes_from_its_second_restart() {
    const LATE: Conduct = |seen| when(seen.restarts > 1 && seen.op == Op::Write, Reply::Refusal);
    let verdict = verdict!(|sim| {
        let faults = Faults::on(service::start(&sim, LATE).await?).power_loss();
        let workload = service::workload(&sim).operations(60).faults(faults);
        workload.run(service::call).await?.check(anything_goes())
    });
    assert_is(verdict, Status::Inconclusive, &["no Write", "fifth power"]);
}

#[test]
fn a_server_that_answers_only_the_check_of_liveness() {
    let verdict = verdict!(|sim| {
        let faults = Faults::on(service::start(&sim, SOUND).await?).kills();
        let (own, workload) = (sim.clone(), service::workload(&sim).faults(faults));
        let call = async move |client: &mut (), op| match own.elapsed() > 20 * SECOND {
            true => service::call(client, op).await,
            false => std::future::pending().await,
        };
        let history = workload.recovers_within(60 * SECOND).run(call).await?;
        history.check(anything_goes())
    });
    assert_is(verdict, Status::Inconclusive, &["once faults had begun"]);
}

#[test]
fn a_server_that_dies_while_the_claims_own_loop_of_faults_goes_on() {
    async fn under_a_loop(sim: &Sim, conduct: Conduct) -> Result {
        let (server, own) = (service::start(sim, conduct).await?, sim.clone());
        task::spawn_local(async move {
            while let Ok(kill) = own.inject(Fault::kill(server)).await {
                sleep(SECOND).await;
                kill.heal().await;
                sleep(SECOND).await;
            }
        });
        checked(sim).await
    }
    const MUTE: Conduct = |seen| when(seen.restarts > 1, Reply::Silence);
    assert_stalls(verdict!(|sim| under_a_loop(&sim, MUTE).await), &[]);
    let twin = verdict!(|sim| under_a_loop(&sim, SOUND).await);
    assert_is(twin, Status::Passed, &[]);
}

#[test]
fn a_node_that_never_gets_ready_again_beside_a_fault_that_is_never_healed() {
    let verdict = verdict!(|sim| {
        let listen = async |node| -> Result {
            let port = 1 + service::restarts().await? as u16;
            let _listener = TcpListener::bind(("0.0.0.0", port)).await?;
            idle(node).await;
            Ok(())
        };
        let node = sim.node("server").task(listen).ready_on_port(1);
        let node = node.start().await?;
        sim.inject(Fault::clock_ahead(node, SECOND)).await?;
        sim.inject(Fault::kill(node)).await?.heal().await;
        Ok(())
    });
    assert_is(verdict, Status::Failed, &["server was not ready"]);
}

#[test]
fn a_crash_loop_that_takes_seconds_to_go_round() {
    async fn crashes(sim: &Sim, times: u32) -> Result {
        let program = async move |node| {
            if (1..=times).contains(&service::restarts().await?) {
                sleep(5 * SECOND).await;
                return Err(Error::violation("bad-index", "the index cannot be loaded"));
            }
            idle(node).await;
            Ok(())
        };
        let node = sim.node("server").task(program).on_error(Policy::Restart);
        let node = node.start().await?;
        sleep(SECOND).await;
        sim.inject(Fault::kill(node)).await?.heal().await;
        sleep(8 * SECOND).await;
        Ok(())
    }
    let words = ["did not stay up", "the index cannot be loaded"];
    assert_stalls(verdict!(|sim| crashes(&sim, u32::MAX).await), &words);
    assert_is(verdict!(|sim| crashes(&sim, 3).await), Status::Passed, &[]);
}

#[test]
fn power_loss_after_a_program_has_ended() {
    async fn after_it(sim: &Sim, writes: bool) -> Result {
        let program = async move |_| match writes {
            true => seedbed::fs::write("/unsynced", "data").await,
            false => Ok(()),
        };
        let node = sim.node("job").task(program).on_exit(Policy::Allow);
        let node = node.start().await?;
        sleep(SECOND).await;
        sim.inject(Fault::power_loss(node)).await.map(drop)
    }
    let hollow = verdict!(|sim| after_it(&sim, false).await);
    assert_is(hollow, Status::Inconclusive, &["no power-loss fault ever"]);
    let twin = verdict!(|sim| after_it(&sim, true).await);
    assert_is(twin, Status::Passed, &[]);
}

#[test]
fn a_server_that_the_claim_removes_need_not_serve() {
    let verdict = verdict!(|sim| {
        let server = service::start(&sim, SOUND).await?;
        let delay = Duration::from_millis(5);
        sim.inject(Fault::latency(server, delay..=delay)).await?;
        checked(&sim).await?;
        sim.remove(server);
        Ok(())
    });
    assert_is(verdict, Status::Passed, &[]);
}

#[test]
fn a_dead_server_beside_a_node_that_the_claim_removes() {
    async fn removing(sim: &Sim, conduct: Conduct, is_member: bool) -> Result {
        let cluster = service::running(sim.cluster("server", 3), conduct, |_, _| false);
        let (nodes, spare) = (cluster.start().await?.nodes(), sim.node("spare"));
        let (spare, delay) = (spare.task(idle).start().await?, Duration::from_millis(5));
        sim.inject(Fault::latency(nodes[0], delay..=delay)).await?;
        let gone = if is_member { nodes[2] } else { spare };
        let workload = service::workload(sim).clients(3, move |it| nodes[it as usize % 3]);
        let call = async |node: &mut Node, op| service::ask(node.name(), op).await;
        workload.run(call).await?.check(anything_goes())?;
        sim.remove(gone);
        Ok(())
    }
    const WORN: Conduct = |seen| when(seen.earlier_requests > 10, Reply::Silence);
    assert_stalls(verdict!(|sim| removing(&sim, WORN, false).await), &[]);
    assert_stalls(verdict!(|sim| removing(&sim, WORN, true).await), &[]);
    for twin in [
        verdict!(|sim| removing(&sim, SOUND, false).await),
        verdict!(|sim| removing(&sim, SOUND, true).await),
    ] {
        assert_is(twin, Status::Passed, &[]);
    }
}

/// Restarts `node`, and ends with `other` held down.
async fn leaving_down(sim: &Sim, node: Node, other: Node) -> Result {
    sleep(SECOND).await;
    sim.inject(Fault::kill(other)).await?;
    sim.inject(Fault::kill(node)).await?.heal().await;
    Ok(())
}

#[test]
fn a_crash_loop_beside_a_node_that_is_left_down() {
    async fn crashes(sim: &Sim, cannot_start: fn(Node, u32) -> bool) -> Result {
        let node = service::running(sim.node("server"), SOUND, cannot_start);
        let other = service::running(sim.node("other"), SOUND, |_, restarts| restarts > 0);
        leaving_down(sim, node.start().await?, other.start().await?).await
    }
    let for_good = verdict!(|sim| crashes(&sim, |_, restarts| restarts > 0).await);
    assert_stalls(for_good, &["server did not stay up"]);
    let twin = verdict!(|sim| crashes(&sim, |_, restarts| restarts == 1).await);
    assert_is(twin, Status::Passed, &[]);
}

#[test]
fn a_node_that_never_gets_ready_again_beside_one_that_is_left_down() {
    async fn needs_the_server(sim: &Sim, moves_its_port: bool) -> Result {
        let server = service::start(sim, SOUND).await?;
        let listen = async move |node| -> Result {
            let port = 1 + service::restarts().await? as u16 * u16::from(moves_its_port);
            while !matches!(
                timeout(SECOND, service::ask("server", Op::Read)).await,
                Ok(Ok(_))
            ) {
                sleep(SECOND).await;
            }
            let _listener = TcpListener::bind(("0.0.0.0", port)).await?;
            idle(node).await;
            Ok(())
        };
        let front = sim.node("front").task(listen).ready_on_port(1);
        leaving_down(sim, front.start().await?, server).await
    }
    let never = verdict!(|sim| needs_the_server(&sim, true).await);
    assert_is(never, Status::Failed, &["front was not ready"]);
    let twin = verdict!(|sim| needs_the_server(&sim, false).await);
    assert_is(twin, Status::Passed, &[]);
}
