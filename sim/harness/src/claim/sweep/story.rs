//! A failure in full. This is the body of `failure.json`, so a change is a change of its format.

use seedbed_check::Witness;
use serde::{Deserialize, Serialize};

use super::inevitable::Odds;
use super::wire::Symptom;
use super::{causes, pinned};
use crate::Claim;
use crate::run::report::RunReport;
use crate::run::timeline::{Drawing, Event, Span, nanos};

/// A run that could not be made small keeps this many steps and operations, around the failure.
const MOST_STEPS: usize = 1_000;

/// All that the report shows of one failure. Times are nanoseconds since the run began.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Story {
    claim: String,
    violation: String,
    is_expected: bool,
    message: String,
    /// The failure as `cargo test` prints it.
    pub words: String,
    blame: Option<String>,
    node: Option<String>,
    place: Option<String>,
    time: Option<u64>,
    seed: u64,
    trace: Option<String>,
    pub(super) minimized: Option<String>,
    steps: Vec<Step>,
    steps_left_out: usize,
    /// The operations and faults that the repro pins. `--without 1` leaves out the first.
    pub pinned: Vec<String>,
    witnesses: Vec<Witness>,
    timeline: Option<Timeline>,
    /// For each load: the requests begun in each second, and how many succeeded.
    goodput: Vec<Vec<[u64; 2]>>,
    pub(super) odds: Option<Odds>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Step {
    time: u64,
    words: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Timeline {
    events: Vec<Event>,
    earlier_events: u64,
    later_events: u64,
    operations: Vec<Span>,
    faults: Vec<Span>,
    /// When the promise was broken, which may be long before that was noticed.
    broken_at: Option<u64>,
}

/// Keeps the items nearest to `focus`, and says how many went.
fn keep_around<T>(items: &mut Vec<T>, focus: u64, time: impl Fn(&T) -> u64) -> usize {
    let excess = items.len().saturating_sub(MOST_STEPS);
    let before = items.partition_point(|item| time(item) <= focus);
    items.drain(..before.saturating_sub(MOST_STEPS / 2).min(excess));
    items.truncate(MOST_STEPS);
    excess
}

impl Story {
    /// For a run that cannot be watched to its end.
    pub(super) fn untold(claim: &Claim, seed: u64, symptom: &Symptom) -> Self {
        let violation = symptom.cause.violation.clone();
        Self {
            claim: claim.declared.name.into(),
            words: format!("{violation}:\n  {}\n", symptom.message),
            is_expected: claim.expected.as_ref() == Some(&violation),
            violation,
            message: symptom.message.clone(),
            place: symptom.cause.place.clone(),
            seed,
            ..Self::default()
        }
    }

    pub(super) fn of(claim: &Claim, symptom: &Symptom, run: &RunReport) -> Self {
        let failure = run.failure.as_ref().expect("the run failed");
        let step = |step: &crate::run::report::Step| Step {
            time: nanos(step.time),
            words: step.words.clone(),
        };
        Self {
            blame: Some(failure.blame.to_string()),
            node: failure.node.clone(),
            time: failure.time.map(nanos),
            trace: Some(format!("{:016x}", run.trace)),
            steps: run.steps.iter().map(step).collect(),
            pinned: pinned::words(&run.drawn),
            goodput: run.goodput.clone(),
            ..Self::untold(claim, run.drawn.seed, symptom)
        }
    }

    pub(super) fn illustrate(&mut self, drawing: Option<Drawing>) {
        let focus = drawing.as_ref().and_then(|drawing| drawing.witnessed_at);
        let focus = focus.unwrap_or(u64::MAX);
        self.steps_left_out = keep_around(&mut self.steps, focus, |step| step.time);
        let Some(mut drawing) = drawing else { return };
        drawing.operations.sort_by_key(|span| span.start);
        keep_around(&mut drawing.operations, focus, |span| span.start);
        causes::mark(&mut drawing, self.node.as_deref());
        let witnessed = drawing.witnesses.iter_mut();
        for operation in witnessed.flat_map(|witness| &mut witness.operations) {
            let label = format!("#{} process {}: ", operation.index, operation.process);
            let mut spans = drawing.operations.iter().filter(|span| span.is_witnessed);
            let words = spans.find_map(|span| span.words.strip_prefix(&label));
            operation.words = operation.words.take().or(words.map(Into::into));
        }
        self.witnesses = drawing.witnesses;
        let witnessed_at = drawing.witnessed_at.filter(|_| drawing.is_in_history);
        self.timeline = Some(Timeline {
            events: drawing.events.into(),
            earlier_events: drawing.earlier,
            later_events: drawing.later,
            operations: drawing.operations,
            faults: drawing.faults,
            broken_at: witnessed_at.or(self.time),
        });
    }

    /// The events of the trace that the timeline shows, up to the breach.
    pub(super) fn moments(&self) -> Vec<&Event> {
        let Some(timeline) = &self.timeline else {
            return Vec::new();
        };
        let end = timeline.broken_at.unwrap_or(u64::MAX);
        let events = timeline.events.iter();
        let events = events.filter(|event| event.id.is_some() && event.time <= end);
        events.collect()
    }
}
