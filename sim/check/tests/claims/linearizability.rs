//! The checker and each of its shortcuts agree with a search of every order.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fmt::Debug;
use std::hash::Hash;

use proptest::collection::vec;
use proptest::prelude::*;
use seedbed_check::model::{Kv, Log, MultiRegister, Mutex, Queue, Register};
use seedbed_check::op::{KvOp, LogOp, MutexOp, QueueOp, RegisterOp, Step};
use seedbed_check::{Effect, History, Linearizable, Model, Verdict, workload};

use crate::random::{Timing, for_all, listing, precedes, record, timing};
use crate::script::{answer, edn, file_check};

/// Every result that an operation can have in a state, with the state that follows. These are
/// written apart from the models, so that the models are tested too.
type Spec<State, Op, Ret> = fn(&State, &Op) -> Vec<(State, Ret)>;

fn some_order_is_legal<State: Clone + Default + Eq + Hash, Op, Ret: PartialEq>(
    history: &History<Op, Ret>,
    spec: Spec<State, Op, Ret>,
) -> bool {
    let mask = |keep: &dyn Fn(&_) -> bool| -> u128 {
        history
            .iter()
            .filter(|entry| keep(entry))
            .map(|entry| 1 << entry.index)
            .sum()
    };
    let required = mask(&|entry| entry.outcome.ok().is_some());
    let earlier: Vec<u128> = history
        .iter()
        .map(|entry| mask(&|other| precedes(other, entry)))
        .collect();
    let mut stack = vec![(0_u128, State::default())];
    let mut visited = HashSet::new();
    while let Some((done, state)) = stack.pop() {
        if required & !done == 0 {
            return true;
        }
        for entry in history.iter().filter(|entry| !entry.outcome.is_failed()) {
            if done & 1 << entry.index != 0 || earlier[entry.index] & !done != 0 {
                continue;
            }
            for (next, ret) in spec(&state, &entry.op) {
                let next = (done | 1 << entry.index, next);
                if entry.outcome.ok().is_none_or(|seen| *seen == ret)
                    && visited.insert(next.clone())
                {
                    stack.push(next);
                }
            }
        }
    }
    false
}

/// Applies each operation at the time of its effect. One with no effect sees the state at its end.
fn execute<State: Default, Op: Clone, Ret: Clone>(
    mut plan: Vec<(Timing, Op)>,
    spec: Spec<State, Op, Ret>,
) -> History<Op, Ret> {
    plan.sort_by_key(|(timing, _)| timing.effect.unwrap_or(timing.completed));
    let mut state = State::default();
    let attempts = plan.into_iter().map(|(timing, op)| {
        let mut choices = spec(&state, &op);
        let choice = (timing.process as usize).checked_rem(choices.len());
        let ret = choice.map(|at| choices.swap_remove(at)).map(|(next, ret)| {
            if timing.effect.is_some() {
                state = next;
            }
            ret
        });
        (timing, op, ret)
    });
    record(&attempts.collect::<Vec<_>>())
}

/// The most operations, then the arguments of [`timing`].
type Shape = (usize, i32, u32, u32);
const CROWDED: Shape = (9, 25, 25, 35);
/// Long enough for the search to go back to checkpoints, and to refute from the middle.
const LONG: Shape = (100, 220, 5, 3);

fn agrees<M, State>(
    model: M,
    spec: Spec<State, M::Op, M::Ret>,
    ops: impl Strategy<Value = M::Op>,
    (most, span, unknown, lies): Shape,
) where
    M: Model<Op: Clone + Debug, Ret: Clone>,
    State: Clone + Default + Eq + Hash,
{
    let plans = vec((timing(span, unknown, lies), ops), most / 2..=most);
    let histories = plans.prop_map(|plan| execute(plan, spec));
    agrees_on(model, spec, if most > 20 { 0.5 } else { 3.0 }, histories);
}

fn agrees_on<M: Model, State: Clone + Default + Eq + Hash>(
    model: M,
    spec: Spec<State, M::Op, M::Ret>,
    weight: f64,
    histories: impl Strategy<Value = History<M::Op, M::Ret>>,
) {
    let checker = Linearizable::new(model);
    let valid = for_all(weight, histories, |history| {
        let report = history.check(&checker).remove(0);
        let legal = some_order_is_legal(&history, spec);
        let agrees = match &report.verdict {
            Verdict::Valid => legal,
            Verdict::Invalid(violations) => !legal && !violations[0].entries.is_empty(),
            _ => false,
        };
        prop_assert!(
            agrees,
            "legal: {legal}, but {report}\nin{}",
            listing(&history)
        );
        Ok(legal)
    });
    assert!(
        (0.05..0.95).contains(&valid),
        "{valid} of the cases were valid"
    );
}

fn register(state: &Option<u64>, op: &RegisterOp) -> Vec<(Option<u64>, Option<u64>)> {
    match *op {
        RegisterOp::Read => vec![(*state, *state)],
        RegisterOp::Cas(old, _) if *state != Some(old) => vec![],
        RegisterOp::Write(new) | RegisterOp::Cas(_, new) => vec![(Some(new), None)],
    }
}

#[test]
fn registers_agree_with_brute_force() {
    for shape in [CROWDED, LONG] {
        agrees(Register::new(), register, workload::cas_register(3), shape);
    }
}

#[test]
fn registers_with_unique_writes_agree_with_brute_force() {
    for shape in [CROWDED, LONG] {
        agrees(Register::new(), register, workload::register(), shape);
    }
}

#[test]
fn chains_of_compare_and_set_agree_with_brute_force() {
    let step = |old: u64, by: u64| RegisterOp::Cas(old, (old + by) % 5);
    let cas = (0..5_u64, 1..3_u64).prop_map(move |(old, by)| step(old, by));
    let ops = prop_oneof![2 => Just(RegisterOp::Read), 1 => (0..5_u64).prop_map(RegisterOp::Write), 4 => cas];
    agrees(Register::new(), register, ops, (10, 20, 30, 50));
}

#[test]
fn mutexes_agree_with_brute_force() {
    let spec = |held: &bool, op: &MutexOp| match (held, op) {
        (false, MutexOp::Acquire) => vec![(true, ())],
        (true, MutexOp::Release) => vec![(false, ())],
        _ => vec![],
    };
    for shape in [CROWDED, (100, 300, 3, 8)] {
        agrees(Mutex, spec, workload::mutex(), shape);
    }
}

#[test]
fn queues_agree_with_brute_force() {
    let spec = |queue: &VecDeque<u64>, op: &QueueOp| {
        let mut queue = queue.clone();
        let ret = match op {
            QueueOp::Dequeue => queue.pop_front(),
            QueueOp::Enqueue(value) => {
                queue.push_back(*value);
                None
            }
        };
        vec![(queue, ret)]
    };
    let repeating = prop_oneof![
        Just(QueueOp::Dequeue),
        (0..2_u64).prop_map(QueueOp::Enqueue)
    ];
    agrees(Queue::new(), spec, repeating, CROWDED);
    agrees(Queue::new(), spec, workload::queue(), CROWDED);
    agrees(Queue::new(), spec, workload::queue(), (12, 60, 30, 35));
}

#[test]
fn logs_agree_with_brute_force() {
    let spec = |log: &Vec<u64>, op: &LogOp| match op {
        LogOp::Read => vec![(log.clone(), log.clone())],
        LogOp::Append(value) => vec![([&log[..], &[*value]].concat(), vec![])],
    };
    let repeating = prop_oneof![Just(LogOp::Read), (0..2_u64).prop_map(LogOp::Append)];
    agrees(Log::new(), spec, repeating, CROWDED);
    agrees(Log::new(), spec, workload::log(), CROWDED);
}

#[test]
fn key_value_stores_agree_with_brute_force() {
    let spec = |store: &[String; 2], op: &KvOp<usize>| {
        let (mut store, mut ret) = (store.clone(), String::new());
        match op {
            KvOp::Get { key } => ret += &store[*key],
            KvOp::Put { key, value } => store[*key] = value.clone(),
            KvOp::Append { key, value } => store[*key] += value,
        }
        vec![(store, ret)]
    };
    // Pieces that are empty or that overlap, so that a string can be made in several ways.
    let ops = || {
        (
            0..4_usize,
            0..4,
            prop::sample::select(&["", "a", "b", "ab"]),
        )
            .prop_map(|(key, kind, value)| {
                let (key, value) = (key / 3, value.to_owned());
                match kind {
                    0 => KvOp::Put { key, value },
                    1 => KvOp::Append { key, value },
                    _ => KvOp::Get { key },
                }
            })
    };
    agrees(Kv::new(), spec, ops(), CROWDED);
    agrees(Kv::new(), spec, ops(), (70, 200, 3, 5));
}

#[test]
fn multi_registers_agree_with_brute_force() {
    let spec = |store: &BTreeMap<u64, u64>, steps: &Vec<Step>| {
        let (mut store, mut seen) = (store.clone(), Vec::new());
        for step in steps {
            match *step {
                Step::Read(key) => seen.push(store.get(&key).copied()),
                Step::Write(key, value) => drop(store.insert(key, value)),
            }
        }
        vec![(store, seen)]
    };
    let step = prop_oneof![
        (0..3_u64).prop_map(Step::Read),
        (0..3_u64, 0..2_u64).prop_map(|(key, value)| Step::Write(key, value))
    ];
    agrees(MultiRegister::new(), spec, vec(step, 0..3), CROWDED);
}

/// Operations that all overlap and are all acknowledged, whether or not they could be.
fn crowds<Op: Clone + Debug, Ret: Clone + Debug>(
    attempts: impl Strategy<Value = (Op, Ret)>,
) -> impl Strategy<Value = History<Op, Ret>> {
    let attempt =
        (timing(14, 15, 0), attempts).prop_map(|(timing, (op, ret))| (timing, op, Some(ret)));
    vec(attempt, 4..10).prop_map(|attempts| record(&attempts))
}

#[test]
fn crowds_on_a_register_agree_with_brute_force() {
    let attempts = (workload::cas_register(2), 0..2_u64).prop_map(|(op, seen)| {
        let ret = (op == RegisterOp::Read).then_some(seen);
        (op, ret)
    });
    agrees_on(Register::new(), register, 8.0, crowds(attempts));
}

#[test]
fn one_write_does_not_excuse_two_swaps_of_the_same_value() {
    let script = "0 write 0; 0 write 1; 1 invoke cas [1 2]; 2 invoke cas [1 2]; 0 write 0; 1 ok cas; 2 ok cas";
    assert_eq!(
        answer(&file_check("cas-register"), edn(script)),
        "not-linearizable"
    );
}

/// Every model of three states, deterministic or not: an operation lists, for each state, the
/// states that can follow as a mask.
struct Tables;

fn follow(state: &u8, table: &[u8; 3]) -> Vec<(u8, ())> {
    let successors = (0..3).filter(|next| table[*state as usize] & 1 << next != 0);
    successors.map(|next| (next, ())).collect()
}

impl Model for Tables {
    type State = u8;
    type Op = [u8; 3];
    type Ret = ();

    fn initial(&self) -> u8 {
        0
    }

    fn step(&self, state: &u8, table: &[u8; 3], _: Option<&()>) -> impl IntoIterator<Item = u8> {
        follow(state, table).into_iter().map(|(next, ())| next)
    }

    fn effect(&self, table: &[u8; 3]) -> Effect {
        match *table {
            [0 | 1, 0 | 2, 0 | 4] => Effect::Read,
            [a, b, c] if a == b && b == c => Effect::Overwrite,
            _ => Effect::Any,
        }
    }
}

#[test]
fn arbitrary_models_agree_with_brute_force() {
    let tables = || {
        let row = prop::sample::select(&[0, 0, 0, 0, 0, 0, 1, 2, 4, 3, 6_u8]);
        let usual = [
            [1, 0, 0],
            [0, 2, 0],
            [2, 2, 2],
            [5, 5, 5],
            [2, 0, 0],
            [0, 4, 0],
            [0, 0, 1],
            [2, 4, 1],
        ];
        prop_oneof![
            prop::array::uniform3(row),
            prop::sample::select(usual.to_vec())
        ]
    };
    agrees_on(Tables, follow, 16.0, crowds((tables(), Just(()))));
    agrees(Tables, follow, tables(), (100, 220, 5, 15));
}
