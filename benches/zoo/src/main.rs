//! What each planted bug costs to find, with each search, and how small it comes back.
//!
//! `ZOO_ONLY` keeps to the groups, systems and bugs that it lists, and `ZOO_SKIP` leaves out
//! `minimize`, `twins` or any search but the default. Both are separated by commas. `ZOO_STARTS` is
//! the number of starting seeds, and `ZOO_LIST` only names the zoo's bugs.

mod bugs;
mod cost;
mod interval;
mod systems;
mod trial;

use anyhow::{Result, ensure};
use rows::median;
use seedbed::__private::Bias;
use serde_json::json;

use bugs::{ORDINARY, Planted, System, ZOO};
use cost::Cost;
use trial::{Trial, Way};

const STARTS: u64 = 10;
const CPU_SECONDS: f64 = 10.0;
const DEFAULT_RUNS: u64 = 100;
const STARTS_MINIMIZED: usize = 3;
const TWIN_RUNS: u64 = 10_000;

fn other_searches() -> Vec<(&'static str, Way)> {
    let without = |bias| Way::Without(vec![bias]);
    vec![
        ("uniform", Way::Uniform),
        ("guided", Way::Guided),
        ("no-subsets", without(Bias::Subsets)),
        ("no-bunches", without(Bias::Bunches)),
        ("no-moments", without(Bias::Moments)),
        ("no-rare-moments", without(Bias::RareMoments)),
        ("no-schedulers", without(Bias::Schedulers)),
    ]
}

/// Whether `variable` lists one of `names`, if it is set.
fn lists(variable: &str, names: &[&str]) -> Option<bool> {
    let listed = std::env::var(variable).ok()?;
    Some(listed.split(',').any(|name| names.contains(&name)))
}

fn is_skipped(part: &str) -> bool {
    lists("ZOO_SKIP", &[part]) == Some(true)
}

/// A claim stops at its first failure, so the count goes on from the seed after it.
fn count_false_alarms(system: &System) -> Result<()> {
    let (mut next, mut alarms) = (0, 0);
    while next < TWIN_RUNS {
        let trial = Trial {
            name: system.name.into(),
            way: Way::Swarm,
            first_seed: next,
            most_runs: TWIN_RUNS - next,
            minimizes: false,
        };
        let (finding, _) = trial.run()?;
        ensure!(finding.passed || finding.failed, "{}", finding.verdict);
        alarms += u64::from(finding.failed);
        next += finding.runs;
    }
    rows::print(json!({"name": system.name, "twin_runs": next, "false_alarms": alarms}));
    Ok(())
}

fn minimize(bug: &Planted, costs: &[Cost]) -> Result<()> {
    let steps = |first_seed| {
        let trial = Trial {
            name: bug.name.into(),
            way: Way::Swarm,
            first_seed,
            most_runs: 1,
            minimizes: true,
        };
        Ok(trial.run()?.0.steps as f64)
    };
    let seeds = costs.iter().filter_map(|cost| cost.found_at);
    let steps: Vec<f64> = (seeds.take(STARTS_MINIMIZED).map(steps)).collect::<Result<_>>()?;
    rows::print(json!({
        "name": bug.name,
        "steps": median(steps.clone()),
        "most_steps": steps.into_iter().reduce(f64::max),
        "known_minimum": bug.known_minimum,
    }));
    Ok(())
}

fn runs(costs: &[Cost]) -> Vec<f64> {
    costs.iter().map(|cost| cost.runs as f64).collect()
}

fn cpu_seconds(costs: &[Cost]) -> Vec<f64> {
    costs.iter().map(|cost| cost.cpu_seconds).collect()
}

/// The searches take turns from each start, so that a busy spell of the machine slows them all.
fn search(bug: &Planted, ways: &[(&str, Way)]) -> Result<Vec<Vec<Cost>>> {
    let starts = std::env::var("ZOO_STARTS").map_or(Ok(STARTS), |starts| starts.parse())?;
    let mut costs = vec![Vec::new(); ways.len()];
    for start in 0..starts {
        for ((_, way), costs) in ways.iter().zip(&mut costs) {
            costs.push(cost::from_start(bug.name, way, start, CPU_SECONDS)?);
        }
    }
    (ways.iter().zip(&costs)).for_each(|((name, _), costs)| print_costs(bug, name, costs));
    Ok(costs)
}

fn print_costs(bug: &Planted, name: &str, costs: &[Cost]) {
    let found = costs.iter().filter(|cost| cost.found_at.is_some());
    rows::print(json!({
        "name": bug.name,
        "search": name,
        "found": found.clone().count(),
        "found_in_default_runs": found.filter(|cost| cost.runs <= DEFAULT_RUNS).count(),
        "runs": interval::of_mean(runs(costs), 1),
        "cpu_seconds": interval::of_mean(cpu_seconds(costs), 3),
    }));
}

fn measure(group: &str, systems: &[System]) -> Result<()> {
    let mut bugs = Vec::new();
    for system in systems {
        let names = |bug: &Planted| [group, system.name, bug.name];
        let wanted = system.bugs.iter();
        let wanted =
            Vec::from_iter(wanted.filter(|bug| lists("ZOO_ONLY", &names(bug)) != Some(false)));
        if !wanted.is_empty() && !is_skipped("twins") {
            count_false_alarms(system)?;
        }
        bugs.extend(wanted);
    }
    let mut ways = vec![("default", Way::Swarm)];
    ways.extend(
        other_searches()
            .into_iter()
            .filter(|(name, _)| !is_skipped(name)),
    );
    let by_bug = bugs.iter().map(|bug| search(bug, &ways));
    let by_bug: Vec<_> = by_bug.collect::<Result<_>>()?;
    if !is_skipped("minimize") {
        (bugs.iter().zip(&by_bug)).try_for_each(|(bug, costs)| minimize(bug, &costs[0]))?;
    }
    for (place, (name, _)) in ways.iter().enumerate().skip(1).filter(|_| !bugs.is_empty()) {
        let ratio = |of: fn(&[Cost]) -> Vec<f64>| {
            let each = |way: usize| by_bug.iter().map(|costs| of(&costs[way])).collect();
            interval::of_ratio(each(place), each(0))
        };
        rows::print(json!({
            "name": group,
            "search": name,
            "times_the_runs": ratio(runs),
            "times_the_cpu": ratio(cpu_seconds),
        }));
    }
    Ok(())
}

fn main() -> Result<()> {
    if apart::serve(Trial::run_here)? {
        return Ok(());
    }
    if std::env::var_os("ZOO_LIST").is_some() {
        let bugs = ZOO.iter().flat_map(|system| system.bugs);
        bugs.for_each(|bug| println!("{}", bug.name));
        return Ok(());
    }
    measure("zoo", ZOO)?;
    measure("ordinary", ORDINARY)
}
