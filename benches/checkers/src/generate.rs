//! Large histories in EDN that are valid by construction: clients of one sequential object, each
//! operation taking effect at one instant while it is in flight.

use std::collections::HashMap;
use std::io::{self, Write};

use fastrand::Rng;

pub trait Object {
    type Op;

    fn draw(&mut self, rng: &mut Rng) -> Self::Op;
    /// The `:f` and `:value` of an operation whose result is not known.
    fn show(op: &Self::Op) -> String;
    /// The same with its result, or none if it fails.
    fn apply(&mut self, op: &Self::Op) -> Option<String>;
}

enum Client<Op> {
    Idle,
    Sent(Op),
    /// The type and the rest of the completion.
    Served(&'static str, String),
}

/// At each step a client chosen at random moves on. Of the operations, a share `unknown` time out;
/// half of those never happen, and the others do so within a few hundred steps.
pub fn history<O: Object>(
    mut object: O,
    operations: usize,
    clients: usize,
    unknown: f64,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut rng = Rng::with_seed(0);
    let mut clients: Vec<_> = (0..clients)
        .map(|process| (process, Client::Idle))
        .collect();
    let (count, mut invoked, mut index) = (clients.len(), 0, 0_u64);
    let mut late = Vec::new();
    while index < 2 * operations as u64 {
        if rng.usize(..100) < late.len() {
            object.apply(&late.swap_remove(rng.usize(..late.len())));
        }
        let (process, client) = &mut clients[rng.usize(..count)];
        let mut log = |kind: &str, rest: &str| {
            let time = index * 100_003;
            index += 1;
            writeln!(
                out,
                "{{:index {}, :time {time}, :type :{kind}, :process {process}, {rest}}}",
                index - 1
            )
        };
        *client = match std::mem::replace(client, Client::Idle) {
            Client::Sent(op) if rng.f64() < unknown => {
                let shown = O::show(&op);
                late.extend(rng.bool().then_some(op));
                Client::Served("info", shown)
            }
            Client::Sent(op) => match object.apply(&op) {
                Some(result) => Client::Served("ok", result),
                None => Client::Served("fail", O::show(&op)),
            },
            // A client that has its answer goes straight on, so all are nearly always in flight.
            done => {
                let mut timed_out = false;
                if let Client::Served(kind, rest) = done {
                    log(kind, &rest)?;
                    timed_out = kind == "info";
                }
                if timed_out {
                    *process += count;
                    Client::Idle
                } else if invoked < operations {
                    invoked += 1;
                    let op = object.draw(&mut rng);
                    log("invoke", &O::show(&op))?;
                    Client::Sent(op)
                } else {
                    Client::Idle
                }
            }
        };
    }
    Ok(())
}

/// Reads, writes and compare-and-sets among five values.
#[derive(Default)]
pub struct Register(Option<u8>);

impl Object for Register {
    /// What it expects, and what it writes.
    type Op = (Option<u8>, Option<u8>);

    fn draw(&mut self, rng: &mut Rng) -> Self::Op {
        let (old, new) = (Some(rng.u8(..5)), Some(rng.u8(..5)));
        [(None, None), (None, new), (old, new)][rng.usize(..3)]
    }

    fn show(op: &Self::Op) -> String {
        match op {
            (Some(old), Some(new)) => format!(":f :cas, :value [{old} {new}]"),
            (None, Some(new)) => format!(":f :write, :value {new}"),
            (_, None) => ":f :read, :value nil".into(),
        }
    }

    fn apply(&mut self, op: &Self::Op) -> Option<String> {
        match (*op, self.0) {
            ((_, None), Some(value)) => return Some(format!(":f :read, :value {value}")),
            ((old @ Some(_), _), value) if old != value => return None,
            ((_, new), value) => self.0 = new.or(value),
        }
        Some(Self::show(op))
    }
}

/// Transactions of one to four steps on ten keys at a time, each retired after 32 appends.
#[derive(Default)]
pub struct Lists {
    appends: [u64; 10],
    lists: HashMap<u64, String>,
}

impl Lists {
    fn transaction(
        op: &[(u64, Option<u64>)],
        mut step: impl FnMut(u64, Option<u64>) -> String,
    ) -> String {
        let steps = op
            .iter()
            .map(|&(key, element)| match (step(key, element), element) {
                (_, Some(element)) => format!("[:append {key} {element}]"),
                (seen, None) => format!("[:r {key} {seen}]"),
            });
        format!(":f :txn, :value [{}]", steps.collect::<Vec<_>>().join(" "))
    }
}

impl Object for Lists {
    /// Each step's key, and what it appends.
    type Op = Vec<(u64, Option<u64>)>;

    fn draw(&mut self, rng: &mut Rng) -> Self::Op {
        let steps = (0..rng.usize(1..=4)).map(|_| {
            let (slot, appends) = (rng.usize(..10), rng.bool());
            let so_far = self.appends[slot];
            self.appends[slot] += u64::from(appends);
            (
                so_far / 32 * 10 + slot as u64,
                appends.then_some(so_far % 32 + 1),
            )
        });
        steps.collect()
    }

    fn show(op: &Self::Op) -> String {
        Self::transaction(op, |_, _| "nil".into())
    }

    fn apply(&mut self, op: &Self::Op) -> Option<String> {
        Some(Self::transaction(op, |key, element| {
            let list = self.lists.entry(key).or_default();
            list.extend(element.map(|element| format!(" {element}")));
            format!("[{}]", list.trim_start())
        }))
    }
}
