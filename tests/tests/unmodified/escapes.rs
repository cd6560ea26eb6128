//! What is not simulated is refused by name, and task nodes get no way round.

use std::fs;
use std::time::SystemTime;

use super::*;

/// An optimized build has no debug symbols, and inlines the callers away.
fn caller(name: &str) -> &str {
    if cfg!(debug_assertions) {
        name
    } else {
        "a build with debug symbols"
    }
}

#[seedbed::claim]
async fn starts_a_process(sim: Sim) -> Result {
    fn run_a_helper() -> io::Result<()> {
        std::process::Command::new("true").status().map(drop)
    }
    run_to_end(&sim, run_a_helper).await.map(drop)
}

#[test]
fn starting_a_process_is_refused_with_its_node_and_caller() {
    let words = [
        "`clone`",
        "to start a process",
        "on program",
        caller("run_a_helper"),
        caller("escapes.rs"),
    ];
    assert_fails(starts_a_process(), "not-simulated", &words);
}

#[seedbed::claim]
#[expect(unsafe_code, reason = "io_uring has no safe interface")]
async fn sets_up_io_uring(sim: Sim) -> Result {
    fn make_a_ring() {
        // SAFETY: the buffer is as large as `io_uring_params`.
        unsafe { libc::syscall(libc::SYS_io_uring_setup, 8, [0u64; 15].as_mut_ptr()) };
    }
    run_to_end(&sim, make_a_ring).await.map(drop)
}

#[test]
fn io_uring_is_refused_with_its_node_and_caller() {
    let words = ["`io_uring_setup`", "on program", caller("make_a_ring")];
    assert_fails(sets_up_io_uring(), "not-simulated", &words);
}

#[seedbed::claim]
async fn sleeps_in_a_task(sim: Sim) -> Result {
    sim.node("server")
        .task(async |_| thread::sleep(SECOND))
        .start()
        .await
        .map(drop)
}

#[test]
fn a_call_that_would_block_a_task_is_reported_with_the_remedy() {
    let words = [
        "blocked on a sleep",
        "on server",
        "`spawn_blocking`",
        caller("escapes.rs"),
    ];
    assert_fails(sleeps_in_a_task(), "not-simulated", &words);
}

#[seedbed::test(runs = 1)]
async fn std_on_a_task_node_has_that_nodes_clock_and_disk(sim: Sim) -> Result {
    let node = sim.node("node").start().await?;
    sim.inject(Fault::clock_behind(node, 100 * SECOND)).await?;
    let there = sim.run_on(node, async {
        fs::write("/tmp/file", "text").map(|()| SystemTime::now())
    });
    let there = there.await??;
    assert_eq!(SystemTime::now().duration_since(there)?.as_secs(), 100);
    assert_eq!(sim.read_file(node, "/tmp/file")?, b"text");
    assert!(!fs::exists("/tmp/file")?);
    Ok(())
}

#[seedbed::claim(runs = 1)]
async fn writes_to_the_targets_folder(sim: Sim) -> Result {
    let main = || fs::create_dir_all(concat!(env!("CARGO_TARGET_TMPDIR"), "/escaped"));
    run_to_end(&sim, main).await.map(drop)
}

#[test]
fn a_write_does_not_reach_the_host() {
    assert_eq!(
        writes_to_the_targets_folder().run().status(),
        Status::Passed
    );
    assert!(
        !Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join("escaped")
            .exists()
    );
}
