//! Which faults a phase may draw.

use std::time::Duration;

use seedbed_engine::dice::Dice;
use seedbed_engine::evidence::entry;
use seedbed_engine::plan::Fault as Planned;
use seedbed_kernel::with;

use super::by_hand::Fault;
use super::draw::Family;
use super::enabled::Enabled;
use super::injector::Injector;
use super::quorum;
use super::vet::vet;
use crate::error::Result;
use crate::kernel::now;
use crate::node::handle::Node;
use crate::node::target::Target;

const MOST_INTENSITY: f64 = 16.0;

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
    intensity: f64,
    heals_only_a_quorum: bool,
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
            intensity: 1.0,
            heals_only_a_quorum: false,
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

    /// A fault that [`Sim::define_fault`](crate::Sim::define_fault) gave that name.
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

    /// Draws `factor` times as many faults, from 0.01 to 16. At the default of 1, a run has 8 to 63
    /// in ten seconds. Lower it for a system that takes seconds to recover from each.
    pub fn intensity(self, factor: f64) -> Self {
        Self {
            intensity: factor,
            ..self
        }
    }

    /// When the workload ends, leaves a drawn minority of the nodes broken by one of these kinds of
    /// fault, and has the rest serve. Only then is everything healed.
    ///
    /// It needs three or more nodes, and clients that can reach any of them.
    pub fn heal_only_a_quorum(self) -> Self {
        Self {
            heals_only_a_quorum: true,
            ..self
        }
    }

    /// Checks the settings, and has the evidence ask for each kind.
    pub(crate) fn enable(self, injector: &Injector) -> Result<Enabled> {
        let (journal, target) = (&injector.nodes.journal, &self.target);
        let misuse = |why| journal.misuse(format!("faults cannot be generated on {target}: {why}"));
        let nodes = self.nodes(injector).map_err(misuse)?;
        for sample in self.samples(&nodes) {
            self.vet(injector, &sample).map_err(misuse)?;
            entry(&mut journal.evidence().landed, sample.kind.name());
        }
        // Whatever the plan, so that taking a fault out of it changes nothing else.
        with(|kernel| nodes.iter().for_each(|node| kernel.learn_moments(node.id)));
        Ok(Enabled {
            since: now(),
            at_most_down: self.at_most_down.unwrap_or(usize::MAX),
            at_most_damaged: self
                .at_most_damaged
                .unwrap_or(((nodes.len() - 1) / 2).max(1)),
            percent: (self.intensity * 100.0).round() as u64,
            heals_only_a_quorum: self.heals_only_a_quorum,
            nodes,
            families: self.families,
            aims: self.aims.into_iter().map(|aim| aim.0).collect(),
        })
    }

    fn nodes(
        &self,
        Injector {
            names, nodes: all, ..
        }: &Injector,
    ) -> Result<Vec<Node>, String> {
        let ids = names.candidates(all, &self.target.0)?;
        let nodes = ids.iter().map(|id| Some(all.get(*id)?.node));
        let nodes: Vec<Node> = nodes
            .collect::<Option<_>>()
            .ok_or("the test's own node is among them")?;
        for aim in &self.aims {
            names.candidates(all, &aim.0)?;
        }
        let needs_quorum = self.heals_only_a_quorum;
        Err(
            if self.families.is_empty() || self.families.contains(&Family::Version(Vec::new())) {
                "name at least one kind, such as `.partitions()`, and for a version change one version".into()
            } else if !(0.01..=MOST_INTENSITY).contains(&self.intensity) {
                format!(
                    "an intensity is from 0.01 to {MOST_INTENSITY}, not {}",
                    self.intensity
                )
            } else if needs_quorum && nodes.len() < 3 {
                "`heal_only_a_quorum` needs at least 3 nodes".into()
            } else if needs_quorum && quorum::lasting(&self.families, &nodes).is_empty() {
                "`heal_only_a_quorum` needs a kind that can be left in force, such as `.partitions()`".into()
            } else {
                return Ok(nodes);
            },
        )
    }

    /// One fault of each kind, and of each version.
    fn samples(&self, nodes: &[Node]) -> Vec<Planned> {
        let of = |family: &Family| match family {
            Family::Version(versions) => {
                let change = |version| Fault::version_change(&self.target, version).planned;
                versions.iter().map(change).collect()
            }
            _ => {
                let (target, duration) = (self.target.0.clone(), Duration::from_secs(1));
                vec![family.draw(&mut Dice::sample(), target, nodes, duration)]
            }
        };
        self.families.iter().flat_map(of).collect()
    }

    fn vet(&self, injector: &Injector, sample: &Planned) -> Result<(), String> {
        let (kind, name) = (&sample.kind, sample.kind.name());
        if kind.takes_down() && self.at_most_down == Some(0) {
            return Err(format!("`at_most_down(0)` allows no {name}"));
        }
        if kind.damages() && self.at_most_damaged == Some(0) {
            return Err(format!("`at_most_damaged(0)` allows no {name}"));
        }
        for aim in self.aims.iter().filter(|_| !kind.is_network()) {
            vet(injector, &Planned::new(kind.clone(), aim.0.clone()))?;
        }
        vet(injector, sample)
    }
}
