//! A run's events one by one, to compare it with another.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use seedbed_engine::result::TraceEvent;
use seedbed_kernel::{Event, EventKind, with};

use super::timeline::with_names;
use crate::host::aside;

const MOST_EVENTS: usize = 300_000;

#[derive(Clone, Default)]
pub(crate) struct Recording {
    events: Rc<RefCell<Vec<TraceEvent>>>,
    is_sample: Cell<bool>,
}

impl Recording {
    pub(crate) fn start(&self) {
        let events = self.events.clone();
        let record = move |event: &Event<'_>| {
            aside(|| {
                let mut events = events.borrow_mut();
                if events.len() < MOST_EVENTS {
                    events.push(described(event));
                }
            });
        };
        aside(|| with(|kernel| kernel.observe(Box::new(record))));
    }

    /// Keeps one event for each of `places`, which are in order: the last that is no poll.
    pub(crate) fn sample(&self, places: &[u64]) {
        self.is_sample.set(true);
        let (events, places, mut last) = (self.events.clone(), aside(|| places.to_vec()), None);
        let record = move |event: &Event<'_>| {
            aside(|| {
                let mut events = events.borrow_mut();
                if event.kind != EventKind::Poll || last.is_none() {
                    last = Some(described(event));
                }
                while places.get(events.len()).is_some_and(|at| *at <= event.id.0) {
                    let time = event.time.since_start();
                    events.extend(last.clone().map(|last| TraceEvent { time, ..last }));
                }
            });
        };
        aside(|| with(|kernel| kernel.observe(Box::new(record))));
    }

    pub(crate) fn take(&self) -> Vec<TraceEvent> {
        let mut events = self.events.take();
        for event in events.iter_mut().filter(|_| self.is_sample.get()) {
            event.words = with_names(&event.words);
        }
        events
    }
}

fn described(event: &Event<'_>) -> TraceEvent {
    TraceEvent {
        hash: event.hash,
        time: event.time.since_start(),
        node: event.node.into(),
        is_poll: event.kind == EventKind::Poll,
        words: event.words.to_string(),
    }
}
