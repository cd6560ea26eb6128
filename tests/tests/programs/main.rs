//! Separate executables as nodes. `guests/` has their sources.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

mod determinism;
mod endings;
mod faults;
mod files;
mod linux;
mod prepare;

use std::time::Duration;

use seedbed::{Blame, Builder, Claim, Node, Policy, Result, Sim, Verdict};

const CASES: &str = concat!(env!("OUT_DIR"), "/cases");
const HABITS: &str = concat!(env!("OUT_DIR"), "/habits");
const BARE: &str = concat!(env!("OUT_DIR"), "/bare");
const STORE: &str = env!("CARGO_BIN_EXE_store");

/// A node that is to run `command`, and may end well.
fn node(sim: &Sim, name: &str, command: &[&str]) -> Builder<Node> {
    let args = Vec::from_iter(command[1..].iter().map(|arg| arg.to_string()));
    let node = sim
        .node(name)
        .program(command[0])
        .args(move |_| args.clone());
    node.on_exit(Policy::Allow)
}

async fn output_of(sim: &Sim, node: Builder<Node>) -> Result<String> {
    let node = node.start().await?;
    sim.stopped(node).await;
    Ok(sim.output(node))
}

async fn output(sim: &Sim, command: &[&str]) -> Result<String> {
    output_of(sim, node(sim, "program", command)).await
}

fn verdict(claim: Claim) -> Verdict {
    let folder = tempfile::tempdir().unwrap();
    (claim
        .regressions(folder.path())
        .minimize_for(Duration::ZERO))
    .run()
}

/// The claim must fail as `name`, and its verdict must say each of `words`. Gives whom it blames.
#[track_caller]
fn assert_fails(claim: Claim, name: &str, words: &[&str]) -> Option<Blame> {
    let verdict = verdict(claim);
    assert_eq!(verdict.failure_name(), Some(name), "{verdict}");
    for words in words {
        assert!(
            verdict.to_string().contains(words),
            "no {words:?} in {verdict}"
        );
    }
    verdict.blame()
}

/// Runs one test of this executable in a process of its own.
fn test_alone(name: &str) -> std::process::Command {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", name, "--ignored", "--nocapture"]);
    command
}
