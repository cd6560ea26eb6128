//! Claims from the outside: their verdicts, messages, repros and variables.

use std::process::Command;

use seedbed::{Claim, Status, Verdict};
use tempfile::TempDir;

mod dead;
#[cfg(feature = "linux")]
mod determinism;
mod exhaustive;
mod explaining;
mod failures;
mod guided;
mod half_dead;
mod hollow;
mod interface;
#[cfg(feature = "linux")]
mod limits;
mod liveness;
mod load;
mod minimizing;
mod outcomes;
mod probes;
#[cfg(feature = "linux")]
mod process_nodes;
mod quiescence;
#[cfg(feature = "linux")]
mod relogging;
mod repros;
mod schedulers;
mod service;
mod store;
mod variables;

/// Runs `claim`, and keeps its repro out of the source tree.
fn judge(claim: Claim) -> (Verdict, TempDir) {
    let folder = TempDir::new().unwrap();
    (claim.regressions(folder.path()).run(), folder)
}

#[track_caller]
fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
fn assert_verdict(claim: Claim, status: Status, parts: &[&str]) {
    let (verdict, _folder) = judge(claim);
    assert_eq!(verdict.status(), status, "{verdict}");
    assert_says(verdict, parts);
}

/// Whether one test of this binary passes in a process of its own, and what it prints.
fn in_another_process(test: &str, variables: &[(&str, &str)]) -> (bool, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", test, "--nocapture"])
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_says(&text, &["running 1 test"]);
    (output.status.success(), text)
}
