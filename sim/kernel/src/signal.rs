//! Signals sent to a node's processes.

use std::collections::BTreeMap;
use std::task::Waker;

use crate::{EventKind, Kernel, ProcessId, Waiters};

/// By [`ProcessId::child`].
#[derive(Default)]
pub(crate) struct NodeSignals(BTreeMap<Option<i32>, Signals>);

#[derive(Default)]
struct Signals {
    /// How often each signal that has a handler has come.
    caught: BTreeMap<i32, u64>,
    /// Those that every thread blocks, and those of them that have come. Signal 1 is bit 0.
    blocked: u64,
    held: u64,
    watchers: Waiters,
}

fn bit(signal: i32) -> u64 {
    1_u64.unbounded_shl(signal.wrapping_sub(1) as u32)
}

impl Kernel {
    fn signals(&mut self, process: impl Into<ProcessId>) -> &mut Signals {
        let ProcessId { node, child } = process.into();
        let all = self.world.node_mut(node).signals.get_or_insert_default();
        all.0.entry(child).or_default()
    }

    /// Forgets the signals of a process that has ended while its node runs on.
    pub fn end_signals(&mut self, process: ProcessId) {
        if let Some(all) = &mut self.world.node_mut(process.node).signals {
            all.0.remove(&process.child);
        }
    }

    /// Notes that `process` handles `signal`, and says how often it has caught it.
    pub fn catch_signal(&mut self, process: impl Into<ProcessId>, signal: i32) -> u64 {
        *self.signals(process).caught.entry(signal).or_default()
    }

    /// Gives `signal` its default action again.
    pub fn release_signal(&mut self, process: impl Into<ProcessId>, signal: i32) {
        self.signals(process).caught.remove(&signal);
    }

    /// Says which signals every thread of `process` blocks, and gives those that were held and now
    /// are not. Signal 1 is bit 0.
    pub fn hold_signals(&mut self, process: impl Into<ProcessId>, blocked: u64) -> u64 {
        let signals = self.signals(process);
        let freed = signals.held & !blocked;
        (signals.blocked, signals.held) = (blocked, signals.held & blocked);
        freed
    }

    /// The signals that have come while every thread blocked them.
    pub fn held_signals(&mut self, process: impl Into<ProcessId>) -> &mut u64 {
        &mut self.signals(process).held
    }

    /// Holds `signal`, which no thread can take now.
    pub fn keep_signal(&mut self, process: impl Into<ProcessId>, signal: i32) {
        let signals = self.signals(process);
        signals.held |= bit(signal);
        signals.watchers.wake_all();
    }

    /// Tells those who watch `process` that one of its threads has a signal.
    pub fn note_signal(&mut self, process: ProcessId) {
        self.signals(process).watchers.wake_all();
    }

    /// Wakes `waker` when `process` next catches a signal.
    pub fn watch_signals(&mut self, process: impl Into<ProcessId>, waker: &Waker) {
        self.signals(process).watchers.add(waker);
    }

    /// Sends `signal` to `process`. False means that it is neither handled nor blocked,
    /// and the caller carries out the default action.
    #[must_use]
    pub fn send_signal(&mut self, process: impl Into<ProcessId>, signal: i32) -> bool {
        let process = process.into();
        self.world.record(
            process.node,
            EventKind::Signal,
            signal as u64,
            None,
            format_args!("signal {signal}"),
        );
        let signals = self.signals(process);
        if signals.blocked & bit(signal) != 0 {
            self.keep_signal(process, signal);
            return true;
        }
        let Some(count) = signals.caught.get_mut(&signal) else {
            return false;
        };
        *count += 1;
        signals.watchers.wake_all();
        true
    }
}
