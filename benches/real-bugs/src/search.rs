//! One search of one release, in a process of its own.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::prctl::set_child_subreaper;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, kill};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;
use serde_json::Value;

use crate::number;
use crate::releases::Release;

/// How far apart the starting seeds are.
const STRIDE: u64 = 1_000_000;

#[derive(Default)]
pub struct Search {
    pub runs: u64,
    /// With those of starting the executable, and of running each failure again.
    pub cpu_seconds: f64,
    pub shows_symptom: bool,
    /// If so, the runs since the last failure are not counted.
    pub is_out_of_time: bool,
    /// How many runs failed in each other way.
    pub other_failures: BTreeMap<String, u64>,
}

impl Search {
    /// Tries `runs` seeds from the `start`th starting seed, or fewer if one shows the `symptom`.
    pub fn of(release: Release, start: u64, runs: u64, symptom: &[&str]) -> Result<Self> {
        let mut survey = Command::new(executable(release.set)?);
        survey.env_clear().arg(release.name).stdout(Stdio::piped());
        survey.args([start * STRIDE, runs].map(|number| number.to_string()));
        let path = target().join(format!("{}.{}.{start}.log", release.set, release.name));
        let mut log = File::create(&path)?;
        // Its workers outlive it by an instant, and then come to this process to be counted.
        set_child_subreaper(true)?;
        let before = cpu_seconds_of_children()?;
        let mut survey = survey.stderr(log.try_clone()?).spawn()?;
        let mut search = Self::default();
        let lines = lines_of(survey.stdout.take().context("no pipe")?);
        let deadline = Instant::now() + Duration::from_secs(number("REAL_BUGS_SECONDS", 600)?);
        while !search.shows_symptom {
            let line = match lines.recv_timeout(deadline.duration_since(Instant::now())) {
                Ok(line) => line?,
                Err(why) => {
                    search.is_out_of_time = why == RecvTimeoutError::Timeout;
                    break;
                }
            };
            writeln!(log, "{line}")?;
            if line.starts_with('{') {
                search.add(&serde_json::from_str(&line)?, symptom)?;
            }
        }
        let is_cut_short = search.shows_symptom || search.is_out_of_time;
        if is_cut_short {
            survey.kill()?;
        }
        let has_finished = survey.wait()?.success();
        if is_cut_short {
            kill_orphans()?;
        }
        while nix::sys::wait::wait().is_ok() {}
        let has_run = has_finished && search.runs > 0;
        ensure!(has_run || is_cut_short, "see {}", path.display());
        search.cpu_seconds = cpu_seconds_of_children()? - before;
        Ok(search)
    }

    fn add(&mut self, verdict: &Value, symptom: &[&str]) -> Result<()> {
        self.runs = verdict["runs"].as_u64().context("no count of runs")?;
        let Some(name) = verdict["failure"].as_str() else {
            return Ok(());
        };
        let text = verdict["text"].as_str().context("no text")?;
        let fits = |words: &&str| match words.strip_prefix('!') {
            Some(absent) => !text.contains(absent),
            None => text.contains(words),
        };
        self.shows_symptom = !symptom.is_empty() && symptom.iter().all(fits);
        if !self.shows_symptom {
            *self.other_failures.entry(name.into()).or_default() += 1;
        }
        Ok(())
    }
}

/// A channel, unlike a pipe, can be read with a deadline.
fn lines_of(output: ChildStdout) -> Receiver<std::io::Result<String>> {
    let (sender, lines) = channel();
    std::thread::spawn(move || (BufReader::new(output).lines()).try_for_each(|it| sender.send(it)));
    lines
}

/// A worker would otherwise finish its run, however long that takes.
fn kill_orphans() -> Result<()> {
    for orphan in std::fs::read_to_string("/proc/thread-self/children")?.split_whitespace() {
        kill(Pid::from_raw(orphan.parse()?), Signal::SIGKILL)?;
    }
    Ok(())
}

fn cpu_seconds_of_children() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

fn target() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("target")
}

fn executable(set: &str) -> Result<PathBuf> {
    if let Some(folder) = std::env::var_os("REAL_BUGS_BUILT") {
        return Ok(Path::new(&folder).join(set));
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(set));
    cargo.args(["build", "--quiet", "--release", "--target-dir"]);
    ensure!(
        cargo.arg(target()).status()?.success(),
        "{set} does not build"
    );
    Ok(target().join("release").join(set))
}
