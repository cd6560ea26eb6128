//! A binary with a global allocator of its own.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

use seedbed::{Result, Sim, Status};

#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

#[seedbed::claim]
async fn starts_a_process_node(sim: Sim) -> Result {
    sim.node("node").process(|| {}).start().await.map(drop)
}

#[test]
fn a_process_node_is_refused_with_the_remedy() {
    let verdict = starts_a_process_node().run();
    assert_eq!(verdict.status(), Status::BadInput);
    assert!(
        verdict
            .to_string()
            .contains("Put `#[cfg(not(test))]` on the `#[global_allocator]`")
    );
}

#[seedbed::claim(runs = 5)]
async fn uses_a_task_node(sim: Sim) -> Result {
    let node = sim.node("node").start().await?;
    let write = async { seedbed::task::spawn_blocking(|| std::fs::write("/data", "text")).await };
    Ok(sim.run_on(node, write).await???)
}

#[test]
fn task_nodes_work_and_the_verdict_says_what_is_not_controlled() {
    let verdict = uses_a_task_node().run();
    assert_eq!(verdict.status(), Status::Passed);
    assert!(
        verdict
            .to_string()
            .contains("not controlled: heap addresses")
    );
}
