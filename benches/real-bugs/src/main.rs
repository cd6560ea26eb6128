//! Looks for known bugs in released systems, checks the releases that fix them, and searches the
//! newest releases.

mod releases;
mod search;

use std::process::Command;

use anyhow::{Result, ensure};
use rows::{median, rounded};
use serde_json::{Value, json};

use releases::{BUGS, Bug, CURRENT, Kind, Release};
use search::Search;

fn main() -> Result<()> {
    let only = std::env::var("REAL_BUGS").unwrap_or_default();
    let is_wanted = |name: &str| only.split(',').any(|part| name.contains(part));
    let current = |release: &Release| format!("current/{}", release.name);
    let bugs = Vec::from_iter(BUGS.iter().filter(|bug| is_wanted(bug.name)));
    let newest = Vec::from_iter(CURRENT.iter().filter(|it| is_wanted(&current(it))));
    let mut releases = bugs.iter().map(|bug| &bug.buggy).chain(newest.clone());
    ensure!(releases.clone().count() > 0, "no row's name has {only:?}");
    if releases.any(|release| release.kind == Kind::Server) {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/servers.sh");
        ensure!(Command::new(script).status()?.success(), "no servers");
    }
    for bug in bugs {
        rows::print(rediscover(bug)?);
    }
    for release in newest {
        let search = Search::of(*release, 0, runs(release.kind, None)?, &[])?;
        rows::print(json!({
            "name": current(release),
            "runs": search.runs,
            "cpu_seconds": rounded(search.cpu_seconds, 1),
            "failures": search.other_failures,
            "out_of_time": search.is_out_of_time,
        }));
    }
    Ok(())
}

/// The medians are of the searches that found it.
fn rediscover(bug: &Bug) -> Result<Value> {
    let (starts, runs) = (starts(bug.buggy.kind)?, runs(bug.buggy.kind, bug.runs)?);
    let search = |start| Search::of(bug.buggy, start, runs, bug.symptom);
    let mut found = (0..starts).map(search).collect::<Result<Vec<_>>>()?;
    let out_of_time = found.iter().filter(|it| it.is_out_of_time).count();
    found.retain(|search| search.shows_symptom);
    let mut row = json!({"name": bug.name, "starts": starts, "limit": runs, "found": found.len()});
    row["out_of_time"] = out_of_time.into();
    let Some(most) = found.iter().map(|search| search.runs).max() else {
        return Ok(row);
    };
    row["median_runs"] = rounded(median(found.iter().map(|it| it.runs as f64)), 1);
    row["most_runs"] = most.into();
    row["median_cpu_seconds"] = rounded(median(found.iter().map(|it| it.cpu_seconds)), 1);
    let fixed = Search::of(bug.fixed, 0, runs.max(2 * most), bug.symptom)?;
    row["fixed_runs"] = fixed.runs.into();
    row["fixed_shows_it"] = fixed.shows_symptom.into();
    row["fixed_other_failures"] = json!(fixed.other_failures);
    row["fixed_out_of_time"] = fixed.is_out_of_time.into();
    Ok(row)
}

fn starts(kind: Kind) -> Result<u64> {
    number(
        "REAL_BUGS_STARTS",
        if kind == Kind::Server { 3 } else { 10 },
    )
}

fn runs(kind: Kind, own: Option<u64>) -> Result<u64> {
    let usual = if kind == Kind::Server { 30 } else { 200 };
    number("REAL_BUGS_RUNS", own.unwrap_or(usual))
}

fn number(variable: &str, default: u64) -> Result<u64> {
    Ok(std::env::var(variable).map_or(Ok(default), |text| text.parse())?)
}
