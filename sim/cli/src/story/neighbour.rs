//! The nearest run that passes: the same plan and seed, less one step.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;
use seedbed_engine::finding::Finding;
use seedbed_engine::job::Job;
use seedbed_engine::plan::numbered::{self, Step};
use seedbed_engine::result::RunResult;
use seedbed_engine::runner::Runner;
use seedbed_engine::timeline::{Event, Span, Timeline, nanos};
use serde::{Deserialize, Serialize};

use super::watch;

const MOST_TRIED: usize = 16;
/// How many events are listed before the runs part, and from there on.
const BEFORE: usize = 3;
const AFTER: usize = 8;

#[derive(Serialize, Deserialize)]
pub(super) struct Neighbour {
    /// The step that it lacks, and what `--without` calls that.
    step: String,
    number: Option<usize>,
    /// When the first events differ. `None` if none that is drawn does.
    parted_at: Option<u64>,
    /// The last events that both runs have, and the first that follow in each.
    shared: Vec<Event>,
    failing: Vec<Event>,
    passing: Vec<Event>,
    /// `None` if either run is too long to be drawn whole.
    timeline: Option<Drawn>,
}

#[derive(Serialize, Deserialize)]
struct Drawn {
    events: Vec<Event>,
    operations: Vec<Span>,
    faults: Vec<Span>,
}

/// `None` if the run passes without none of its steps. `drawn` is the failing run's timeline.
pub(super) fn find(
    runner: &Runner,
    finding: &Finding,
    drawn: &Timeline,
) -> Result<Option<Neighbour>> {
    let (failed, start) = (&finding.run, Instant::now());
    let candidates = candidates(failed);
    let plans = candidates
        .iter()
        .map(|(number, _)| numbered::without(&failed.drawn, &[*number]));
    let plans = plans
        .collect::<Result<Vec<_>, _>>()
        .map_err(anyhow::Error::msg)?;
    let jobs = plans.iter().enumerate();
    let jobs = jobs.take_while(|(nth, _)| *nth == 0 || start.elapsed() < runner.claim.minimize_for);
    let jobs = jobs.map(|(_, plan)| Job {
        wants_plan: true,
        ..runner.claim.job(plan.clone())
    });
    let Some((place, passed)) = runner.find(jobs, |run| run.failure.is_none())? else {
        return Ok(None);
    };
    let (number, step) = candidates[place];
    let (focus, is_whole) = (nanos(step.time), drawn.earlier + drawn.later == 0);
    let failing = match is_whole {
        true => Some(drawn.clone()),
        false => watch::again(runner, failed, focus)?,
    };
    let (Some(failing), Some(passing)) = (failing, watch::again(runner, &passed, focus)?) else {
        return Ok(None);
    };
    let [own, other] = comparable([&failing, &passing]);
    let pairs = own.iter().zip(&other);
    let shared = pairs.take_while(|(one, other)| is_same(one, other)).count();
    let following = |events: &[&Event]| {
        events[shared..]
            .iter()
            .take(AFTER)
            .copied()
            .cloned()
            .collect()
    };
    let firsts = [own.get(shared), other.get(shared)].into_iter().flatten();
    Ok(Some(Neighbour {
        step: step.words.clone(),
        number: finding.number_in_repro(number),
        parted_at: firsts.map(|event| event.time).min(),
        shared: own[shared.saturating_sub(BEFORE)..shared]
            .iter()
            .copied()
            .cloned()
            .collect(),
        failing: following(&own),
        passing: following(&other),
        timeline: (is_whole && passing.earlier + passing.later == 0).then(|| Drawn {
            events: passing.events.iter().cloned().collect(),
            operations: passing.operations.clone(),
            faults: passing.faults.clone(),
        }),
    }))
}

/// The latest first, which leaves the runs most in common. Operations come after all else, as
/// leaving out the one that saw the damage shows nothing.
fn candidates(failed: &RunResult) -> Vec<(usize, &seedbed_engine::result::Step)> {
    let pinned = Vec::from_iter(numbered::steps(&failed.drawn));
    let mut seen = BTreeSet::new();
    let steps = failed.numbered_steps();
    let steps =
        steps.filter_map(|(number, step)| Some((number.filter(|it| seen.insert(*it))?, step)));
    let mut steps = Vec::from_iter(steps);
    steps.sort_by_key(|(number, step)| {
        (
            matches!(pinned[number - 1], Step::Operation(_)),
            Reverse(step.time),
        )
    });
    steps.truncate(MOST_TRIED);
    steps
}

/// The events of the trace in the stretch of time that both windows cover.
fn comparable(timelines: [&Timeline; 2]) -> [Vec<&Event>; 2] {
    let (mut from, mut to) = (0, u64::MAX);
    for Timeline {
        events,
        earlier,
        later,
        ..
    } in timelines
    {
        from = events
            .front()
            .filter(|_| *earlier > 0)
            .map_or(from, |it| from.max(it.time + 1));
        to = events
            .back()
            .filter(|_| *later > 0)
            .map_or(to, |it| to.min(it.time));
    }
    let is_covered = |event: &&Event| event.id.is_some() && (from..to).contains(&event.time);
    timelines.map(|timeline| timeline.events.iter().filter(is_covered).collect())
}

fn is_same(one: &Event, other: &Event) -> bool {
    (one.time, &one.lane, &one.words) == (other.time, &other.lane, &other.words)
}
