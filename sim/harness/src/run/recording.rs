//! A run's events one by one, to compare it with another.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use seedbed_kernel::{Event, EventKind, with};
use serde::{Deserialize, Serialize};

use crate::platform::aside;

const MOST_EVENTS: usize = 300_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recorded {
    /// Of the trace up to and including this event.
    pub(crate) hash: u64,
    pub(crate) time: Duration,
    pub(crate) node: String,
    pub(crate) is_poll: bool,
    pub(crate) words: String,
}

#[derive(Clone, Default)]
pub(crate) struct Recording(Rc<RefCell<Vec<Recorded>>>);

impl Recording {
    pub(crate) fn start(&self) {
        let events = self.0.clone();
        let record = move |event: &Event<'_>| {
            aside(|| {
                let mut events = events.borrow_mut();
                if events.len() < MOST_EVENTS {
                    events.push(Recorded {
                        hash: event.hash,
                        time: event.time.since_start(),
                        node: event.node.into(),
                        is_poll: event.kind == EventKind::Poll,
                        words: event.words.to_string(),
                    });
                }
            });
        };
        aside(|| with(|kernel| kernel.observe(Box::new(record))));
    }

    pub(crate) fn take(&self) -> Vec<Recorded> {
        self.0.take()
    }
}
