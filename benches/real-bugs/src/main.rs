//! Runs each crate's claim on its buggy release and on the release that fixes it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

const MOST_SEEDS: u64 = 5_000;
/// A fixed release must pass twice as many seeds as its bug took, and at least this many.
const LEAST_FIXED_SEEDS: u64 = 500;
/// Each claim, and the words by which the verdict shows the bug that is looked for.
const BUGS: [(&str, &str); 3] = [
    ("redb", "raw_file_len()? >= header.layout().len()"),
    ("fjall", "FAILED: lost-ack"),
    ("openraft", "FAILED: commit-without-quorum"),
];

fn main() -> Result<()> {
    let (buggy, fixed) = (build("buggy")?, build("fixed")?);
    for (name, symptom) in BUGS {
        let before = judge(&buggy, name, MOST_SEEDS)?;
        let after = judge(&fixed, name, LEAST_FIXED_SEEDS.max(2 * before.runs))?;
        if !rows::as_json() {
            println!("{}\n{}", before.verdict, after.verdict);
        }
        let row = json!({
            "name": name,
            "found": before.verdict.contains(symptom),
            "runs": before.runs,
            "fixed_passes": after.passed,
            "fixed_runs": after.runs,
        });
        rows::print(row);
    }
    Ok(())
}

fn build(releases: &str) -> Result<PathBuf> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(here.join(releases));
    cargo.args(["build", "--quiet", "--release", "--target-dir", "../target"]);
    ensure!(cargo.status()?.success(), "{releases} does not build");
    Ok(here.join("target/release").join(releases))
}

struct Judgement {
    verdict: String,
    passed: bool,
    runs: u64,
}

fn judge(executable: &Path, name: &str, seeds: u64) -> Result<Judgement> {
    let mut claim = Command::new(executable);
    claim.env_clear().env("SEEDBED_RUNS", seeds.to_string());
    let output = claim.arg(name).output()?;
    let text = String::from_utf8(output.stdout)?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let parts = text.trim_end().rsplit_once("\nruns: ");
    let (verdict, runs) = parts.with_context(|| format!("{name} gave no verdict: {errors}"))?;
    Ok(Judgement {
        verdict: verdict.into(),
        passed: output.status.success(),
        runs: runs.parse()?,
    })
}
