//! What a fault does. This is part of the repro format: add variants, but never change one.

use std::fmt;
use std::time::Duration;

use humantime::format_duration;
use seedbed_kernel::Ratio;
use serde::{Deserialize, Serialize};

use super::Target;

const MILLION: u32 = 1_000_000;

/// A probability, in millionths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub(super) struct Chance(u32);

impl TryFrom<u32> for Chance {
    type Error = String;

    fn try_from(millionths: u32) -> Result<Self, String> {
        (millionths <= MILLION)
            .then_some(Self(millionths))
            .ok_or_else(|| format!("{millionths} millionths is not a probability"))
    }
}

impl Chance {
    pub(super) fn new(probability: f64) -> Result<Self, String> {
        if !(0.0..=1.0).contains(&probability) {
            return Err(format!(
                "a probability must be from 0 to 1, not {probability}"
            ));
        }
        Ok(Self(
            ((probability * f64::from(MILLION)).round() as u32).max(u32::from(probability > 0.0)),
        ))
    }

    pub(super) fn percent(percent: u64) -> Self {
        Self(percent.min(100) as u32 * (MILLION / 100))
    }

    pub(super) fn ratio(self) -> Ratio {
        Ratio::new(self.0, MILLION).expect("it is at most a million")
    }
}

impl fmt::Display for Chance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", f64::from(self.0) / 10_000.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Span(#[serde(with = "humantime_serde")] pub(super) Duration);

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        format_duration(self.0).fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(super) enum Kind {
    Kill,
    PowerLoss,
    Wipe,
    Pause,
    GracefulStop,
    Signal(i32),
    CrashLoop { times: u32, uptime: Span },
    RollingRestart { version: Option<String> },

    ClockAhead(Span),
    ClockBehind(Span),
    ClockDrift { ppm: i64 },
    SlowNode { factor: u32 },

    Isolate,
    Partition { from: Target },
    OneWay { to: Target },
    Flap { from: Target, period: Span },
    Bridge,
    Ring,
    Latency { least: Span, most: Span },
    Bandwidth { bytes_per_second: u64 },
    PacketLoss(Chance),
    Duplication(Chance),
    Reordering(Chance),
    Corruption(Chance),
    Clog,
    Reset,
    HalfOpen,
    NameFailure,

    IoErrors(Chance),
    FullDisk,
    ShortWrites(Chance),
    FailedSyncs(Chance),
    SlowDisk { factor: u32 },
    BitRot,
    MisdirectedWrites(Chance),

    Custom(String),
}

impl Kind {
    /// What the evidence counts it as.
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Kill => "kill",
            Self::PowerLoss => "power-loss",
            Self::Wipe => "wipe",
            Self::Pause => "pause",
            Self::GracefulStop => "graceful-stop",
            Self::Signal(_) => "signal",
            Self::CrashLoop { .. } => "crash-loop",
            Self::RollingRestart { version: None } => "rolling-restart",
            Self::RollingRestart { version: Some(_) } => "version-change",
            Self::ClockAhead(_) | Self::ClockBehind(_) => "clock-jump",
            Self::ClockDrift { .. } => "clock-drift",
            Self::SlowNode { .. } => "slow-node",
            Self::Isolate
            | Self::Partition { .. }
            | Self::OneWay { .. }
            | Self::Flap { .. }
            | Self::Bridge
            | Self::Ring => "partition",
            Self::Latency { .. } => "latency",
            Self::Bandwidth { .. } => "bandwidth",
            Self::PacketLoss(_) => "packet-loss",
            Self::Duplication(_) => "duplication",
            Self::Reordering(_) => "reordering",
            Self::Corruption(_) => "corruption",
            Self::Clog => "clog",
            Self::Reset => "reset",
            Self::HalfOpen => "half-open",
            Self::NameFailure => "name-failure",
            Self::IoErrors(_) => "io-error",
            Self::FullDisk => "full-disk",
            Self::ShortWrites(_) => "short-write",
            Self::FailedSyncs(_) => "failed-sync",
            Self::SlowDisk { .. } => "slow-disk",
            Self::BitRot => "bit-rot",
            Self::MisdirectedWrites(_) => "misdirected-write",
            Self::Custom(name) => name,
        }
    }

    pub(super) fn has_rate(&self) -> bool {
        use Kind::*;
        matches!(
            self,
            PacketLoss(_)
                | Duplication(_)
                | Reordering(_)
                | Corruption(_)
                | IoErrors(_)
                | ShortWrites(_)
                | FailedSyncs(_)
                | MisdirectedWrites(_)
        )
    }

    /// The far side, for the kinds that have one.
    pub(super) fn other_side(&self) -> Option<&Target> {
        match self {
            Self::Partition { from: other }
            | Self::OneWay { to: other }
            | Self::Flap { from: other, .. } => Some(other),
            _ => None,
        }
    }

    pub(super) fn is_network(&self) -> bool {
        use Kind::*;
        self.other_side().is_some()
            || matches!(
                self,
                Isolate
                    | Bridge
                    | Ring
                    | Latency { .. }
                    | Bandwidth { .. }
                    | Clog
                    | Reset
                    | HalfOpen
                    | NameFailure
            )
            || matches!(
                self,
                PacketLoss(_) | Duplication(_) | Reordering(_) | Corruption(_)
            )
    }

    pub(super) fn takes_down(&self) -> bool {
        use Kind::*;
        matches!(
            self,
            Kill | PowerLoss
                | Wipe
                | Pause
                | GracefulStop
                | CrashLoop { .. }
                | RollingRestart { .. }
        )
    }

    /// Whether a node may lose what it had synced.
    pub(super) fn damages(&self) -> bool {
        matches!(self, Self::Wipe | Self::BitRot | Self::MisdirectedWrites(_))
    }

    /// Whether it leaves something to heal.
    pub(super) fn lasts(&self) -> bool {
        use Kind::*;
        !matches!(
            self,
            Signal(_) | CrashLoop { .. } | RollingRestart { .. } | Reset | HalfOpen | BitRot
        )
    }

    /// Why it cannot be done to that many nodes.
    pub(super) fn flaw(&self, nodes: usize) -> Option<&'static str> {
        Some(match self {
            Self::Bridge if nodes < 3 => "a bridge needs at least 3 nodes",
            Self::Ring if nodes < 4 => "a ring needs at least 4 nodes",
            Self::Latency { least, most } if least.0 > most.0 => {
                "the least latency is above the most"
            }
            Self::Bandwidth {
                bytes_per_second: 0,
            } => "a bandwidth of 0 is a clog",
            Self::Flap { period, .. } if period.0.is_zero() => {
                "a link cannot flap with a period of 0"
            }
            Self::SlowNode { factor: 0 } | Self::SlowDisk { factor: 0 } => {
                "a slowdown's factor must be at least 1"
            }
            Self::ClockDrift { ppm: ..=-1_000_000 } => {
                "a clock cannot stand still or run backwards by drifting"
            }
            Self::CrashLoop { times: 0, .. } => "a crash loop needs at least one crash",
            Self::Signal(number) if !(1..=64).contains(number) => {
                "signals are numbered from 1 to 64"
            }
            Self::Signal(18..=22) => "use `Fault::pause` to stop and continue a process",
            _ => return None,
        })
    }

    pub(super) fn describe(
        &self,
        who: &dyn fmt::Display,
        f: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
        match self {
            Self::Kill => write!(f, "kill {who}"),
            Self::PowerLoss => write!(f, "cut the power of {who}"),
            Self::Wipe => write!(f, "cut the power of {who} and wipe the disk"),
            Self::Pause => write!(f, "pause {who}"),
            Self::GracefulStop => write!(f, "stop {who} with SIGTERM"),
            Self::Signal(number) => write!(f, "send signal {number} to {who}"),
            Self::CrashLoop { times, uptime } => {
                write!(f, "kill {who} {times} times, within {uptime} of each start")
            }
            Self::RollingRestart { version: None } => write!(f, "restart {who} in turn"),
            Self::RollingRestart {
                version: Some(version),
            } => write!(f, "restart {who} as version {version}"),
            Self::ClockAhead(by) => write!(f, "set the wall clock of {who} {by} ahead"),
            Self::ClockBehind(by) => write!(f, "set the wall clock of {who} {by} behind"),
            Self::ClockDrift { ppm } => write!(f, "make the clocks of {who} drift by {ppm:+} ppm"),
            Self::SlowNode { factor } => write!(f, "make {who} {factor} times slower"),
            Self::Isolate => write!(f, "cut {who} off from everyone"),
            Self::Partition { from } => write!(f, "partition {who} from {from}"),
            Self::OneWay { to } => write!(f, "drop what {who} sends to {to}"),
            Self::Flap { from, period } => write!(
                f,
                "cut and mend the link between {who} and {from} every {period}"
            ),
            Self::Bridge => write!(f, "split {who} in halves that only the middle node joins"),
            Self::Ring => write!(f, "let each of {who} reach only those near it in a ring"),
            Self::Latency { least, most } => {
                write!(f, "delay the packets of {who} by {least} to {most}")
            }
            Self::Bandwidth { bytes_per_second } => {
                write!(f, "limit {who} to {bytes_per_second} bytes a second")
            }
            Self::PacketLoss(chance) => write!(f, "lose {chance} of the packets of {who}"),
            Self::Duplication(chance) => write!(f, "duplicate {chance} of the packets of {who}"),
            Self::Reordering(chance) => write!(f, "reorder {chance} of the packets of {who}"),
            Self::Corruption(chance) => write!(f, "corrupt {chance} of the packets of {who}"),
            Self::Clog => write!(f, "hold back the packets of {who}"),
            Self::Reset => write!(f, "reset the connections of {who}"),
            Self::HalfOpen => write!(f, "leave the connections of {who} half open"),
            Self::NameFailure => write!(f, "fail the name lookups of {who}"),
            Self::IoErrors(chance) => {
                write!(f, "fail {chance} of the reads and writes of {who} with EIO")
            }
            Self::FullDisk => write!(f, "fill the disk of {who}"),
            Self::ShortWrites(chance) => write!(f, "cut {chance} of the writes of {who} short"),
            Self::FailedSyncs(chance) => write!(f, "fail {chance} of the syncs of {who}"),
            Self::SlowDisk { factor } => write!(f, "make the disk of {who} {factor} times slower"),
            Self::BitRot => write!(f, "flip a bit on the disk of {who}"),
            Self::MisdirectedWrites(chance) => {
                write!(f, "misdirect {chance} of the writes of {who}")
            }
            Self::Custom(name) => write!(f, "{name} on {who}"),
        }
    }
}
