//! A test whose crate cannot be told from Seedbed's own.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

use seedbed::{Policy, Result, Sim};

#[seedbed::claim(runs = 1)]
async fn starts_a_thread(sim: Sim) -> Result {
    let main = || std::thread::spawn(|| {}).join().unwrap();
    let node = sim.node("program").process(main).on_exit(Policy::Allow);
    sim.stopped(node.start().await?).await;
    Ok(())
}

#[test]
fn the_verdict_says_that_no_thread_is_held_in_it() {
    let text = starts_a_thread().run().to_string();
    let words = "not controlled: switches in the test's own code";
    assert!(text.contains(words), "{text}");
}
