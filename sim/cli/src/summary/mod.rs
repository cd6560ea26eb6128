//! What a sweep amounts to. These types are the body of `summary.json`.
//!
//! Nothing here depends on when or where the sweep ran, or on how it was sharded.

pub mod baseline;
mod coverage;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use seedbed::__sweep::{ENDS_SEARCH, FLAKY, Facts, OwnSearch, Start};
use serde::{Deserialize, Serialize};

use crate::claims::worker::{HANG, OUT_OF_MEMORY};
use crate::folder::Stored;
use crate::folder::state::{Group, Outcome, State, Swept, Tally};
use crate::output::count;
use crate::status::Status;
use baseline::Change;
use coverage::Coverage;

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub verdict: Verdict,
    pub runs: u64,
    pub claims: Vec<Judged>,
    /// Linked into some claim's binary, and reached by no claim.
    pub probes_never_reached: BTreeSet<String>,
    pub probes_never_true: BTreeSet<String>,
    /// What got weaker since the baseline, if one was given.
    pub changes: Option<Vec<Change>>,
}

impl Stored for Summary {
    const FORMAT: &str = "seedbed-summary";
    const VERSION: u32 = 1;
}

/// The gravest is last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    Inconclusive,
    Flaky,
    Failed,
}

#[derive(Serialize, Deserialize)]
pub struct Judged {
    pub name: String,
    pub package: String,
    pub build: String,
    pub verdict: Verdict,
    pub runs: u64,
    /// Those that were run, each range without its end.
    pub seeds: Vec<[u64; 2]>,
    /// In words, if every case within some bounds was run.
    pub exhausted: Option<String>,
    pub missing_shards: Vec<String>,
    pub expected: Option<String>,
    pub failed_runs: u64,
    pub failing_seeds: BTreeSet<u64>,
    pub failures: Vec<Failure>,
    pub evidence: Facts,
    /// What stands in the way of a pass, apart from failures.
    pub doubts: Vec<String>,
    /// What even a pass would leave open.
    pub unverified: Vec<String>,
}

/// The runs that failed with one cause.
#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub violation: String,
    pub place: Option<String>,
    pub is_expected: bool,
    pub is_flaky: bool,
    pub runs: u64,
    /// Of the smallest, before it was minimized. A case of an exhaustive search has none.
    pub seed: Option<u64>,
    pub message: String,
    /// These paths start at the sweep's folder.
    pub repro: Option<String>,
    pub details: Option<String>,
}

impl Summary {
    pub fn of(state: &State, baseline: Option<&Self>) -> Self {
        let judge = |claim| Judged::of(claim, state.is_merged);
        let claims: Vec<Judged> = state.claims.iter().map(judge).collect();
        let mut reached = BTreeMap::new();
        for (probe, times) in claims.iter().flat_map(|claim| &claim.evidence.probes) {
            *reached.entry(probe.clone()).or_insert(false) |= *times > 0;
        }
        let profiles = state.claims.iter().flat_map(|claim| &claim.profile);
        let linked = profiles.flat_map(|profile| &profile.probes);
        let unreached = linked.filter(|probe| !reached.contains_key(*probe));
        let probes_never_reached = unreached.cloned().collect();
        reached.retain(|_, was_true| !*was_true);
        let gravest = claims.iter().map(|claim| claim.verdict).max();
        Self {
            verdict: gravest.unwrap_or(Verdict::Inconclusive),
            runs: claims.iter().map(|claim| claim.runs).sum(),
            probes_never_reached,
            probes_never_true: reached.into_keys().collect(),
            changes: baseline.map(|before| baseline::changes(&before.claims, &claims)),
            claims,
        }
    }

    /// Such as "3 claims, 300 runs: 1 failed, 2 passed".
    pub fn headline(&self) -> String {
        let mut verdicts = BTreeMap::new();
        for claim in &self.claims {
            *verdicts.entry(claim.verdict).or_insert(0) += 1;
        }
        let verdicts = verdicts.iter().rev();
        let verdicts: Vec<_> = verdicts.map(|(word, n)| format!("{n} {word}")).collect();
        let (claims, runs) = (count(self.claims.len(), "claim"), count(self.runs, "run"));
        format!("{claims}, {runs}: {}", verdicts.join(", "))
    }
}

impl Judged {
    fn of(claim: &Swept, is_merged: bool) -> Self {
        let mut tally = Tally::default();
        claim.parts.iter().for_each(|part| tally.add(&part.tally));
        let coverage = Coverage::of(claim, is_merged);
        let failures: Vec<Failure> = tally.groups.iter().map(Failure::of).collect();
        let expected = claim.profile.as_ref().and_then(|own| own.expected.clone());
        let (verdict, doubts) = weigh(&tally, &failures, &coverage, expected.as_deref());
        let evidence = tally.grounds.facts(tally.runs);
        let mut unverified = unverified(&evidence, expected.as_deref());
        // Other seeds are as good as its own, but no seeds stand in for another kind of search.
        let search = claim.profile.as_ref().map(|own| &own.search);
        if !matches!(search, Some(OwnSearch::Seeds(_))) {
            let left_out = coverage.own_search_left_out.iter();
            unverified.extend(left_out.map(|own| format!("its own search, which is {own}")));
        }
        Self {
            name: claim.name.clone(),
            package: claim.package.clone(),
            build: claim.build.clone(),
            verdict,
            runs: tally.runs,
            seeds: coverage.seeds,
            exhausted: coverage.exhausted,
            missing_shards: coverage.missing_shards,
            unverified,
            expected,
            failed_runs: tally.failed_runs,
            failing_seeds: tally.failing_seeds,
            failures,
            evidence,
            doubts,
        }
    }

    /// The failures and the evidence, on one line.
    pub fn gist(&self) -> String {
        let failure = |failure: &Failure| {
            let expected = if failure.is_expected {
                " as expected"
            } else {
                ""
            };
            let (some, all) = (failure.runs, count(self.runs, "run"));
            format!("{}{expected} in {some} of {all}", failure.violation)
        };
        let mut parts: Vec<String> = self.failures.iter().map(failure).collect();
        parts.extend(self.exhausted.clone());
        let evidence = self.evidence.words.lines().next().unwrap_or_default();
        // It begins with the count of runs, which these have given already.
        let rest = evidence.split_once("; ").filter(|_| !parts.is_empty());
        parts.push(rest.map_or(evidence, |(_, rest)| rest).into());
        parts.join("; ")
    }
}

/// The verdict, and what stands in the way of a pass apart from failures.
fn weigh(
    tally: &Tally,
    failures: &[Failure],
    coverage: &Coverage,
    expected: Option<&str>,
) -> (Verdict, Vec<String>) {
    let was_found = failures.iter().any(|failure| failure.is_expected);

    let mut doubts = coverage.gaps.clone();
    match expected {
        _ if tally.runs == 0 => doubts.push("nothing was run".into()),
        Some(_) if was_found => {}
        Some(name) => {
            let left_out = coverage.own_search_left_out.iter();
            let hint: String = left_out
                .map(|own| format!("; its own search is {own}"))
                .collect();
            doubts.push(format!("the expected violation {name} was not found{hint}"));
        }
        // A run that fails ends early, and so lacks evidence for no fault of the test's.
        None if failures.is_empty() => doubts.extend(tally.grounds.doubts()),
        None => {}
    }
    // As in `cargo test`, a known bug may well fail in other ways too.
    let is_forgiven = |failure: &Failure| {
        let mut grave = ENDS_SEARCH.iter().chain(&[HANG, OUT_OF_MEMORY]);
        failure.is_expected || was_found && grave.all(|name| *name != failure.violation)
    };
    let is_broken = failures
        .iter()
        .any(|one| !one.is_flaky && !is_forgiven(one));
    let was_sought = coverage.is_whole && coverage.own_search_left_out.is_none();
    let verdict = if is_broken {
        Verdict::Failed
    } else if failures.iter().any(|failure| failure.is_flaky) {
        Verdict::Flaky
    } else if expected.is_some() && !was_found && was_sought {
        Verdict::Failed
    } else if doubts.is_empty() {
        Verdict::Passed
    } else {
        Verdict::Inconclusive
    };
    (verdict, doubts)
}

fn unverified(evidence: &Facts, expected: Option<&str>) -> Vec<String> {
    if let Some(name) = expected {
        return vec![format!("the promise itself: the claim expects {name}")];
    }
    let mut open = Vec::new();
    if evidence.landed.values().all(|landed| *landed == 0) {
        open.push("anything under faults: none landed".into());
    }
    if evidence.examined.is_empty() {
        open.push("anything beyond its own assertions: no checker ran".into());
    }
    let uncontrolled = evidence.uncontrolled.iter();
    open.extend(uncontrolled.map(|what| format!("not controlled: {what}")));
    open
}

impl Failure {
    fn of(group: &Group) -> Self {
        let (symptom, cause) = (&group.symptom, &group.symptom.cause);
        let (repro, details, flakiness) = match group.outcome.clone() {
            Outcome::Pending => (None, None, None),
            Outcome::Saved { repro, story } => (Some(repro), Some(story), None),
            Outcome::Flaky(words) => (None, None, Some(words)),
        };
        Self {
            violation: cause.violation.clone(),
            place: cause.place.clone(),
            is_expected: group.is_expected,
            is_flaky: flakiness.is_some() || cause.violation == FLAKY,
            // A slice that is not finished has not counted its runs.
            runs: group.runs.max(1),
            seed: match group.start {
                Start::Seed(seed) => Some(seed),
                _ => None,
            },
            message: flakiness.unwrap_or_else(|| symptom.message.clone()),
            repro,
            details,
        }
    }
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Passed => Self::Holds,
            Verdict::Inconclusive => Self::Undecided,
            Verdict::Flaky | Verdict::Failed => Self::Violated,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::Inconclusive => "inconclusive",
            Self::Flaky => "flaky",
            Self::Failed => "failed",
        })
    }
}
