//! A verdict says what broke, on which node, and why.

use std::collections::BTreeMap;
use std::future::pending;

use seedbed::check::model::Register;
use seedbed::check::op::RegisterOp;
use seedbed::check::{ExactlyOnce, Linearizable, NoLostAck, workload};
use seedbed::fs::{self, File};
use seedbed::net::{TcpStream, UdpSocket};
use seedbed::time::{Duration, sleep};
use seedbed::{Error, Fault, Faults, Node, Outcome, Result, Sim, Status};
use tokio::io::AsyncWriteExt;

use crate::{assert_says, assert_verdict, judge, store};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_wrong_port_shows_its_error_within_a_few_runs() {
    #[seedbed::claim(runs = 5, each = [false, true])]
    async fn misdialled(sim: Sim, may_stop: bool) -> Result {
        if may_stop {
            sim.may_stop("it may refuse");
        }
        let store = store::start(&sim, 0).await?;
        let call =
            async |_: &mut (), _| TcpStream::connect("store:2").await.map(|_| Outcome::Ok(()));
        let history = sim.workload(store::adds()).operations(40).run(call).await?;
        let settled = sim.quiesce(store, async |node| store::numbers(&sim, node).await);
        settled.await?.check(&history, NoLostAck)
    }
    let [checked, excused] = misdialled();
    let words = [
        "no-progress",
        "after 1 run",
        "Connection refused",
        "to 0 operations",
    ];
    assert_verdict(checked, Status::Failed, &words);
    let words = [
        "INCONCLUSIVE: 5 runs",
        "commonest error, \"Connection refused",
    ];
    assert_verdict(excused, Status::Inconclusive, &words);
}

/// Syncs 1,000 bytes of a log at one second, and adds 3,000 and a new file at two.
async fn write_carelessly(_: Node) -> Result {
    if !fs::read("/data/log").await?.is_empty() {
        return pending().await;
    }
    let mut log = File::create("/data/log").await?;
    sleep(SECOND).await;
    log.write_all(&[1; 1_000]).await?;
    log.sync_all().await?;
    sleep(SECOND).await;
    log.write_all(&[2; 3_000]).await?;
    log.flush().await?;
    fs::write("/data/marker", "").await?;
    pending().await
}

#[test]
fn a_power_loss_names_the_files_and_ranges_that_it_took_and_their_last_sync() {
    #[seedbed::claim(runs = 200, each = ["all", "part"])]
    async fn loses(sim: Sim, share: &str) -> Result {
        let node = sim.node("db").file("/data/log", "").task(write_carelessly);
        let node = node.start().await?;
        sleep(3 * SECOND).await;
        sim.inject(Fault::power_loss(node)).await?;
        let (log, marker) = (
            sim.read_file(node, "/data/log")?,
            sim.read_file(node, "/data/marker"),
        );
        let is_wanted = match share {
            "all" => log.len() == 1_000 && marker.is_err(),
            _ => log.len() == 2_048 && !log.contains(&0),
        };
        match is_wanted {
            true => Err(Error::violation("lost", "")),
            false => Ok(()),
        }
    }
    let [all, part] = loses();
    let words = [
        "on db, /data/log has lost bytes 1000..4000, and is 1000 bytes long, not 4000; it was last synced at 1.00",
        "on db, /data/marker is gone; its directory was not synced in this run",
    ];
    assert_verdict(all, Status::Failed, &words);
    let words = ["/data/log is torn, and has lost bytes 2048..4000, and is 2048 bytes long"];
    assert_verdict(part, Status::Failed, &words);
}

#[test]
fn a_rule_for_convergence_that_never_holds_shows_the_states_and_how_they_differ() {
    #[seedbed::claim]
    async fn gossip(sim: Sim) -> Result {
        let nodes = sim
            .cluster("peer", 3)
            .task(|_| pending::<()>())
            .start()
            .await?;
        let view = async |node: Node| -> Result<_> {
            let is_alive = |member| member != 250 || node.index() != 1;
            Ok(BTreeMap::from_iter(
                (0..500).map(|member| (member, is_alive(member))),
            ))
        };
        let settling = sim.quiesce(&nodes, view).timeout(3 * SECOND);
        let settling = settling.converged(|all| all.iter().all(|one| one.state[&250]));
        settling.await.map(drop)
    }
    let words = [
        "the rule for convergence did not hold",
        "peer-0, peer-2: {0: true, ",
        "peer-1 has `250: false` where peer-0 has `250: true`",
    ];
    assert_verdict(gossip(), Status::Failed, &words);
}

#[cfg(feature = "linux")]
#[test]
fn a_log_in_colour_is_shown_as_clean_text() {
    #[seedbed::claim]
    async fn colourful(sim: Sim) -> Result {
        fn main() {
            use std::io::Write;
            let line = "\x1b[2m12:00\x1b[0m \x1b[1;31mERROR\x1b[0m \x1b]8;;x\x07é\tdone\n";
            std::io::stdout().write_all(line.as_bytes()).unwrap();
        }
        sim.node("painter").process(main).start().await?;
        pending().await
    }
    let verdict = judge(colourful()).0.to_string();
    assert_says(&verdict, &["painter: 12:00 ERROR é\tdone\n"]);
    assert!(!verdict.contains('\x1b'), "{verdict:?}");
}

#[test]
fn a_lost_key_is_reported_once_though_two_checkers_miss_it() {
    #[seedbed::claim]
    async fn loses(sim: Sim) -> Result {
        let store = store::start(&sim, 0).await?;
        let history = store::add_under(&sim, Faults::on(store).power_loss()).await?;
        let settled = sim.quiesce(store, async |node| store::numbers(&sim, node).await);
        settled.await?.check(&history, (NoLostAck, ExactlyOnce))
    }
    let (verdict, _folder) = judge(loses());
    assert_eq!(verdict.violations(), ["lost-ack", "missing-effect"]);
    let text = verdict.to_string();
    assert_eq!(text.matches("key 0 ").count(), 1, "{text}");
    assert!(!text.contains("missing-effect"), "{text}");
}

#[test]
fn a_stale_answer_names_its_node_and_a_client_keeps_its_name_after_a_timeout() {
    /// Each holds a register of its own. The first never answers its first write.
    async fn serve(node: Node) -> Result {
        let (socket, mut held) = (UdpSocket::bind("0.0.0.0:1").await?, None);
        let (mut bytes, mut is_silent) = ([0; 64], node.index() == 0);
        loop {
            let (len, from) = socket.recv_from(&mut bytes).await?;
            let answer = match serde_json::from_slice(&bytes[..len])? {
                RegisterOp::<u64>::Write(value) => held.replace(value).and(None),
                _ => held,
            };
            if !std::mem::take(&mut is_silent) {
                socket.send_to(&serde_json::to_vec(&answer)?, from).await?;
            }
        }
    }
    #[seedbed::claim]
    async fn split(sim: Sim) -> Result {
        sim.cluster("kv", 2).task(serve).start().await?;
        let call = async |_: &mut (), op: RegisterOp| -> Result<_> {
            let node = if op == RegisterOp::Read {
                "kv-1:1"
            } else {
                "kv-0:1"
            };
            let (socket, mut bytes) = (UdpSocket::bind("0.0.0.0:0").await?, [0; 64]);
            socket.send_to(&serde_json::to_vec(&op)?, node).await?;
            let len = socket.recv(&mut bytes).await?;
            Ok(Outcome::Ok(serde_json::from_slice(&bytes[..len])?))
        };
        let workload = sim.workload(workload::register()).clients(1, |_| ());
        let history = workload.operations(12).run(call).await?;
        history.check(Linearizable::new(Register::new()))
    }
    let verdict = judge(split()).0.to_string();
    let words = [
        "#0 client 0: Write(1) (outcome unknown)",
        "#2 client 0: Read -> None",
        "#1 was answered by kv-0, #2 by kv-1.",
        "answered by kv-1]",
    ];
    assert_says(&verdict, &words);
    assert!(!verdict.contains("process "), "{verdict}");
}

#[test]
fn a_check_that_returns_false_is_named_with_its_values() {
    #[seedbed::claim(each = ["invariant", "ready", "entry", "claim"])]
    async fn refuses(sim: Sim, check: &'static str) -> Result<bool> {
        sim.invariant("has-room", move |sim| {
            check != "invariant" || sim.states("queued").is_empty()
        });
        let run = async move |_| {
            seedbed_probe::state!("queued", 7);
            check != "entry" && pending().await
        };
        let node = sim
            .node("queue")
            .task(run)
            .ready(async move |_| check != "ready");
        node.start().await.map(|_| false)
    }
    let expected = [
        &[
            "explaining.rs",
            "the invariant \"has-room\" returned false",
            "queue: queued is 7",
        ][..],
        &["its `ready` check returned false for queue"],
        &["the entry point of queue returned false"],
        &["the claim returned false"],
    ];
    for (claim, words) in refuses().into_iter().zip(expected) {
        assert_verdict(claim, Status::Failed, words);
    }
}
