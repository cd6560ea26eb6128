//! Which node answered an operation. Only ever written on the side.
//!
//! Code takes no time, so an operation ends at the instant when its last answer arrives. If one
//! node alone was heard from at that instant, it is that one.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use seedbed_check::{self as check, Entry, Report};
use seedbed_engine::timeline::TEST_NODE;
use seedbed_kernel::{Event, EventId, EventKind, with};

use crate::host::aside;

/// The sender of an answer is looked for among so many of the latest sends.
const SENDS_KEPT: usize = 100_000;
/// A violation names the nodes of so many of its operations.
const MOST_NAMED: usize = 12;

/// Knows nothing unless it is started.
#[derive(Clone, Default)]
pub(crate) struct Answers(Rc<RefCell<State>>);

#[derive(Default)]
struct State {
    sends: VecDeque<(EventId, String)>,
    /// Whom the test's node heard from at each instant. `None` if it was several.
    heard: BTreeMap<Duration, Option<String>>,
    of_violation: BTreeMap<usize, String>,
}

impl Answers {
    pub(crate) fn start(&self) {
        let state = self.0.clone();
        let observe = move |event: &Event<'_>| {
            if matches!(event.kind, EventKind::Send | EventKind::Deliver) {
                aside(|| state.borrow_mut().observe(event));
            }
        };
        aside(|| with(|kernel| kernel.observe(Box::new(observe))));
    }

    pub(crate) fn node_of<Op, Ret>(&self, entry: &Entry<Op, Ret>) -> Option<String> {
        let end = entry.completed.as_ref().map(|end| end.time);
        let end = end.filter(|end| !entry.outcome.is_unknown() && *end > entry.invoked.time)?;
        self.0.try_borrow().ok()?.heard.get(&end)?.clone()
    }

    pub(crate) fn judged<Op, Ret>(&self, history: &check::History<Op, Ret>, reports: &[Report]) {
        aside(|| {
            let violations = reports.iter().flat_map(Report::violations);
            let indices = violations.flat_map(|violation| &violation.entries);
            let named =
                |index: &usize| Some((*index, self.node_of(history.entries().get(*index)?)?));
            let named = BTreeMap::from_iter(indices.filter_map(named).take(MOST_NAMED));
            let known = &mut self.0.borrow_mut().of_violation;
            if known.is_empty() {
                *known = named;
            }
        });
    }

    /// A crash may have come while it was borrowed.
    pub(crate) fn of_violation(&self) -> BTreeMap<usize, String> {
        let state = self.0.try_borrow();
        state.map(|it| it.of_violation.clone()).unwrap_or_default()
    }
}

impl State {
    fn observe(&mut self, event: &Event<'_>) {
        match (event.kind, event.node == TEST_NODE, event.cause) {
            (EventKind::Send, false, _) => {
                if self.sends.len() == SENDS_KEPT {
                    self.sends.pop_front();
                }
                self.sends.push_back((event.id, event.node.into()));
            }
            (EventKind::Deliver, true, Some(cause)) => {
                let place = self.sends.binary_search_by_key(&cause, |(id, _)| *id);
                let sender = place.ok().map(|place| self.sends[place].1.clone());
                let heard = self.heard.entry(event.time.since_start());
                heard
                    .or_insert(sender.clone())
                    .take_if(|one| Some(&*one) != sender.as_ref());
            }
            _ => {}
        }
    }
}
