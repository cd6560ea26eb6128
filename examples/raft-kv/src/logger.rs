//! Passes the `raft` crate's log on to `tracing`, which Seedbed stamps with the node and the time.

use std::fmt;

use slog::{Drain, KV, Key, Level, Logger, Never, OwnedKVList, Record, Serializer};

pub fn logger() -> Logger {
    Logger::root(ToTracing, slog::o!())
}

struct ToTracing;

impl Drain for ToTracing {
    type Ok = ();
    type Err = Never;

    fn log(&self, record: &Record<'_>, _: &OwnedKVList) -> Result<(), Never> {
        let line = fmt::from_fn(|f| {
            write!(f, "{}", record.msg())?;
            let fields = record.kv().serialize(record, &mut Fields(f));
            fields.map_err(|_| fmt::Error)
        });
        match record.level() {
            Level::Critical | Level::Error => tracing::error!(target: "raft", "{line}"),
            Level::Warning => tracing::warn!(target: "raft", "{line}"),
            Level::Info => tracing::info!(target: "raft", "{line}"),
            Level::Debug | Level::Trace => tracing::debug!(target: "raft", "{line}"),
        }
        Ok(())
    }
}

struct Fields<'a, 'b>(&'a mut fmt::Formatter<'b>);

impl Serializer for Fields<'_, '_> {
    fn emit_arguments(&mut self, key: Key, value: &fmt::Arguments<'_>) -> slog::Result {
        Ok(write!(self.0, " {key}={value}")?)
    }
}
