//! How nodes end, come and go, and share their cores.

use seedbed::net::{TcpListener, TcpStream};
use seedbed::signal::unix::{SignalKind, signal};
use seedbed::task::{spawn, work};
use seedbed::time::{Instant, timeout};
use seedbed::{Builder, Status};

use super::*;

#[derive(Clone, Copy)]
enum End {
    Exit,
    Error,
    Panic,
}

/// How often a program starts in 2.5 seconds, if it ends that way a second after each start.
async fn starts(sim: &Sim, end: End, policy: fn(Builder<Node>) -> Builder<Node>) -> Result<usize> {
    let (starts, seen) = Notes::pair();
    let program = async move |_| {
        starts.add(());
        sleep(SECOND).await;
        match end {
            End::Exit => Ok(()),
            End::Error => Err("the disk is gone"),
            End::Panic => {
                spawn(async { panic!("a bad state") });
                std::future::pending().await
            }
        }
    };
    let name = format!("node-{}", sim.elapsed().as_secs());
    let node = policy(sim.node(name).task(program)).start().await?;
    sleep(SECOND * 5 / 2).await;
    sim.remove(node);
    Ok(seen.all().len())
}

#[seedbed::test(expect = "exit")]
async fn an_exit_fails_the_run_though_errors_are_declared(sim: Sim) -> Result {
    starts(&sim, End::Exit, |node| node.on_error(Policy::Restart))
        .await
        .map(drop)
}

#[seedbed::test(expect = "error")]
async fn an_error_fails_the_run_though_panics_are_declared(sim: Sim) -> Result {
    starts(&sim, End::Error, |node| node.on_panic(Policy::Restart))
        .await
        .map(drop)
}

#[seedbed::test(expect = "panic")]
async fn a_panic_fails_the_run_though_exits_are_declared(sim: Sim) -> Result {
    starts(&sim, End::Panic, |node| node.on_exit(Policy::Restart))
        .await
        .map(drop)
}

#[seedbed::claim(runs = 1)]
async fn stops_in_each_declared_way(sim: Sim) -> Result {
    assert_eq!(
        starts(&sim, End::Exit, |node| node.on_exit(Policy::Restart)).await?,
        3
    );
    assert_eq!(
        starts(&sim, End::Error, |node| node.on_error(Policy::Restart)).await?,
        3
    );
    assert_eq!(
        starts(&sim, End::Panic, |node| node.on_panic(Policy::Restart)).await?,
        3
    );
    Ok(())
}

#[test]
fn a_declared_fail_stop_is_counted_and_restarted() {
    let verdict = stops_in_each_declared_way().run();
    assert_eq!(verdict.status(), Status::Passed);
    assert!(verdict.to_string().contains("6 declared fail-stops"));
}

#[seedbed::test(runs = 1)]
async fn an_allowed_ending_starts_nothing(sim: Sim) -> Result {
    assert_eq!(
        starts(&sim, End::Exit, |node| node.on_exit(Policy::Allow)).await?,
        1
    );
    assert_eq!(
        starts(&sim, End::Error, |node| node.on_error(Policy::Allow)).await?,
        1
    );
    assert_eq!(
        starts(&sim, End::Panic, |node| node.on_panic(Policy::Allow)).await?,
        1
    );
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn a_program_that_ignores_a_stop_is_killed_after_thirty_seconds(sim: Sim) -> Result {
    let program = async |node| {
        let _caught = signal(SignalKind::terminate());
        idle(node).await;
    };
    let node = sim.node("stubborn").task(program).start().await?;
    sim.inject(Fault::graceful_stop(node)).await?;
    assert_eq!((sim.elapsed().as_secs(), sim.is_running(node)), (30, false));
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn a_killed_task_runs_no_destructor_and_its_clock_goes_on(sim: Sim) -> Result {
    struct Shutdown(Rc<Notes<Instant>>);

    impl Drop for Shutdown {
        fn drop(&mut self) {
            self.0.add(Instant::now());
        }
    }
    let (times, seen) = Notes::pair();
    let times = Rc::new(times);
    let program = async move |node| {
        times.add(Instant::now());
        let _shutdown = Shutdown(times.clone());
        idle(node).await;
    };
    let node = sim.node("node").task(program).start().await?;
    sim.inject(Fault::power_loss(node).lasting(60 * SECOND))
        .await?;
    sleep(61 * SECOND).await;
    let [first, second] = seen.all()[..] else {
        panic!("{:?}", seen.all())
    };
    assert_eq!((second - first).as_secs(), 60);
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn a_node_stays_down_until_the_last_of_its_faults_heals(sim: Sim) -> Result {
    let node = idle_cluster(&sim, 1).await?.node(0);
    let kill = sim.inject(Fault::kill(node)).await?;
    let outage = sim.inject(Fault::power_loss(node)).await?;
    kill.heal().await;
    assert!(!sim.is_running(node));
    outage.heal().await;
    assert!(sim.is_running(node));
    Ok(())
}

#[seedbed::test(runs = 4)]
async fn nodes_can_be_added_removed_and_replaced(sim: Sim) -> Result {
    let program = async |node| {
        let _listener = TcpListener::bind("0.0.0.0:80").await;
        idle(node).await;
    };
    let builder = sim.cluster("node", 2).task(program).file("config", "given");
    let cluster = builder.ready_on_port(80).start().await?;
    let (first, second) = (cluster.node(0), cluster.node(1));
    assert_eq!(cluster.add().await?.peers(), "node-0,node-1,node-2");

    let kill = sim.inject(Fault::kill(first)).await?;
    sim.remove(first);
    kill.heal().await;
    assert!(
        timeout(SECOND, TcpStream::connect("node-0:80"))
            .await
            .is_err()
    );

    sim.write_file(second, "data", "value")?;
    let new = cluster.replace(second).await?;
    assert_eq!(format!("{cluster:?}"), "[node-2, node-3]");
    assert_eq!(sim.read_file(new, "config")?, b"given");
    assert!(sim.read_file(new, "data").is_err());
    TcpStream::connect("node-3:80").await?;
    Ok(())
}

#[seedbed::test(runs = 20)]
async fn generated_faults_reach_a_replacement_node(sim: Sim) -> Result {
    let (starts, seen) = Notes::pair();
    let program = async move |node: Node| {
        starts.add(node.index());
        idle(node).await;
    };
    let cluster = sim.cluster("node", 1).task(program).start().await?;
    cluster.replace(cluster.node(0)).await?;
    sim.run_faults(Faults::on(&cluster).graceful_stops(), 10 * SECOND)
        .await?;
    sleep(SECOND).await;
    assert!(seen.all().starts_with(&[0, 1, 1]));
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn a_cluster_can_run_mixed_versions(sim: Sim) -> Result {
    let (starts, seen) = Notes::pair();
    let starts = Rc::new(starts);
    let version = |name: &'static str| {
        let starts = starts.clone();
        async move |node: Node| {
            starts.add((node.index(), name));
            idle(node).await;
        }
    };
    let builder = sim.cluster("node", 2).version("1").task(version("1"));
    let cluster = builder.version("2").task(version("2")).start().await?;
    sim.inject(Fault::version_change(cluster.node(1), "2"))
        .await?;
    sim.inject(Fault::rolling_restart(&cluster)).await?;
    assert_eq!(seen.all()[2..], [(1, "2"), (0, "1"), (1, "2")]);
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn work_queues_for_the_cores_of_its_node(sim: Sim) -> Result {
    for (cores, seconds) in [(1, 6), (2, 3), (4, 2), (8, 1)] {
        let node = sim
            .node(format!("cores-{cores}"))
            .cores(cores)
            .start()
            .await?;
        let began = Instant::now();
        sim.run_on(node, futures::future::join_all([SECOND; 6].map(work)))
            .await?;
        assert_eq!(began.elapsed().as_secs(), seconds);
    }
    Ok(())
}
