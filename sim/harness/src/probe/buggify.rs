//! When a `buggify!` site fires.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use seedbed_kernel::{Cost, NodeId, Purpose, Ratio, with};

use crate::Sim;
use crate::platform::aside;

/// A run gives each site one of these chances, as one time in so many. With 0 it is off.
const ODDS: [u32; 8] = [0, 0, 0, 0, 64, 16, 4, 2];
const UNIFORM_ODDS: u32 = 16;

#[derive(Default)]
pub(super) struct Sites {
    /// Each site's chance, and how often it has been asked.
    asked: RefCell<BTreeMap<&'static str, (Ratio, u64)>>,
    calms: Cell<u32>,
}

/// No site fires while this is held.
pub(crate) struct Calm<'a>(&'a Sites);

impl Drop for Calm<'_> {
    fn drop(&mut self) {
        self.0.calms.update(|calms| calms - 1);
    }
}

impl Sim {
    pub(crate) fn calm(&self) -> Calm<'_> {
        let sites = &self.0.probes.buggify;
        sites.calms.update(|calms| calms + 1);
        Calm(sites)
    }

    pub(super) fn buggify(&self, name: &'static str) -> bool {
        let (sites, plan) = (&self.0.probes.buggify, &self.0.job.plan);
        if sites.calms.get() > 0 {
            return false;
        }
        let purpose = Purpose::named(name);
        let draw_chance = || {
            let drawn = with(|kernel| kernel.choose(NodeId::TEST, purpose, ODDS.len() as u64));
            let odds = if plan.uniform {
                UNIFORM_ODDS
            } else {
                ODDS[drawn as usize]
            };
            (Ratio::new(1, odds).unwrap_or(Ratio::NEVER), 0)
        };
        let (chance, nth) = {
            let mut asked = sites.asked.borrow_mut();
            let site = asked.entry(name).or_insert_with(draw_chance);
            site.1 += 1;
            *site
        };
        let drawn = with(|kernel| kernel.chance(NodeId::TEST, purpose, chance));
        let is_fresh = self.0.job.fresh_from.is_some() && self.has_passed_last_branch();
        let fires = match (
            with(|kernel| kernel.scripted(2, Cost::Fault)),
            &plan.buggified,
        ) {
            (Some(answer), _) => answer == 1,
            (None, Some(_)) if is_fresh => drawn,
            (None, Some(pinned)) => pinned.get(name).is_some_and(|times| times.contains(&nth)),
            (None, None) => drawn,
        };
        if plan.case.is_none() {
            aside(|| {
                let drawn = &mut *self.0.drawn.borrow_mut();
                let fired = drawn.buggified.get_or_insert_default();
                if fires {
                    fired.entry(name.into()).or_default().insert(nth);
                }
            });
        }
        if fires {
            self.0.evidence.borrow_mut().note_landing("buggify");
            let node = with(|kernel| kernel.name(kernel.current_node()).clone());
            self.note_step(format_args!("buggify {name:?} on {node}"));
        }
        fires
    }
}
