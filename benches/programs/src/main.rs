//! The cost of a program's system call, of an idle cluster, and of a run of each example.
//!
//! `PROGRAMS_ONLY` keeps to the rows that it lists with commas. `PROGRAMS_RUNS` sets how many seeds
//! each example gets.

mod example;
#[path = "../../../examples/etcd-cluster/tests/etcd/member.rs"]
mod member;
mod trial;

use anyhow::Result;
use rows::{median, rounded};
use serde_json::json;

use trial::Trial;

const EXAMPLE_RUNS: u64 = 20;
const REPEATS: usize = 3;

fn is_wanted(name: &str) -> bool {
    let listed = std::env::var("PROGRAMS_ONLY").ok();
    listed.is_none_or(|listed| listed.split(',').any(|it| it == name))
}

/// The CPU seconds that one trial takes beyond another, which does all but the measured work.
fn extra_seconds(with: Trial, without: Trial) -> Result<f64> {
    let extra = (0..REPEATS).map(|_| Ok(with.cpu_seconds()? - without.cpu_seconds()?));
    Ok(median(extra.collect::<Result<Vec<_>>>()?))
}

fn main() -> Result<()> {
    if apart::serve(Trial::run_here)? {
        return Ok(());
    }
    if is_wanted("call") {
        let each = extra_seconds(Trial::Calls, Trial::Start)? / trial::CALLS as f64;
        rows::print(json!({"name": "call", "microseconds": rounded(each * 1e6, 1)}));
    }
    if is_wanted("start") {
        let each = extra_seconds(Trial::Starts, Trial::Start)? / (trial::STARTS - 1) as f64;
        rows::print(json!({"name": "start", "runs_a_cpu_minute": rounded(60.0 / each, 0)}));
    }
    if is_wanted("idle-etcd") {
        example::install_servers()?;
        let seconds = extra_seconds(Trial::IdleEtcd, Trial::StartEtcd)?;
        let speed = trial::IDLE.as_secs_f64() / seconds;
        rows::print(json!({"name": "idle-etcd", "times_real_time": rounded(speed, 0)}));
    }
    let runs = std::env::var("PROGRAMS_RUNS").map_or(Ok(EXAMPLE_RUNS), |runs| runs.parse())?;
    for example in example::ALL.iter().filter(|it| is_wanted(it.name)) {
        let (verdict, seconds) = example.run(runs)?;
        rows::print(json!({
            "name": example.name,
            "runs": runs,
            "cpu_seconds_a_run": rounded(seconds / runs as f64, 2),
            "runs_a_cpu_minute": rounded(60.0 * runs as f64 / seconds, 0),
            "verdict": verdict,
        }));
    }
    Ok(())
}
