//! Joins each invocation in a file with its completion.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::source::Source;
use super::tape::{Form, Token};
use super::{Error, VERSION, Value};
use crate::budget::Exhausted;
use crate::{Budget, History, Moment, Outcome};

/// The keys of an entry that mean something. A missing one is nil.
pub(super) struct Fields<'a> {
    pub f: Form<'a>,
    pub key: Form<'a>,
    pub value: Form<'a>,
    kind: Form<'a>,
    process: Form<'a>,
    time: Form<'a>,
    node: Form<'a>,
    faults: Form<'a>,
    error: Form<'a>,
    version: Form<'a>,
}

impl<'a> Fields<'a> {
    fn new(entry: Form<'a>) -> Result<Self, String> {
        const NAMES: [&[u8]; 10] = [
            b"type",
            b"process",
            b"f",
            b"value",
            b"time",
            b"key",
            b"node",
            b"faults",
            b"error",
            b"seedbed-version",
        ];
        let mut found = [None; NAMES.len()];
        let mut items = entry.items();
        while let Some((key, value)) = items.next().zip(items.next()) {
            let known = key
                .name()
                .and_then(|name| NAMES.iter().position(|known| *known == name));
            if known.is_some_and(|at| found[at].replace(value).is_some()) {
                return Err(format!("the entry has the key {} twice", key.brief()));
            }
        }
        let [
            kind,
            process,
            f,
            value,
            time,
            key,
            node,
            faults,
            error,
            version,
        ] = found.map(|form| form.unwrap_or(Form::NIL));
        Ok(Self {
            f,
            key,
            value,
            kind,
            process,
            time,
            node,
            faults,
            error,
            version,
        })
    }
}

/// Turns the values of entries into operations and results.
pub(super) trait Decoder {
    type Op;
    type Ret;

    fn invoked(&mut self, fields: &Fields) -> Result<Self::Op, String>;
    /// The completion may correct `op`, which is the entry with this index.
    fn acknowledged(
        &mut self,
        index: usize,
        op: &mut Self::Op,
        fields: &Fields,
    ) -> Result<Self::Ret, String>;
}

pub(super) struct Loaded<Op, Ret> {
    pub history: History<Op, Ret>,
    /// For each entry, the lines of its invocation and of its completion, or the first again.
    pub lines: Vec<[u64; 2]>,
    /// About how much memory all this takes.
    pub bytes: usize,
    /// The budget that ran out before the end of the file, if one did.
    pub exhausted: Option<Exhausted>,
}

pub(super) fn load<D: Decoder>(
    input: impl Read,
    decoder: &mut D,
    budget: Budget,
) -> Result<Loaded<D::Op, D::Ret>, Error> {
    const BYTES_PER_FIELDS: usize = 100;
    let mut source = Source::new(input)?;
    let mut meter = budget.work(u64::MAX).start();
    let mut pairing = Pairing {
        loaded: Loaded {
            history: History::default(),
            lines: Vec::new(),
            bytes: 0,
            exhausted: None,
        },
        decoder,
        pending: FxHashMap::default(),
        named_processes: FxHashMap::default(),
        faults: None,
        events: 0,
    };
    while let Some((line, entry)) = source.next()? {
        let at_line = |cause| Error::at(line, cause);
        let fields = Fields::new(entry).map_err(at_line)?;
        pairing.add(&fields, line).map_err(at_line)?;
        let bytes = BYTES_PER_FIELDS + fields.value.bytes();
        pairing.loaded.bytes += bytes;
        if let Err(budget) = meter
            .spend(bytes / 16)
            .and(meter.hold(pairing.loaded.bytes))
        {
            pairing.loaded.exhausted = Some(budget);
            break;
        }
    }
    Ok(pairing.loaded)
}

struct Pairing<'a, D: Decoder> {
    loaded: Loaded<D::Op, D::Ret>,
    decoder: &'a mut D,
    /// For each process, its entry in flight and that one's function.
    pending: FxHashMap<u64, (usize, SmallVec<[u8; 16]>)>,
    named_processes: FxHashMap<Value, u64>,
    faults: Option<Arc<Vec<String>>>,
    events: u64,
}

impl<D: Decoder> Pairing<'_, D> {
    fn add(&mut self, fields: &Fields, line: u64) -> Result<(), String> {
        if !matches!(fields.version.token(), Token::Nil | Token::Int(..=VERSION)) {
            return Err(format!(
                "the file has version {}, and this Seedbed reads up to {VERSION}",
                fields.version.brief()
            ));
        }
        let process = match fields.process.token() {
            Token::Nil => 0,
            Token::Int(number) => number as u64,
            _ if matches!(fields.process.name(), Some(b"nemesis" | b":nemesis")) => return Ok(()),
            _ => {
                // Far from the numbers that files use, the negative ones included.
                let next = (1 << 62) + self.named_processes.len() as u64;
                *self
                    .named_processes
                    .entry(fields.process.value()?)
                    .or_insert(next)
            }
        };
        let moment = self.moment(fields);
        let node = fields
            .node
            .name()
            .map(|name| String::from_utf8_lossy(name).into());
        let f = fields.f.name().unwrap_or_default();
        let kind = match fields.kind.name() {
            Some(b"invoke") => {
                let op = self.decoder.invoked(fields)?;
                let index = self.loaded.history.begin(process, op, moment, node);
                self.loaded.lines.push([line; 2]);
                return self.pending.insert(process, (index, f.into())).map_or(Ok(()), |(earlier, _)| {
                    let (process, earlier) = (fields.process.brief(), self.loaded.lines[earlier][0]);
                    Err(format!("process {process} invokes again, but its operation from line {earlier} has not completed"))
                });
            }
            Some(kind @ (b"ok" | b"fail" | b"info")) => kind,
            _ => {
                return Err(format!(
                    "an entry's type must be invoke, ok, fail or info, but is {}",
                    fields.kind.brief()
                ));
            }
        };
        let Some((index, invoked_f)) = self.pending.remove(&process) else {
            return Err(format!(
                "process {} completes an operation that it never invoked",
                fields.process.brief()
            ));
        };
        if !f.is_empty() && !invoked_f.is_empty() && *f != *invoked_f {
            let (f, invoked) = (fields.f.brief(), self.loaded.lines[index][0]);
            return Err(format!(
                "this completes {f}, but line {invoked} invoked {}",
                invoked_f.escape_ascii()
            ));
        }
        let reason = || match (fields.error.token(), fields.error.name()) {
            (Token::Nil, _) => String::new(),
            (_, Some(name)) => String::from_utf8_lossy(name).into(),
            (_, None) => fields.error.brief(),
        };
        let entry = &mut self.loaded.history.entries[index];
        entry.outcome = match kind {
            b"ok" => Outcome::Ok(self.decoder.acknowledged(index, &mut entry.op, fields)?),
            b"fail" => Outcome::Failed(reason()),
            _ => Outcome::Unknown(reason()),
        };
        entry.completed = Some(moment);
        entry.node = node.or(entry.node.take());
        self.loaded.lines[index][1] = line;
        Ok(())
    }

    fn moment(&mut self, fields: &Fields) -> Moment {
        let names = || fields.faults.items().filter_map(Form::name);
        let known = self.faults.iter().flat_map(|faults| faults.iter());
        if !names().eq(known.map(String::as_bytes)) {
            let names: Vec<String> = names()
                .map(|name| String::from_utf8_lossy(name).into())
                .collect();
            self.faults = (!names.is_empty()).then(|| Arc::new(names));
        }
        let time = match fields.time.token() {
            Token::Int(nanos @ 0..) => Duration::from_nanos(nanos as u64),
            _ => Duration::ZERO,
        };
        self.events += 1;
        Moment {
            order: self.events - 1,
            time,
            faults: self.faults.clone(),
        }
    }
}
