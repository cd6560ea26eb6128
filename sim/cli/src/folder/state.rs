//! All that a sweep knows. These types are the body of `state.json`.
//!
//! Adding runs or tallies gives the same result in any order. That is why the number of cores, a
//! resume and a merge change nothing.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::path::{Component, Path};
use std::time::Duration;

use anyhow::{Result, ensure};
use rangemap::RangeSet;
use seedbed::__sweep::{Bounds, Cause, Grounds, OwnSearch, Profile, Ran, Start, Symptom};
use serde::{Deserialize, Serialize};

use super::Stored;
use crate::sweep::shard::Shard;

/// Only the lowest are listed, so that memory stays flat.
const MOST_FAILING_SEEDS: usize = 10_000;
/// More than this means that a violation's name has a value in it.
const MOST_GROUPS: usize = 50;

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
}

impl Stored for State {
    const FORMAT: &str = "seedbed-sweep";
    const VERSION: u32 = 1;
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Swept {
    pub package: String,
    pub name: String,
    pub build: String,
    /// The flags that give that build.
    pub flags: Vec<String>,
    /// Known once the claim has been started.
    pub profile: Option<Profile>,
    /// One for each shard.
    pub parts: Vec<Part>,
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

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub grounds: Grounds,
    pub runs: u64,
    pub failed_runs: u64,
    pub failing_seeds: BTreeSet<u64>,
    /// Whether a case died before it could name the cases that follow from it.
    pub has_lost_cases: bool,
    /// The expected violation first, and then by cause.
    pub groups: Vec<Group>,
}

/// The failures that have one cause.
#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    pub runs: u64,
    pub is_expected: bool,
    /// The smallest of them, and how to run it.
    pub symptom: Symptom,
    pub start: Start,
    pub outcome: Outcome,
}

/// What came of running a group's smallest failure again.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Pending,
    /// The paths start at the sweep's folder.
    Saved {
        repro: String,
        story: String,
    },
    Flaky(String),
}

impl State {
    /// A folder may come from anywhere, and what it names is read and copied.
    pub fn vet(&self) -> Result<()> {
        ensure!(!self.claims.is_empty(), "it has no claims");
        for claim in &self.claims {
            let count = claim.parts.len();
            let is_whole = count == 1 || count > 1 && self.is_merged;
            ensure!(is_whole, "{} has {count} parts", claim.name);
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
            Outcome::Saved { repro, story } => Some([&**repro, story]),
            _ => None,
        });
        saved.flatten().flatten()
    }
}

impl Tally {
    pub fn of_run(start: Start, ran: Ran, claim: &Profile) -> Self {
        let failing_seeds = match (&start, &ran.failure) {
            (Start::Seed(seed), Some(_)) => [*seed].into(),
            _ => BTreeSet::new(),
        };
        let has_lost_cases = matches!(start, Start::Case(..)) && ran.further.is_none();
        let group = ran.failure.map(|symptom| Group {
            runs: 1,
            is_expected: claim.expected.as_ref() == Some(&symptom.cause.violation),
            symptom,
            start,
            outcome: Outcome::Pending,
        });
        Self {
            grounds: ran.grounds,
            runs: 1,
            failed_runs: group.is_some().into(),
            failing_seeds,
            has_lost_cases,
            groups: group.into_iter().collect(),
        }
    }

    /// Its failures alone, for runs that are counted elsewhere or later.
    pub fn uncounted(&self) -> Self {
        let uncounted = |group: &Group| Group {
            runs: 0,
            ..group.clone()
        };
        Self {
            has_lost_cases: self.has_lost_cases,
            groups: self.groups.iter().map(uncounted).collect(),
            ..Self::default()
        }
    }

    pub fn has(&self, cause: &Cause) -> bool {
        let mut groups = self.groups.iter();
        groups.any(|group| &group.symptom.cause == cause)
    }

    pub fn add(&mut self, other: &Self) {
        self.grounds.add(&other.grounds);
        self.runs += other.runs;
        self.failed_runs += other.failed_runs;
        self.has_lost_cases |= other.has_lost_cases;
        self.failing_seeds.extend(&other.failing_seeds);
        while self.failing_seeds.len() > MOST_FAILING_SEEDS {
            self.failing_seeds.pop_last();
        }
        for group in &other.groups {
            let groups = &mut self.groups;
            match groups.binary_search_by(|known| known.order().cmp(&group.order())) {
                Ok(at) => groups[at].add(group),
                Err(at) => groups.insert(at, group.clone()),
            }
        }
        self.groups.truncate(MOST_GROUPS);
    }
}

impl Group {
    fn order(&self) -> (bool, &Cause) {
        (!self.is_expected, &self.symptom.cause)
    }

    fn add(&mut self, other: &Self) {
        let runs = self.runs + other.runs;
        // A run that did not repeat must stay in sight, however large it was.
        let rank = |group: &Self| {
            let repeats = !matches!(group.outcome, Outcome::Flaky(_));
            (repeats, group.symptom.size, group.start.clone())
        };
        if rank(other) < rank(self) {
            *self = other.clone();
        }
        self.runs = runs;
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
            _ => Bounds::default(),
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
