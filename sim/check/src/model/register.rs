//! A register with reads, writes and compare-and-set.

use std::fmt::Debug;
use std::hash::Hash;

use rustc_hash::FxHashSet;

use super::unique_writes;
use crate::budget::Meter;
use crate::linearizable::{Call, Decision, search};
use crate::op::RegisterOp;
use crate::report::brief;
use crate::{Effect, Model};

/// One value, with reads, writes and compare-and-set. Where no value is written twice, the check
/// takes O(n log n) time.
#[derive(Clone, Debug)]
pub struct Register<V = u64> {
    initial: Option<V>,
}

impl<V> Register<V> {
    /// A register that starts with no value.
    pub fn new() -> Self {
        Self { initial: None }
    }

    /// A register that starts with `value`.
    pub fn starting_at(value: V) -> Self {
        Self {
            initial: Some(value),
        }
    }
}

impl<V> Default for Register<V> {
    fn default() -> Self {
        Self::new()
    }
}

pub(super) type RegisterCall<'a, V> = Call<'a, RegisterOp<V>, Option<V>>;

/// The state that a call needs to find, if it needs one.
pub(super) fn expects<'a, V>(call: &RegisterCall<'a, V>) -> Option<Option<&'a V>> {
    match call.op {
        RegisterOp::Read => call.ret.map(Option::as_ref),
        RegisterOp::Write(_) => None,
        RegisterOp::Cas(old, _) => Some(Some(old)),
    }
}

pub(super) fn writes<'a, V>(call: &RegisterCall<'a, V>) -> Option<&'a V> {
    match call.op {
        RegisterOp::Read => None,
        RegisterOp::Write(new) | RegisterOp::Cas(_, new) => Some(new),
    }
}

impl<V: Clone + Eq + Hash + Debug> Model for Register<V> {
    type State = Option<V>;
    type Op = RegisterOp<V>;
    type Ret = Option<V>;

    fn initial(&self) -> Option<V> {
        self.initial.clone()
    }

    fn step(
        &self,
        state: &Option<V>,
        op: &RegisterOp<V>,
        ret: Option<&Option<V>>,
    ) -> impl IntoIterator<Item = Option<V>> {
        match op {
            RegisterOp::Read => ret.is_none_or(|ret| ret == state).then(|| state.clone()),
            RegisterOp::Write(new) => Some(Some(new.clone())),
            RegisterOp::Cas(old, new) => (state.as_ref() == Some(old)).then(|| Some(new.clone())),
        }
    }

    fn effect(&self, op: &RegisterOp<V>) -> Effect {
        match op {
            RegisterOp::Read => Effect::Read,
            RegisterOp::Write(_) => Effect::Overwrite,
            RegisterOp::Cas(..) => Effect::Any,
        }
    }

    fn describe(&self, state: &Option<V>) -> String {
        state.as_ref().map_or("unset".into(), brief)
    }

    fn decide(&self, calls: &[RegisterCall<V>], meter: &mut Meter) -> Decision {
        // Only a write can follow a value that nothing expects, so an unknown operation that
        // leaves such a value may as well never have happened.
        let expected: FxHashSet<&V> = calls.iter().filter_map(expects).flatten().collect();
        let matters = |call: &&RegisterCall<V>| {
            call.ret.is_some() || writes(call).is_some_and(|new| expected.contains(new))
        };
        let calls = calls.iter().filter(matters);
        let calls: Vec<_> = calls.map(|call| call.restated(call.op, call.ret)).collect();
        match unique_writes::Versions::new(self.initial.as_ref(), &calls) {
            Some(versions) => Ok(versions.check().err()),
            None => search(self, &calls, meter),
        }
    }
}
