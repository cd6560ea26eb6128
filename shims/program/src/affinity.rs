//! Keeps the run and its guests on one core. They take turns anyway, and waking a process on
//! another core costs several times as much as switching to it.

use std::cell::Cell;

use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::tracee::Tracee;

/// After so many stops the run is let go once, so that Linux can move it to an idle core.
const STOPS_BETWEEN_MOVES: u32 = 1024;

/// A host that refuses any of this is only slower.
pub(crate) struct Affinity {
    allowed: Option<CpuSet>,
    core: Cell<Option<usize>>,
    stops: Cell<u32>,
}

fn pin(process: Option<Pid>, core: usize) {
    let mut only = CpuSet::new();
    only.set(core);
    let _slower = sched_setaffinity(process, &only);
}

impl Affinity {
    pub(crate) fn new() -> Self {
        Self {
            allowed: sched_getaffinity(None).ok(),
            core: Cell::new(None),
            stops: Cell::new(0),
        }
    }

    pub(crate) fn before_resuming(&self, tracee: &Tracee) {
        let Some(allowed) = &self.allowed else {
            return;
        };
        let core = self.core.get().unwrap_or_else(|| {
            let core = sched_getcpu();
            pin(None, core);
            core
        });
        if tracee.core.replace(Some(core)) != Some(core) {
            pin(Pid::from_raw(tracee.id()), core);
        }
        self.stops.update(|stops| (stops + 1) % STOPS_BETWEEN_MOVES);
        let may_move = self.stops.get() == 0 && sched_setaffinity(None, allowed).is_ok();
        self.core.set((!may_move).then_some(core));
    }
}
