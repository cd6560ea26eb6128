//! The tally of what each injected fault touched.

use crate::world::World;
use crate::{Kernel, NodeId, Purpose, Ratio};

/// A fault with more hits than this is best described by its rate.
const MOST_HITS_KEPT: usize = 64;

/// One injected fault. The model that carries it out counts each thing that it touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FaultId(u32);

#[derive(Default)]
struct Tally {
    landings: u64,
    /// For a fault with a rate: how often it could have struck, and which of those times it did.
    trials: u64,
    hits: Vec<u64>,
    only: Option<Vec<u64>>,
}

#[derive(Default)]
pub(crate) struct Landings(Vec<Tally>);

impl Landings {
    /// Notes that `fault` touched something: a packet, a write, a live task.
    #[inline]
    pub(crate) fn land(&mut self, fault: FaultId) {
        self.0[fault.0 as usize].landings += 1;
    }
}

impl World {
    /// Whether `fault`, which has that `rate`, strikes this time.
    pub(crate) fn hits(
        &mut self,
        fault: FaultId,
        owner: NodeId,
        purpose: Purpose,
        rate: Ratio,
    ) -> bool {
        let drawn = self.chance(owner, purpose, rate);
        let tally = &mut self.faults.0[fault.0 as usize];
        tally.trials += 1;
        let hits = tally
            .only
            .as_ref()
            .map_or(drawn, |only| only.contains(&tally.trials));
        if hits && tally.hits.len() <= MOST_HITS_KEPT {
            tally.hits.push(tally.trials);
        }
        hits
    }
}

impl Kernel {
    /// A name for a fault that is about to be injected.
    pub fn new_fault(&mut self) -> FaultId {
        let tallies = &mut self.world.faults.0;
        tallies.push(Tally::default());
        FaultId(tallies.len() as u32 - 1)
    }

    /// Notes that `fault` touched something.
    pub fn land(&mut self, fault: FaultId) {
        self.world.faults.land(fault);
    }

    /// How many things `fault` has touched.
    pub fn landings(&self, fault: FaultId) -> u64 {
        self.world.faults.0[fault.0 as usize].landings
    }

    /// Which of its chances, counted from 1, a fault with a rate took. Empty if they were many.
    pub fn hits(&self, fault: FaultId) -> &[u64] {
        let hits = &self.world.faults.0[fault.0 as usize].hits;
        if hits.len() > MOST_HITS_KEPT {
            &[]
        } else {
            hits
        }
    }

    /// Has a fault with a rate take exactly those chances.
    pub fn pin_hits(&mut self, fault: FaultId, only: Option<Vec<u64>>) {
        self.world.faults.0[fault.0 as usize].only = only;
    }
}
