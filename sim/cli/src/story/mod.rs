//! A failure in full, for the report. This is the body of `failure.json`: add to it, but change
//! nothing. Times are nanoseconds since the run began.

mod causes;
mod inevitable;
mod neighbour;
mod watch;

use anyhow::Result;
use seedbed_check::Witness;
use seedbed_engine::claim::Claim;
use seedbed_engine::failure::{Cause, Failure};
use seedbed_engine::finding::Finding;
use seedbed_engine::runner::Runner;
use seedbed_engine::text;
use seedbed_engine::timeline::{self, Event, Span, Stretch, nanos};
use serde::{Deserialize, Serialize};

use crate::folder::Stored;
use causes::Root;
use inevitable::Odds;
use neighbour::Neighbour;

/// A run that could not be made small keeps this many steps and operations, around the failure.
const MOST_STEPS: usize = 1_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Story {
    package: Option<String>,
    claim: String,
    violation: String,
    is_expected: bool,
    /// The data from which the words, the blame and the place below are made.
    failure: Option<Failure>,
    message: String,
    /// The failure as `cargo test` prints it.
    pub words: String,
    blame: Option<String>,
    node: Option<String>,
    place: Option<String>,
    time: Option<u64>,
    seed: u64,
    trace: Option<String>,
    minimized: Option<String>,
    steps: Vec<Step>,
    steps_left_out: usize,
    /// The operations and faults that the repro pins. `--without 1` leaves out the first.
    pinned: Vec<String>,
    witnesses: Vec<Witness>,
    timeline: Option<Timeline>,
    /// For each load: the requests begun in each second, and how many succeeded.
    goodput: Vec<Vec<[u64; 2]>>,
    odds: Option<Odds>,
    #[serde(default)]
    neighbour: Option<Neighbour>,
}

impl Stored for Story {
    const FORMAT: &str = "seedbed-failure";
    const VERSION: u32 = 1;
}

#[derive(Serialize, Deserialize)]
struct Step {
    time: u64,
    words: String,
    /// What `--without` calls it.
    #[serde(default)]
    number: Option<usize>,
    /// Whether it is no step, but what came of the one before it.
    #[serde(default)]
    is_effect: bool,
}

#[derive(Serialize, Deserialize)]
struct Timeline {
    events: Vec<Event>,
    earlier_events: u64,
    later_events: u64,
    operations: Vec<Span>,
    faults: Vec<Span>,
    /// When the promise was broken, which may be long before that was noticed.
    broken_at: Option<u64>,
    #[serde(default)]
    causal_root: Option<Root>,
    #[serde(default)]
    loads: Vec<Vec<Stretch>>,
}

impl Story {
    /// Runs the failure again to draw it. `with_odds` also looks for the nearest run that
    /// passes, and for the point of no return, which takes some hundreds of runs.
    pub fn of(runner: &Runner, finding: &Finding, with_odds: bool) -> Result<Self> {
        let (run, mut story) = (&finding.run, Self::undrawn(runner.claim, finding));
        let is_drawn = run.cause().is_some_and(|cause| !cause.is_costly());
        let timeline = if is_drawn {
            watch::failure(runner, run)?
        } else {
            None
        };
        if let Some(timeline) = timeline.as_ref().filter(|_| with_odds) {
            story.neighbour = neighbour::find(runner, finding, timeline)?;
        }
        let is_cut = timeline.as_ref().is_some_and(|it| it.earlier > 0);
        story.illustrate(timeline);
        // An exhaustive search's case leaves nothing to chance.
        if with_odds && run.drawn.case.is_none() && !story.moments().is_empty() {
            story.odds =
                inevitable::odds(runner, &run.drawn, &finding.name, &story.moments(), is_cut)?;
        }
        Ok(story)
    }

    fn undrawn(claim: &Claim, finding: &Finding) -> Self {
        let (run, failure) = (&finding.run, finding.run.failure.as_ref());
        let step = |row: text::Row| Step {
            time: nanos(row.time),
            words: row.words,
            number: row.number,
            is_effect: row.is_effect,
        };
        Self {
            package: Some(claim.package.clone()),
            claim: claim.name.clone(),
            violation: finding.name.clone(),
            is_expected: claim.expected.as_ref() == Some(&finding.name),
            failure: failure.cloned(),
            message: text::explanation(run),
            words: text::finding(finding),
            blame: failure.map(|failure| failure.blame.to_string()),
            node: failure.and_then(|failure| failure.node.clone()),
            place: failure.and_then(|failure| failure.place.clone()),
            time: failure.and_then(|failure| failure.time.map(nanos)),
            seed: run.drawn.seed,
            trace: run.trace.map(|trace| format!("{trace:016x}")),
            minimized: text::minimized(finding),
            steps: text::rows(finding).into_iter().map(step).collect(),
            pinned: text::numbered_steps(&run.drawn),
            goodput: run.goodput.clone(),
            ..Self::default()
        }
    }

    fn illustrate(&mut self, timeline: Option<timeline::Timeline>) {
        let focus = timeline.as_ref().and_then(|timeline| timeline.witnessed_at);
        let focus = focus.unwrap_or(u64::MAX);
        self.steps_left_out = keep_around(&mut self.steps, focus, |step| step.time);
        let Some(mut timeline) = timeline else { return };
        timeline.operations.sort_by_key(|span| span.start);
        let root = causes::mark(&mut timeline, self.node.as_deref());
        keep_around(&mut timeline.operations, focus, |span| span.start);
        self.witnesses = timeline.witnesses;
        if let Some(Cause::Violations(all)) = self.failure.as_ref().map(|it| &it.cause) {
            let repeats = || all.iter().filter(|one| one.repeats_one_of(all));
            self.witnesses
                .retain(|it| repeats().all(|one| one.witness != it.words));
        }
        let witnessed_at = timeline.witnessed_at.filter(|_| timeline.is_in_history);
        self.timeline = Some(Timeline {
            events: timeline.events.into(),
            earlier_events: timeline.earlier,
            later_events: timeline.later,
            operations: timeline.operations,
            faults: timeline.faults,
            broken_at: witnessed_at.or(self.time),
            causal_root: Some(root),
            loads: timeline.loads,
        });
    }

    /// The events of the trace that the timeline shows, up to the breach.
    fn moments(&self) -> Vec<&Event> {
        let Some(timeline) = &self.timeline else {
            return Vec::new();
        };
        let end = timeline.broken_at.unwrap_or(u64::MAX);
        let events = timeline.events.iter();
        let events = events.filter(|event| event.id.is_some() && event.time <= end);
        events.collect()
    }
}

/// Keeps the items nearest to `focus`, and says how many went.
fn keep_around<T>(items: &mut Vec<T>, focus: u64, time: impl Fn(&T) -> u64) -> usize {
    let excess = items.len().saturating_sub(MOST_STEPS);
    let before = items.partition_point(|item| time(item) <= focus);
    items.drain(..before.saturating_sub(MOST_STEPS / 2).min(excess));
    items.truncate(MOST_STEPS);
    excess
}
