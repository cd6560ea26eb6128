//! One fault: what it does, to whom, and what it waits for.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::kind::{Kind, Span, Target};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub kind: Kind,
    pub target: Target,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub once: Option<Cue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Moment>,
    /// Which of those moments, if not the first. Without `after`, moments of every sort count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nth: Option<u64>,
    /// Takes the place of `nth`, and of any `after` but the start of a sync.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rare: Option<Rare>,
    /// Takes the place of `once`, `after`, `nth` and `rare`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aim: Option<Aim>,
    /// For a kind with a rate: the only chances that it takes, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<Vec<u64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lasting: Option<Span>,
}

impl Fault {
    pub fn new(kind: Kind, target: Target) -> Self {
        Self {
            kind,
            target,
            once: None,
            after: None,
            nth: None,
            rare: None,
            aim: None,
            only: None,
            lasting: None,
        }
    }

    /// Has it strike as soon as it is due.
    pub fn wait_for_nothing(&mut self) {
        (self.once, self.after, self.nth) = (None, None, None);
        (self.rare, self.aim) = (None, None);
    }
}

/// Something that a node does, for a fault to strike just after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Moment {
    /// Its program has started.
    Start,
    /// It has changed a file or a directory.
    Write,
    /// A sync has begun, and has made nothing durable yet. Power loss has the most to take then.
    SyncStart,
    /// A sync has finished, and the program has not yet heard so.
    Sync,
    /// It has handed data to the network.
    Send,
    /// Data has reached one of its sockets.
    Receive,
    /// A probe in its code was true, or a `state!` changed. A task runs on until it next waits.
    Probe,
}

/// Comes before the fault's moment, if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cue {
    Restarted,
    RoleChanged,
}

/// A point of a run, named by what happens there. Unrelated writes and messages do not move it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Aim {
    /// Moments count from the start of the plan's operation with this place, or else of the run.
    pub operation: Option<usize>,
    pub moment: Moment,
    /// The file or the peer that the moment concerns.
    pub subject: String,
    pub nth: u64,
    /// How long after that moment.
    pub delay: Span,
}

/// A moment whose like the node has seldom had in this run, as the kernel's `Rare` describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rare {
    pub context: Context,
    pub odds: u64,
    pub falloff: u32,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Context {
    Alone,
    Pair,
    Disk,
}

/// When a fault struck: just after the `nth` such moment since `lead` before it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub lead: Duration,
    pub after: Moment,
    pub nth: u64,
}
