//! Which faults a phase may draw.

use std::time::Duration;

use super::draw::Family;
use super::{Fault, Target};
use crate::dice::Dice;
use crate::{Error, Node, Result, Sim};

/// The kinds of fault to draw from the seed, for a [workload](crate::Workload::faults).
///
/// Each run uses its own subset of the kinds, and its own number of faults. A claim is
/// inconclusive if some kind never lands.
#[derive(Clone, Debug)]
#[must_use = "faults do nothing until a workload is given them"]
pub struct Faults {
    target: Target,
    families: Vec<Family>,
    aims: Vec<Target>,
    at_most_down: Option<usize>,
    at_most_damaged: Option<usize>,
}

macro_rules! families {
    ($($(#[$doc:meta])* $name:ident => $family:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(self) -> Self {
            self.with(Family::$family)
        }
    )*};
}

impl Faults {
    /// No faults yet, for these nodes.
    pub fn on(nodes: impl Into<Target>) -> Self {
        Self {
            target: nodes.into(),
            families: Vec::new(),
            aims: Vec::new(),
            at_most_down: None,
            at_most_damaged: None,
        }
    }

    fn with(mut self, family: Family) -> Self {
        self.families.push(family);
        self
    }

    families! {
        /// Partitions of every shape, among the nodes and between them and the clients.
        partitions => Partition,
        /// [`Fault::power_loss`], on one node or on several at once.
        power_loss => PowerLoss,
        /// [`Fault::kill`].
        kills => Kill,
        /// [`Fault::wipe`].
        wipes => Wipe,
        /// [`Fault::pause`].
        pauses => Pause,
        /// [`Fault::graceful_stop`].
        graceful_stops => GracefulStop,
        /// [`Fault::crash_loop`].
        crash_loops => CrashLoop,
        /// [`Fault::rolling_restart`].
        rolling_restarts => RollingRestart,
        /// [`Fault::clock_ahead`] and [`Fault::clock_behind`], by up to a day.
        clock_jumps => ClockJump,
        /// [`Fault::clock_drift`], by up to a half.
        clock_drift => ClockDrift,
        /// [`Fault::slow_node`].
        slow_nodes => SlowNode,
        /// [`Fault::latency`].
        latency => Latency,
        /// [`Fault::bandwidth`].
        bandwidth => Bandwidth,
        /// [`Fault::packet_loss`].
        packet_loss => PacketLoss,
        /// [`Fault::duplication`].
        duplication => Duplication,
        /// [`Fault::reordering`].
        reordering => Reordering,
        /// [`Fault::corruption`].
        corruption => Corruption,
        /// [`Fault::clog`].
        clogs => Clog,
        /// [`Fault::reset`].
        resets => Reset,
        /// [`Fault::half_open`].
        half_open => HalfOpen,
        /// [`Fault::name_failure`].
        name_failures => NameFailure,
        /// [`Fault::io_errors`].
        io_errors => IoErrors,
        /// [`Fault::full_disk`].
        full_disks => FullDisk,
        /// [`Fault::short_writes`].
        short_writes => ShortWrites,
        /// [`Fault::failed_syncs`].
        failed_syncs => FailedSyncs,
        /// [`Fault::slow_disk`].
        slow_disks => SlowDisk,
        /// [`Fault::bit_rot`].
        bit_rot => BitRot,
        /// [`Fault::misdirected_writes`].
        misdirected_writes => MisdirectedWrites,
    }

    /// [`Fault::version_change`] one of `versions`, which leaves the cluster mixed.
    pub fn version_changes(self, versions: impl IntoIterator<Item: Into<String>>) -> Self {
        self.with(Family::Version(
            versions.into_iter().map(Into::into).collect(),
        ))
    }

    /// A fault that [`Sim::define_fault`] gave that name.
    pub fn custom(self, name: impl Into<String>) -> Self {
        self.with(Family::Custom(name.into()))
    }

    /// Aims about half of the faults at `target`, such as a role or a zone. It can be repeated.
    pub fn aim_at(mut self, target: impl Into<Target>) -> Self {
        self.aims.push(target.into());
        self
    }

    /// Skips a fault that would leave more than `count` of the nodes down or paused at once.
    /// By default all can be.
    pub fn at_most_down(self, count: usize) -> Self {
        Self {
            at_most_down: Some(count),
            ..self
        }
    }

    /// Skips a fault that would make more than `count` nodes lose synced data in one run, by a
    /// wipe, bit rot or misdirected writes. By default a minority can, and at least one.
    pub fn at_most_damaged(self, count: usize) -> Self {
        Self {
            at_most_damaged: Some(count),
            ..self
        }
    }

    fn vet(&self, sim: &Sim, sample: &Fault) -> Result<(), String> {
        let (kind, name) = (&sample.kind, sample.kind.name());
        if kind.takes_down() && self.at_most_down == Some(0) {
            return Err(format!("`at_most_down(0)` allows no {name}"));
        }
        if kind.damages() && self.at_most_damaged == Some(0) {
            return Err(format!("`at_most_damaged(0)` allows no {name}"));
        }
        let mut aims = self.aims.iter().filter(|_| !kind.is_network());
        aims.try_for_each(|aim| sim.vet(&Fault::new(kind.clone(), aim)))?;
        sim.vet(sample)
    }

    /// Checks the settings, and has the evidence ask for each kind.
    pub(crate) fn enable(self, sim: &Sim) -> Result<Enabled> {
        let misuse = |flaw: String| {
            Error::misuse(format!(
                "faults cannot be generated on {}: {flaw}",
                self.target
            ))
        };
        let ids = sim.candidates(&self.target).map_err(misuse)?;
        let nodes: Vec<Node> = ids
            .iter()
            .filter_map(|id| sim.machine(*id))
            .map(|machine| machine.node)
            .collect();
        if nodes.len() < ids.len() {
            return Err(misuse("the test's own node is among them".into()));
        }
        if self.families.is_empty() || self.families.contains(&Family::Version(Vec::new())) {
            return Err(misuse("name at least one kind, such as `.partitions()`, and for a version change one version".into()));
        }
        self.aims
            .iter()
            .try_for_each(|aim| sim.candidates(aim).map(drop))
            .map_err(misuse)?;
        for family in &self.families {
            let samples = match family {
                Family::Version(versions) => versions
                    .iter()
                    .map(|version| Fault::version_change(&self.target, version))
                    .collect(),
                _ => vec![family.draw(
                    &mut Dice::sample(),
                    self.target.clone(),
                    &nodes,
                    Duration::from_secs(1),
                )],
            };
            samples
                .iter()
                .try_for_each(|sample| self.vet(sim, sample))
                .map_err(misuse)?;
            sim.0
                .evidence
                .borrow_mut()
                .landed
                .entry(samples[0].kind.name().into())
                .or_default();
        }
        Ok(Enabled {
            at_most_down: self.at_most_down.unwrap_or(usize::MAX),
            at_most_damaged: self
                .at_most_damaged
                .unwrap_or(((nodes.len() - 1) / 2).max(1)),
            nodes,
            families: self.families,
            aims: self.aims,
        })
    }
}

pub(crate) struct Enabled {
    pub(super) nodes: Vec<Node>,
    pub(super) families: Vec<Family>,
    pub(super) aims: Vec<Target>,
    pub(super) at_most_down: usize,
    pub(super) at_most_damaged: usize,
}
