//! From a failed run to its repro.

use std::time::{Duration, Instant};

use super::file::{Needs, Rate, Repro};
use super::programs;
use crate::executor::Result;
use crate::failure::Blame;
use crate::result::RunResult;
use crate::runner::Runner;
use crate::search::around::{Style, variation};

/// The rate is measured until so many variations have failed, or so many have been tried.
const ENOUGH_FOUND: u64 = 8;
const MOST_TRIED: u64 = 1_000;
/// The same for those with faults drawn anew, which find some bugs too seldom to be waited for.
const ENOUGH_REDRAWN: u64 = 3;
const MOST_TRIED_FOR_REDRAWN: u64 = 500;

/// The repro of `run`, which failed as `name`, if the system is to blame. It takes no further run.
pub fn draft(runner: &Runner, name: &str, run: &RunResult) -> Option<Repro> {
    let failure = run.failure.as_ref()?;
    let examined = run.evidence.examined.iter();
    let checkers = examined.filter(|(_, (count, _))| *count > 0);
    let is_whole = !failure.cause.is_cut_short();
    (failure.blame == Blame::System).then(|| Repro {
        package: Some(runner.claim.package.clone()),
        claim: runner.claim.name.clone(),
        violation: name.into(),
        build: runner.executor.build(),
        programs: programs::record(&run.files_read),
        trace: (run.trace.filter(|_| is_whole)).map(|trace| format!("{trace:016x}")),
        plan: run.drawn.clone(),
        hits: run.hits.clone(),
        needs: Some(Needs {
            steps: run.drawn.size().total(),
            acknowledgement: run.evidence.ok > 0,
            checkers: checkers.map(|(checker, _)| checker.clone()).collect(),
        }),
        rate: None,
    })
}

/// A [`draft`], with the rate at which a search around it finds the bug, measured within `budget`.
pub fn make(
    runner: &Runner,
    name: &str,
    run: &RunResult,
    budget: Duration,
) -> Result<Option<Repro>> {
    let Some(repro) = draft(runner, name, run) else {
        return Ok(None);
    };
    if repro.plan.case.is_some() || run.cause().is_some_and(|cause| cause.is_costly()) {
        return Ok(Some(repro));
    }
    // On another build the unchanged steps may well miss, so they do not count here.
    let numbers = (1..).filter(|nth| Style::of(*nth) != Style::Rescheduled);
    let start = Instant::now();
    let mut styles = numbers.clone().map(Style::of);
    let jobs = (numbers.take(MOST_TRIED as usize))
        .take_while(|_| start.elapsed() < budget)
        .map(|nth| variation(runner.claim, &repro.plan, &repro.hits, nth));
    let mut rate = Rate::default();
    runner.find(jobs, |run| {
        let (is_found, style) = (run.fails_as(name), styles.next());
        rate.runs += 1;
        rate.found += u64::from(is_found);
        rate.redrawn += u64::from(is_found && style == Some(Style::Redrawn));
        rate.found >= ENOUGH_FOUND
            && (rate.redrawn >= ENOUGH_REDRAWN || rate.runs >= MOST_TRIED_FOR_REDRAWN)
    })?;
    let is_measured = rate.found > 0 || rate.runs == MOST_TRIED;
    Ok(Some(Repro {
        rate: is_measured.then_some(rate),
        ..repro
    }))
}
