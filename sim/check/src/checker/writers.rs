//! Which entry wrote each value, for checkers that need values to be unique.

use std::fmt::Debug;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::report::brief;
use crate::{BadInput, Entry, History};

pub(super) type Writers<'a, V, Op, Ret> = FxHashMap<&'a V, &'a Entry<Op, Ret>>;

/// Failed writes are left out, so a value may be tried again after a failure.
pub(super) fn unique_writers<'a, V: Eq + Hash + Debug, Op, Ret>(
    history: &'a History<Op, Ret>,
    written: impl Fn(&'a Op) -> Option<&'a V>,
) -> Result<Writers<'a, V, Op, Ret>, BadInput> {
    let mut writers = Writers::default();
    for entry in history.iter().filter(|entry| !entry.outcome.is_failed()) {
        if let Some(value) = written(&entry.op)
            && let Some(first) = writers.insert(value, entry)
        {
            return Err(BadInput::repeated(brief(value), first.index, entry.index));
        }
    }
    Ok(writers)
}
