//! From a failing plan to a finding: minimized, confirmed, drawn and ready to save.

use std::ops::ControlFlow;

use super::serve::{plan_of, symptom};
use super::wire::{Finding, Inquiry, Reply, Start, Symptom};
use super::{Story, inevitable, pinned};
use crate::Status;
use crate::claim::minimize::minimize;
use crate::claim::runner::Runner;
use crate::claim::{Claim, explain, flaky, repro};
use crate::plan::Plan;
use crate::run::Job;
use crate::run::evidence::Evidence;
use crate::run::report::{RunReport, STALE_PLAN};
use crate::run::timeline::Drawing;

/// An edit or a rebuild moves the schedule, so one run that holds would show little.
const SCHEDULES: u64 = 50;

pub(super) fn investigate(claim: &Claim, inquiry: &Inquiry) -> Result<Reply, String> {
    let runner = Runner::new(claim, None).on_cores(inquiry.cores);
    let plan = pinned::without(&plan_of(&runner, &inquiry.start)?, &inquiry.without)?;
    let schedules = match inquiry.start {
        Start::Repro(_) => SCHEDULES,
        _ => 1,
    };
    let first = match first_failure(&runner, &plan, schedules) {
        Ok(first) => first,
        Err(evidence) => return Ok(held(&runner, plan, &evidence)),
    };
    if let Some(stale) = first.failure.as_ref().filter(|one| one.is(STALE_PLAN)) {
        let message = &stale.message;
        let words = format!("the repro no longer fits the claim: {message}");
        return Ok(Reply::Judged(Status::Inconclusive, words));
    }
    let violation = symptom(claim, &first)?.cause.violation;
    let (mut best, mut minimized) = (first.clone(), String::new());
    if let Some(budget) = inquiry.minimize_for {
        let hurried = claim.clone().minimize_for(budget);
        let runner = Runner::new(&hurried, None).on_cores(inquiry.cores);
        let smallest = minimize(&runner, &first, &violation, &mut |_| ());
        minimized = explain::shrinkage(&first.drawn, &smallest.best.drawn, smallest.is_finished);
        best = smallest.best;
    }

    let job = Job {
        explains: true,
        ..runner.quiet(best.drawn.clone())
    };
    let mut again = runner.one(&job);
    let is_alike = again.failure.as_ref().is_some_and(|one| one.is(&violation));
    if again.trace != best.trace || !is_alike {
        let verdict = flaky::verdict(&runner, &job, best.trace, &again);
        let failure = explain::failure(&best);
        let words = format!("{}\nOne of the two failed:\n{failure}", verdict.words());
        return Ok(Reply::Flaky(words));
    }
    again.drawn = best.drawn;

    let mut symptom = symptom(claim, &again)?;
    symptom.cause.violation = violation.clone();
    let mut story = Story::of(claim, &symptom, &again);
    story.words = explain::failure(&again) + &minimized;
    story.minimized = Some(minimized.trim().to_owned()).filter(|words| !words.is_empty());
    // Each further run of a loop would take the whole CPU limit, and show no more.
    let is_drawn = inquiry.draws && !["endless-loop", "livelock"].contains(&&*violation);
    story.illustrate(is_drawn.then(|| draw(&runner, &again)).flatten());
    // An exhaustive search's case leaves nothing to chance.
    if inquiry.branches && again.drawn.case.is_none() && !story.moments().is_empty() {
        story.odds = inevitable::odds(&runner, &again.drawn, &violation, &story.moments());
    }
    finding(claim, &violation, &again, story)
}

fn held(runner: &Runner, plan: Plan, evidence: &Evidence) -> Reply {
    let job = runner.quiet(plan);
    let (first, second) = (runner.one(&job), runner.one(&job));
    if first.trace == second.trace {
        return Reply::Held(format!("trace={:016x}; {evidence}", first.trace));
    }
    let verdict = flaky::verdict(runner, &job, first.trace, &second);
    Reply::Flaky(verdict.words().into())
}

pub(super) fn pin(runner: &Runner, start: &Start, symptom: &Symptom) -> Result<Reply, String> {
    let run = RunReport {
        drawn: plan_of(runner, start)?,
        ..RunReport::default()
    };
    let story = Story::untold(runner.claim, run.drawn.seed, symptom);
    finding(runner.claim, &symptom.cause.violation, &run, story)
}

fn finding(claim: &Claim, violation: &str, run: &RunReport, story: Story) -> Result<Reply, String> {
    let (repro_name, repro) = repro::file(claim, violation, run);
    Ok(Reply::Found(Box::new(Finding {
        repro_name,
        repro,
        story,
    })))
}

fn first_failure(runner: &Runner, plan: &Plan, schedules: u64) -> Result<RunReport, Box<Evidence>> {
    let mut evidence = Box::<Evidence>::default();
    let jobs = (0..schedules).map(|nth| runner.quiet(plan.rescheduled(nth)));
    let failed = runner.each(jobs, |_, report| {
        evidence.add(&report.evidence);
        match report.failure {
            Some(_) => ControlFlow::Break(report),
            None => ControlFlow::Continue(()),
        }
    });
    failed.ok_or(evidence)
}

/// Only a run with the failure's own trace is drawn, even if that means leaving out its logs.
fn draw(runner: &Runner, failed: &RunReport) -> Option<Drawing> {
    let shown = std::env::var("RUST_LOG").ok().filter(|set| !set.is_empty());
    let filter = format!("{},seedbed=off", shown.as_deref().unwrap_or("info"));
    let around = |focus| {
        [Some(filter.clone()), None].into_iter().find_map(|filter| {
            let report = runner.one(&Job {
                log_filter: filter,
                timeline_around: Some(focus),
                ..runner.quiet(failed.drawn.clone())
            });
            report.drawing.filter(|_| report.trace == failed.trace)
        })
    };
    let ending = around(u64::MAX)?;
    match ending.witnessed_at {
        Some(focus) if ending.earlier > 0 => around(focus),
        _ => Some(ending),
    }
}
