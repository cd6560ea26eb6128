//! Signals sent to a node's process.

use std::collections::BTreeMap;
use std::task::Waker;

use crate::{EventKind, Kernel, NodeId, Waiters};

#[derive(Default)]
pub(crate) struct Signals {
    /// How often each signal that has a handler has come.
    caught: BTreeMap<i32, u64>,
    watchers: Waiters,
}

impl Kernel {
    fn signals(&mut self, node: NodeId) -> &mut Signals {
        self.world.node_mut(node).signals.get_or_insert_default()
    }

    /// Notes that the process on `node` handles `signal`, and says how often it has caught it.
    pub fn catch_signal(&mut self, node: NodeId, signal: i32) -> u64 {
        *self.signals(node).caught.entry(signal).or_default()
    }

    /// Gives `signal` its default action again.
    pub fn release_signal(&mut self, node: NodeId, signal: i32) {
        self.signals(node).caught.remove(&signal);
    }

    /// Wakes `waker` when `node` next catches a signal.
    pub fn watch_signals(&mut self, node: NodeId, waker: &Waker) {
        self.signals(node).watchers.add(waker);
    }

    /// Sends `signal` to the process on `node`. False means that it has no handler, and the caller
    /// carries out the default action.
    #[must_use]
    pub fn send_signal(&mut self, node: NodeId, signal: i32) -> bool {
        self.world.record(
            node,
            EventKind::Signal,
            signal as u64,
            None,
            format_args!("signal {signal}"),
        );
        let signals = self.signals(node);
        let Some(count) = signals.caught.get_mut(&signal) else {
            return false;
        };
        *count += 1;
        signals.watchers.wake_all();
        true
    }
}
