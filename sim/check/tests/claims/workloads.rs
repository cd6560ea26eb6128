//! Each ready workload suits its checker: a correct system passes and a broken one is caught, both
//! as a typed history and as an exported file.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fmt::Debug;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use seedbed_check::model::{Kv, Log, Mutex, Queue, Register};
use seedbed_check::op::*;
use seedbed_check::*;
use serde::Serialize;

use crate::export::{FORMATS, exported};
use crate::script::{answer, file_check};

/// `serve` is the system; `None` is a refusal. The broken system is two copies that never talk.
fn suits<State: Default, Op, Ret>(
    model: &str,
    ops: impl Strategy<Value = Op>,
    checker: impl Checker<Op, Ret>,
    serve: impl Fn(&mut State, &Op) -> Option<Ret>,
) where
    Op: Clone + Debug + Serialize,
    Ret: Clone + Serialize,
{
    let plan = vec((ops, 0..2_usize), 150).new_tree(&mut TestRunner::deterministic());
    let plan = plan.unwrap().current();
    for copies in [1, 2] {
        let mut states = [State::default(), State::default()];
        let recorder = Recorder::new();
        for (op, copy) in &plan {
            let outcome = serve(&mut states[copy % copies], op)
                .map_or(Outcome::Failed("refused".into()), Outcome::Ok);
            recorder.invoke(0, op.clone()).complete(outcome);
        }
        let history = recorder.history();
        let reports = history.check(&checker);
        let names = reports
            .iter()
            .flat_map(Report::violations)
            .map(|violation| &*violation.name);
        let names: Vec<&str> = std::collections::BTreeSet::from_iter(names)
            .into_iter()
            .collect();
        assert_eq!(
            reports.iter().all(Report::is_valid),
            copies == 1,
            "{model}: {reports:?}"
        );
        let expected = if copies == 1 {
            "valid".into()
        } else {
            names.join(" ")
        };
        for format in FORMATS {
            assert_eq!(
                answer(&file_check(model), exported(&history, format)),
                expected,
                "{model}"
            );
        }
    }
}

fn register(value: &mut Option<u64>, op: &RegisterOp) -> Option<Option<u64>> {
    match *op {
        RegisterOp::Read => Some(*value),
        RegisterOp::Cas(old, _) if *value != Some(old) => None,
        RegisterOp::Write(new) | RegisterOp::Cas(_, new) => Some(value.replace(new)),
    }
}

fn log(log: &mut Vec<u64>, op: &LogOp) -> Option<Vec<u64>> {
    let LogOp::Append(value) = op else {
        return Some(log.clone());
    };
    log.push(*value);
    Some(Vec::new())
}

fn registers(store: &mut BTreeMap<u64, u64>, steps: &[Step]) -> Vec<Option<u64>> {
    let results = steps.iter().filter_map(|step| match *step {
        Step::Read(key) => Some(store.get(&key).copied()),
        Step::Write(key, value) => store.insert(key, value).and(None),
    });
    results.collect()
}

#[test]
fn workloads_for_linearizability_suit_their_models() {
    let one = Linearizable::new(Register::new());
    suits("register", workload::register(), &one, register);
    suits("cas-register", workload::cas_register(5), &one, register);
    suits(
        "cas-register",
        workload::keyed(2, workload::cas_register(3)),
        PerKey(&one),
        |values: &mut [_; 2], keyed| register(&mut values[keyed.key as usize], &keyed.op),
    );
    suits("log", workload::log(), Linearizable::new(Log::new()), log);
    suits(
        "mutex",
        workload::mutex(),
        Linearizable::new(Mutex),
        |held: &mut bool, op| {
            let wanted = *op == MutexOp::Acquire;
            (std::mem::replace(held, wanted) != wanted).then_some(())
        },
    );
    suits(
        "queue",
        workload::queue(),
        Linearizable::new(Queue::new()),
        |queue: &mut VecDeque<u64>, op| {
            let QueueOp::Enqueue(value) = op else {
                return Some(queue.pop_front());
            };
            queue.push_back(*value);
            Some(None)
        },
    );
    suits(
        "kv",
        workload::kv(3),
        Linearizable::new(Kv::new()),
        |store: &mut BTreeMap<String, String>, op| {
            match op.clone() {
                KvOp::Get { key } => return Some(store.entry(key).or_default().clone()),
                KvOp::Put { key, value } => *store.entry(key).or_default() = value,
                KvOp::Append { key, value } => *store.entry(key).or_default() += &value,
            }
            Some(String::new())
        },
    );
}

#[test]
fn workloads_of_transactions_suit_their_checkers() {
    let level = Isolation::StrictSerializable;
    suits(
        "rw-register",
        workload::rw_register(4),
        RwRegister::new(level),
        |store, steps| Some(registers(store, steps)),
    );
    suits(
        "long-fork",
        workload::long_fork(15),
        LongFork,
        |store, steps| Some(registers(store, steps)),
    );
    suits(
        "list-append",
        workload::list_append(4),
        ListAppend::new(level),
        |lists: &mut [Vec<u64>; 4], steps| {
            let results = steps.iter().filter_map(|step| match *step {
                ListStep::Read(key) => Some(lists[key as usize].clone()),
                ListStep::Append(key, value) => {
                    lists[key as usize].push(value);
                    None
                }
            });
            Some(results.collect())
        },
    );
}

#[test]
fn the_other_workloads_suit_their_checkers() {
    let set = |elements: &mut Vec<u64>, op: &SetOp| match *op {
        SetOp::Read => log(elements, &LogOp::Read),
        SetOp::Add(element) => log(elements, &LogOp::Append(element)),
    };
    suits("set", workload::set(), Set, set);
    suits("set-full", workload::set(), SetFull, set);
    suits("comments", workload::set(), Comments, set);
    suits("log-prefix", workload::log(), LogPrefix, log);
    suits("session", workload::log(), Session::all(), log);
    suits(
        "counter",
        workload::counter(),
        Counter,
        |sum: &mut i64, op| {
            *sum += if let CounterOp::Add(amount) = op {
                *amount
            } else {
                0
            };
            Some(*sum)
        },
    );
    suits(
        "unique-ids",
        workload::unique_ids(),
        UniqueIds,
        |last: &mut u64, _| {
            *last += 1;
            Some(*last)
        },
    );
    suits(
        "lease",
        workload::lease(),
        Lease::until_released(),
        |token: &mut u64, op| {
            *token += u64::from(*op == LeaseOp::Acquire);
            Some(Some(*token))
        },
    );
}

#[test]
fn bank_transfers_are_between_two_accounts_that_exist() {
    let transfers = crate::random::for_all(1.0, workload::bank(3), |op| {
        let BankOp::Transfer { from, to, amount } = op else {
            return Ok(false);
        };
        prop_assert!(from != to && from < 3 && to < 3 && amount > 0);
        Ok(true)
    });
    assert!((0.3..0.7).contains(&transfers), "{transfers}");
}

#[test]
fn values_stay_unique_when_every_operation_is_shrunk() {
    let mut runner = TestRunner::deterministic();
    let mut values = HashSet::new();
    for _ in 0..1000 {
        let mut tree = workload::list_append(3).new_tree(&mut runner).unwrap();
        let mut own = HashSet::new();
        loop {
            own.extend(tree.current().into_iter().filter_map(|step| match step {
                ListStep::Append(_, value) => Some(value),
                ListStep::Read(_) => None,
            }));
            if !tree.simplify() {
                break;
            }
        }
        assert!(own.into_iter().all(|value| values.insert(value)));
    }
    assert!(values.len() > 1000);
}
