//! What a run did around its failure, for the report to draw. Only ever written on the side.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use seedbed_check::{self as check, Entry, Report, Witness};
use seedbed_kernel::{EventKind, NodeId, with};
use serde::{Deserialize, Serialize};

use crate::platform::aside;

/// How many events are kept: half of them before the focus, unless the run ends sooner.
const WINDOW: usize = 6_000;
const MOST_LETTERS: usize = 300;
/// How a client's task and its lane are named.
pub(crate) const CLIENT: &str = "client ";
pub(crate) const TEST: &str = "test";

/// Times are nanoseconds since the run began.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Drawing {
    pub(crate) events: VecDeque<Event>,
    /// How many events were left out before those kept, and after them.
    pub(crate) earlier: u64,
    pub(crate) later: u64,
    pub(crate) operations: Vec<Span>,
    pub(crate) faults: Vec<Span>,
    pub(crate) witnesses: Vec<Witness>,
    /// When the last operation of a witness ended.
    pub(crate) witnessed_at: Option<u64>,
    /// Whether the violation is in the operations alone, and not in the final state.
    pub(crate) is_in_history: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Event {
    /// Its place in the trace. A log line has none.
    pub(crate) id: Option<u64>,
    pub(crate) time: u64,
    pub(crate) lane: String,
    pub(crate) kind: String,
    pub(crate) cause: Option<u64>,
    pub(crate) words: String,
    pub(crate) is_causal: bool,
}

/// An operation or a fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) lanes: Vec<String>,
    pub(crate) start: u64,
    /// None if it was still going on at the end.
    pub(crate) end: Option<u64>,
    /// An operation's outcome, or a fault's kind.
    pub(crate) kind: String,
    pub(crate) words: String,
    pub(crate) is_witnessed: bool,
    pub(crate) is_causal: bool,
}

#[derive(Default)]
struct Recorder {
    drawing: Drawing,
    focus: u64,
    kept_after_focus: usize,
    /// The client whose task is running, if one is.
    client: Option<String>,
    /// The clients that have used the network, and so may be waiting for an answer.
    callers: BTreeSet<String>,
    /// The index and start of each operation in a witness.
    witnessed: Vec<(usize, u64)>,
}

/// Does nothing unless the job asks for a timeline.
#[derive(Clone, Default)]
pub(crate) struct Timeline(Option<Arc<Mutex<Recorder>>>);

pub(crate) fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn brief(words: impl Display) -> String {
    let mut words = words.to_string();
    if let Some((end, _)) = words.char_indices().nth(MOST_LETTERS) {
        words.replace_range(end.., "...");
    }
    words
}

impl Timeline {
    pub(crate) fn around(focus: Option<u64>) -> Self {
        let recorder = |focus| Recorder {
            focus,
            ..Recorder::default()
        };
        Self(focus.map(|focus| aside(|| Arc::new(Mutex::new(recorder(focus))))))
    }

    /// A crash may have come while the lock was held.
    fn edit<R>(&self, edit: impl FnOnce(&mut Recorder) -> R) -> Option<R> {
        let mut recorder = self.0.as_ref()?.try_lock().ok()?;
        Some(aside(|| edit(&mut recorder)))
    }

    pub(crate) fn start(&self) {
        let timeline = self.clone();
        let observe = move |event: &seedbed_kernel::Event<'_>| {
            timeline.edit(|recorder| recorder.observe(event));
        };
        self.edit(|_| with(|kernel| kernel.observe(Box::new(observe))));
    }

    pub(crate) fn log(&self, time: Duration, node: &str, text: impl Display) {
        self.edit(|recorder| recorder.keep(None, time, node, "log", None, text));
    }

    /// Gives a number for [`heal`](Self::heal).
    pub(crate) fn strike(
        &self,
        time: Duration,
        nodes: &[NodeId],
        kind: &str,
        words: impl Display,
    ) -> Option<usize> {
        self.edit(|recorder| {
            let name = |node: &NodeId| with(|kernel| kernel.name(*node).to_string());
            recorder.drawing.faults.push(Span {
                lanes: nodes.iter().map(name).collect(),
                start: nanos(time),
                end: None,
                kind: kind.into(),
                words: brief(words),
                is_witnessed: false,
                is_causal: true,
            });
            recorder.drawing.faults.len() - 1
        })
    }

    pub(crate) fn heal(&self, fault: Option<usize>, time: Duration) {
        self.edit(|recorder| {
            let span = recorder.drawing.faults.get_mut(fault?)?;
            span.end.replace(nanos(time))
        });
    }

    pub(crate) fn operation<Op, Ret>(&self, client: u64, entry: &Entry<Op, Ret>, words: &str) {
        self.edit(|recorder| {
            let start = nanos(entry.invoked.time);
            recorder.drawing.operations.push(Span {
                lanes: vec![format!("{CLIENT}{client}")],
                start,
                end: entry.completed.as_ref().map(|end| nanos(end.time)),
                kind: entry.outcome.name().into(),
                words: brief(words),
                is_witnessed: recorder.witnessed.contains(&(entry.index, start)),
                is_causal: true,
            });
        });
    }

    pub(crate) fn judged<Op, Ret>(
        &self,
        history: &check::History<Op, Ret>,
        reports: &[Report],
        saw_final_state: bool,
    ) {
        self.edit(|recorder| {
            let mut broken = reports.iter().flat_map(Report::violations).peekable();
            if broken.peek().is_none() || !recorder.drawing.witnesses.is_empty() {
                return;
            }
            let drawing = &mut recorder.drawing;
            drawing.is_in_history = broken.clone().all(|violation| {
                let is_an_order =
                    violation.name == "not-linearizable" || !violation.cycle.is_empty();
                !violation.entries.is_empty() && (is_an_order || !saw_final_state)
            });
            drawing.witnesses = broken.map(|found| history.witness(found)).collect();
            let operations = drawing.witnesses.iter().flat_map(|one| &one.operations);
            for entry in operations.filter_map(|operation| history.iter().nth(operation.index)) {
                let last = entry.completed.as_ref().unwrap_or(&entry.invoked);
                drawing.witnessed_at = drawing.witnessed_at.max(Some(nanos(last.time)));
                let start = nanos(entry.invoked.time);
                recorder.witnessed.push((entry.index, start));
            }
        });
    }

    pub(crate) fn take(&self) -> Option<Drawing> {
        self.edit(|recorder| std::mem::take(&mut recorder.drawing))
    }
}

impl Recorder {
    fn observe(&mut self, event: &seedbed_kernel::Event<'_>) {
        let kind = match event.kind {
            EventKind::Poll => return self.switch_to(event),
            // Output comes as log lines, and these others as spans.
            EventKind::Output | EventKind::History | EventKind::Fault => return,
            EventKind::Life => "life",
            EventKind::Signal => "signal",
            EventKind::Clock => "clock",
            EventKind::Socket => "socket",
            EventKind::Send => "send",
            EventKind::Deliver => "deliver",
            EventKind::Lose => "lose",
            EventKind::Write => "write",
            EventKind::Sync => "sync",
            EventKind::Damage => "damage",
        };
        let (id, cause) = (Some(event.id.0), event.cause.map(|cause| cause.0));
        let time = event.time.since_start();
        self.keep(id, time, event.node, kind, cause, event.words);
    }

    /// Clients share the test's node. What arrives there is taken to be for the next one to run.
    fn switch_to(&mut self, poll: &seedbed_kernel::Event<'_>) {
        self.client = None;
        if poll.node != TEST {
            return;
        }
        self.client = Some(poll.words.to_string()).filter(|task| task.starts_with(CLIENT));
        let now = nanos(poll.time.since_start());
        let recent = self.drawing.events.iter_mut().rev();
        let mut recent = recent.take_while(|event| event.time == now);
        if let Some(client) = &self.client
            && self.callers.contains(client)
            && let Some(arrival) =
                recent.find(|event| event.kind == "deliver" && event.lane == TEST)
        {
            arrival.lane = client.clone();
        }
    }

    fn keep(
        &mut self,
        id: Option<u64>,
        time: Duration,
        node: &str,
        kind: &str,
        cause: Option<u64>,
        words: impl Display,
    ) {
        let (drawing, time) = (&mut self.drawing, nanos(time));
        if drawing.events.len() == WINDOW {
            if self.kept_after_focus >= WINDOW / 2 {
                drawing.later += 1;
                return;
            }
            drawing.events.pop_front();
            drawing.earlier += 1;
        }
        self.kept_after_focus += usize::from(time > self.focus);
        let is_own_act = node == TEST && cause.is_none() && kind != "deliver";
        let client = self.client.as_deref().filter(|_| is_own_act);
        self.callers
            .extend(client.filter(|_| kind == "send").map(Into::into));
        drawing.events.push_back(Event {
            id,
            time,
            lane: client.unwrap_or(node).into(),
            kind: kind.into(),
            cause,
            words: brief(words),
            is_causal: true,
        });
    }
}
