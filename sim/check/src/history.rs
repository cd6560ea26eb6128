//! What clients invoked and what they saw.

use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::report::brief;
use crate::{Checker, Report};

/// How one attempt at an operation ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome<R> {
    /// It happened, and returned this.
    Ok(R),
    /// It certainly did not happen, for this reason.
    Failed(String),
    /// It may have happened, may happen much later, or may never happen.
    Unknown(String),
}

impl<R> Outcome<R> {
    /// What was returned, if the operation was acknowledged.
    pub fn ok(&self) -> Option<&R> {
        match self {
            Self::Ok(ret) => Some(ret),
            _ => None,
        }
    }

    /// Whether the operation certainly did not happen.
    pub fn is_failed(&self) -> bool {
        matches!(self, Self::Failed(_))
    }

    /// Whether nobody knows if the operation happened.
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown(_))
    }

    /// Converts what was returned.
    pub fn map<T>(self, convert: impl FnOnce(R) -> T) -> Outcome<T> {
        match self {
            Self::Ok(ret) => Outcome::Ok(convert(ret)),
            Self::Failed(reason) => Outcome::Failed(reason),
            Self::Unknown(reason) => Outcome::Unknown(reason),
        }
    }
}

/// When an invocation or a completion happened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct When {
    /// The place in real-time order, unique in a history. Checkers go by this, never by `time`.
    pub order: u64,
    /// The time since the recording began.
    pub time: Duration,
    /// A thin pointer, shared between neighbours: histories have millions of moments.
    pub(crate) faults: Option<Arc<Vec<String>>>,
}

impl When {
    /// The faults that were active.
    pub fn faults(&self) -> &[String] {
        self.faults.as_deref().map_or(&[], Vec::as_slice)
    }
}

/// One attempt at one operation. A retry is another entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Entry<Op, Ret> {
    /// Its place in the history, by which reports name it.
    pub index: usize,
    /// The client, or session, that made the attempt.
    pub process: u64,
    /// What was asked.
    pub op: Op,
    /// How it ended. An attempt that never completed is unknown.
    pub outcome: Outcome<Ret>,
    /// When it began.
    pub invoked: When,
    /// When the client stopped waiting, if it did.
    pub completed: Option<When>,
    /// The node that the client talked to, if recorded.
    pub node: Option<Arc<str>>,
    /// What messages call its client, which keeps this number when it is made anew. An entry from
    /// a history file has none.
    #[serde(skip)]
    pub(crate) client: Option<u32>,
}

/// Who made an attempt. Only history files call a client a process, as Jepsen does.
pub(crate) fn caller(client: Option<u32>, process: u64) -> String {
    match client {
        Some(client) => format!("client {client}"),
        None => format!("process {process}"),
    }
}

impl<Op, Ret> Entry<Op, Ret> {
    /// The same attempt in another vocabulary.
    pub(crate) fn restated<O, R>(&self, op: O, ret: impl FnOnce(&Ret) -> R) -> Entry<O, R> {
        Entry {
            index: self.index,
            process: self.process,
            op,
            outcome: match &self.outcome {
                Outcome::Ok(value) => Outcome::Ok(ret(value)),
                Outcome::Failed(reason) => Outcome::Failed(reason.clone()),
                Outcome::Unknown(reason) => Outcome::Unknown(reason.clone()),
            },
            invoked: self.invoked.clone(),
            completed: self.completed.clone(),
            node: self.node.clone(),
            client: self.client,
        }
    }

    pub(crate) fn caller(&self) -> String {
        caller(self.client, self.process)
    }

    /// The order by which any effect was over: never, for an unknown outcome.
    pub(crate) fn deadline(&self) -> u64 {
        match &self.completed {
            Some(moment) if !self.outcome.is_unknown() => moment.order,
            _ => u64::MAX,
        }
    }
}

impl<Op: Debug, Ret: Debug> Entry<Op, Ret> {
    /// What was asked and answered, with long values cut short.
    #[doc(hidden)]
    pub fn words(&self) -> String {
        let op = brief(&self.op);
        match &self.outcome {
            Outcome::Ok(ret) => format!("{op} -> {}", brief(ret)),
            Outcome::Failed(_) => op + " failed",
            Outcome::Unknown(_) => op + " (outcome unknown)",
        }
    }
}

/// One line for a witness, with long values cut short.
impl<Op: Debug, Ret: Debug> fmt::Display for Entry<Op, Ret> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{} {}: {}", self.index, self.caller(), self.words())
    }
}

/// Every attempt, in the order of invocation. Reports name entries by their index here.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct History<Op, Ret> {
    pub(crate) entries: Vec<Entry<Op, Ret>>,
}

impl<Op, Ret> History<Op, Ret> {
    /// The entries, in the order of invocation.
    pub fn entries(&self) -> &[Entry<Op, Ret>] {
        &self.entries
    }

    /// Iterates over the entries.
    pub fn iter(&self) -> std::slice::Iter<'_, Entry<Op, Ret>> {
        self.entries.iter()
    }

    /// How many attempts there were.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether nothing was attempted.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Runs a checker that needs no final state, or a tuple of them.
    #[must_use = "a report that nobody reads checks nothing"]
    pub fn check(&self, checker: impl Checker<Op, Ret>) -> Vec<Report> {
        checker.check(self, &[])
    }

    /// The same history in another vocabulary, such as that of a built-in model.
    pub fn map<O, R>(&self, op: impl Fn(&Op) -> O, ret: impl Fn(&Ret) -> R) -> History<O, R> {
        let convert = |entry: &Entry<Op, Ret>| entry.restated(op(&entry.op), &ret);
        History {
            entries: self.iter().map(convert).collect(),
        }
    }

    /// Adds an attempt that has yet to complete, and gives its index.
    pub(crate) fn begin(
        &mut self,
        process: u64,
        op: Op,
        invoked: When,
        node: Option<Arc<str>>,
    ) -> usize {
        let index = self.len();
        self.entries.push(Entry {
            index,
            process,
            op,
            outcome: Outcome::Unknown(String::new()),
            invoked,
            completed: None,
            node,
            client: None,
        });
        index
    }

    /// The acknowledged entries, each with what it returned.
    pub(crate) fn acknowledged(&self) -> impl Iterator<Item = (&Entry<Op, Ret>, &Ret)> {
        self.iter()
            .filter_map(|entry| Some((entry, entry.outcome.ok()?)))
    }
}

impl<Op, Ret> Default for History<Op, Ret> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
        }
    }
}

impl<'a, Op, Ret> IntoIterator for &'a History<Op, Ret> {
    type Item = &'a Entry<Op, Ret>;
    type IntoIter = std::slice::Iter<'a, Entry<Op, Ret>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
