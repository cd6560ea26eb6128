//! Sequences that are appended to, replaced and read whole, with few states to search.
//!
//! Concurrent appends give factorially many sequences, but only a prefix of something that was
//! read can ever be read. All other sequences behave alike, and are one state here. With unique
//! values, that leaves one order of the appends to try.

use std::fmt::Debug;
use std::hash::Hash;

use crate::budget::Meter;
use crate::linearizable::{Call, Decision, search};
use crate::{Effect, Model};

pub(super) enum Access<'a, T> {
    /// What was read, unless the outcome is unknown.
    Read(Option<&'a [T]>),
    Replace(&'a [T]),
    Append(&'a [T]),
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Op<'a, T> {
    /// The place of the result among the sorted reads.
    Read(usize),
    Replace(&'a [T]),
    Append(&'a [T]),
}

/// The first `len` items of the sorted reads `first..end`, which are all that start so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Prefix {
    first: usize,
    end: usize,
    len: usize,
}

struct Prefixes<'a, T> {
    reads: Vec<&'a [T]>,
    show: fn(&[T]) -> String,
}

pub(super) fn decide<'a, O, R, T: Ord + Hash + Debug + 'a>(
    calls: &[Call<'a, O, R>],
    access: impl Fn(&Call<'a, O, R>) -> Access<'a, T>,
    show: fn(&[T]) -> String,
    meter: &mut Meter,
) -> Decision {
    let mut ops = Vec::with_capacity(calls.len());
    let mut results = Vec::new();
    for (at, call) in calls.iter().enumerate() {
        ops.push(match access(call) {
            Access::Read(result) => {
                results.extend(result.map(|result| (result, at)));
                Op::Read(0)
            }
            Access::Replace(items) => Op::Replace(items),
            Access::Append(items) => Op::Append(items),
        });
    }
    results.sort_unstable_by_key(|&(result, _)| result);
    let mut reads = Vec::new();
    for (result, at) in results {
        if reads.last() != Some(&result) {
            reads.push(result);
        }
        ops[at] = Op::Read(reads.len() - 1);
    }
    let calls = calls.iter().zip(&ops);
    let calls: Vec<_> = calls
        .map(|(call, op)| call.restated(op, call.ret.map(|_| &())))
        .collect();
    search(&Prefixes { reads, show }, &calls, meter)
}

impl<T: Ord> Prefixes<'_, T> {
    fn extend(&self, prefix: Prefix, items: &[T]) -> Option<Prefix> {
        let reads = &self.reads[prefix.first..prefix.end];
        let below = reads.partition_point(|read| read[prefix.len..] < *items);
        let matching = reads[below..].partition_point(|read| read[prefix.len..].starts_with(items));
        let first = prefix.first + below;
        (matching > 0).then_some(Prefix {
            first,
            end: first + matching,
            len: prefix.len + items.len(),
        })
    }
}

impl<'a, T: Ord + Hash + Debug> Model for Prefixes<'a, T> {
    type State = Option<Prefix>;
    type Op = Op<'a, T>;
    type Ret = ();

    fn initial(&self) -> Option<Prefix> {
        let end = self.reads.len();
        (end > 0).then_some(Prefix {
            first: 0,
            end,
            len: 0,
        })
    }

    fn step(
        &self,
        state: &Self::State,
        op: &Self::Op,
        ret: Option<&()>,
    ) -> impl IntoIterator<Item = Self::State> {
        let (from, items) = match *op {
            Op::Read(read) => {
                let is_it = |at: &Prefix| at.first == read && at.len == self.reads[read].len();
                return state.filter(is_it).map(Some);
            }
            Op::Replace(items) => (self.initial(), items),
            Op::Append(items) => (*state, items),
        };
        let next = from.and_then(|prefix| self.extend(prefix, items));
        // An unknown operation that nobody could have seen may as well not have happened.
        (next.is_some() || ret.is_some()).then_some(next)
    }

    fn effect(&self, op: &Self::Op) -> Effect {
        match op {
            Op::Read(_) => Effect::Read,
            Op::Replace(_) => Effect::Overwrite,
            Op::Append(_) => Effect::Any,
        }
    }

    fn describe(&self, state: &Self::State) -> String {
        match state {
            Some(prefix) => (self.show)(&self.reads[prefix.first][..prefix.len]),
            None => "of a value that no read starts with".into(),
        }
    }
}
