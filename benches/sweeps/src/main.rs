//! Measures `cargo seedbed sweep` on the command's specimen claims. It needs Linux, and two idle
//! cores.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use procfs::process::Process;
use rows::{print, rounded};
use serde_json::{Value, json};
use tempfile::TempDir;

const ROUNDS: usize = 5;
const SEEDS_TO_TIME: u64 = 3_000;

struct Measured {
    seconds: f64,
    /// Of the command, and of the test binary that it kept longest: one that ran seeds.
    peak_kib: [u64; 2],
}

fn main() -> Result<()> {
    let work = TempDir::new()?;
    let bundle = bundle(work.path())?;

    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let rate = |jobs| {
            let measured = sweep(&bundle, "durable", SEEDS_TO_TIME, jobs)?;
            anyhow::Ok(SEEDS_TO_TIME as f64 / measured.seconds)
        };
        rounds.push((rate(1)?, rate(2)?));
    }
    rounds.sort_by(|a, b| (a.1 / a.0).total_cmp(&(b.1 / b.0)));
    let (one, two) = rounds[ROUNDS / 2];
    print(json!({
        "name": "two-workers",
        "runs_per_second": [one.round(), two.round()],
        "ratio": rounded(two / one, 2),
    }));

    for runs in [10_000, 1_000_000] {
        let measured = sweep(&bundle, "canary", runs, 2)?;
        print(json!({
            "name": format!("memory-{runs}"),
            "seconds": measured.seconds.round(),
            "command_kib": measured.peak_kib[0],
            "worker_kib": measured.peak_kib[1],
        }));
    }
    Ok(())
}

fn bundle(work: &Path) -> Result<PathBuf> {
    let (root, bundle) = (
        concat!(env!("CARGO_MANIFEST_DIR"), "/../.."),
        work.join("b"),
    );
    let specimens = ["--release", "-p", "cargo-seedbed", "--test", "specimens"];
    let mut build = Command::new("cargo");
    build.args(["test", "--quiet", "--no-run"]).args(specimens);
    let mut list = Command::new(format!("{root}/target/release/cargo-seedbed"));
    list.arg("list")
        .args(specimens)
        .arg("--bundle")
        .arg(&bundle);
    for mut command in [build, list] {
        command.current_dir(root).env_remove("CARGO_TARGET_DIR");
        let status = command.stdout(Stdio::null()).status()?;
        ensure!(status.success(), "{command:?} ended with {status}");
    }
    Ok(bundle)
}

fn sweep(bundle: &Path, claim: &str, seeds: u64, jobs: u32) -> Result<Measured> {
    let (out, start) = (TempDir::new()?, Instant::now());
    let mut sweep = Command::new(bundle.join("cargo-seedbed"))
        .args(["sweep", claim, &format!("--seeds=0..{seeds}")])
        .args([&format!("--jobs={jobs}"), "--out", ".", "--binaries"])
        .arg(bundle)
        .current_dir(&out)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let (mut command_kib, mut workers) = (0, BTreeMap::<u32, (u64, u64)>::new());
    while sweep.try_wait()?.is_none() {
        command_kib = command_kib.max(heap_kib(sweep.id()));
        for worker in children(sweep.id()) {
            let (sightings, kib) = workers.entry(worker).or_default();
            (*sightings, *kib) = (*sightings + 1, heap_kib(worker).max(*kib));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    let seconds = start.elapsed().as_secs_f64();
    let summary: Value = serde_json::from_slice(&std::fs::read(out.path().join("summary.json"))?)?;
    ensure!(summary["runs"] == seeds, "{claim} did not run every seed");
    let (_, worker_kib) = workers.into_values().max().unwrap_or_default();
    let peak_kib = [command_kib, worker_kib];
    Ok(Measured { seconds, peak_kib })
}

/// Resident memory that no file backs.
fn heap_kib(process: u32) -> u64 {
    let status = Process::new(process.cast_signed()).and_then(|process| process.status());
    status.ok().and_then(|status| status.rssanon).unwrap_or(0)
}

fn children(process: u32) -> Vec<u32> {
    let threads = Process::new(process.cast_signed()).and_then(|process| process.tasks());
    let threads = threads.into_iter().flatten().flatten();
    let lists = threads.flat_map(|thread| thread.children());
    lists.flatten().collect()
}
