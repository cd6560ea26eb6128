//! All that a sweep knows. These types are the body of `state.json`.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::path::{Component, Path};
use std::time::Duration;

use anyhow::{Result, ensure};
use rangemap::RangeSet;
use seedbed_engine::claim::{Bounds, Claim, Exhaustive, Search};
use seedbed_engine::tally::{Outcome, Tally};
use seedbed_engine::text;
use serde::{Deserialize, Serialize};

use crate::provenance::Provenance;
use crate::sweep::shard::Shard;

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    /// A merge stands for every shard, and a sweep only for its own.
    pub is_merged: bool,
    /// How long seeds have been run for, over all resumes.
    #[serde(with = "humantime_serde")]
    pub elapsed: Duration,
    /// The flags that limit a run. A merge has none.
    pub limits: String,
    pub claims: Vec<Swept>,
    /// Of its start. A merge has that of its first shard.
    #[serde(default)]
    pub provenance: Option<Provenance>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Swept {
    pub package: String,
    pub name: String,
    pub build: String,
    /// The flags that give that build.
    pub flags: Vec<String>,
    /// Version 1 has none for a claim that was never started.
    pub profile: Option<Profile>,
    /// One for each shard.
    pub parts: Vec<Part>,
}

/// A claim's options, as far as its verdict needs them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Profile {
    pub expected: Option<String>,
    pub search: OwnSearch,
    /// The name of every probe that is linked in.
    pub probes: BTreeSet<String>,
}

/// What `cargo test` runs.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OwnSearch {
    Seeds(Range<u64>),
    GuidedSeeds(Range<u64>),
    /// In a folder of version 1, whose sweep gave no guidance.
    Guided,
    Exhaustive(Bounds),
}

impl Profile {
    pub fn of(claim: &Claim) -> Self {
        Self {
            expected: claim.expected.clone(),
            search: match claim.search {
                Search::Exhaustive(search) => OwnSearch::Exhaustive(Bounds::of(search)),
                Search::Guided => OwnSearch::GuidedSeeds(claim.own_seeds()),
                _ => OwnSearch::Seeds(claim.own_seeds()),
            },
            probes: claim.probes.clone(),
        }
    }
}

impl Swept {
    pub fn label(&self) -> String {
        text::label(&self.package, &self.name)
    }
}

/// What the whole sweep was asked for.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Seeds(Range<u64>),
    Time(#[serde(with = "humantime_serde")] Duration),
    /// Each bound that is not given is the claim's own.
    Exhaustive {
        faults: Option<u32>,
        preemptions: Option<u32>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    pub scope: Scope,
    pub shard: Shard,
    /// The seeds that are this shard's to run, or the slices of an exhaustive search.
    pub seeds: Range<u64>,
    pub done: RangeSet<u64>,
    pub is_finished: bool,
    pub tally: Tally,
}

impl State {
    /// A folder may come from anywhere, and what it names is read and copied.
    pub fn vet(&self) -> Result<()> {
        ensure!(!self.claims.is_empty(), "it has no claims");
        for claim in &self.claims {
            let count = claim.parts.len();
            let is_whole = count == 1 || count > 1 && self.is_merged;
            ensure!(is_whole, "{} has {count} parts", claim.label());
            for file in claim.parts.iter().flat_map(Part::files) {
                let mut steps = Path::new(file).components();
                let is_inside = steps.all(|step| matches!(step, Component::Normal(_)));
                ensure!(is_inside, "it names {file}, which is outside its folder");
            }
        }
        Ok(())
    }
}

impl Part {
    /// Whether every seed was run, and every failure looked into.
    pub fn is_complete(&self) -> bool {
        let mut groups = self.tally.groups.iter();
        self.is_finished && groups.all(|group| !matches!(group.outcome, Outcome::Pending))
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        let saved = self.tally.groups.iter().map(|group| match &group.outcome {
            Outcome::Saved { repro, story } => Some(repro.as_deref().into_iter().chain([&**story])),
            _ => None,
        });
        saved.flatten().flatten()
    }
}

impl Scope {
    /// None unless the search is exhaustive.
    pub fn bounds(&self, claim: &Profile) -> Option<Bounds> {
        let Self::Exhaustive {
            faults,
            preemptions,
        } = self
        else {
            return None;
        };
        let own = match claim.search {
            OwnSearch::Exhaustive(bounds) => bounds,
            _ => Bounds::of(Exhaustive::new()),
        };
        Some(Bounds {
            faults: faults.unwrap_or(own.faults),
            preemptions: preemptions.or(own.preemptions),
        })
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seeds(seeds) => write!(f, "--seeds {seeds:?}"),
            Self::Time(time) => write!(f, "--for {}", humantime::format_duration(*time)),
            Self::Exhaustive {
                faults,
                preemptions,
            } => {
                f.write_str("--exhaustive")?;
                faults.map_or(Ok(()), |most| write!(f, " --faults {most}"))?;
                preemptions.map_or(Ok(()), |most| write!(f, " --preemptions {most}"))
            }
        }
    }
}
