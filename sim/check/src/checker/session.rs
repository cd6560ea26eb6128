//! The session guarantees of Terry and others, "Session guarantees for weakly consistent
//! replicated data" (1994).

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::log_prefix::{appended, garbage_read};
use super::writers::{Writers, unique_writers};
use crate::op::LogOp;
use crate::report::{Findings, brief};
use crate::{Checker, Entry, History, Replica, Report, Tally, Verdict};

/// A promise to each process about what reads return. Its violations carry its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Guarantee {
    /// `read-your-writes`: a read has all that the process wrote before.
    ReadYourWrites,
    /// `monotonic-reads`: a read has all that the process read before.
    MonotonicReads,
    /// `monotonic-writes`: whoever sees a write sees what its process wrote before it.
    MonotonicWrites,
    /// `writes-follow-reads`: whoever sees a write sees what its process read before it.
    WritesFollowReads,
}

impl Guarantee {
    fn name(self) -> &'static str {
        match self {
            Self::ReadYourWrites => "read-your-writes",
            Self::MonotonicReads => "monotonic-reads",
            Self::MonotonicWrites => "monotonic-writes",
            Self::WritesFollowReads => "writes-follow-reads",
        }
    }

    fn follows_own_writes(self) -> bool {
        matches!(self, Self::ReadYourWrites | Self::MonotonicWrites)
    }

    fn binds_other_readers(self) -> bool {
        matches!(self, Self::MonotonicWrites | Self::WritesFollowReads)
    }
}

/// Checks session guarantees, with one report for each. A session is a process. Writes append
/// unique values, and a read returns all that it can see.
#[derive(Clone, Debug)]
pub struct Session {
    guarantees: Vec<Guarantee>,
    ordered: bool,
}

impl Session {
    /// Checks these guarantees.
    pub fn new(guarantees: impl IntoIterator<Item = Guarantee>) -> Self {
        Self {
            guarantees: guarantees.into_iter().collect(),
            ordered: true,
        }
    }

    /// Checks all four.
    pub fn all() -> Self {
        use Guarantee::*;
        Self::new([
            ReadYourWrites,
            MonotonicReads,
            MonotonicWrites,
            WritesFollowReads,
        ])
    }

    /// Takes reads as sets. Otherwise a write must also stand after what it follows.
    #[must_use]
    pub fn unordered(mut self) -> Self {
        self.ordered = false;
        self
    }
}

type LogEntry<V> = Entry<LogOp<V>, Vec<V>>;

/// What one process wrote, or what it read: each value once, with the entry that first had it, in
/// the order of their completion.
type Past<'a, V> = Vec<(&'a V, &'a LogEntry<V>)>;

impl<V: Eq + Hash + Debug, State> Checker<LogOp<V>, Vec<V>, State> for Session {
    fn check(&self, history: &History<LogOp<V>, Vec<V>>, _: &[Replica<State>]) -> Vec<Report> {
        let writers = unique_writers(history, appended);
        let reads = history
            .acknowledged()
            .filter(|(entry, _)| matches!(entry.op, LogOp::Read));
        let reads: Vec<_> = reads.collect();
        let check = |&guarantee: &Guarantee| {
            let mut examined = 0;
            let verdict = writers.as_ref().map(|writers| {
                let pasts = pasts(history, guarantee);
                let mut findings = Findings::default();
                for (read, values) in &reads {
                    let was_bound =
                        self.check_read(guarantee, read, values, writers, &pasts, &mut findings);
                    examined += usize::from(was_bound);
                }
                findings.into_verdict()
            });
            let verdict = verdict.unwrap_or_else(|bad| Verdict::BadInput(bad.clone()));
            let examined = Tally::new(examined, "reads that the guarantee binds");
            Report::new(guarantee.name(), verdict, examined)
        };
        self.guarantees.iter().map(check).collect()
    }
}

fn pasts<V: Eq + Hash>(
    history: &History<LogOp<V>, Vec<V>>,
    guarantee: Guarantee,
) -> FxHashMap<u64, Past<'_, V>> {
    let mut acknowledged: Vec<_> = history.acknowledged().collect();
    acknowledged.sort_by_key(|(entry, _)| entry.deadline());
    let mut pasts: FxHashMap<u64, Past<V>> = FxHashMap::default();
    let mut known = FxHashSet::default();
    for (entry, returned) in acknowledged {
        let values = match (&entry.op, guarantee.follows_own_writes()) {
            (LogOp::Append(value), true) => std::slice::from_ref(value),
            (LogOp::Read, false) => returned,
            _ => continue,
        };
        let new = values
            .iter()
            .filter(|value| known.insert((entry.process, *value)));
        pasts
            .entry(entry.process)
            .or_default()
            .extend(new.map(|value| (value, entry)));
    }
    pasts
}

impl Session {
    /// Says whether the guarantee asked anything of this read.
    fn check_read<V: Eq + Hash + Debug>(
        &self,
        guarantee: Guarantee,
        read: &LogEntry<V>,
        values: &[V],
        writers: &Writers<V, LogOp<V>, Vec<V>>,
        pasts: &FxHashMap<u64, Past<V>>,
        findings: &mut Findings,
    ) -> bool {
        // For each process, the entries whose past the read must show, and the offset before which.
        let mut followers: BTreeMap<u64, Vec<(&LogEntry<V>, usize)>> = BTreeMap::new();
        for (offset, value) in values.iter().enumerate() {
            match writers.get(value) {
                None => {
                    garbage_read(findings, read.index, value);
                    return true;
                }
                Some(write) if guarantee.binds_other_readers() => {
                    let limit = if self.ordered { offset } else { values.len() };
                    followers
                        .entry(write.process)
                        .or_default()
                        .push((write, limit));
                }
                Some(_) => {}
            }
        }
        if !guarantee.binds_other_readers() {
            followers.insert(read.process, vec![(read, values.len())]);
        }
        let offsets: FxHashMap<&V, usize> = values.iter().zip(0..).collect();
        let mut is_bound = false;
        for (process, mut followers) in followers {
            followers.sort_by_key(|(entry, _)| entry.invoked.order);
            let mut past = pasts.get(&process).into_iter().flatten().peekable();
            let mut furthest: Option<(usize, &V, usize)> = None;
            for (follower, limit) in followers {
                while let Some((value, cause)) =
                    past.next_if(|(_, cause)| cause.deadline() < follower.invoked.order)
                {
                    let offset = offsets.get(value).copied().unwrap_or(usize::MAX);
                    if furthest.is_none_or(|(other, ..)| offset > other) {
                        furthest = Some((offset, value, cause.index));
                    }
                }
                is_bound |= furthest.is_some();
                if let Some((offset, value, cause)) =
                    furthest.filter(|(offset, ..)| *offset >= limit)
                {
                    findings.add(guarantee.name(), || {
                        let verb = if guarantee.follows_own_writes() {
                            "wrote"
                        } else {
                            "read"
                        };
                        let (caller, follower, read) =
                            (follower.caller(), follower.index, read.index);
                        let (breach, entries) = match offset {
                            _ if follower == read => ("which lacks it".into(), vec![cause, read]),
                            usize::MAX => (
                                format!("which #{read} saw without it"),
                                vec![cause, follower, read],
                            ),
                            _ => (
                                format!("which #{read} saw ahead of it"),
                                vec![cause, follower, read],
                            ),
                        };
                        let value = brief(value);
                        (
                            format!(
                                "{caller} {verb} {value} in #{cause} before #{follower}, {breach}"
                            ),
                            entries,
                        )
                    });
                    return true;
                }
            }
        }
        is_bound
    }
}
