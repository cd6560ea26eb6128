//! From a run that failed to a verdict: minimized, confirmed and saved.

use std::path::PathBuf;

use super::minimize::{Minimized, minimize};
use super::runner::Runner;
use super::verdict::{Status, Verdict};
use super::{command, explain, flaky, repro};
use crate::run::evidence::count;
use crate::run::report::{ENVIRONMENT, RunReport};

pub(super) fn not_found(runner: &Runner, name: &str, evidence: &str) -> Verdict {
    let words = format!("the expected violation {name} was not found\n{evidence}");
    runner.claim.verdict(Status::Failed, words)
}

/// The best repro so far, kept on disk in case minimizing is interrupted.
struct Interim(Option<PathBuf>);

impl Interim {
    fn replace(&mut self, newer: Option<PathBuf>) {
        if self.0 != newer
            && let Some(older) = std::mem::replace(&mut self.0, newer)
        {
            let _ = std::fs::remove_file(older);
        }
    }
}

/// The verdict on a run that failed: the last of `after` runs, or one that was asked for.
pub(super) fn verdict(runner: &Runner, first: RunReport, after: Option<u64>) -> Verdict {
    let (claim, seed) = (runner.claim, first.drawn.seed);
    let failure = first.failure.as_ref().expect("the run failed");
    if failure.is(ENVIRONMENT) {
        return claim
            .verdict(Status::BadInput, &failure.message)
            .about(failure);
    }
    let expected = claim.expected.as_ref().filter(|name| failure.is(name));
    let name = expected.unwrap_or(&failure.names[0]);
    let mut found = format!("seed={seed} trace={:016x}", first.trace);
    found.extend(after.map(|runs| format!(", after {}", count(runs, "run"))));

    let mut interim = Interim(None);
    let Minimized { best, is_finished } = if expected.is_some() && after.is_some() {
        Minimized {
            best: first.clone(),
            is_finished: true,
        }
    } else {
        minimize(runner, &first, name, &mut |best| {
            if let Some(Ok(path)) = expected.is_none().then(|| repro::save(claim, name, best)) {
                interim.replace(Some(path));
            }
        })
    };
    let again = match flaky::confirm(runner, &best, name) {
        Ok(again) => again,
        Err(flaky) => {
            interim.replace(None);
            return flaky.about(failure);
        }
    };
    let verdict = if expected.is_some() {
        let shown = after.is_none().then(|| explain::failure(&again));
        let words = format!("found {name} as expected, at {found}");
        claim
            .verdict(Status::Passed, words)
            .with_notes(shown.into_iter().collect())
    } else {
        let unexpected = claim
            .expected
            .as_ref()
            .map(|name| format!(", in place of the expected {name}"));
        let mut words = format!("{name}{}, at {found}\n\n", unexpected.unwrap_or_default());
        words += &explain::failure(&again);
        words += &explain::shrinkage(&first.drawn, &again.drawn, is_finished);
        let saved = repro::save(claim, name, &again);
        words += &match &saved {
            Ok(path) => {
                interim.replace(Some(path.clone()));
                format!(
                    "\nReplay it (confirmed in a fresh run) with:\n  {}",
                    command::replay(claim, path)
                )
            }
            Err(error) => {
                format!(
                    "\nThe repro was not saved: {error}. Find it again with:\n  {}",
                    command::seed(claim, seed)
                )
            }
        };
        let mut verdict = claim.verdict(Status::Failed, words);
        verdict.repro = saved.ok();
        verdict
    };
    verdict.about(failure)
}
