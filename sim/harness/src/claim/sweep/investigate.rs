//! From a failing plan to a finding: minimized, confirmed, drawn and ready to save.

use super::serve::{plan_of, symptom};
use super::wire::{Finding, Inquiry, Reply, Start, Symptom};
use super::{Story, inevitable, pinned};
use crate::Status;
use crate::claim::minimize::minimize;
use crate::claim::replay::Held;
use crate::claim::runner::Runner;
use crate::claim::{Claim, explain, flaky, replay, repro};
use crate::plan::Plan;
use crate::run::Job;
use crate::run::report::{RunReport, STALE_PLAN};
use crate::run::timeline::Drawing;

pub(super) fn investigate(claim: &Claim, inquiry: &Inquiry) -> Result<Reply, String> {
    let runner = Runner::new(claim, None).on_cores(inquiry.cores);
    let whole = plan_of(&runner, &inquiry.start)?;
    let edited = pinned::without(&whole, &inquiry.without)?;
    let mut first = first_failure(&runner, &whole, &inquiry.start);
    if !inquiry.without.is_empty() {
        first = match first {
            Ok(_) => first_failure(&runner, &edited, &inquiry.start),
            Err(Reply::Held(evidence)) => {
                let words = format!("on this build it holds even with every step: {evidence}");
                Err(Reply::Judged(Status::Inconclusive, words))
            }
            other => other,
        };
    }
    let first = match first {
        Ok(first) => first,
        Err(reply) => return Ok(reply),
    };
    let violation = symptom(claim, &first)?.cause.violation;
    let (mut best, mut minimized) = (first.clone(), String::new());
    if let Some(budget) = inquiry.minimize_for {
        let hurried = claim.clone().minimize_for(budget);
        let runner = Runner::new(&hurried, None).on_cores(inquiry.cores);
        let smallest = minimize(&runner, &first, &violation, &mut |_| ());
        minimized = explain::shrinkage(&first.drawn, &smallest.best.drawn, smallest.is_finished);
        best = smallest.best;
    }

    let again = match flaky::confirm(&runner, &best, &violation) {
        Ok(again) => again,
        Err(flaky) => return Ok(Reply::Flaky(flaky.words().into())),
    };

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

/// The run of `plan` that fails, or else the reply that there is none.
fn first_failure(runner: &Runner, plan: &Plan, start: &Start) -> Result<RunReport, Reply> {
    let job = runner.quiet(plan.clone());
    let own = runner.one(&job);
    let trace = own.trace;
    let held = match start {
        Start::Repro(_) if plan.case.is_none() => replay::under_other_schedules(runner, plan, own),
        _ => Held::of(plan, own),
    };
    let Held { evidence, missed } = match held {
        Ok(held) => held,
        Err(failed) => {
            let Some(stale) = failed.failure.as_ref().filter(|one| one.is(STALE_PLAN)) else {
                return Ok(*failed);
            };
            let words = format!("the repro no longer fits the claim: {}", stale.message);
            return Err(Reply::Judged(Status::Inconclusive, words));
        }
    };
    let again = runner.one(&job);
    if again.trace != trace || again.failure.is_some() {
        let verdict = flaky::verdict(runner, &job, trace, &again);
        return Err(Reply::Flaky(verdict.words().into()));
    }
    let flaws = evidence.flaws();
    let is_undecided = matches!(start, Start::Repro(_)) && !flaws.is_empty();
    let opening = vec![format!("trace={trace:016x}; {evidence}")];
    let words = [opening, flaws, missed].concat();
    Err(match is_undecided {
        true => Reply::Judged(Status::Inconclusive, words.join("\n")),
        false => Reply::Held(words.join("\n")),
    })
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
