//! The tally of what each injected fault touched.

use crate::Kernel;

/// One injected fault. The model that carries it out counts each thing that it touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FaultId(u32);

#[derive(Default)]
pub(crate) struct Landings(Vec<u64>);

impl Landings {
    /// Notes that `fault` touched something: a packet, a write, a live task.
    #[inline]
    pub(crate) fn land(&mut self, fault: FaultId) {
        self.0[fault.0 as usize] += 1;
    }
}

impl Kernel {
    /// A name for a fault that is about to be injected.
    pub fn new_fault(&mut self) -> FaultId {
        let landings = &mut self.world.faults.0;
        landings.push(0);
        FaultId(landings.len() as u32 - 1)
    }

    /// Notes that `fault` touched something.
    pub fn land(&mut self, fault: FaultId) {
        self.world.faults.land(fault);
    }

    /// How many things `fault` has touched.
    pub fn landings(&self, fault: FaultId) -> u64 {
        self.world.faults.0[fault.0 as usize]
    }
}
