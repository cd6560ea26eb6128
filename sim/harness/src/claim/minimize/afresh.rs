//! Gets out of a local minimum, by looking for the same failure with a few of its operations and
//! new faults and settings.
//!
//! A fault that is timed by a count of writes, or by a narrow window, can make steps necessary that
//! have nothing to do with the bug.

use std::ops::ControlFlow;

use super::edit::Part;
use super::{Minimizer, has_time};
use crate::dice::{Dice, Stream};
use crate::plan::Plan;
use crate::run::Job;

/// A failure with so few steps is not worth the runs.
const FEW_STEPS: usize = 4;
const RUNS: usize = 400;
const MOST_STARTS: usize = 4;

fn steps(plan: &Plan) -> usize {
    Part::ALL.iter().map(|part| part.count(plan)).sum()
}

/// A stretch of the operations of `plan`, and nothing else of it.
fn excerpt(plan: &Plan, dice: &mut Dice) -> Plan {
    let count = Part::Operations.count(plan) as u64;
    let length = dice.scaled(1, count).min(count);
    let first = dice.below(count - length + 1) as usize;
    let kept = first..first + length as usize;
    let Plan {
        phases, uniform, ..
    } = Part::Operations.without(plan, |place| !kept.contains(&place));
    Plan {
        phases,
        uniform,
        ..Plan::seeded(dice.seed())
    }
}

impl Minimizer<'_> {
    pub(super) fn start_afresh(&mut self) {
        let (runner, deadline) = (self.runner, self.deadline);
        let (mut dice, mut runs_left) = (Dice::new(self.best.drawn.seed, Stream::Excerpts), RUNS);
        for _ in 0..MOST_STARTS {
            let plan = &self.best.drawn;
            if steps(plan) <= FEW_STEPS || plan.case.is_some() {
                return;
            }
            // Jobs are made ahead of need, so they must not share dice with the next start.
            let mut own = Dice::new(dice.seed(), Stream::Operations);
            let job = move |_| Job {
                redraws_faults: true,
                ..runner.quiet(excerpt(plan, &mut own))
            };
            let jobs = (0..runs_left).take_while(|_| has_time(deadline)).map(job);
            let found = runner.each(jobs, |_, report| {
                runs_left -= 1;
                if self.fails_alike(&report) {
                    ControlFlow::Break(report)
                } else {
                    ControlFlow::Continue(())
                }
            });
            let Some(best) = found else {
                return;
            };
            let mut other = Minimizer {
                runner,
                name: self.name,
                best,
                deadline,
                on_better: None,
                last_shown: self.last_shown,
            };
            other.run();
            if has_time(deadline) && steps(&other.best.drawn) < steps(&self.best.drawn) {
                let smaller = other.best;
                self.keep(smaller);
            }
        }
    }
}
