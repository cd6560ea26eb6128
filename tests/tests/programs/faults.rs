//! Faults reach a program as they reach any node.

use std::io;
use std::time::Duration;

use seedbed::check::{NoLostAck, workload::unique};
use seedbed::net::TcpStream;
use seedbed::time::{sleep, timeout};
use seedbed::{Fault, Faults, Node, Outcome, Policy, Result, Sim};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{STORE, node};

pub async fn ask(node: &str, line: &str) -> io::Result<Vec<u64>> {
    let (mut stream, mut reply) = (TcpStream::connect((node, 80)).await?, String::new());
    stream.write_all(format!("{line}\n").as_bytes()).await?;
    stream.read_to_string(&mut reply).await?;
    let numbers = reply
        .strip_suffix("done\n")
        .ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok(numbers
        .lines()
        .map(|number| number.parse().unwrap())
        .collect())
}

pub async fn no_number_is_lost(sim: Sim, command: &[&str]) -> Result {
    let store = node(&sim, "store", command)
        .ready_on_port(80)
        .start()
        .await?;
    let add = async |_: &mut (), number: u64| {
        ask("store", &number.to_string())
            .await
            .map(|_| Outcome::Ok(()))
    };
    let faults = Faults::on(store).kills().power_loss().partitions().pauses();
    let history = sim
        .workload(unique())
        .operations(20)
        .faults(faults)
        .run(add)
        .await?;
    let numbers = async |node: Node| ask(node.name(), "").await;
    sim.quiesce(store, numbers)
        .await?
        .check(&history, NoLostAck)
}

#[seedbed::test(runs = 12)]
async fn a_store_that_syncs_loses_nothing(sim: Sim) -> Result {
    no_number_is_lost(sim, &[STORE]).await
}

#[seedbed::test(expect = "lost-ack")]
async fn one_that_does_not_loses_a_number(sim: Sim) -> Result {
    no_number_is_lost(sim, &[STORE, "--no-sync"]).await
}

#[seedbed::test(runs = 2)]
async fn a_pause_and_a_kill_take_the_whole_tree(sim: Sim) -> Result {
    let script = "(while sleep 1; do echo tick; done) & wait";
    let tree = node(&sim, "tree", &["sh", "-c", script]).start().await?;
    let ticks_in = async |seconds| {
        let before = sim.output(tree).lines().count();
        sleep(Duration::from_secs(seconds) + Duration::from_millis(100)).await;
        sim.output(tree).lines().count() - before
    };
    assert_eq!(ticks_in(3).await, 3);
    for fault in [Fault::pause(tree), Fault::kill(tree)] {
        let fault = sim.inject(fault).await?;
        assert_eq!(ticks_in(3).await, 0);
        fault.heal().await;
    }
    assert_eq!(ticks_in(3).await, 3);
    Ok(())
}

#[seedbed::test(runs = 2)]
async fn a_failing_disk_spares_installed_files(sim: Sim) -> Result {
    let script = "sleep 1; cat /data || echo unread; echo > /new || echo unwritten";
    let reader = node(&sim, "reader", &["sh", "-c", script]).file("/data", "text");
    let reader = reader.start().await?;
    sim.inject(Fault::io_errors(reader, 1.0)).await?;
    sim.stopped(reader).await;
    let output = sim.output(reader);
    assert!(
        output.contains("Input/output error\nunread\n") && output.ends_with("unwritten\n"),
        "{output}"
    );
    Ok(())
}

#[seedbed::test(runs = 2)]
async fn an_upgrade_and_a_rollback_keep_the_disk(sim: Sim) -> Result {
    let cluster = sim.cluster("mixed", 2).version("new").program(STORE);
    let cluster = cluster
        .version("old")
        .program("./guests/old.sh")
        .start()
        .await?;
    sleep(Duration::from_millis(100)).await;
    ask("mixed-1", "7").await?;
    sim.inject(Fault::version_change(&cluster, "old")).await?;
    sleep(Duration::from_millis(100)).await;
    sim.inject(Fault::version_change(&cluster, "new")).await?;
    sleep(Duration::from_millis(100)).await;
    assert_eq!(sim.output(cluster.node(1)), "7\nstopping\n");
    assert_eq!(ask("mixed-1", "").await?, [7]);
    Ok(())
}

#[seedbed::test(runs = 2)]
async fn all_kinds_of_node_talk_in_one_run(sim: Sim) -> Result {
    use std::io::{Read, Write};
    node(&sim, "store", &[STORE])
        .ready_on_port(80)
        .start()
        .await?;
    let linked = sim.node("linked").on_exit(Policy::Allow).process(|| {
        let mut stream = std::net::TcpStream::connect("store:80")?;
        stream
            .write_all(b"1\n")
            .and(stream.read(&mut [0]))
            .map(drop)
    });
    let task = sim
        .node("task")
        .on_exit(Policy::Allow)
        .task(async |_| ask("store", "2").await.map(drop));
    for node in [linked.start().await?, task.start().await?] {
        timeout(Duration::from_secs(1), sim.stopped(node)).await?;
    }
    assert_eq!(ask("store", "").await?.iter().sum::<u64>(), 3);
    Ok(())
}

#[test]
fn a_rollback_does_not_hide_a_version_that_never_serves() {
    #[seedbed::claim(runs = 1)]
    async fn claim(sim: Sim) -> Result {
        let store = sim.node("store").version("1").program(STORE).version("2");
        let store = store.task(|_| std::future::pending::<()>());
        let store = store.ready_on_port(80).start().await?;
        sim.inject(Fault::version_change(store, "2")).await?;
        sim.inject(Fault::version_change(store, "1")).await?;
        Ok(())
    }
    crate::assert_fails(claim(), "not-ready", &["store"]);
}
