//! The one place that decides whether a claim holds.

use serde::{Deserialize, Serialize};

use crate::claim::Bounds;
use crate::doubt::{Doubt, doubts, is_removable};
use crate::finding::Finding;
use crate::repro::Replayed;
use crate::search::exhaustive::Untried;
use crate::tally::{Group, Tally};

/// How a claim came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// Every run held, or the expected violation was found. Exit status 0.
    Passed,
    /// A run failed, or the expected violation was not found. Exit status 1.
    Failed,
    /// One plan gave two different runs. Exit status 1.
    Flaky,
    /// Nothing failed, but the runs show too little. Exit status 3.
    Inconclusive,
    /// A variable or a repro is wrong, or the platform refused. Exit status 2.
    BadInput,
    /// `SEEDBED_REPLAY` names another claim's repro. Exit status 0.
    Skipped,
}

pub fn exit_code(status: Status) -> u8 {
    match status {
        Status::Passed | Status::Skipped => 0,
        Status::Failed | Status::Flaky => 1,
        Status::BadInput => 2,
        Status::Inconclusive => 3,
    }
}

/// How far the runs of a tally went.
#[derive(Clone, Copy, Debug)]
pub struct Coverage {
    /// Whether all that was asked for has been run.
    pub is_complete: bool,
    /// Whether they were enough to call an expected violation missing.
    pub sought_expected: bool,
    pub extent: Extent,
}

/// How much of a claim its runs stand for, and so how much evidence they must have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// The search around one plan, which may rightly lack evidence that the whole claim has.
    Part,
    /// One run that was asked for, which holds or does not.
    OneRun,
}

/// The doubts that bear on `tally`. A run that fails ends early, and so lacks evidence for no
/// fault of the test's.
pub fn open_doubts<'a>(tally: &'a Tally, expected: Option<&str>, extent: Extent) -> Vec<Doubt<'a>> {
    let mut open = doubts(&tally.evidence);
    let is_judged = tally.groups.is_empty() && expected.is_none();
    open.retain(|doubt| is_judged && (extent == Extent::Whole || !is_removable(doubt)));
    open
}

/// The group that stands most in the way of a pass, or else the expected one.
pub fn decisive(tally: &Tally) -> Option<usize> {
    let gravity = |group: &Group| match bearing(tally, group) {
        Status::Failed => 0,
        Status::Flaky => 1,
        Status::Inconclusive => 2,
        _ => 3,
    };
    (0..tally.groups.len()).min_by_key(|place| gravity(&tally.groups[*place]))
}

/// What one group makes of the claim. A known bug may well fail in other ways too.
fn bearing(tally: &Tally, group: &Group) -> Status {
    let cause = &group.failure.cause;
    if group.is_flaky() {
        Status::Flaky
    } else if group.is_expected || tally.has_expected() && cause.is_forgivable() {
        Status::Passed
    } else if cause.is_undecided() {
        Status::Inconclusive
    } else {
        Status::Failed
    }
}

pub fn decide(tally: &Tally, expected: Option<&str>, coverage: Coverage) -> Status {
    let gravest = decisive(tally).map(|place| bearing(tally, &tally.groups[place]));
    if let Some(status) = gravest.filter(|status| *status != Status::Passed) {
        return status;
    }
    let is_missing = expected.is_some() && !tally.has_expected();
    let is_doubted = !open_doubts(tally, expected, coverage.extent).is_empty();
    if is_missing && coverage.sought_expected {
        Status::Failed
    } else if is_missing
        || !coverage.is_complete
        || tally.evidence.runs == 0
        || is_doubted && coverage.extent != Extent::OneRun
    {
        Status::Inconclusive
    } else {
        Status::Passed
    }
}

/// The answer of a test or a replay, with all that it rests on.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub status: Status,
    pub expected: Option<String>,
    pub basis: Basis,
    pub tally: Tally,
    /// The decisive group's failure, unless it is flaky.
    pub finding: Option<Finding>,
    /// What came of giving a replay's `RUST_LOG` to the nodes that log by themselves.
    pub relogged: Option<Relogged>,
    /// Those on the saved repros that were replayed first, and held.
    pub replays: Vec<Verdict>,
}

#[derive(Clone, Debug)]
pub struct Relogged {
    /// What the nodes were given.
    pub filter: String,
    pub runs: usize,
    pub outcome: Relog,
}

#[derive(Clone, Copy, Debug)]
pub enum Relog {
    /// The nodes logged what they had before.
    Unchanged,
    /// The run with this trace failed alike.
    Found(Option<u64>),
    Missed,
}

/// What was run.
#[derive(Clone, Debug)]
pub enum Basis {
    Seeds,
    Seed(u64),
    Cases(Bounds, Option<Untried>),
    Repro(Replayed),
    /// A plan with some steps left out, under several schedules.
    Edited,
    /// The same with every step, which was to fail for the edit to mean anything.
    Unedited,
}

impl Basis {
    pub fn extent(&self) -> Extent {
        match self {
            Self::Seeds | Self::Cases(..) => Extent::Whole,
            Self::Repro(_) | Self::Edited | Self::Unedited => Extent::Part,
            Self::Seed(_) => Extent::OneRun,
        }
    }
}

impl Verdict {
    pub fn group(&self) -> Option<&Group> {
        decisive(&self.tally).map(|place| &self.tally.groups[place])
    }
}
