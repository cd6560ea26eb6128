//! A replay with `RUST_LOG` shows what a process node logs only when it is asked to.

use std::io::Write;
use std::time::Duration;

use seedbed::{Error, Result, Sim, Status};

use crate::{assert_says, in_another_process, judge};

const TEST: &str = "relogging::a_replay_finds_the_failure_again_with_the_nodes_debug_log";

/// It takes longer when it logs, as real programs do.
fn main() {
    if std::env::var("RUST_LOG").is_ok_and(|filter| filter == "debug") {
        let line = b"DEBUG the cache is stale\n";
        std::io::stderr().write_all(line).unwrap();
        std::thread::sleep(Duration::from_millis(1));
    }
    std::fs::write("/started", "").unwrap();
    std::thread::sleep(Duration::MAX);
}

#[seedbed::claim(minimize_for = Duration::from_secs(600))]
async fn fails(sim: Sim) -> Result {
    let node = sim.node("server").process(main).start().await?;
    let is_quick = sim.read_file(node, "/started").is_ok();
    seedbed::time::sleep(Duration::from_secs(1)).await;
    match is_quick || sim.setting("luck", 0..2) == 0 {
        true => Err(Error::violation("stale", "")),
        false => Ok(()),
    }
}

#[test]
fn a_replay_finds_the_failure_again_with_the_nodes_debug_log() {
    if std::env::var_os("SEEDBED_REPLAY").is_some() {
        return assert_eq!(fails().run().status(), Status::Failed);
    }
    let (verdict, _folder) = judge(fails());
    let replay = |filter| {
        let repro = verdict.repro().unwrap().to_str().unwrap();
        let (is_ok, text) =
            in_another_process(TEST, &[("SEEDBED_REPLAY", repro), ("RUST_LOG", filter)]);
        assert!(is_ok, "{text}");
        assert_says(&text, &["exactly"]);
        text
    };
    let words = [
        "server: DEBUG the cache is stale",
        "is not that of the exact run",
        "found again",
    ];
    assert_says(replay("debug"), &words);
    assert_says(replay("warn"), &["logged nothing more"]);
    assert!(!replay("seedbed=info").contains("Given RUST_LOG"));
}
