//! Decodes transactions straight from the tape: their histories are the large ones.

use super::Value;
use super::pairing::{Decoder, Fields};
use super::tape::{Form, Token};
use crate::op::{ListStep, Step};

/// A kind of step, written `[f key value]`.
pub(super) trait FileStep: Sized + PartialEq {
    type Seen;
    const WRITES: &[&str];

    fn read(key: Value) -> Self;
    fn write(key: Value, value: Value) -> Self;
    fn seen(result: Form) -> Result<Self::Seen, String>;
}

impl FileStep for ListStep<Value, Value> {
    type Seen = Vec<Value>;
    const WRITES: &[&str] = &["append"];

    fn read(key: Value) -> Self {
        Self::Read(key)
    }

    fn write(key: Value, value: Value) -> Self {
        Self::Append(key, value)
    }

    fn seen(result: Form) -> Result<Vec<Value>, String> {
        match result.token() {
            Token::Nil | Token::List(_) => result.values(),
            _ => Err(format!(
                "expected a read to return a list, but found {}; is it the right model?",
                result.brief()
            )),
        }
    }
}

impl FileStep for Step<Value, Value> {
    type Seen = Option<Value>;
    const WRITES: &[&str] = &["w", "write"];

    fn read(key: Value) -> Self {
        Self::Read(key)
    }

    fn write(key: Value, value: Value) -> Self {
        Self::Write(key, value)
    }

    fn seen(result: Form) -> Result<Option<Value>, String> {
        result.value().map(Value::non_nil)
    }
}

pub(super) struct Steps<S> {
    /// The key of each entry, up to the last that is a `jepsen.independent` tuple.
    pub keys: Vec<Value>,
    entries: usize,
    scratch: Vec<S>,
}

impl<S: FileStep> Steps<S> {
    pub fn new() -> Self {
        Self {
            keys: Vec::new(),
            entries: 0,
            scratch: Vec::new(),
        }
    }

    /// Leaves the steps in `scratch`, shows each read's result to `on_read`, and gives the key.
    fn decode(
        &mut self,
        value: Form,
        mut on_read: impl FnMut(Form) -> Result<(), String>,
    ) -> Result<Value, String> {
        let is_list = |form: Form| matches!(form.token(), Token::List(_));
        let wrong = |form: Form| {
            let (write, found) = (S::WRITES[0], form.brief());
            format!(
                "expected steps such as [:r key result] and [:{write} key value], but found {found}; is it the right model?"
            )
        };
        let mut items = value.items();
        let (key, steps) = match (items.next(), items.next(), items.next()) {
            (Some(key), Some(steps), None) if !is_list(key) => (key.value()?, steps),
            _ => (Value::Nil, value),
        };
        if !is_list(value) || !is_list(steps) {
            return Err(wrong(value));
        }
        self.scratch.clear();
        for step in steps.items() {
            let mut parts = step.items();
            let (Some(f), Some(key), Some(value), None) = (
                parts.next().and_then(Form::name),
                parts.next(),
                parts.next(),
                parts.next(),
            ) else {
                return Err(wrong(step));
            };
            self.scratch.push(if matches!(f, b"r" | b"read") {
                on_read(value)?;
                S::read(key.value()?)
            } else if S::WRITES.iter().any(|write| write.as_bytes() == f) {
                S::write(
                    key.value()?,
                    value
                        .value()?
                        .non_nil()
                        .ok_or("nil cannot be written: it stands for no value")?,
                )
            } else {
                return Err(wrong(step));
            });
        }
        Ok(key)
    }
}

impl<S: FileStep> Decoder for Steps<S> {
    type Op = Vec<S>;
    type Ret = Vec<S::Seen>;

    fn invoked(&mut self, fields: &Fields) -> Result<Vec<S>, String> {
        if let Some(key) = self.decode(fields.value, |_| Ok(()))?.non_nil() {
            self.keys.resize(self.entries, Value::Nil);
            self.keys.push(key);
        }
        self.entries += 1;
        Ok(take_exactly(&mut self.scratch))
    }

    fn acknowledged(
        &mut self,
        index: usize,
        op: &mut Vec<S>,
        fields: &Fields,
    ) -> Result<Self::Ret, String> {
        let mut results = smallvec::SmallVec::<[_; 8]>::new();
        let key = self.decode(fields.value, |result| {
            S::seen(result).map(|seen| results.push(seen))
        })?;
        if key != *self.keys.get(index).unwrap_or(&Value::Nil) {
            return Err("the completion's key is not that of its invocation".into());
        }
        // As in Elle, the completion has the last word on what was done.
        if self.scratch != *op {
            *op = take_exactly(&mut self.scratch);
        }
        let mut exact = Vec::with_capacity(results.len());
        exact.extend(results);
        Ok(exact)
    }
}

/// Moves the items into a vector with no spare room, and keeps the buffer.
fn take_exactly<T>(items: &mut Vec<T>) -> Vec<T> {
    let mut exact = Vec::with_capacity(items.len());
    exact.append(items);
    exact
}
