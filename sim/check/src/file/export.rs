//! Writes a recorded history in Jepsen's terms.

use std::fmt::Write as _;
use std::io::{self, BufWriter, Write};

use heck::ToKebabCase;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::VERSION;
use super::value::write_string;
use crate::{Entry, History, Outcome, When};

/// A format for [`write()`]. Each has one entry a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// EDN maps, as in Jepsen's `history.edn`.
    Edn,
    /// One JSON array of objects.
    Json,
    /// JSON objects.
    JsonLines,
}

/// Exports a history, going by how its operations serialize.
///
/// An enum's variant, in kebab case, is the function, and its content the value. A variant with no
/// content, such as a read, completes with its result as the value; for the others the result is
/// kept under `result`. The types in [`op`](crate::op) come out as their models expect.
pub fn write<Op: Serialize, Ret: Serialize>(
    history: &History<Op, Ret>,
    format: Format,
    out: impl Write,
) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    let (open, between, close) = match format {
        Format::Json => ("[", ",\n", "]\n"),
        _ => ("", "\n", if history.is_empty() { "" } else { "\n" }),
    };
    out.write_all(open.as_bytes())?;
    for (index, event) in events(history).iter().enumerate() {
        let mut fields = vec![("index", json!(index))];
        fields.extend(event.fields()?);
        fields.extend((index == 0).then(|| ("seedbed-version", json!(VERSION))));
        let line = match format {
            Format::Edn => edn_line(&fields),
            _ => json_line(&fields),
        };
        write!(out, "{}{line}", if index == 0 { "" } else { between })?;
    }
    out.write_all(close.as_bytes())?;
    out.flush()
}

struct Event<'a, Op, Ret> {
    entry: &'a Entry<Op, Ret>,
    moment: &'a When,
    process: u64,
    completes: bool,
}

/// A process in a file does one thing at a time. So an operation that was abandoned ends as `info`
/// when its process moves on, and one that overlaps another of its process gets a new number.
fn events<Op, Ret>(history: &History<Op, Ret>) -> Vec<Event<'_, Op, Ret>> {
    let mut spare = history.iter().map(|entry| entry.process).max().unwrap_or(0);
    let mut latest: FxHashMap<u64, &Entry<Op, Ret>> = FxHashMap::default();
    let mut events = Vec::new();
    for entry in history {
        let (mut process, moment) = (entry.process, &entry.invoked);
        match latest
            .get(&process)
            .map(|&earlier| (earlier, &earlier.completed))
        {
            Some((entry, None)) => events.push(Event {
                entry,
                moment,
                process,
                completes: true,
            }),
            Some((_, Some(end))) if end.order > moment.order => {
                spare = spare.wrapping_add(1);
                process = spare;
            }
            _ => {}
        }
        latest.insert(process, entry);
        events.push(Event {
            entry,
            moment,
            process,
            completes: false,
        });
        events.extend(entry.completed.iter().map(|moment| Event {
            entry,
            moment,
            process,
            completes: true,
        }));
    }
    events.sort_by_key(|event| event.moment.order);
    events
}

type Fields = Vec<(&'static str, Json)>;

impl<Op: Serialize, Ret: Serialize> Event<'_, Op, Ret> {
    fn fields(&self) -> io::Result<Fields> {
        let (kind, result, error) = match &self.entry.outcome {
            _ if !self.completes => ("invoke", None, None),
            Outcome::Ok(ret) => ("ok", Some(serde_json::to_value(ret)?), None),
            Outcome::Failed(reason) => ("fail", None, Some(reason)),
            Outcome::Unknown(reason) => ("info", None, Some(reason)),
        };
        let nanos = u64::try_from(self.moment.time.as_nanos()).unwrap_or(u64::MAX);
        let mut fields = vec![
            ("time", json!(nanos)),
            ("type", json!(kind)),
            ("process", json!(self.process)),
        ];
        fields.extend(operation_fields(
            serde_json::to_value(&self.entry.op)?,
            result,
        ));
        fields.extend(error.map(|reason| ("error", json!(reason))));
        fields.extend(self.entry.node.iter().map(|node| ("node", json!(node))));
        let faults = self.moment.faults();
        fields.extend((!faults.is_empty()).then(|| ("faults", json!(faults))));
        Ok(fields)
    }
}

fn has_exactly(value: &Json, keys: &[&str]) -> bool {
    value.as_object().is_some_and(|object| {
        object.len() == keys.len() && keys.iter().all(|key| object.contains_key(*key))
    })
}

fn variant(op: &Json) -> Option<(&String, &Json)> {
    op.as_object()
        .filter(|object| object.len() == 1)?
        .iter()
        .next()
}

/// `f`, then `value`, then whatever else the operation needs.
fn operation_fields(mut op: Json, mut result: Option<Json>) -> Fields {
    if has_exactly(&op, &["key", "op"]) {
        let mut fields = operation_fields(op["op"].take(), result);
        fields[1].1 = json!([op["key"], fields[1].1]);
        return fields;
    }
    if let Some(steps) = transaction(&op, result.as_ref()) {
        return vec![("f", json!("txn")), ("value", steps)];
    }
    let (f, mut value) = match (op.as_str(), variant(&op)) {
        (Some(name), _) => (function_name(name), Json::Null),
        (_, Some((name, content))) => (function_name(name), content.clone()),
        _ => ("op".into(), op),
    };
    let mut key = None;
    if has_exactly(&value, &["key"]) || has_exactly(&value, &["key", "value"]) {
        key = Some(value["key"].take());
        value = value["value"].take();
    }
    if value.is_null() {
        value = result.take().unwrap_or_default();
    }
    let extras = [
        ("key", key),
        ("result", result.filter(|result| !result.is_null())),
    ];
    let extras = extras
        .into_iter()
        .filter_map(|(name, extra)| Some((name, extra?)));
    [("f", json!(f)), ("value", value)]
        .into_iter()
        .chain(extras)
        .collect()
}

/// A list of steps as `[f key value]`, with the results filled into its reads. None for other
/// operations, and for results that do not match the reads.
fn transaction(op: &Json, result: Option<&Json>) -> Option<Json> {
    let mut results = match result {
        Some(result) => Some(result.as_array()?.iter()),
        None => None,
    };
    let steps = op.as_array()?.iter().map(|step| match variant(step)? {
        (f, key) if f == "r" => {
            let seen = results.as_mut().map_or(Some(&Json::Null), Iterator::next)?;
            Some(json!([f, key, seen]))
        }
        (f, Json::Array(pair)) if pair.len() == 2 && (f == "w" || f == "append") => {
            Some(json!([f, pair[0], pair[1]]))
        }
        _ => None,
    });
    let steps = steps.collect::<Option<_>>()?;
    results.is_none_or(|left| left.len() == 0).then_some(steps)
}

/// A variant's name in kebab case. An operation that is a string of its own stays as it is.
fn function_name(name: &str) -> String {
    match name.starts_with(char::is_uppercase) && name.chars().all(char::is_alphanumeric) {
        true => name.to_kebab_case(),
        false => name.into(),
    }
}

fn json_line(fields: &Fields) -> String {
    let fields: Vec<_> = fields
        .iter()
        .map(|(name, value)| format!("\"{name}\":{value}"))
        .collect();
    format!("{{{}}}", fields.join(","))
}

fn edn_line(fields: &Fields) -> String {
    let is_txn = fields.contains(&("f", json!("txn")));
    let mut line = String::new();
    for (name, value) in fields {
        let _ = write!(line, "{}:{name} ", if line.is_empty() { "{" } else { ", " });
        match value {
            Json::String(word) if matches!(*name, "type" | "f") => push_keyword(&mut line, word),
            _ => push_edn(&mut line, value, is_txn && *name == "value"),
        }
    }
    line + "}"
}

/// A string, where the word cannot be a keyword or a number.
fn push_keyword(line: &mut String, word: &str) {
    let is_plain = word.starts_with(|first: char| first.is_ascii_alphabetic())
        && word
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "-_".contains(character));
    let _ = match word.parse::<i64>() {
        Ok(number) if number.to_string() == word => write!(line, "{number}"),
        _ if is_plain => write!(line, ":{word}"),
        _ => write_string(line, word),
    };
}

fn push_edn(line: &mut String, value: &Json, holds_steps: bool) {
    match value {
        Json::Null => line.push_str("nil"),
        Json::String(text) => drop(write_string(line, text)),
        Json::Bool(_) | Json::Number(_) => line.push_str(&value.to_string()),
        Json::Array(items) => {
            let step = items
                .first()
                .and_then(Json::as_str)
                .filter(|f| holds_steps && items.len() == 3 && ["r", "w", "append"].contains(f));
            line.push('[');
            for (at, item) in items.iter().enumerate() {
                line.push_str(if at > 0 { " " } else { "" });
                match step.filter(|_| at == 0) {
                    Some(f) => push_keyword(line, f),
                    None => push_edn(line, item, holds_steps && step.is_none()),
                }
            }
            line.push(']');
        }
        Json::Object(fields) => {
            line.push('{');
            for (at, (key, value)) in fields.iter().enumerate() {
                line.push_str(if at > 0 { ", " } else { "" });
                push_keyword(line, key);
                line.push(' ');
                push_edn(line, value, false);
            }
            line.push('}');
        }
    }
}
