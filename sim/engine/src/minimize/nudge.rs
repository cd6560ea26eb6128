//! Removes steps that only bring a fault to the right moment, by moving the faults that remain.

use std::collections::BTreeMap;

use super::edit::{FEW_TO_READ, Part, may_be_a_local_minimum, some_stretch};
use super::trial::{Minimizer, has_time};
use crate::dice::{Dice, Stream};
use crate::executor::Result;
use crate::job::Job;
use crate::plan::Plan;
use crate::search::around::{Style, variation};

const RUNS: usize = 400;

/// Less a stretch of its operations, or of its faults.
fn thinned(plan: &Plan, dice: &mut Dice) -> Plan {
    let [operations, faults] = [Part::Operations, Part::Faults].map(|it| it.count(plan) as u64);
    let (part, count) = match dice.below(operations + faults) < operations {
        true => (Part::Operations, operations),
        false => (Part::Faults, faults),
    };
    part.without_stretch(plan, some_stretch(count as usize, dice))
}

impl Minimizer<'_> {
    pub(super) fn remove_while_moving_faults(&mut self) -> Result {
        let mut runs_left = RUNS;
        loop {
            let (this, plan) = (&*self, &self.best.drawn);
            // Switches are timed too finely to move.
            let can_move = Part::Faults.count(plan) > 0 && plan.switches.is_empty();
            if !can_move || !may_be_a_local_minimum(plan) || plan.size().total() > FEW_TO_READ {
                return Ok(());
            }
            let job = |nth| {
                let plan = thinned(plan, &mut Dice::new(nth, Stream::Excerpts));
                Job {
                    limits: this.limits,
                    ..variation(this.runner.claim, &plan, &BTreeMap::new(), nth)
                }
            };
            let shifted = (1..).filter(|nth| Style::of(*nth) == Style::Shifted);
            let jobs = shifted.skip(RUNS - runs_left).take(runs_left).map(job);
            let jobs = jobs.take_while(|_| has_time(this.deadline));
            let Some((place, smaller)) = this.runner.find(jobs, |run| this.fails_alike(run))?
            else {
                return Ok(());
            };
            runs_left -= place + 1;
            let mut other = self.aside(smaller);
            other.run()?;
            if has_time(self.deadline) {
                self.keep(other.best)?;
            }
        }
    }
}
