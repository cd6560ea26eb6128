//! Transactions on lists, stored flat. Their histories are the large ones, and nearly every read
//! is a prefix of the next, so reads of a key share one list for as long as they agree.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Value;
use super::pairing::{Decoder, Fields};
use super::steps::{Objects, each_step};
use super::tape::{Form, Token};
use crate::isolation::accesses::Act;
use crate::{Checker, Entry, History, ListAppend, Replica, Report};

const WRITES: &[&str] = &["append"];

/// The first `len` elements of a list.
#[derive(Clone, Copy)]
struct Prefix {
    list: u32,
    len: u32,
}

struct Key {
    name: Value,
    /// The list that its next read is expected to agree with.
    list: u32,
}

#[derive(Default)]
pub(super) struct Lists {
    pub objects: Objects,
    numbers: FxHashMap<Value, u32>,
    keys: Vec<Key>,
    /// An operation is a range of these. Only an acknowledged one's reads mean anything.
    steps: Vec<(u32, Act<Prefix, Value>)>,
    lists: Vec<Vec<Value>>,
    /// The memory taken since it was last asked for.
    bytes: usize,
}

impl Lists {
    const BYTES_PER_KEY: usize = 160;
    const BYTES_PER_STEP: usize = 24;

    /// Gives `checker` the stored transactions.
    pub fn checker(&self, checker: ListAppend) -> impl Checker<Range<usize>, ()> {
        Stored(self, checker)
    }

    #[inline]
    fn number(&mut self, key: Value) -> u32 {
        *self.numbers.entry(key).or_insert_with_key(|name| {
            let (name, list) = (name.clone(), self.lists.len() as u32);
            self.bytes += Self::BYTES_PER_KEY + name.heap_bytes();
            self.lists.push(Vec::new());
            self.keys.push(Key { name, list });
            self.keys.len() as u32 - 1
        })
    }

    #[inline]
    fn share(&mut self, key: u32, read: Form) -> Result<Prefix, String> {
        if !matches!(read.token(), Token::Nil | Token::List(_)) {
            let found = read.brief();
            return Err(format!(
                "expected a read to return a list, but found {found}; is it the right model?"
            ));
        }
        let key = &mut self.keys[key as usize];
        let list = &mut self.lists[key.list as usize];
        let mut len = 0;
        for element in read.items() {
            match (list.get(len), element.token()) {
                (Some(Value::Int(known)), Token::Int(number)) if *known == number => {}
                (Some(known), _) if *known == element.value()? => {}
                (Some(_), _) => {
                    let fork = read.values()?;
                    len = fork.len();
                    key.list = self.lists.len() as u32;
                    self.bytes += read.bytes();
                    self.lists.push(fork);
                    break;
                }
                (None, _) => {
                    self.bytes += 2 * element.bytes();
                    list.push(element.value()?);
                }
            }
            len += 1;
        }
        Ok(Prefix {
            list: key.list,
            len: len as u32,
        })
    }

    /// Appends the steps of a transaction, and gives their range and its object.
    fn decode(&mut self, value: Form, has_results: bool) -> Result<(Range<usize>, Value), String> {
        let start = self.steps.len();
        let object = each_step(value, WRITES, |key, act| {
            let key = self.number(key);
            let act = match act {
                Act::Write(element) => {
                    self.bytes += if has_results { 0 } else { element.heap_bytes() };
                    Act::Write(element)
                }
                Act::Read(read) if has_results => Act::Read(self.share(key, read)?),
                Act::Read(_) => Act::Read(Prefix { list: 0, len: 0 }),
            };
            self.steps.push((key, act));
            Ok(())
        })?;
        Ok((start..self.steps.len(), object))
    }
}

impl Decoder for Lists {
    type Op = Range<usize>;
    type Ret = ();

    fn invoked(&mut self, fields: &Fields) -> Result<Range<usize>, String> {
        let (steps, object) = self.decode(fields.value, false)?;
        self.objects.invoked(object);
        self.bytes += Self::BYTES_PER_STEP * steps.len();
        Ok(steps)
    }

    /// As in Elle, the completion has the last word on what was done.
    fn acknowledged(
        &mut self,
        index: usize,
        op: &mut Range<usize>,
        fields: &Fields,
    ) -> Result<(), String> {
        let (steps, object) = self.decode(fields.value, true)?;
        if steps.len() == op.len() {
            op.clone()
                .rev()
                .for_each(|at| drop(self.steps.swap_remove(at)));
        } else {
            self.bytes += Self::BYTES_PER_STEP * steps.len();
            *op = steps;
        }
        self.objects.acknowledged(index, object)
    }

    fn bytes(&mut self, _: &Fields) -> usize {
        std::mem::take(&mut self.bytes)
    }
}

struct Stored<'a>(&'a Lists, ListAppend);

impl Checker<Range<usize>, ()> for Stored<'_> {
    fn check(&self, history: &History<Range<usize>, ()>, _: &[Replica<()>]) -> Vec<Report> {
        let Self(
            Lists {
                keys, steps, lists, ..
            },
            checker,
        ) = self;
        let steps_of = |entry: &Entry<Range<usize>, ()>| {
            let has_results = entry.outcome.ok().is_some();
            Ok(steps[entry.op.clone()]
                .iter()
                .filter_map(move |(key, act)| {
                    let act = match act {
                        Act::Write(element) => Act::Write(element),
                        Act::Read(_) if !has_results => return None,
                        Act::Read(read) => {
                            Act::Read(&lists[read.list as usize][..read.len as usize])
                        }
                    };
                    Some((&keys[*key as usize].name, act))
                }))
        };
        vec![checker.judge(history, steps_of)]
    }
}
