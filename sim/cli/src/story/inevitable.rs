//! The point of no return: the first moment from which fresh choices no longer avoid a failure.
//!
//! Operations and faults stay as they are pinned. Schedules, delays and entropy are drawn anew.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use anyhow::Result;
use seedbed_engine::job::Job;
use seedbed_engine::plan::{Branch, Plan, Point};
use seedbed_engine::runner::Runner;
use seedbed_engine::timeline::{Event, nanos};
use serde::{Deserialize, Serialize};

/// How many moments are tried across the run, before closing in on one.
const MOMENTS: u64 = 8;
const TRIES: u64 = 12;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Odds {
    tries: u64,
    /// In the order of time.
    moments: Vec<Moment>,
    /// The place among them of the first from which every try failed, as did those of all later.
    point_of_no_return: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Moment {
    time: u64,
    /// The event after which choices were fresh. None for the start of the run.
    after: Option<String>,
    failed: u64,
}

/// The points of a run from which choices can be fresh. Place 0 is its start.
struct Places<'a> {
    /// So many events of the trace come before those that are shown, and each is a place.
    unshown: u64,
    shown: &'a [&'a Event],
}

impl Places<'_> {
    fn last(&self) -> u64 {
        self.unshown + self.shown.len() as u64
    }

    fn shown_before(&self, place: u64) -> Option<&Event> {
        self.shown
            .get(place.checked_sub(self.unshown + 1)? as usize)
            .copied()
    }

    /// The number of the first event whose choices are fresh.
    fn first_fresh(&self, place: u64) -> u64 {
        let id = self.shown_before(place).and_then(|event| event.id);
        id.map_or(place, |id| id + 1)
    }
}

/// `events` are those that the timeline shows up to the breach, and `is_cut` says that others came
/// before them. None if the claim's budget for minimizing does not last.
pub(super) fn odds(
    runner: &Runner,
    plan: &Plan,
    violation: &str,
    events: &[&Event],
    is_cut: bool,
) -> Result<Option<Odds>> {
    let start = Instant::now();
    let unshown = events.first().and_then(|first| first.id).filter(|_| is_cut);
    let places = Places {
        unshown: unshown.unwrap_or(0),
        shown: events,
    };
    let failures_from = |place: u64| -> Result<Option<u64>> {
        let from = places.first_fresh(place);
        let jobs = (1..=TRIES).map(|nth| runner.claim.job(branched(plan, from, nth)));
        let mut failed = 0;
        let gave_up = runner.find(jobs, |run| {
            failed += u64::from(run.fails_as(violation));
            start.elapsed() >= runner.claim.minimize_for
        })?;
        Ok(gave_up.is_none().then_some(failed))
    };
    let mut tried = BTreeMap::new();
    for place in BTreeSet::from_iter((0..=MOMENTS).map(|nth| nth * places.last() / MOMENTS)) {
        let Some(failed) = failures_from(place)? else {
            return Ok(None);
        };
        tried.insert(place, failed);
    }
    let last_escape = |tried: &BTreeMap<u64, u64>| {
        let escapes = tried.iter().filter(|(_, failed)| **failed < TRIES);
        escapes.map(|(place, _)| *place).next_back()
    };
    while let Some(open) = last_escape(&tried)
        && let Some((&closed, _)) = tried.range(open + 1..).next()
        && closed > open + 1
    {
        // A point that is only known to lie somewhere before `closed` would be taken for that.
        let Some(failed) = failures_from(open.midpoint(closed))? else {
            return Ok(None);
        };
        tried.insert(open.midpoint(closed), failed);
    }
    let open = last_escape(&tried);
    Ok(Some(Odds {
        tries: TRIES,
        point_of_no_return: tried.keys().position(|place| Some(*place) > open),
        moments: described(runner, plan, &places, &tried)?,
    }))
}

/// It takes one more run to learn what happened at the places that are not shown.
fn described(
    runner: &Runner,
    plan: &Plan,
    places: &Places,
    tried: &BTreeMap<u64, u64>,
) -> Result<Vec<Moment>> {
    let unshown = tried
        .keys()
        .filter(|place| (1..=places.unshown).contains(*place));
    let job = Job {
        sampled_events: unshown.map(|place| place - 1).collect(),
        ..runner.claim.job(plan.clone())
    };
    let run = (!job.sampled_events.is_empty()).then(|| runner.run(&job));
    let mut samples = run.transpose()?.unwrap_or_default().events.into_iter();
    let moment = |(&place, &failed): (&u64, &u64)| {
        let before = match places.shown_before(place) {
            Some(event) => Some((event.time, format!("{}: {}", event.lane, event.words))),
            None if place == 0 => None,
            None => {
                (samples.next()).map(|it| (nanos(it.time), format!("{}: {}", it.node, it.words)))
            }
        };
        let (time, after) = before.unzip();
        Moment {
            time: time.unwrap_or(0),
            after,
            failed,
        }
    };
    Ok(tried.iter().map(moment).collect())
}

fn branched(plan: &Plan, from: u64, nth: u64) -> Plan {
    let mut plan = plan.clone();
    let is_later = |branch: &Branch| matches!(branch.from, Point::Event(own) if own >= from);
    plan.branches.retain(|branch| !is_later(branch));
    let fresh = [plan.seed, from, nth].map(u64::to_le_bytes);
    plan.branches.push(Branch {
        from: Point::Event(from),
        seed: seedbed_engine::hash_bytes(fresh.as_flattened()),
    });
    plan
}
