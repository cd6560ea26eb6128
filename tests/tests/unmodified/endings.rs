//! How a process ends, and what the next one finds.

use std::fs;
use std::process::{self, ExitCode};
use std::sync::Mutex;

use tokio::signal::unix::{SignalKind, signal};

use super::*;

struct Farewell;

impl Drop for Farewell {
    fn drop(&mut self) {
        println!("dropped");
    }
}

/// Prints what its statics and its disk hold of earlier lives, and keeps every lock.
fn remember() -> io::Result<()> {
    static LIVES: Mutex<u32> = Mutex::new(0);
    let (_farewell, mut lives) = (Farewell, LIVES.lock().unwrap());
    *lives += 1;
    let mut file = fs::File::options().append(true).open("/lives")?;
    file.try_lock()?;
    file.write_all(b"x")?;
    file.sync_all()?;
    let _port = std::net::TcpListener::bind("0.0.0.0:80")?;
    println!("{lives} {}", file.metadata()?.len());
    thread::spawn(|| {
        let _farewell = Farewell;
        thread::sleep(SECOND * 3 / 2);
        println!("an old thread ran on");
    });
    wait_for_good()
}

#[seedbed::test(runs = 10)]
async fn a_crash_runs_no_destructor_and_leaves_only_the_disk(sim: Sim) -> Result {
    let builder = sim.node("node").process(remember);
    let node = builder.file("/lives", "").start().await?;
    for fault in [
        Fault::kill(node),
        Fault::power_loss(node),
        Fault::graceful_stop(node),
    ] {
        sleep(SECOND).await;
        sim.inject(fault).await?.heal().await;
    }
    sleep(SECOND).await;
    assert_eq!(sim.output(node), "1 1\n1 2\n1 3\n1 4\n");
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn a_node_can_start_thousands_of_times(sim: Sim) -> Result {
    let main = || thread::spawn(|| print!(".")).join().unwrap();
    let builder = sim.node("node").process(main);
    let node = builder.on_exit(Policy::Restart).start().await?;
    sleep(200 * SECOND).await;
    assert!(sim.output(node).len() >= 2000);
    Ok(())
}

#[seedbed::test(runs = 4)]
async fn exit_and_abort_end_only_their_node(sim: Sim) -> Result {
    let endings: [fn(); 3] = [
        || process::exit(3),
        || process::abort(),
        || panic!("a bad state"),
    ];
    for (ending, name) in endings.into_iter().zip(["exits", "aborts", "panics"]) {
        let main = move || {
            let _farewell = Farewell;
            println!("started");
            thread::sleep(SECOND);
            thread::spawn(ending);
            wait_for_good()
        };
        let builder = sim.node(name).process::<()>(main);
        let builder = builder.on_error(Policy::Restart).on_panic(Policy::Restart);
        let node = builder.start().await?;
        sleep(SECOND * 3 / 2).await;
        assert_eq!(sim.output(node), "started\nstarted\n");
    }
    Ok(())
}

#[seedbed::claim]
async fn exits_with_a_status(sim: Sim) -> Result {
    let main = || {
        eprintln!("no such option");
        ExitCode::from(2)
    };
    run_to_end(&sim, main).await.map(drop)
}

#[test]
fn an_exit_that_was_not_declared_is_reported_with_its_status_and_output() {
    assert_fails(
        exits_with_a_status(),
        "exit",
        &["status 2", "program: no such option"],
    );
}

#[seedbed::claim]
async fn panics_in_a_detached_task(sim: Sim) -> Result {
    #[tokio::main]
    async fn main() {
        tokio::spawn(async { panic!("a bad state") });
        tokio::time::sleep(SECOND).await;
    }
    run_to_end(&sim, main).await.map(drop)
}

#[test]
fn a_panic_that_tokio_catches_still_fails_the_run() {
    assert_fails(
        panics_in_a_detached_task(),
        "panic",
        &["a bad state", "endings.rs", "program"],
    );
}

#[seedbed::test(expect = "panic", runs = 1)]
async fn a_panic_is_noticed_behind_a_silent_hook(sim: Sim) -> Result {
    let main = || {
        std::panic::set_hook(Box::new(|_| {}));
        let _ignored = thread::spawn(|| panic!("a bad state")).join();
    };
    run_to_end(&sim, main).await.map(drop)
}

#[seedbed::test(expect = "crash")]
async fn a_stack_overflow_is_reported(sim: Sim) -> Result {
    fn descend(depth: u64) -> u64 {
        match std::hint::black_box([depth; 512])[0] {
            u64::MAX => 0,
            _ => std::hint::black_box(descend(depth + 1)) + 1,
        }
    }
    run_to_end(&sim, || println!("{}", descend(0)))
        .await
        .map(drop)
}

#[seedbed::test(runs = 10)]
async fn sigterm_reaches_tokio_on_that_node_alone(sim: Sim) -> Result {
    #[tokio::main]
    async fn main() -> io::Result<()> {
        let _farewell = Farewell;
        signal(SignalKind::terminate())?.recv().await;
        Ok(())
    }
    let cluster = sim.cluster("node", 2).process(main).start().await?;
    for _ in 0..2 {
        sleep(SECOND).await;
        sim.inject(Fault::graceful_stop(cluster.node(0)))
            .await?
            .heal()
            .await;
    }
    let outputs = [0, 1].map(|index| sim.output(cluster.node(index)));
    assert_eq!(outputs, ["dropped\ndropped\n", ""]);
    assert_eq!(sim.elapsed().as_secs(), 2);
    Ok(())
}
