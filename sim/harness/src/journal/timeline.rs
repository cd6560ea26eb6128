//! What a run did around its failure, for the report to draw. Only ever written on the side.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use seedbed_check::{self as check, Entry, Report};
use seedbed_engine::timeline::{Event, Span, TEST_NODE, Timeline, nanos};
use seedbed_kernel::{EventKind, NodeId, try_with, with};

use super::goodput;
use crate::host::aside;

/// How many events are kept: half of them before the focus, unless the run ends sooner.
const WINDOW: usize = 6_000;
const MOST_LETTERS: usize = 300;

/// The name of a client's task and of its lane.
pub(crate) fn client_name(client: impl Display) -> String {
    format!("client {client}")
}

#[derive(Default)]
struct State {
    timeline: Timeline,
    focus: u64,
    kept_after_focus: usize,
    clients: BTreeSet<String>,
    /// The client whose task is running, if one is.
    client: Option<String>,
    /// The clients that have used the network, and so may be waiting for an answer.
    callers: BTreeSet<String>,
    /// The index and start of each operation in a witness.
    witnessed: Vec<(usize, u64)>,
}

/// Does nothing unless the job asks for a timeline.
#[derive(Clone, Default)]
pub(crate) struct Recorder(Option<Arc<Mutex<State>>>);

fn brief(words: impl Display) -> String {
    let mut words = words.to_string();
    if let Some((end, _)) = words.char_indices().nth(MOST_LETTERS) {
        words.replace_range(end.., "...");
    }
    words
}

impl Recorder {
    pub(crate) fn around(focus: Option<u64>) -> Self {
        let state = |focus| State {
            focus,
            ..State::default()
        };
        Self(focus.map(|focus| aside(|| Arc::new(Mutex::new(state(focus))))))
    }

    /// A crash may have come while the lock was held.
    fn edit<R>(&self, edit: impl FnOnce(&mut State) -> R) -> Option<R> {
        let mut state = self.0.as_ref()?.try_lock().ok()?;
        Some(aside(|| edit(&mut state)))
    }

    pub(crate) fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn start(&self) {
        let recorder = self.clone();
        let observe = move |event: &seedbed_kernel::Event<'_>| {
            recorder.edit(|state| state.observe(event));
        };
        self.edit(|_| with(|kernel| kernel.observe(Box::new(observe))));
    }

    pub(crate) fn log(&self, time: Duration, node: &str, text: impl Display) {
        self.edit(|state| state.keep(None, time, node, "log", None, text));
    }

    /// Gives a number for [`heal`](Self::heal).
    pub(crate) fn strike(
        &self,
        time: Duration,
        nodes: &[NodeId],
        kind: &str,
        words: impl Display,
    ) -> Option<usize> {
        self.edit(|state| {
            let name = |node: &NodeId| with(|kernel| kernel.name(*node).to_string());
            state.timeline.faults.push(Span {
                lanes: nodes.iter().map(name).collect(),
                start: nanos(time),
                end: None,
                kind: kind.into(),
                words: brief(words),
                label: None,
                is_witnessed: false,
                is_causal: true,
            });
            state.timeline.faults.len() - 1
        })
    }

    pub(crate) fn heal(&self, fault: Option<usize>, time: Duration) {
        self.edit(|state| {
            let span = state.timeline.faults.get_mut(fault?)?;
            span.end.replace(nanos(time))
        });
    }

    pub(crate) fn add_clients(&self, count: u64) {
        self.edit(|state| state.clients.extend((0..count).map(client_name)));
    }

    /// `step` is the operation as the steps of a failure have it, and `act` as a witness does.
    pub(crate) fn operation<Op, Ret>(
        &self,
        client: u64,
        entry: &Entry<Op, Ret>,
        step: &str,
        act: &str,
    ) {
        self.edit(|state| {
            let start = nanos(entry.invoked.time);
            let is_witnessed = state.witnessed.contains(&(entry.index, start));
            let witnesses = state.timeline.witnesses.iter_mut().filter(|_| is_witnessed);
            for operation in witnesses.flat_map(|witness| &mut witness.operations) {
                if operation.index == entry.index {
                    operation.words.get_or_insert_with(|| brief(act));
                }
            }
            state.timeline.operations.push(Span {
                lanes: vec![client_name(client)],
                start,
                end: entry.completed.as_ref().map(|end| nanos(end.time)),
                kind: entry.outcome.name().into(),
                words: brief(step),
                label: Some(brief(format_args!("#{} {act}", entry.index))),
                is_witnessed,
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
        self.edit(|state| {
            let mut broken = reports.iter().flat_map(Report::violations).peekable();
            if broken.peek().is_none() || !state.timeline.witnesses.is_empty() {
                return;
            }
            let timeline = &mut state.timeline;
            timeline.is_in_history = broken.clone().all(|violation| {
                let is_an_order =
                    violation.name == "not-linearizable" || !violation.cycle.is_empty();
                !violation.entries.is_empty() && (is_an_order || !saw_final_state)
            });
            timeline.witnesses = broken.map(|found| history.witness(found)).collect();
            let operations = timeline.witnesses.iter().flat_map(|one| &one.operations);
            for entry in operations.filter_map(|operation| history.iter().nth(operation.index)) {
                let last = entry.completed.as_ref().unwrap_or(&entry.invoked);
                timeline.witnessed_at = timeline.witnessed_at.max(Some(nanos(last.time)));
                let start = nanos(entry.invoked.time);
                state.witnessed.push((entry.index, start));
            }
        });
    }

    /// `requests` says when each began, in order, and whether it succeeded.
    pub(crate) fn load(&self, requests: &[(Duration, bool)]) {
        self.edit(|state| {
            let stretches = goodput::stretches(requests, &state.timeline.faults);
            state.timeline.loads.push(stretches);
        });
    }

    pub(crate) fn take(&self) -> Option<Timeline> {
        self.edit(|state| {
            let events = state.timeline.events.iter_mut();
            for event in events.filter(|event| event.id.is_some()) {
                event.words = with_names(&event.words);
            }
            std::mem::take(&mut state.timeline)
        })
    }
}

/// Puts nodes' names for the addresses in an event's words. The kernel must not be in use.
pub(super) fn with_names(words: &str) -> String {
    Vec::from_iter(words.split(' ').map(named)).join(" ")
}

/// With its node's name, if `word` is the address of a socket.
fn named(word: &str) -> String {
    let address = word.parse::<SocketAddr>().ok();
    let named = address
        .filter(|it| !it.ip().is_loopback())
        .and_then(|address| {
            try_with(|kernel| {
                let node = kernel.node_at(NodeId::TEST, address.ip())?;
                Some(format!("{}:{}", kernel.name(node), address.port()))
            })?
        });
    named.unwrap_or_else(|| word.into())
}

impl State {
    fn observe(&mut self, event: &seedbed_kernel::Event<'_>) {
        let kind = match event.kind {
            EventKind::Poll => return self.switch_to(event),
            // Output comes as log lines, and these others as spans.
            EventKind::Output | EventKind::History | EventKind::Fault | EventKind::Hold => return,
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
        if poll.node != TEST_NODE {
            return;
        }
        self.client = Some(poll.words.to_string()).filter(|task| self.clients.contains(task));
        let now = nanos(poll.time.since_start());
        let recent = self.timeline.events.iter_mut().rev();
        let mut recent = recent.take_while(|event| event.time == now);
        if let Some(client) = &self.client
            && self.callers.contains(client)
            && let Some(arrival) =
                recent.find(|event| event.kind == "deliver" && event.lane == TEST_NODE)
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
        let (timeline, time) = (&mut self.timeline, nanos(time));
        if timeline.events.len() == WINDOW {
            if self.kept_after_focus >= WINDOW / 2 {
                timeline.later += 1;
                return;
            }
            timeline.events.pop_front();
            timeline.earlier += 1;
        }
        self.kept_after_focus += usize::from(time > self.focus);
        let is_own_act = node == TEST_NODE && cause.is_none() && kind != "deliver";
        let client = self.client.as_deref().filter(|_| is_own_act);
        self.callers
            .extend(client.filter(|_| kind == "send").map(Into::into));
        // What a client sent is lost on its own lane, and not on that of the node that they share.
        let sent = cause.filter(|_| node == TEST_NODE && kind == "lose");
        let sent = sent.and_then(|_| timeline.events.iter().rfind(|event| event.id == cause));
        let sender = sent
            .map(|it| &*it.lane)
            .filter(|it| self.clients.contains(*it));
        let lane = client.or(sender).unwrap_or(node).into();
        timeline.events.push_back(Event {
            id,
            time,
            lane,
            kind: kind.into(),
            cause,
            words: brief(words),
            is_causal: true,
        });
    }
}
