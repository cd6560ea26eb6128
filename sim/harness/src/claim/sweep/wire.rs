//! Requests and replies, each one line of JSON.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Grounds, Story};
use crate::run::evidence::count;
use crate::{Exhaustive, Status};

/// The variable that names the claim which is to answer requests.
pub const SERVE: &str = "CARGO_SEEDBED_SERVE";
/// A label is this, and then the package, its folder, the claim's name and [`LABEL_END`], each
/// followed by a zero byte.
pub const LABEL_START: &str = "\0seedbed-claim\0";
/// The last field of the label of a claim that libtest runs.
pub const LABEL_END: &str = "test";
/// Sets a reply apart from whatever else a test prints.
pub const REPLY_START: &str = "seedbed-reply ";
/// The reply that says only that one more run has ended.
pub const PULSE: &str = "pulse";
/// Changes with anything that requests and replies hold. It is the first reply, by itself.
pub const PROTOCOL: u32 = 1;
/// The violation of a seed that gave two different runs.
pub const FLAKY: &str = "flaky";

/// A claim's options, as far as a sweep needs them. It is the second reply.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    /// The violation that the claim expects.
    pub expected: Option<String>,
    /// How long minimizing may take.
    #[serde(with = "humantime_serde")]
    pub minimize_for: Duration,
    /// What `cargo test` does with it.
    pub search: OwnSearch,
    /// The name of every probe that is linked in.
    pub probes: BTreeSet<String>,
}

/// How a claim searches when it is not swept.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OwnSearch {
    /// These seeds.
    Seeds(Range<u64>),
    /// With guidance, which a sweep does not give.
    #[default]
    Guided,
    /// Every case within these bounds.
    Exhaustive(Bounds),
}

/// The bounds of an exhaustive search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bounds {
    /// The most faults in a case.
    pub faults: u32,
    /// The most preemptions, if orders are tried at all.
    pub preemptions: Option<u32>,
}

impl Default for Bounds {
    fn default() -> Self {
        Exhaustive::new().0
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "with up to {}", count(self.faults, "fault"))?;
        let mut preemptions = self.preemptions.iter();
        preemptions.try_for_each(|most| write!(f, " and {}", count(*most, "preemption")))
    }
}

/// What to do.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Run once. Gives [`Reply::Ran`].
    Run {
        /// Which run.
        start: Start,
        /// Whether to repeat it, even if it is not the one in twenty that always is.
        repeats: bool,
        /// Whether to gather what `RUST_LOG` asks for.
        logs: bool,
    },
    /// Explain a failure. Gives any reply but [`Reply::Ran`].
    Investigate(Inquiry),
    /// Write a repro without running it. Gives [`Reply::Found`].
    Pin(Start, Symptom),
    /// Judge a repro as `SEEDBED_REPLAY` does, on so many cores. Gives [`Reply::Judged`].
    Replay(PathBuf, usize),
}

/// How to explain a failure.
#[derive(Debug, Serialize, Deserialize)]
pub struct Inquiry {
    /// The failing run.
    pub start: Start,
    /// Steps of its plan to leave out, counted from 1.
    pub without: Vec<usize>,
    /// How long to minimize it, if at all.
    pub minimize_for: Option<Duration>,
    /// Whether to record the timeline.
    pub draws: bool,
    /// Whether to then look for the point of no return, which takes some hundreds of runs.
    pub branches: bool,
    /// How many runs may be under way at once.
    pub cores: usize,
}

/// Names a run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    /// A bare seed.
    Seed(u64),
    /// A case of an exhaustive search: each choice at which it leaves the plain run, and its answer.
    Case(Bounds, Vec<(u64, u64)>),
    /// A repro file.
    Repro(PathBuf),
}

/// What one run showed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ran {
    /// Its evidence.
    pub grounds: Grounds,
    /// How it failed, if it did.
    pub failure: Option<Symptom>,
    /// For a case that lived to tell, each departure that makes a further one of it.
    pub further: Option<Vec<(u64, u64)>>,
    /// Its log, if that was asked for.
    pub log: String,
}

/// What came of a request.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// One run.
    Ran(Box<Ran>),
    /// A failure.
    Found(Box<Finding>),
    /// No failure, with the evidence in words.
    Held(String),
    /// The plan gave two different runs, as these words explain.
    Flaky(String),
    /// A verdict, and its words.
    Judged(Status, String),
    /// The request or the machine is at fault, for this reason.
    Refused(String),
}

/// What failures are grouped by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cause {
    /// The violation's name.
    pub violation: String,
    /// The place in the source, for a panic or an error.
    pub place: Option<String>,
}

/// One failed run, in brief.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Symptom {
    /// How it failed.
    pub cause: Cause,
    /// How many operations and faults it had.
    pub size: usize,
    /// What went wrong, in words.
    pub message: String,
}

/// A failure that is ready to be saved.
#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    /// A name for the repro's file.
    pub repro_name: String,
    /// The repro's text.
    pub repro: String,
    /// The failure in full.
    pub story: Story,
}
