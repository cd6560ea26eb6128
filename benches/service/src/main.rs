//! Times `cargo test` on a copy of `app`: from nothing, with nothing to build, and after an edit.
//! The copies stay in `target`, so only the first time is from nothing.

#[path = "../../../sim/cli/src/init/profile.rs"]
mod profile;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use rows::{median, print, rounded};
use serde_json::json;

const REPEATS: usize = 3;
/// A claim's default. One run in twenty is also repeated, which is not counted.
const RUNS: f64 = 100.0;
/// Each edit changes this, which a handler uses.
const EDITED: &str = "INSERT OR IGNORE";

fn main() -> Result<()> {
    let lines = profile::FOR_DEPENDENCIES.map(|(key, value)| format!("{key} = {value}\n"));
    measure("service-plain", "")?;
    measure("service", &lines.concat())
}

/// The seconds that it takes: by the clock, and of CPU time.
fn cargo_test(package: &Path, flags: &[&str]) -> Result<[f64; 2]> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(package).arg("test").args(flags);
    let start = Instant::now();
    let (output, cpu) = apart::timed(cargo.args(["--target-dir", "target"]))?;
    ensure!(output.status.success(), "{output:?}");
    Ok([start.elapsed().as_secs_f64(), cpu])
}

fn medians(time: impl FnMut(usize) -> Result<[f64; 2]>) -> Result<[f64; 2]> {
    let times: Vec<_> = (1..=REPEATS).map(time).collect::<Result<_>>()?;
    Ok([0, 1].map(|column| median(times.iter().map(|pair| pair[column]))))
}

fn measure(name: &str, profile_lines: &str) -> Result<()> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (app, copy) = (here.join("app"), here.join("target").join(name));
    let is_cold = !copy.exists();
    fs::create_dir_all(copy.join("src"))?;
    let manifest = fs::read_to_string(app.join("Cargo.toml"))?.replace("\"../", "\"../../");
    let manifest = format!("{manifest}[profile.dev.package.'*']\n{profile_lines}");
    fs::write(copy.join("Cargo.toml"), manifest)?;
    fs::copy(app.join("Cargo.lock"), copy.join("Cargo.lock"))?;
    let source = fs::read_to_string(app.join("src/main.rs"))?;
    ensure!(source.contains(EDITED), "there is nothing to edit");
    let edit = |nth: usize| {
        let edited = source.replace(EDITED, &format!("{EDITED}{:nth$}", ""));
        fs::write(copy.join("src/main.rs"), edited)
    };

    edit(0)?;
    let [_, cold_build] = cargo_test(&copy, &["--no-run"])?;
    let [seconds, cpu] = medians(|_| cargo_test(&copy, &[]))?;
    let [after_edit, _] = medians(|nth| {
        edit(nth)?;
        cargo_test(&copy, &[])
    })?;
    print(json!({
        "name": name,
        "runs_a_second": rounded(RUNS / seconds, 1),
        "runs_a_cpu_second": rounded(RUNS / cpu, 1),
        "seconds_from_edit_to_verdict": rounded(after_edit, 1),
        "cpu_seconds_of_a_cold_build": is_cold.then(|| rounded(cold_build, 0)),
    }));
    Ok(())
}
