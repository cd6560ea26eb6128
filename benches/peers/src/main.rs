//! Runs the same work on each simulator in turn, and compares their rates for a second of CPU time.
//!
//! `PEERS_ONLY` keeps to the rows that it lists, with commas between them.

mod cost;
#[path = "../../../sim/cli/src/init/profile.rs"]
mod profile;
mod simulator;
#[expect(dead_code, reason = "the latency is for the simulators")]
#[path = "../shared/work.rs"]
mod work;

use anyhow::{Context, Result};
use rows::{median, print, rounded};
use serde_json::{Value, json};

use cost::Cost;
use simulator::{Profile, Simulator};
use work::{Program, Work};

/// Each figure is the median of this many.
const REPEATS: usize = 5;
/// A peer that needs more for one piece of work is not the best at it, and has no figure.
const PEER_SECONDS: u64 = 8;
const OWN_SECONDS: u64 = 600;
const RACES: [&str; 9] = [
    "polls",
    "timers",
    "tcp",
    "tcp-unmodified",
    "gossip-5",
    "gossip-1000",
    "idle",
    "disk",
    "seeds",
];
/// The second piece of work is ten times the first.
const GROWTHS: [(&str, [&str; 2]); 5] = [
    ("ten-times-the-nodes", ["gossip-1000", "gossip-10000"]),
    ("ten-times-many-nodes", ["gossip-2000", "gossip-20000"]),
    ("ten-times-the-processes", ["processes-20", "processes-200"]),
    ("ten-times-the-file", ["disk", "disk-200000"]),
    ("ten-times-the-time", ["idle", "idle-10-days"]),
];
/// For the most memory that is resident. The second piece of work is ten times the first.
const PEAKS: [[&str; 2]; 2] = [
    ["overwrites", "overwrites-1000000"],
    ["restarts", "restarts-1000"],
];

fn main() -> Result<()> {
    let only = std::env::var("PEERS_ONLY").ok();
    let row = |name: &str, measure: &dyn Fn() -> Result<Value>| -> Result<()> {
        if (only.as_ref()).is_none_or(|only| only.split(',').any(|wanted| wanted == name)) {
            print(measure()?);
        }
        Ok(())
    };
    let seedbed = Simulator::build("seedbed", Profile::Release)?;
    let madsim = Simulator::build("madsim", Profile::Release)?;
    let turmoil = Simulator::build("turmoil", Profile::Release)?;
    let floor = Simulator::build("floor", Profile::Release)?;
    cost::adopt_orphans()?;
    for name in RACES {
        // madsim's sync does nothing.
        let peers = &[&turmoil, &madsim][..if name == "disk" { 1 } else { 2 }];
        row(name, &|| race(name, &seedbed, peers))?;
    }
    row("floor", &|| above_the_floor(&seedbed, &floor, &madsim))?;
    for (name, works) in GROWTHS {
        row(name, &|| growth(name, &seedbed, works))?;
    }
    for name in ["idle-tasks", "idle-nodes"] {
        row(name, &|| memory(name, &seedbed))?;
    }
    for works in PEAKS {
        row(works[0], &|| peaks(&seedbed, works))?;
    }
    for (name, profile) in [
        ("debug", Profile::Debug),
        ("debug-simulator", Profile::OptimizedSimulator),
        ("debug-tuned", Profile::TunedDebug),
    ] {
        row(name, &|| {
            rates(name, &Simulator::build("seedbed", profile)?)
        })?;
    }
    row("cold-build", &cold_builds)
}

/// How much the work comes to, and of what.
fn units(name: &str) -> (f64, &'static str) {
    let work = Work::named(name);
    let (count, unit) = match work.program {
        Program::Yield(tasks) => (tasks * work.rounds, "polls"),
        Program::Sleep(tasks) => (tasks * work.rounds, "timers"),
        Program::Echo => ((work.nodes as u64 - 1) * work.rounds, "round trips"),
        Program::Gossip(1_000) => (work.rounds, "simulated seconds"),
        Program::Gossip(_) => (work.nodes as u64 * work.rounds, "datagrams"),
        Program::Append => (work.rounds, "syncs"),
        Program::Replicate => (work.runs, "runs"),
        Program::Wait(0) => (work.nodes as u64, "nodes"),
        Program::Wait(tasks) => (tasks, "tasks"),
        Program::Overwrite => (work.rounds, "writes"),
        Program::Restart => (work.rounds, "restarts"),
    };
    (count as f64, unit)
}

fn finished(simulator: &Simulator, work: &str, seed: usize) -> Result<Cost> {
    let cost = simulator.cost_of(work, seed, OWN_SECONDS)?;
    cost.with_context(|| format!("{work} took {} too long", simulator.name))
}

/// The ratio is taken within each turn, so that a busy spell of the machine slows both sides.
fn race(name: &str, seedbed: &Simulator, peers: &[&Simulator]) -> Result<Value> {
    let (mut ours, mut theirs) = (Vec::new(), vec![Vec::new(); peers.len()]);
    let mut ratios = Vec::new();
    for turn in 0..REPEATS {
        ours.push(finished(seedbed, name, turn)?.cpu);
        for (peer, times) in peers.iter().zip(&mut theirs) {
            if times.len() == turn {
                times.extend(peer.cost_of(name, turn, PEER_SECONDS)?.map(|cost| cost.cpu));
            }
        }
        let best = theirs.iter().filter_map(|times| times.get(turn).copied());
        ratios.push(best.reduce(f64::min).context("no peer finished")? / ours[turn]);
    }
    let (count, unit) = units(name);
    let rate = |times| rounded(count / median(times), 0);
    let ratio = rounded(median(ratios), 2);
    let mut row = json!({"name": name, "ratio": ratio, "unit": unit, "seedbed": rate(ours)});
    for (peer, times) in peers.iter().zip(theirs) {
        row[peer.name] = (times.len() == REPEATS).then(|| rate(times)).into();
    }
    Ok(row)
}

/// The nanoseconds of a round trip on real tokio, with Seedbed and with system calls that are free.
fn above_the_floor(seedbed: &Simulator, floor: &Simulator, madsim: &Simulator) -> Result<Value> {
    const WORK: &str = "tcp-unmodified";
    let mut row = json!({"name": "floor", "unit": "ns a round trip"});
    for simulator in [floor, seedbed, madsim] {
        let times = (0..REPEATS).map(|turn| Ok(finished(simulator, WORK, turn)?.cpu));
        let seconds = median(times.collect::<Result<Vec<_>>>()?);
        row[simulator.name] = rounded(1e9 * seconds / units(WORK).0, 0);
    }
    Ok(row)
}

fn peaks(seedbed: &Simulator, [name, larger]: [&str; 2]) -> Result<Value> {
    let peak = |work| -> Result<_> { Ok(rounded(finished(seedbed, work, 0)?.peak_bytes / 1e6, 0)) };
    Ok(json!({"name": name, "megabytes": peak(name)?, "for_ten_times_as_many": peak(larger)?}))
}

/// The CPU seconds of a debug build from nothing. The floor has only tokio.
fn cold_builds() -> Result<Value> {
    let mut row = json!({"name": "cold-build", "unit": "CPU seconds"});
    for (column, name, profile) in [
        ("tokio", "floor", Profile::Debug),
        ("madsim", "madsim", Profile::Debug),
        ("turmoil", "turmoil", Profile::Debug),
        ("seedbed", "seedbed", Profile::Debug),
        ("seedbed-tuned", "seedbed", Profile::TunedDebug),
    ] {
        row[column] = rounded(Simulator::cold_build(name, profile)?.cpu, 0);
    }
    Ok(row)
}

/// Each race's work, done once.
fn rates(name: &str, seedbed: &Simulator) -> Result<Value> {
    let mut row = json!({"name": name});
    for work in RACES {
        row[work] = rounded(units(work).0 / finished(seedbed, work, 0)?.cpu, 0);
    }
    Ok(row)
}

fn growth(name: &str, seedbed: &Simulator, [small, large]: [&str; 2]) -> Result<Value> {
    let (mut factors, mut times) = (Vec::new(), Vec::new());
    for seed in 0..REPEATS {
        let (small, large) = (
            finished(seedbed, small, seed)?,
            finished(seedbed, large, seed)?,
        );
        factors.push(large.cpu / small.cpu);
        times.push(large.cpu);
    }
    let (factor, seconds) = (rounded(median(factors), 1), rounded(median(times), 2));
    Ok(json!({"name": name, "cost_factor": factor, "larger": large, "cpu_seconds": seconds}))
}

/// Resident memory for each idle thing, beyond that of a run with one node.
fn memory(name: &str, seedbed: &Simulator) -> Result<Value> {
    let peak = |work| -> Result<f64> {
        let peaks = (0..REPEATS).map(|seed| Ok(finished(seedbed, work, seed)?.peak_bytes));
        Ok(median(peaks.collect::<Result<Vec<_>>>()?))
    };
    let added = peak(name)? - peak("nothing")?;
    let (count, _) = units(name);
    Ok(json!({"name": name, "count": count as u64, "bytes_each": rounded(added / count, 0)}))
}
