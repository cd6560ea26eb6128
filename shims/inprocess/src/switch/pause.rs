//! A thread that spins gives way, for longer each time, as it may wait for one that is held.
//!
//! Most spin loops have a `pause`. Many of those give up by themselves and block, so a site that
//! has never needed help is let go.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use super::breakpoint::disarm_site;
use super::running::{hold, note_activity};
use crate::aside::on_side_heap;
use crate::coroutine::{Spin, Thread};
use crate::fatal::{Fatal, end_run};
use crate::globals::unswapped;
use crate::limits::LIMITS;
use crate::state::ISOLATION;

/// More pauses in a row than the usual locks and channels make before they yield.
const LONG_SPIN: u32 = 160;
/// Enough for a site that has had a long spin.
const SHORT_SPIN: u32 = 4;
const PASSES_ON_TRIAL: u32 = 2 * LONG_SPIN;
/// So many times, giving way takes no time.
const FREE_ROUNDS: u32 = 8;
const LONGEST_ROUND: Duration = Duration::from_millis(1);

unswapped! {
    /// The passes of each site so far, or `None` once it has had a long spin.
    static PASSES: RefCell<BTreeMap<u32, Option<u32>>> = RefCell::new(BTreeMap::new());
}

pub(super) fn pass(thread: &Thread, site: u32) {
    note_activity();
    let mut spin = thread.spin.get();
    spin.pauses += 1;
    let is_stuck = on_side_heap(|| {
        let mut sites = PASSES.borrow_mut();
        let passes = sites.entry(site).or_insert(Some(0));
        let is_stuck = spin.pauses >= passes.map_or(SHORT_SPIN, |_| LONG_SPIN);
        *passes = passes.filter(|_| !is_stuck).map(|passes| passes + 1);
        if *passes == Some(PASSES_ON_TRIAL) {
            disarm_site(site);
        }
        is_stuck
    });
    thread.spin.set(spin);
    if is_stuck {
        give_way(thread);
    }
}

/// Ends the run if `thread` has spun for as much simulated time as a step may take of the CPU's.
pub(super) fn give_way(thread: &Thread) {
    let (Spin { rounds, waited, .. }, limit) = (thread.spin.get(), LIMITS.get().cpu);
    if waited >= limit {
        end_run(Fatal::Stuck(limit));
    }
    let span = rounds
        .checked_sub(FREE_ROUNDS)
        .map_or(Duration::ZERO, |paid| {
            LONGEST_ROUND.min(Duration::from_micros(1 << (paid / 2).min(16)))
        });
    let spin = |is_giving_way| Spin {
        pauses: 0,
        rounds: rounds.saturating_add(1),
        waited: waited + span,
        is_giving_way,
    };
    thread.spin.set(spin(true));
    hold(thread, span);
    thread.spin.set(spin(false));
}

/// Whether some thread is in a spin loop that has not ended.
pub fn has_spinner() -> bool {
    ISOLATION.get().is_some_and(|state| {
        let threads = state.threads.borrow();
        threads.values().any(|it| it.spin.get().is_giving_way) || state.system.has_spinner()
    })
}
