//! `cargo seedbed merge`: joins shards.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use seedbed_engine::difference::Difference;
use seedbed_engine::tally::{Outcome, Tally};

use crate::folder::state::{Part, Scope, State, Swept};
use crate::folder::{self, Folder, REPORT};
use crate::output::{Output, remark};
use crate::render::Sheet;
use crate::status::Status;
use crate::summary::baseline::Baseline;

#[derive(clap::Args)]
pub struct Args {
    /// The folders that the shards wrote
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,

    /// The folder for the result
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,

    #[command(flatten)]
    baseline: Baseline,
}

/// A claim, and the folder that each of its parts came from.
struct Gathered<'a> {
    claim: Swept,
    origins: Vec<&'a Path>,
}

pub fn run(args: &Args, output: Output) -> Result<Status> {
    let baseline = args.baseline.read()?;
    let (mut gathered, mut provenance) = (BTreeMap::new(), None);
    for origin in &args.folders {
        let mut repeats = 0;
        let state = folder::state_in(origin)?;
        provenance = provenance.or(state.provenance);
        for mut claim in state.claims {
            let parts = std::mem::take(&mut claim.parts);
            let key = (claim.package.clone(), claim.name.clone());
            let known = gathered.entry(key).or_insert_with(|| Gathered {
                claim: claim.clone(),
                origins: Vec::new(),
            });
            known.agree_with(claim, origin)?;
            for part in parts {
                repeats += usize::from(!known.add(part, origin)?);
            }
        }
        if repeats > 0 {
            let name = origin.display();
            remark(format_args!("{name} repeats a shard, which counts once"));
        }
    }

    let (folder, earlier) = Folder::lock(&args.out)?;
    ensure!(
        earlier.is_none_or(|state| state.is_merged),
        "{} holds a sweep, which would be lost; choose another --out",
        args.out.display()
    );
    for Gathered { claim, origins } in gathered.values() {
        for (part, origin) in claim.parts.iter().zip(origins) {
            for file in part.files() {
                let path = origin.join(file);
                let content = std::fs::read(&path);
                let content = content.with_context(|| format!("cannot read {}", path.display()))?;
                folder.write(file, content)?;
            }
        }
    }
    let state = State {
        is_merged: true,
        elapsed: Default::default(),
        limits: String::new(),
        claims: gathered.into_values().map(|one| one.claim).collect(),
        provenance,
    };
    folder.save(&state)?;
    let sheet = Sheet::of(&folder.path, &state, baseline.as_ref())?;
    sheet.publish(&folder)?;
    Ok(sheet.conclude(&folder.path.join(REPORT), output))
}

impl<'a> Gathered<'a> {
    fn agree_with(&mut self, other: Swept, origin: &Path) -> Result<()> {
        if self.claim.build != other.build {
            bail!(
                "mixed builds: {} ran build {} of {}, and {} ran build {}; \
                 give every shard the same binaries, as from `list --bundle`",
                self.origins[0].display(),
                self.claim.build,
                other.label(),
                origin.display(),
                other.build
            );
        }
        self.claim.profile = self.claim.profile.take().or(other.profile);
        Ok(())
    }

    /// Says whether the part is new. Of two copies, the one that got further is kept.
    fn add(&mut self, mut part: Part, origin: &'a Path) -> Result<bool> {
        let progress = |part: &Part| {
            (
                part.is_finished,
                part.tally.evidence.runs,
                part.files().count(),
            )
        };
        for (known, known_origin) in self.claim.parts.iter_mut().zip(&mut self.origins) {
            if (&known.scope, known.shard, &known.seeds) == (&part.scope, part.shard, &part.seeds) {
                if progress(&part) > progress(known) {
                    std::mem::swap(known, &mut part);
                    *known_origin = origin;
                }
                keep_findings(known, &part);
                return Ok(false);
            }
            let is_search = |part: &Part| matches!(part.scope, Scope::Exhaustive { .. });
            let is_mixed = known.scope != part.scope && (is_search(known) || is_search(&part));
            if is_mixed || part.done.intersection(&known.done).next().is_some() {
                bail!(
                    "{} ({} --shard {}) and {} ({} --shard {}) are not shards of one sweep, \
                     and could count a run twice",
                    known_origin.display(),
                    known.scope,
                    known.shard,
                    origin.display(),
                    part.scope,
                    part.shard,
                );
            }
        }
        self.claim.parts.push(part);
        self.origins.push(origin);
        Ok(true)
    }
}

/// Two copies of a shard have the same seeds, so where they disagree the claim is flaky.
fn keep_findings(kept: &mut Part, dropped: &Part) {
    let mut found = dropped.tally.uncounted();
    found.groups.retain(|group| !kept.tally.has(group));
    for group in &mut found.groups {
        group.outcome = Outcome::Pending;
    }
    for more in [flaky(kept, dropped), flaky(dropped, kept), found] {
        kept.tally.add(&more);
    }
}

/// The failures of `one` that did not repeat, there or in `other`.
fn flaky(one: &Part, other: &Part) -> Tally {
    let mut found = one.tally.uncounted();
    found.groups.retain_mut(|group| {
        let was_run = group.seed().is_some_and(|seed| other.done.contains(&seed));
        if (was_run || other.is_finished) && !other.tally.has(group) {
            group.outcome = Outcome::Flaky(Difference::Copies(()));
        }
        group.is_flaky()
    });
    found
}
