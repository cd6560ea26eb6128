//! A sweep's result, in each form that people and tools read.

pub mod html;
mod junit;
mod markdown;
mod text;

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use crate::folder::state::{State, Swept};
use crate::folder::{Folder, JUNIT, MARKDOWN, REPORT, SUMMARY, Stored};
use crate::output::{self, Output};
use crate::provenance::Provenance;
use crate::status::Status;
use crate::story::Story;
use crate::summary::{Failure, Summary};

/// A summary, and what its folder holds on each failure.
#[derive(Serialize)]
pub struct Sheet {
    pub summary: Summary,
    /// In the order of the claims and their failures.
    details: Vec<Vec<Detail>>,
    provenance: Option<Provenance>,
}

#[derive(Serialize)]
struct Detail {
    /// Names it in links. It depends on nothing else that the sweep found.
    anchor: String,
    story: Option<Story>,
    /// Runs it again.
    command: Option<String>,
}

impl Sheet {
    pub fn of(folder: &Path, state: &State, baseline: Option<&Summary>) -> Result<Self> {
        let summary = Summary::of(state, baseline);
        let claims = summary.claims.iter().zip(&state.claims);
        let details = claims.map(|(judged, swept)| {
            let failures = judged.failures.iter();
            failures.map(|one| Detail::of(folder, swept, one)).collect()
        });
        Ok(Self {
            details: details.collect::<Result<_>>()?,
            summary,
            provenance: state.provenance.clone(),
        })
    }

    pub fn text(&self) -> String {
        text::of(self)
    }

    /// Writes every form into the folder.
    pub fn publish(&self, folder: &Folder) -> Result<()> {
        folder.write(SUMMARY, self.summary.text())?;
        folder.write(MARKDOWN, markdown::of(self))?;
        folder.write(JUNIT, junit::of(self)?)?;
        folder.write(REPORT, html::sweep(self)?)
    }

    /// Prints the result, and where its page is.
    pub fn conclude(&self, page: &Path, output: Output) -> Status {
        let text = format!("{}The report is {}", self.text(), page.display());
        output.result(&text, &self.summary.with_header());
        self.summary.verdict.into()
    }
}

impl Detail {
    fn of(folder: &Path, claim: &Swept, failure: &Failure) -> Result<Self> {
        let story = failure.details.as_ref();
        let story = story.map(|file| Story::read(&folder.join(file)));
        let what = match (&failure.repro, failure.seed) {
            (Some(repro), _) => Some(vec![argument(&folder.join(repro))]),
            (None, Some(seed)) => Some(seed_arguments(&claim.label(), seed)),
            (None, None) => None,
        };
        let identity = format!(
            "{} {} {:?}",
            claim.label(),
            failure.violation,
            failure.place
        );
        Ok(Self {
            anchor: format!(
                "failure-{:016x}",
                seedbed_engine::hash_bytes(identity.as_bytes())
            ),
            story: story.transpose()?,
            command: what.map(|what| replay_command(&what, &claim.flags)),
        })
    }

    /// The failure in words, and how to see it again.
    fn words(&self, failure: &Failure) -> String {
        let mut words = match &self.story {
            Some(story) => story.words.trim_end().to_owned(),
            None => format!("{}: {}", failure.violation, failure.message),
        };
        words.extend(failure.seed.map(|seed| format!("\nFound at seed={seed}.")));
        let command = self.command.iter();
        words.extend(command.map(|command| format!("\nReplay it with:\n  {command}")));
        words
    }
}

/// A path that cannot be taken for a flag.
pub fn argument(path: &Path) -> String {
    let path = path.display().to_string();
    let prefix = if path.starts_with('-') { "./" } else { "" };
    format!("{prefix}{path}")
}

pub fn seed_arguments(claim: &str, seed: u64) -> Vec<String> {
    vec![format!("--claim={claim}"), format!("--seed={seed}")]
}

pub fn replay_command(what: &[String], flags: &[String]) -> String {
    let rest = what.iter().chain(flags).map(String::as_str);
    output::quoted(["cargo", "seedbed", "replay"].into_iter().chain(rest))
}
