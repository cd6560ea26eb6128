//! Builds a history while clients run.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::{History, Outcome, When};

/// The circumstances of an invocation or a completion.
#[derive(Clone, Debug, Default)]
pub struct Stamp {
    time: Option<Duration>,
    node: Option<Arc<str>>,
    faults: Vec<String>,
    client: Option<u64>,
}

impl Stamp {
    /// Now, by the wall clock.
    pub fn now() -> Self {
        Self::default()
    }

    /// At this time since the start, by the caller's clock.
    pub fn at(time: Duration) -> Self {
        Self {
            time: Some(time),
            ..Self::default()
        }
    }

    /// Names the node that serves the operation. A completion's name replaces the invocation's.
    #[must_use]
    pub fn node(mut self, name: impl Into<Arc<str>>) -> Self {
        self.node = Some(name.into());
        self
    }

    /// Gives an invocation's client the number by which messages call it, if not its process's.
    #[doc(hidden)]
    #[must_use]
    pub fn client(mut self, number: u64) -> Self {
        self.client = Some(number);
        self
    }

    /// Names the faults that are active.
    #[must_use]
    pub fn faults(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.faults = names.into_iter().map(Into::into).collect();
        self
    }
}

/// Records a [`History`]. Clones share it, across tasks or threads.
///
/// Call [`invoke`](Self::invoke) before the request leaves and [`Pending::complete`] after the
/// answer arrives. The order of those calls is the history's real-time order.
///
/// ```
/// use seedbed_check::{Outcome, Recorder};
///
/// let recorder = Recorder::new();
/// recorder.invoke(0, "read").complete(Outcome::Ok(7));
/// drop(recorder.invoke(1, "read"));
/// assert!(recorder.history().entries()[1].outcome.is_unknown());
/// ```
#[derive(Debug)]
pub struct Recorder<Op, Ret> {
    tape: Arc<Mutex<Tape<Op, Ret>>>,
}

#[derive(Debug)]
struct Tape<Op, Ret> {
    history: History<Op, Ret>,
    events: u64,
    started: Instant,
    faults: Option<Arc<Vec<String>>>,
}

impl<Op, Ret> Tape<Op, Ret> {
    fn next_moment(&mut self, time: Option<Duration>, faults: Vec<String>) -> When {
        if self.faults.as_deref() != Some(&faults) {
            self.faults = (!faults.is_empty()).then(|| Arc::new(faults));
        }
        self.events += 1;
        When {
            order: self.events - 1,
            time: time.unwrap_or_else(|| self.started.elapsed()),
            faults: self.faults.clone(),
        }
    }
}

impl<Op, Ret> Recorder<Op, Ret> {
    /// Starts an empty history.
    pub fn new() -> Self {
        let tape = Tape {
            history: History::default(),
            events: 0,
            started: Instant::now(),
            faults: None,
        };
        Self {
            tape: Arc::new(Mutex::new(tape)),
        }
    }

    /// Records that `process` is about to attempt `op`.
    pub fn invoke(&self, process: u64, op: Op) -> Pending<Op, Ret> {
        self.invoke_at(process, op, Stamp::now())
    }

    /// Like [`invoke`](Self::invoke), with the caller's time, node and faults.
    pub fn invoke_at(&self, process: u64, op: Op, stamp: Stamp) -> Pending<Op, Ret> {
        let mut tape = self.lock();
        let invoked = tape.next_moment(stamp.time, stamp.faults);
        let index = tape.history.begin(process, op, invoked, stamp.node);
        let entry = &mut tape.history.entries[index];
        entry.outcome = Outcome::Unknown("never completed".into());
        entry.client = stamp.client.unwrap_or(process).try_into().ok();
        Pending {
            recorder: self.clone(),
            index,
        }
    }

    /// The history so far. Operations still in flight are unknown in it.
    pub fn history(&self) -> History<Op, Ret>
    where
        Op: Clone,
        Ret: Clone,
    {
        self.lock().history.clone()
    }

    /// A client that panicked must not cost the others their history.
    fn lock(&self) -> MutexGuard<'_, Tape<Op, Ret>> {
        self.tape.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<Op, Ret> Clone for Recorder<Op, Ret> {
    fn clone(&self) -> Self {
        Self {
            tape: Arc::clone(&self.tape),
        }
    }
}

impl<Op, Ret> Default for Recorder<Op, Ret> {
    fn default() -> Self {
        Self::new()
    }
}

/// An operation in flight. If it is dropped or leaked, its outcome stays unknown.
#[derive(Debug)]
#[must_use = "an operation that is never completed stays unknown"]
pub struct Pending<Op, Ret> {
    recorder: Recorder<Op, Ret>,
    index: usize,
}

impl<Op, Ret> Pending<Op, Ret> {
    /// The operation's index in the history.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Records how the operation ended.
    pub fn complete(self, outcome: Outcome<Ret>) {
        self.complete_at(outcome, Stamp::now());
    }

    /// Like [`complete`](Self::complete), with the caller's time, node and faults.
    pub fn complete_at(self, outcome: Outcome<Ret>, stamp: Stamp) {
        let mut tape = self.recorder.lock();
        let completed = tape.next_moment(stamp.time, stamp.faults);
        let entry = &mut tape.history.entries[self.index];
        entry.outcome = outcome;
        entry.completed = Some(completed);
        entry.node = stamp.node.or(entry.node.take());
    }
}
