//! Simulated CPU work: first come, first served, on a node's cores.
//!
//! Running code takes no simulated time. Only work that is declared here does.

use std::num::NonZeroUsize;
use std::time::Duration;

use crate::{FaultId, Kernel, NodeId, Time};

const DEFAULT_CORES: usize = 2;

pub(crate) struct Cpu {
    cores: usize,
    /// When each core that has had work is free again.
    free_at: Vec<Time>,
    slowdowns: Vec<(FaultId, u32)>,
}

impl Default for Cpu {
    fn default() -> Self {
        Self {
            cores: DEFAULT_CORES,
            free_at: Vec::new(),
            slowdowns: Vec::new(),
        }
    }
}

impl Cpu {
    pub(crate) fn drop_work(&mut self) {
        self.free_at.clear();
    }
}

impl Kernel {
    fn cpu(&mut self, node: NodeId) -> &mut Cpu {
        self.world.node_mut(node).cpu.get_or_insert_default()
    }

    /// How many cores `node` has.
    pub fn cores(&self, node: NodeId) -> usize {
        let cpu = self.world.node(node).cpu.as_ref();
        cpu.map_or(DEFAULT_CORES, |cpu| cpu.cores)
    }

    /// Gives `node` that many cores.
    pub fn set_cores(&mut self, node: NodeId, cores: NonZeroUsize) {
        self.cpu(node).cores = cores.get();
    }

    /// Queues `work` on the first free core of `node`, and says when it will be done.
    pub fn queue_work(&mut self, node: NodeId, mut work: Duration) -> Time {
        let now = self.world.now;
        let cpu = self.world.nodes[node.index()].cpu.get_or_insert_default();
        for (fault, factor) in &cpu.slowdowns {
            work = work.saturating_mul(*factor);
            self.world.faults.land(*fault);
        }
        cpu.free_at.resize(cpu.cores, Time::START);
        let core = cpu
            .free_at
            .iter_mut()
            .min()
            .expect("a node has at least one core");
        *core = now.max(*core) + work;
        *core
    }

    /// Makes work on `node` take `factor` times as long.
    pub fn slow_cpu(&mut self, fault: FaultId, node: NodeId, factor: u32) {
        self.cpu(node).slowdowns.push((fault, factor));
    }

    /// Ends a slowdown.
    pub fn mend_cpu(&mut self, fault: FaultId, node: NodeId) {
        self.cpu(node)
            .slowdowns
            .retain(|(cause, _)| *cause != fault);
    }
}
