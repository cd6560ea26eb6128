//! Gets out of a local minimum, by looking for the same failure with a few of its operations and
//! new faults and settings.
//!
//! A fault that is timed by a count of writes, or by a narrow window, can make steps necessary that
//! have nothing to do with the bug.

use super::edit::{Part, may_be_a_local_minimum, some_stretch};
use super::trial::{Minimizer, has_time};
use crate::dice::{Dice, Stream};
use crate::executor::Result;
use crate::job::Job;
use crate::plan::Plan;

const RUNS: usize = 400;
const MOST_STARTS: usize = 4;

/// A stretch of the operations of `plan`, and nothing else of it.
fn excerpt(plan: &Plan, dice: &mut Dice) -> Plan {
    let kept = some_stretch(Part::Operations.count(plan), dice);
    Plan {
        phases: (Part::Operations.without(plan, |place| !kept.contains(&place))).phases,
        draws_switches: !plan.switches.is_empty(),
        ..plan.with_the_same_biases(dice.seed())
    }
}

pub(super) fn start_afresh(main: &mut Minimizer) -> Result {
    let (runner, deadline) = (main.runner, main.deadline);
    let (mut dice, mut runs_left) = (Dice::new(main.best.drawn.seed, Stream::Excerpts), RUNS);
    for _ in 0..MOST_STARTS {
        let plan = &main.best.drawn;
        let steps = plan.size().total();
        if !may_be_a_local_minimum(plan) {
            break;
        }
        // Jobs are made ahead of need, so they must not share dice with the next start.
        let mut own = Dice::new(dice.seed(), Stream::Operations);
        let this = &*main;
        let job = move |_| Job {
            redraws_faults: true,
            ..this.job(excerpt(plan, &mut own))
        };
        let jobs = (0..runs_left).take_while(|_| has_time(deadline)).map(job);
        let Some((place, best)) = runner.find(jobs, |run| main.fails_alike(run))? else {
            break;
        };
        runs_left -= place + 1;
        let mut other = main.aside(best);
        other.run()?;
        if has_time(deadline) && other.best.drawn.size().total() < steps {
            main.keep(other.best)?;
        }
    }
    Ok(())
}
