//! `cargo seedbed sweep`: many runs of many claims.

mod inquire;
mod pool;
mod progress;
pub mod shard;

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use seedbed_engine::claim::Search;
use seedbed_engine::executor::Executor;
use seedbed_engine::search::{exhaustive, guided};
use seedbed_engine::tally::Tally;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::claims::Selection;
use crate::claims::limits::{Limits, some_time};
use crate::claims::remote::Remote;
use crate::claims::worker::{STOP, is_stopping};
use crate::folder::state::{Part, Profile, Scope, State, Swept};
use crate::folder::{Folder, REPORT};
use crate::output::{Output, count, remark};
use crate::render::Sheet;
use crate::status::Status;
use crate::summary::baseline::Baseline;
use shard::Shard;

/// Fresh seeds start above any that people type, and stay exact in JSON readers that use floats.
const FRESH_SEEDS: Range<u64> = 1 << 40..1 << 52;
const MOST_FRESH_SEEDS: u64 = 1 << 32;

#[derive(clap::Args)]
pub struct Args {
    /// Run the seeds from A up to, but not including, B
    #[arg(long, value_name = "A..B", default_value = "0..1000", value_parser = seed_range, group = "scope")]
    seeds: Range<u64>,

    /// Run fresh seeds for this long, such as 8h, with an equal share for each claim
    #[arg(long = "for", value_name = "DURATION", value_parser = some_time, group = "scope")]
    time: Option<Duration>,

    /// Run every case within each claim's bounds: by default, one fault at every place
    #[arg(long, group = "scope")]
    exhaustive: bool,

    /// With --exhaustive, place up to this many faults
    #[arg(long, value_name = "N", requires = "exhaustive", conflicts_with_all = ["seeds", "time"])]
    faults: Option<u32>,

    /// With --exhaustive, also try every order of tasks with up to this many preemptions
    #[arg(long, value_name = "N", requires = "exhaustive", conflicts_with_all = ["seeds", "time"])]
    preemptions: Option<u32>,

    /// Run share I of N, counted from 0; auto/N takes I from Slurm or Kubernetes
    #[arg(long, value_name = "I/N", default_value = "0/1", value_parser = Shard::from_flag)]
    shard: Shard,

    /// The folder for the results
    #[arg(short, long, value_name = "DIR", default_value = "seedbed-sweep")]
    out: PathBuf,

    /// How long to minimize each cause of failure [default: the claim's own setting]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    minimize_for: Option<Duration>,

    #[command(flatten)]
    baseline: Baseline,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    limits: Limits,
}

fn seed_range(text: &str) -> Result<Range<u64>, String> {
    let ends = text.split_once("..");
    match ends.and_then(|(start, end)| start.parse().ok().zip(end.parse().ok())) {
        Some((start, end)) if start < end => Ok(start..end),
        Some(_) => Err("it has no seeds, as B is not included".into()),
        None => Err("expected two whole numbers, such as 0..1000".into()),
    }
}

pub fn run(args: &Args, output: Output) -> Result<Status> {
    let baseline = args.baseline.read()?;
    let claims = Remote::start_all(args.selection.claims()?, args.limits)?;
    let (folder, earlier) = Folder::lock(&args.out)?;
    let mut state = args.fresh_state(&claims)?;
    if let Some(earlier) = earlier {
        let name = args.out.display();
        same_sweep(&earlier, &state).with_context(|| {
            format!("{name} holds another sweep; delete it, or choose another --out")
        })?;
        let parts = earlier.claims.iter().map(|claim| &claim.parts[0]);
        // A nightly job that named one folder would otherwise stay green and run nothing.
        ensure!(
            args.time.is_none() || !parts.clone().all(Part::is_complete),
            "the sweep in {name} has had its time; `report` shows it, and a new one needs another --out"
        );
        let runs = count(
            parts.map(|part| part.tally.evidence.runs).sum::<u64>(),
            "run",
        );
        remark(format_args!("resuming: {name} already has {runs}"));
        state = earlier;
    }
    folder.save(&state)?;
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, STOP.clone())?;
    }

    let swept = pool::run_seeds(&claims, &mut state, &folder, args.limits.jobs());
    let swept = swept
        .and_then(|()| inquire::into_failures(&claims, &mut state, &folder, args.minimize_for));
    let sheet = Sheet::of(&folder.path, &state, baseline.as_ref())?;
    if let Err(error) = swept.and(sheet.publish(&folder)) {
        // The disk may not have all of it.
        remark(sheet.text());
        bail!("{error:#}\nOnce that is mended, the same command resumes the sweep.");
    }
    if is_stopping() {
        remark("interrupted; the same command resumes the sweep");
    }
    Ok(sheet.conclude(&folder.path.join(REPORT), output))
}

impl Args {
    fn fresh_state(&self, claims: &[Remote]) -> Result<State> {
        let (scope, seeds) = match self.time {
            Some(time) => {
                let drawn = getrandom::u64().map_err(|error| anyhow::anyhow!(error))?;
                let start = FRESH_SEEDS.start + drawn % (FRESH_SEEDS.end - FRESH_SEEDS.start);
                (Scope::Time(time), start..start + MOST_FRESH_SEEDS)
            }
            None if self.exhaustive => {
                let scope = Scope::Exhaustive {
                    faults: self.faults,
                    preemptions: self.preemptions,
                };
                (scope, self.shard.share_of(&(0..exhaustive::SLICES)))
            }
            None => (
                Scope::Seeds(self.seeds.clone()),
                self.shard.share_of(&self.seeds),
            ),
        };
        let swept = |remote: &Remote| Swept {
            package: remote.claim.package.clone(),
            name: remote.claim.name.clone(),
            build: remote.build().unwrap_or_default(),
            flags: self.selection.source.flags(),
            profile: Some(Profile::of(&remote.claim)),
            parts: vec![Part {
                scope: scope.clone(),
                shard: self.shard,
                seeds: match (&scope, remote.claim.search) {
                    (Scope::Seeds(all), Search::Guided) => whole_searches(remote, &seeds, all),
                    _ => seeds.clone(),
                },
                done: Default::default(),
                is_finished: false,
                tally: Tally::default(),
            }],
        };
        Ok(State {
            is_merged: false,
            elapsed: Duration::ZERO,
            limits: self.limits.flags(),
            claims: claims.iter().map(swept).collect(),
            provenance: claims.first().map(Remote::provenance),
        })
    }
}

/// The guided searches of `all` that begin within a shard's `share`. None is cut in two, so that
/// shards add up to the sweep.
fn whole_searches(remote: &Remote, share: &Range<u64>, all: &Range<u64>) -> Range<u64> {
    let next_start = |seed| match guided::block_of(&remote.claim, seed) {
        block if seed == all.start || seed == block.start => seed,
        block => block.end.min(all.end),
    };
    next_start(share.start)..next_start(share.end)
}

fn same_sweep(earlier: &State, now: &State) -> Result<()> {
    if earlier.is_merged {
        bail!("it is the result of a merge");
    }
    if earlier.limits != now.limits {
        bail!("it was run with {}", earlier.limits);
    }
    let (had, has) = (earlier.claims.len(), now.claims.len());
    if had != has {
        bail!("it has {}, not {has}", count(had, "claim"));
    }
    for (old, new) in earlier.claims.iter().zip(&now.claims) {
        let [was, is] = [old, new].map(|claim| (&claim.parts[0].scope, claim.parts[0].shard));
        if (&old.package, &old.name) != (&new.package, &new.name) {
            bail!("it has the claim {}, not {}", old.label(), new.label());
        } else if was != is {
            bail!("it was run with {} --shard {}", was.0, was.1);
        } else if old.build != new.build {
            bail!("it ran another build of {}", old.label());
        }
    }
    Ok(())
}
