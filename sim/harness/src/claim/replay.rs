//! Replays repros: exactly on the build that saved them, and under many schedules on any other.

use std::ops::ControlFlow;
use std::path::Path;

use super::declared::CLAIMS;
use super::repro::{self, BUILD, Repro};
use super::runner::Runner;
use super::tally::Tally;
use super::verdict::{Status, Verdict};
use super::{command, exhaustive, explain, failed};
use crate::plan::Plan;
use crate::run::evidence::Evidence;
use crate::run::report::{ENVIRONMENT, RunReport, STALE_PLAN};

const SCHEDULES: u64 = 50;

/// The verdict on the one repro at `path`.
pub(super) fn alone(runner: &Runner, path: &Path) -> Result<Verdict, String> {
    let (repro, own) = (repro::load(path)?, runner.claim.declared.name);
    if repro.claim == own {
        return Ok(
            match (replay(runner, path, &repro), &runner.claim.expected) {
                (Ok(note), Some(name)) => failed::not_found(runner, name, &note),
                (Ok(note), None) => runner.claim.verdict(Status::Passed, note),
                (Err(verdict), _) => verdict,
            },
        );
    }
    if is_orphan(&repro, own) {
        return Err(format!(
            "the repro {} is for {}, and there is no such claim here",
            path.display(),
            repro.claim
        ));
    }
    Ok(runner
        .claim
        .verdict(Status::Skipped, format!("the repro is for {}", repro.claim)))
}

/// A note for each saved repro that no longer fails, or the verdict on the first that has one.
pub(super) fn saved(runner: &Runner) -> Result<Result<Vec<String>, Verdict>, String> {
    let (repros, own) = (repro::saved(runner.claim)?, runner.claim.declared.name);
    let (mut notes, mut found) = (Vec::new(), None);
    for (path, repro) in &repros {
        if repro.claim == own {
            match replay(runner, path, repro) {
                Ok(note) => notes.push(note),
                // It showed the expected violation, and the next may still show another.
                Err(verdict) if verdict.status() == Status::Passed => found = Some(verdict),
                Err(verdict) => return Ok(Err(verdict)),
            }
        } else if is_orphan(repro, own) {
            let (file, claim) = (path.display(), &repro.claim);
            notes.push(format!(
                "{file} was NOT replayed: there is no claim {claim} here"
            ));
        }
    }
    Ok(match found {
        Some(verdict) => Err(verdict.with_notes(notes)),
        None => Ok(notes),
    })
}

/// Whether its claim was in this crate, and has been renamed or removed.
fn is_orphan(repro: &Repro, own: &str) -> bool {
    repro.claim.split("::").next() == own.split("::").next()
        && CLAIMS.iter().all(|claim| claim.name != repro.claim)
}

fn replay(runner: &Runner, path: &Path, repro: &Repro) -> Result<String, Verdict> {
    let (claim, file) = (runner.claim, path.display());
    let same_build = repro.build.is_some() && repro.build == *BUILD;
    let mut first = runner.one(&runner.watched(repro.plan.clone()));
    runner.show(&mut first);
    let trace = format!("{:016x}", first.trace);
    let is_exact = repro.trace.as_ref() == Some(&trace);
    let how = match (&repro.trace, same_build, is_exact) {
        (None, ..) => format!("ran the seed of {file}"),
        (_, true, true) => format!("replayed {file} exactly"),
        (Some(recorded), true, false) => format!(
            "{file} was edited, or the run is not deterministic: it records trace {recorded}"
        ),
        (_, false, true) => format!("{file} is from another build, and still replays exactly"),
        (_, false, false) => format!(
            "{file} is from another build, so its operations and faults ran under other schedules"
        ),
    };

    if first.failure.is_none() && repro.plan.case.is_some() {
        return search_again(runner, path, &repro.plan);
    }
    let Held { evidence, missed } = under_other_schedules(runner, &repro.plan, first)
        .map_err(|failed| still_fails(runner, path, &failed, &how))?;
    let doubts = [evidence.flaws(), missed].concat();
    if same_build && repro.trace.is_some() && !is_exact || !doubts.is_empty() {
        let words = format!("{how}, and it did not fail; trace={trace}");
        let remedy = "Update the file, or delete it if it no longer applies.".to_owned();
        return Err(claim
            .verdict(Status::Inconclusive, words)
            .with_notes([doubts, vec![remedy]].concat()));
    }
    Ok(format!(
        "{how}: {} is gone; trace={trace}; {evidence}",
        repro.violation
    ))
}

/// Runs of one plan that all held.
pub(super) struct Held {
    pub(super) evidence: Evidence,
    /// The pinned steps that even the fullest run never came to.
    pub(super) missed: Vec<String>,
}

impl Held {
    pub(super) fn of(plan: &Plan, run: RunReport) -> Result<Self, Box<RunReport>> {
        match run.failure {
            Some(_) => Err(run.into()),
            None => Ok(Self {
                missed: missed_steps(plan, &run),
                evidence: run.evidence,
            }),
        }
    }
}

/// Adds further schedules of its plan to `first`, unless one run fails.
/// An edit or a rebuild moves the schedule, so one run that holds would show little.
pub(super) fn under_other_schedules(
    runner: &Runner,
    plan: &Plan,
    first: RunReport,
) -> Result<Held, Box<RunReport>> {
    let mut all = Held::of(plan, first)?;
    let others = (1..SCHEDULES).map(|nth| runner.quiet(plan.rescheduled(nth)));
    let failed = runner.each(others, |_, report| match Held::of(plan, report) {
        Err(failed) => ControlFlow::Break(failed),
        Ok(one) => {
            all.evidence.add(&one.evidence);
            if one.missed.len() < all.missed.len() {
                all.missed = one.missed;
            }
            ControlFlow::Continue(())
        }
    });
    failed.map_or(Ok(all), Err)
}

/// A case names its places by number, and those move with the program. So all cases are tried.
fn search_again(runner: &Runner, path: &Path, plan: &Plan) -> Result<String, Verdict> {
    let (mut tally, most) = (
        Tally::new(runner).of_a_part(),
        super::DEFAULT_CASES.max(runner.claim.runs.unwrap_or(0)),
    );
    let verdict = exhaustive::judge(&mut tally, plan.clone(), most);
    let note = format!(
        "the case in {} did not fail, so its bounds were searched again",
        path.display()
    );
    if verdict.status() != Status::Passed || !verdict.violations().is_empty() {
        return Err(verdict.with_notes(vec![note]));
    }
    let evidence = &tally.evidence;
    let had_choices = plan
        .case
        .as_ref()
        .is_some_and(|case| !case.departures.is_empty());
    if evidence.phases < plan.phases.len() || had_choices && evidence.runs == 1 {
        let words = format!(
            "{note}, and the claim no longer has its workloads or choices\nDelete the file if it no longer applies."
        );
        return Err(runner.claim.verdict(Status::Inconclusive, words));
    }
    Ok(format!("{note}: all cases held; {evidence}"))
}

/// What the plan pins, and its run never came to.
fn missed_steps(plan: &Plan, run: &RunReport) -> Vec<String> {
    let (evidence, mut doubts) = (&run.evidence, Vec::new());
    if evidence.phases < plan.phases.len() {
        doubts.push("the claim no longer starts every workload that the repro pins".into());
    }
    for (place, timed) in plan.faults().enumerate() {
        if !run.pinned_landed.contains(&place) {
            doubts.push(format!("this fault never landed: {}", timed.fault));
        }
    }
    for (site, times) in plan.buggified.iter().flatten() {
        if !times.is_empty() && evidence.probes.get(site).is_none_or(|fired| *fired == 0) {
            doubts.push(format!("this `buggify!` never fired: {site:?}"));
        }
    }
    doubts
}

fn still_fails(runner: &Runner, path: &Path, report: &RunReport, how: &str) -> Verdict {
    let (claim, failure) = (
        runner.claim,
        report.failure.as_ref().expect("the run failed"),
    );
    if failure.is(ENVIRONMENT) {
        return claim.verdict(Status::BadInput, &failure.message);
    }
    if failure.is(STALE_PLAN) {
        let words = format!(
            "{} no longer fits the claim: {}\nUpdate the file, or delete it.",
            path.display(),
            failure.message
        );
        return claim.verdict(Status::Inconclusive, words);
    }
    let expected = claim.expected.as_ref().is_some_and(|name| failure.is(name));
    let words = format!(
        "{}{}, at trace={:016x}\n{how}\n\n{}\nReplay it with:\n  {}",
        failure.names[0],
        if expected { " as expected" } else { "" },
        report.trace,
        explain::failure(report),
        command::replay(claim, path),
    );
    let mut verdict = claim.verdict(
        if expected {
            Status::Passed
        } else {
            Status::Failed
        },
        words,
    );
    verdict.traces = vec![report.trace];
    verdict.repro = Some(path.into());
    verdict.about(failure)
}
