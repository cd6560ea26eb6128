//! Log lines and captured output, each stamped with its node and simulated time, and without colours.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use seedbed_kernel::{NodeId, Time, try_with};

use super::timeline::Recorder;

/// A failure shows this many of the last lines of output.
const TAIL_LINES: usize = 12;
/// With `RUST_LOG`, a run shows this many of its last lines.
const ALL_LINES: usize = 500_000;
/// How much of each node's latest output is kept for [`Sim::output`](crate::Sim::output).
const OUTPUT_BYTES: usize = 1 << 20;

/// Only ever written on the side, so that the run cannot tell how much is kept.
#[derive(Clone)]
pub(crate) struct Log(Arc<Mutex<Pages>>);

#[derive(Default)]
struct Pages {
    shows_all: bool,
    timeline: Recorder,
    lines: VecDeque<String>,
    dropped: usize,
    /// Each node's output, and how much of it has been made into lines.
    output: BTreeMap<NodeId, (Vec<u8>, usize)>,
}

impl Pages {
    fn push(&mut self, time: Time, node: &str, text: fmt::Arguments<'_>) {
        let text = anstream::adapter::strip_str(&text.to_string()).to_string();
        self.timeline.log(time.since_start(), node, &text);
        if self.lines.len()
            == if self.shows_all {
                ALL_LINES
            } else {
                TAIL_LINES
            }
        {
            self.lines.pop_front();
            self.dropped += 1;
        }
        self.lines
            .push_back(format!("{:>12} {node}: {text}\n", time.to_string()));
    }
}

impl Log {
    pub(crate) fn new(shows_all: bool, timeline: Recorder) -> Self {
        Self(Arc::new(Mutex::new(Pages {
            shows_all,
            timeline,
            ..Pages::default()
        })))
    }

    fn pages(&self) -> MutexGuard<'_, Pages> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn line_at(&self, time: Time, node: &str, text: fmt::Arguments<'_>) {
        self.pages().push(time, node, text);
    }

    /// Adds a line from the current node.
    pub(crate) fn line(&self, text: &str) {
        if let Some((time, node)) =
            try_with(|kernel| (kernel.now(), kernel.name(kernel.current_node()).clone()))
        {
            self.line_at(time, &node, format_args!("{text}"));
        }
    }

    /// Takes what the current node wrote to its standard output or error.
    #[allow(dead_code, reason = "only the Linux shim captures output")]
    pub(crate) fn output(&self, bytes: &[u8]) {
        let Some(node) = try_with(|kernel| kernel.current_node()) else {
            return;
        };
        let mut pages = self.pages();
        let (output, shown) = pages.output.entry(node).or_default();
        output.extend(bytes);
        let Some(last) = bytes.iter().rposition(|byte| *byte == b'\n') else {
            return;
        };
        let end = output.len() - bytes.len() + last + 1;
        let text = String::from_utf8_lossy(&output[*shown..end]).into_owned();
        let excess = if end > 2 * OUTPUT_BYTES {
            end - OUTPUT_BYTES
        } else {
            0
        };
        output.drain(..excess);
        *shown = end - excess;
        drop(pages);
        text.lines().for_each(|line| self.line(line));
    }

    pub(crate) fn output_of(&self, node: NodeId) -> String {
        self.pages()
            .output
            .get(&node)
            .map(|(bytes, _)| String::from_utf8_lossy(bytes).into())
            .unwrap_or_default()
    }

    pub(crate) fn take(&self, failed: bool) -> String {
        // A crash may have come while the lock was held.
        let Ok(pages) = self.0.try_lock() else {
            return String::new();
        };
        let cut = (pages.shows_all && pages.dropped > 0)
            .then(|| format!("({} earlier lines left out)\n", pages.dropped));
        cut.iter()
            .chain(pages.lines.iter().filter(|_| failed || pages.shows_all))
            .map(String::as_str)
            .collect()
    }
}
