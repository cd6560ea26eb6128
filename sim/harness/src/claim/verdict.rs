//! The answer to a claim.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Termination};

use super::Claim;
use crate::Blame;
use crate::run::report::Failure;

/// How a claim came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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

/// How a claim came out, with the evidence. Return it from `main` for the exit status.
#[derive(Clone, Debug)]
#[must_use = "a verdict that nobody reads checks nothing"]
pub struct Verdict {
    status: Status,
    claim: &'static str,
    words: String,
    violations: Vec<String>,
    blame: Option<Blame>,
    pub(super) traces: Vec<u64>,
    pub(super) repro: Option<PathBuf>,
}

impl Claim {
    pub(super) fn verdict(&self, status: Status, words: impl Into<String>) -> Verdict {
        let (claim, words) = (self.declared.name, words.into());
        Verdict {
            status,
            claim,
            words,
            violations: Vec::new(),
            blame: None,
            traces: Vec::new(),
            repro: None,
        }
    }
}

impl Verdict {
    /// How the claim came out.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The names of the violations in the run that failed, if one did.
    pub fn violations(&self) -> &[String] {
        &self.violations
    }

    /// Whose fault that run's failure is.
    pub fn blame(&self) -> Option<Blame> {
        self.blame
    }

    /// The trace hash of each run that was tried, in order.
    pub fn traces(&self) -> &[u64] {
        &self.traces
    }

    /// The repro of the failure, if there is one.
    pub fn repro(&self) -> Option<&Path> {
        self.repro.as_deref()
    }

    pub(super) fn words(&self) -> &str {
        &self.words
    }

    pub(super) fn about(self, failure: &Failure) -> Self {
        Self {
            violations: failure.names.clone(),
            blame: Some(failure.blame),
            ..self
        }
    }

    pub(super) fn with_notes(mut self, notes: Vec<String>) -> Self {
        self.words
            .extend(notes.iter().map(|note| format!("\n{note}")));
        self
    }

    pub(super) fn print(&self) {
        if self.status == Status::Passed {
            // Past libtest's capture, which would hide the evidence of a pass.
            let _ = std::io::stdout().write_all(format!("{self}\n").as_bytes());
        } else {
            println!("{self}");
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.status {
            Status::Passed => "passed",
            Status::Failed => "FAILED",
            Status::Flaky => "is FLAKY",
            Status::Inconclusive => "is INCONCLUSIVE",
            Status::BadInput => "CANNOT RUN",
            Status::Skipped => "skipped",
        };
        let mut lines = self.words.lines();
        write!(
            f,
            "seedbed: {} {status}: {}",
            self.claim,
            lines.next().unwrap_or_default()
        )?;
        lines.try_for_each(|line| {
            if line.is_empty() {
                writeln!(f)
            } else {
                write!(f, "\n  {line}")
            }
        })
    }
}

impl Termination for Verdict {
    fn report(self) -> ExitCode {
        ExitCode::from(match self.status {
            Status::Passed | Status::Skipped => 0,
            Status::Failed | Status::Flaky => 1,
            Status::BadInput => 2,
            Status::Inconclusive => 3,
        })
    }
}
