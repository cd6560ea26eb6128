//! Generators of operations for the built-in models and checkers, as `proptest` strategies.
//!
//! Each operation is drawn on its own. Values that must be unique are 53 random bits and never
//! shrink, so they stay unique when a workload is cut down, and exact in any JSON reader.
//!
//! A count of keys, values or accounts that is too small to draw from is taken as the least that
//! works.

use std::cell::Cell;
use std::fmt::Debug;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::TestRunner;

use crate::op::{
    BankOp, CounterOp, IdOp, Keyed, KvOp, LeaseOp, ListStep, LogOp, MutexOp, QueueOp, RegisterOp,
    SetOp, Step,
};

const MOST_STEPS: usize = 4;

thread_local! {
    /// The next value of [`unique`], and the step to the one after it, if they are not random.
    static NUMBERING: Cell<Option<(u64, u64)>> = const { Cell::new(None) };
}

/// Values that never repeat in practice, for workloads of your own. A minimized failure has them
/// numbered from 1.
pub fn unique() -> impl Strategy<Value = u64> + Clone {
    Unique
}

#[derive(Clone, Debug)]
struct Unique;

impl Strategy for Unique {
    type Tree = Just<u64>;
    type Value = u64;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        // Drawn in any case, so that the rest of the operation stays as it was.
        let random = (1..1_u64 << 53).new_tree(runner)?.current();
        let numbered = NUMBERING.get();
        NUMBERING.set(numbered.map(|(next, step)| (next + step, step)));
        Ok(Just(numbered.map_or(random, |(next, _)| next)))
    }
}

/// While `generate` runs, [`unique`] gives `first`, `first + step`, and so on.
#[doc(hidden)]
pub fn numbered<T>(first: u64, step: u64, generate: impl FnOnce() -> T) -> T {
    NUMBERING.set(Some((first, step)));
    let generated = generate();
    NUMBERING.set(None);
    generated
}

fn below(count: u64) -> std::ops::Range<u64> {
    0..count.max(1)
}

/// Spreads a workload over `keys` independent objects, for [`PerKey`](crate::PerKey).
pub fn keyed<Op: Debug>(
    keys: u64,
    ops: impl Strategy<Value = Op>,
) -> impl Strategy<Value = Keyed<u64, Op>> {
    (below(keys), ops).prop_map(|(key, op)| Keyed { key, op })
}

/// Reads, and writes of unique values.
pub fn register() -> impl Strategy<Value = RegisterOp> {
    prop_oneof![Just(RegisterOp::Read), unique().prop_map(RegisterOp::Write)]
}

/// Reads, writes and compare-and-sets among `values` values. Five lets many comparisons match.
pub fn cas_register(values: u64) -> impl Strategy<Value = RegisterOp> {
    prop_oneof![
        Just(RegisterOp::Read),
        below(values).prop_map(RegisterOp::Write),
        (below(values), below(values)).prop_map(|(old, new)| RegisterOp::Cas(old, new)),
    ]
}

/// Gets, puts and appends of unique strings.
pub fn kv(keys: u64) -> impl Strategy<Value = KvOp> {
    let key = move || below(keys).prop_map(|key| key.to_string());
    let value = || unique().prop_map(|value| format!("{value:x};"));
    prop_oneof![
        3 => key().prop_map(|key| KvOp::Get { key }),
        1 => (key(), value()).prop_map(|(key, value)| KvOp::Put { key, value }),
        2 => (key(), value()).prop_map(|(key, value)| KvOp::Append { key, value }),
    ]
}

/// Acquires and releases. A client that does not hold the lock fails its release.
pub fn mutex() -> impl Strategy<Value = MutexOp> {
    prop_oneof![Just(MutexOp::Acquire), Just(MutexOp::Release)]
}

/// Acquires, releases and writes. A client writes with the last token that it was granted.
pub fn lease() -> impl Strategy<Value = LeaseOp> {
    prop_oneof![
        Just(LeaseOp::Acquire),
        Just(LeaseOp::Release),
        Just(LeaseOp::Write)
    ]
}

/// Dequeues, and enqueues of unique values.
pub fn queue() -> impl Strategy<Value = QueueOp> {
    prop_oneof![Just(QueueOp::Dequeue), unique().prop_map(QueueOp::Enqueue)]
}

/// Reads, and appends of unique values. Also for prefix order and the session guarantees.
pub fn log() -> impl Strategy<Value = LogOp> {
    prop_oneof![Just(LogOp::Read), unique().prop_map(LogOp::Append)]
}

/// Reads, and adds of unique elements.
pub fn set() -> impl Strategy<Value = SetOp> {
    prop_oneof![1 => Just(SetOp::Read), 2 => unique().prop_map(SetOp::Add)]
}

/// Reads and small increments.
pub fn counter() -> impl Strategy<Value = CounterOp> {
    prop_oneof![Just(CounterOp::Read), (1..=5_i64).prop_map(CounterOp::Add)]
}

/// Reads, and small transfers between two different accounts below `accounts`.
pub fn bank(accounts: u64) -> impl Strategy<Value = BankOp> {
    let accounts = accounts.max(2);
    let transfer = (0..accounts, 1..accounts, 1..=5_i64).prop_map(move |(from, step, amount)| {
        let to = (from + step) % accounts;
        BankOp::Transfer { from, to, amount }
    });
    prop_oneof![Just(BankOp::Read), transfer]
}

/// Requests for ids.
pub fn unique_ids() -> impl Strategy<Value = IdOp> {
    Just(IdOp::Generate)
}

/// Transactions of up to four reads and unique writes. Also for the multi-register model.
pub fn rw_register(keys: u64) -> impl Strategy<Value = Vec<Step>> {
    let write = (below(keys), unique()).prop_map(|(key, value)| Step::Write(key, value));
    vec(
        prop_oneof![below(keys).prop_map(Step::Read), write],
        1..=MOST_STEPS,
    )
}

/// Transactions of up to four reads and unique appends.
pub fn list_append(keys: u64) -> impl Strategy<Value = Vec<ListStep>> {
    let append = (below(keys), unique()).prop_map(|(key, value)| ListStep::Append(key, value));
    vec(
        prop_oneof![below(keys).prop_map(ListStep::Read), append],
        1..=MOST_STEPS,
    )
}

/// Writes of 1 to single keys, and reads of whole groups of three keys. A key can show a fork
/// only until it is first written, so give about one group for every ten operations.
pub fn long_fork(groups: u64) -> impl Strategy<Value = Vec<Step>> {
    const GROUP: u64 = 3;
    let keys = |group: u64| group * GROUP..(group + 1) * GROUP;
    prop_oneof![
        2 => below(groups).prop_map(move |group| keys(group).map(Step::Read).collect()),
        1 => (0..groups.max(1) * GROUP).prop_map(|key| vec![Step::Write(key, 1)]),
    ]
}
