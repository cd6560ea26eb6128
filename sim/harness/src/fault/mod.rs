//! What can go wrong. `docs/faults.md` has the models behind it.

mod budget;
mod cue;
pub(crate) mod custom;
mod disk;
mod draw;
pub(crate) mod generate;
pub(crate) mod inject;
mod kind;
mod net;
pub(crate) mod place;
mod process;
mod simplify;
mod swarm;
pub(crate) mod target;
mod uniform;
mod vet;

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::run::evidence::count;
use cue::Cue;
use kind::{Chance, Kind, Span};
use target::Target;

/// One fault, for [`Sim::inject`](crate::Sim::inject). [`Faults`](crate::Faults) draws them from
/// the seed instead.
///
/// A fault goes on until it is healed, or for as long as [`lasting`](Self::lasting) says. A node
/// that a fault took down starts again then.
///
/// It serializes as a repro holds it. That form is for repros alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use = "a fault does nothing until it is injected"]
pub struct Fault {
    kind: Kind,
    target: Target,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    once: Option<Cue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    after: Option<Moment>,
    /// Which of those moments, if not the first. Without `after`, moments of every sort count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    nth: Option<u64>,
    /// For a kind with a rate: the only chances that it takes, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    only: Option<Vec<u64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lasting: Option<Span>,
    /// Reported when it is injected, so that the constructors need no `Result`.
    #[serde(skip)]
    mistake: Option<String>,
}

/// Something that a node does, for a fault to strike just [`after`](Fault::after).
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

macro_rules! without_settings {
    ($($(#[$doc:meta])* $name:ident => $kind:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(target: impl Into<Target>) -> Self {
            Self::new(Kind::$kind, target)
        }
    )*};
}

macro_rules! with_a_probability {
    ($($(#[$doc:meta])* $name:ident => $kind:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(target: impl Into<Target>, probability: f64) -> Self {
            let chance = Chance::new(probability);
            let kind = Kind::$kind(chance.clone().unwrap_or(Chance::percent(0)));
            Self { mistake: chance.err(), ..Self::new(kind, target) }
        }
    )*};
}

impl Fault {
    fn new(kind: Kind, target: impl Into<Target>) -> Self {
        Self {
            kind,
            target: target.into(),
            once: None,
            after: None,
            nth: None,
            only: None,
            lasting: None,
            mistake: None,
        }
    }

    /// Waits for the target's next `moment`, and strikes before its program runs on.
    pub fn after(self, moment: Moment) -> Self {
        Self {
            after: Some(moment),
            ..self
        }
    }

    /// Heals by itself, `duration` after it struck.
    pub fn lasting(self, duration: Duration) -> Self {
        Self {
            lasting: Some(Span(duration)),
            ..self
        }
    }

    /// A fault that [`Sim::define_fault`](crate::Sim::define_fault) gave that name.
    pub fn custom(name: impl Into<String>, target: impl Into<Target>) -> Self {
        Self::new(Kind::Custom(name.into()), target)
    }
}

/// Processes and clocks.
impl Fault {
    without_settings! {
        /// `SIGKILL`. No destructor runs. The machine closes the sockets and keeps the page cache.
        kill => Kill,
        /// The machine goes silent, and its disk keeps any allowed part of what was not synced.
        power_loss => PowerLoss,
        /// Power loss, after which the disk holds only what the node first started with.
        wipe => Wipe,
        /// `SIGSTOP`. Clocks and sockets go on.
        pause => Pause,
        /// `SIGTERM`, and `SIGKILL` if the program has not ended in 30 seconds.
        graceful_stop => GracefulStop,
    }

    /// Sends a signal, by its Linux number. One that is not caught kills the program, which starts
    /// again at once, unless Linux would ignore it.
    pub fn signal(target: impl Into<Target>, number: i32) -> Self {
        Self::new(Kind::Signal(number), target)
    }

    /// Kills and restarts `times` over, each time at a drawn point within `uptime` of the start.
    pub fn crash_loop(target: impl Into<Target>, times: u32, uptime: Duration) -> Self {
        Self::new(
            Kind::CrashLoop {
                times,
                uptime: Span(uptime),
            },
            target,
        )
    }

    /// [Stops](Self::graceful_stop) and starts one node after another, waiting for each to be ready.
    pub fn rolling_restart(target: impl Into<Target>) -> Self {
        Self::new(Kind::RollingRestart { version: None }, target)
    }

    /// A rolling restart into another [`version`](crate::Builder::version), on the same disk.
    pub fn version_change(target: impl Into<Target>, version: impl Into<String>) -> Self {
        Self::new(
            Kind::RollingRestart {
                version: Some(version.into()),
            },
            target,
        )
    }

    /// Sets the wall clock ahead. Healing sets it back.
    pub fn clock_ahead(target: impl Into<Target>, by: Duration) -> Self {
        Self::new(Kind::ClockAhead(Span(by)), target)
    }

    /// Sets the wall clock back. Healing sets it ahead again.
    pub fn clock_behind(target: impl Into<Target>, by: Duration) -> Self {
        Self::new(Kind::ClockBehind(Span(by)), target)
    }

    /// Makes both clocks gain `ppm` parts in a million, or lose them if it is negative.
    pub fn clock_drift(target: impl Into<Target>, ppm: i64) -> Self {
        Self::new(Kind::ClockDrift { ppm }, target)
    }

    /// Makes [CPU work](crate::task::work), the disk and the network take `factor` times as long.
    pub fn slow_node(target: impl Into<Target>, factor: u32) -> Self {
        Self::new(Kind::SlowNode { factor }, target)
    }
}

/// The network. Without a far side, a fault touches all that the target sends and receives.
impl Fault {
    without_settings! {
        /// Cuts the target off from every other node, the test's included.
        isolate => Isolate,
        /// Splits three or more nodes in halves, which only the middle one can reach both of.
        bridge => Bridge,
        /// Lets each of four or more nodes reach a majority, but no two the same one.
        ring => Ring,
        /// Holds packets back, and delivers them when it heals.
        clog => Clog,
        /// Resets the open TCP connections.
        reset => Reset,
        /// Has the target forget its TCP connections without telling the peers.
        half_open => HalfOpen,
        /// Fails the target's name lookups.
        name_failure => NameFailure,
    }

    with_a_probability! {
        /// Loses packets. TCP sends them again, so it sees delay and at worst a timeout.
        packet_loss => PacketLoss,
        /// Delivers datagrams twice.
        duplication => Duplication,
        /// Holds packets back so that later ones pass them.
        reordering => Reordering,
        /// Flips a bit, past the checksums.
        corruption => Corruption,
    }

    /// Drops everything between two sides, packets in flight included.
    pub fn partition(side: impl Into<Target>, other: impl Into<Target>) -> Self {
        Self::new(Kind::Partition { from: other.into() }, side)
    }

    /// Drops what `from` sends to `to`, and nothing else.
    pub fn one_way(from: impl Into<Target>, to: impl Into<Target>) -> Self {
        Self::new(Kind::OneWay { to: to.into() }, from)
    }

    /// A partition for one `period`, none for the next, and so on.
    pub fn flap(side: impl Into<Target>, other: impl Into<Target>, period: Duration) -> Self {
        Self::new(
            Kind::Flap {
                from: other.into(),
                period: Span(period),
            },
            side,
        )
    }

    /// Delays each packet by a further time from `range`.
    pub fn latency(target: impl Into<Target>, range: RangeInclusive<Duration>) -> Self {
        Self::new(
            Kind::Latency {
                least: Span(*range.start()),
                most: Span(*range.end()),
            },
            target,
        )
    }

    /// Limits the bandwidth in each direction.
    pub fn bandwidth(target: impl Into<Target>, bytes_per_second: u64) -> Self {
        Self::new(Kind::Bandwidth { bytes_per_second }, target)
    }
}

/// The disk.
impl Fault {
    without_settings! {
        /// Whatever needs more space fails with `ENOSPC`.
        full_disk => FullDisk,
        /// Flips one bit of one file.
        bit_rot => BitRot,
    }

    with_a_probability! {
        /// Fails reads and writes with `EIO`.
        io_errors => IoErrors,
        /// Writes only part of a buffer, and says so.
        short_writes => ShortWrites,
        /// Fails a sync and drops the dirty pages, so that the next sync succeeds without them.
        failed_syncs => FailedSyncs,
        /// Puts written data at another place in its file.
        misdirected_writes => MisdirectedWrites,
    }

    /// Makes the disk take `factor` times as long.
    pub fn slow_disk(target: impl Into<Target>, factor: u32) -> Self {
        Self::new(Kind::SlowDisk { factor }, target)
    }
}

impl Fault {
    /// In words, with `who` for the target.
    fn naming<'a>(&'a self, who: &'a dyn fmt::Display) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            self.kind.describe(who, f)?;
            if let Some(only) = &self.only {
                write!(f, ", only at its chances {only:?}")?;
            }
            if let Some(cue) = self.once {
                write!(f, ", once {cue}")?;
            }
            let moment = self.after.map(|moment| match moment {
                Moment::SyncStart => "sync start".into(),
                _ => format!("{moment:?}").to_lowercase(),
            });
            match (moment, self.nth) {
                (Some(moment), Some(nth)) => write!(f, ", just after {nth} {moment}s")?,
                (Some(moment), None) => write!(f, ", just after a {moment}")?,
                (None, Some(nth)) => write!(f, ", just after its next {}", count(nth, "action"))?,
                (None, None) => {}
            }
            self.lasting
                .filter(|_| self.kind.lasts())
                .map_or(Ok(()), |span| write!(f, ", for {span}"))
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.naming(&self.target).fmt(f)
    }
}
