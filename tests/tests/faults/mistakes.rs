//! An impossible setting gets an error that names it.

use std::fmt::Debug;

use seedbed::Doubt;

use super::*;

#[track_caller]
fn expect_refusals(sim: &Sim) {
    sim.waive(Doubt::DroppedError("bad-test"), "they are what is tested");
}

fn assert_refused(result: Result<impl Debug>, words: &str) {
    let error = result.expect_err(words).to_string();
    assert!(error.contains(words), "{error:?} lacks {words:?}");
}

#[seedbed::test(runs = 1)]
async fn an_impossible_fault_is_refused(sim: Sim) -> Result {
    expect_refusals(&sim);
    let cluster = idle_cluster(&sim, 3).await?;
    let [node, other, removed] = [0, 1, 2].map(|index| cluster.node(index));
    sim.remove(removed);
    for (fault, words) in [
        (Fault::packet_loss(node, 1.5), "from 0 to 1, not 1.5"),
        (Fault::io_errors(node, -0.1), "from 0 to 1, not -0.1"),
        (Fault::corruption(node, f64::NAN), "from 0 to 1, not NaN"),
        (Fault::kill("nod-0"), "no node called \"nod-0\""),
        (Fault::partition(node, "nod-1"), "no node called \"nod-1\""),
        (Fault::kill(Vec::new()), "there is no node in {}"),
        (Fault::kill(removed), "node-2 has been removed"),
        (Fault::kill(Target::zone("east")), "no node in zone east"),
        (Fault::kill(Target::clients()), "only network faults"),
        (Fault::custom("revoke", node), "no fault called \"revoke\""),
        (
            Fault::version_change(node, "2"),
            "node-0 has no version \"2\"",
        ),
        (
            Fault::partition([node, other], node),
            "nobody on the far side",
        ),
        (Fault::bridge([node, other]), "at least 3 nodes"),
        (Fault::bridge([node, other, node]), "node-0 is named twice"),
        (Fault::ring([node, other]), "at least 4 nodes"),
        (Fault::flap(node, other, Duration::ZERO), "a period of 0"),
        (
            Fault::latency(node, SECOND..=SECOND / 2),
            "least latency is above",
        ),
        (Fault::bandwidth(node, 0), "a bandwidth of 0"),
        (Fault::slow_disk(node, 0), "at least 1"),
        (Fault::clock_drift(node, -1_000_000), "stand still"),
        (Fault::crash_loop(node, 0, SECOND), "at least one crash"),
        (Fault::signal(node, 65), "from 1 to 64"),
        (Fault::signal(node, 19), "use `Fault::pause`"),
        (Fault::reset(node).lasting(SECOND), "nothing to heal"),
    ] {
        assert_refused(sim.inject(fault).await, words);
    }
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn an_extreme_fault_is_carried_out(sim: Sim) -> Result {
    let node = idle_cluster(&sim, 1).await?.node(0);
    if !cfg!(all(feature = "linux", target_os = "linux")) {
        let why = "only the Linux shim reads a node's wall clock";
        sim.waive(seedbed::Doubt::NeverLanded("clock-jump"), why);
    }
    for fault in [
        Fault::clock_ahead(node, Duration::MAX),
        Fault::clock_behind(node, Duration::MAX),
        Fault::clock_drift(node, i64::MAX),
        Fault::slow_node(node, u32::MAX),
        Fault::latency(node, Duration::ZERO..=Duration::MAX),
        Fault::bandwidth(node, u64::MAX),
    ] {
        let active = sim.inject(fault.lasting(Duration::MAX)).await?;
        let touch_everything = async {
            let socket = seedbed::net::UdpSocket::bind("0.0.0.0:0").await?;
            socket.send_to(b"?", "test:7").await?;
            std::hint::black_box(std::time::SystemTime::now());
            sleep(SECOND).await;
            seedbed::fs::write("data", "value").await
        };
        let _slow = seedbed::time::timeout(2 * SECOND, sim.run_on(node, touch_everything)).await;
        assert!(
            active.has_landed() || !cfg!(all(feature = "linux", target_os = "linux")),
            "{active:?}"
        );
        active.heal().await;
    }
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn impossible_generated_faults_are_refused(sim: Sim) -> Result {
    expect_refusals(&sim);
    let cluster = idle_cluster(&sim, 3).await?;
    let on = || Faults::on(&cluster);
    for (faults, words) in [
        (on(), "name at least one kind"),
        (Faults::on("nod-0").kills(), "no node called \"nod-0\""),
        (Faults::on(Target::clients()).kills(), "the test's own node"),
        (
            on().kills().aim_at(Target::zone("east")),
            "no node in zone east",
        ),
        (
            on().kills().aim_at(Target::clients()),
            "only network faults",
        ),
        (on().custom("revoke"), "no fault called \"revoke\""),
        (on().version_changes(["2"]), "has no version \"2\""),
        (
            on().kills().at_most_down(0),
            "`at_most_down(0)` allows no kill",
        ),
        (
            on().wipes().at_most_damaged(0),
            "`at_most_damaged(0)` allows no wipe",
        ),
    ] {
        assert_refused(sim.run_faults(faults, SECOND).await, words);
    }
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn an_impossible_node_is_refused(sim: Sim) -> Result {
    expect_refusals(&sim);
    let (cluster, lone) = (
        idle_cluster(&sim, 1).await?,
        sim.node("lone").start().await?,
    );
    let node = || sim.node("new").task(idle);
    for (builder, words) in [
        (sim.node("lone"), "already a node called lone"),
        (sim.node("test"), "already a node called test"),
        (sim.node("my node"), "cannot be a node's host name"),
        (sim.node(""), "cannot be a node's host name"),
        (node().cores(0), "from 1 to 1024 cores"),
        (node().cores(usize::MAX), "from 1 to 1024 cores"),
        (node().task(idle), "two entry points"),
        (node().version("2"), "no entry point follows"),
        (node().args(|_| ["--id"]), "or a program has"),
        (node().env(|_| [("ID", "1")]), "or a program has"),
        (sim.node("a").file("/tmp", "text"), "cannot write /tmp on a"),
        (
            sim.node("b").copy_from_host("absent"),
            "absent from the host",
        ),
    ] {
        assert_refused(builder.start().await, words);
    }
    assert_refused(sim.cluster("none", 0).start().await, "has no nodes");
    assert_refused(
        cluster.replace(lone).await,
        "lone is not in the cluster node",
    );
    assert_refused(
        sim.set_latency(SECOND..=Duration::ZERO),
        "latencies must rise",
    );
    assert_refused(
        sim.set_latency_with_tail(SECOND..=SECOND, 2.0, SECOND),
        "from 0 to 1, not 2",
    );
    Ok(())
}
