//! Makes the values of operations small.

use super::edit::Part;
use super::trial::{Minimizer, causes, has_time};
use crate::executor::Result;
use crate::job::Job;
use crate::plan::Plan;

/// Enough to bisect some 64-bit numbers.
const MOST_SHRINKS: usize = 1_000;
/// How often in a row a value may turn out too simple.
const MOST_COMPLICATIONS: usize = 64;
/// How many times one value is made simpler, each time by one step or many.
const MOST_KEPT: usize = 100;
const SCHEDULES_TO_NUMBER: u64 = 16;

/// Has the run generate the value at `place` again, after these further steps of its value tree.
fn shrunk(plan: &Plan, place: usize, steps: &str) -> Plan {
    let mut plan = plan.clone();
    if let Some(operation) = plan.operations_mut().nth(place) {
        operation.value = None;
        operation.shrinks += steps;
    }
    plan
}

impl Minimizer<'_> {
    pub(super) fn shrink_values(&mut self) -> Result {
        (0..Part::Operations.count(&self.best.drawn)).try_for_each(|place| self.shrink_value(place))
    }

    /// Follows proptest's protocol: simplify while it fails, and complicate while it does not. The
    /// candidates are those that would follow if each held, after one that leaps ahead.
    fn shrink_value(&mut self, place: usize) -> Result {
        let shrinks_of = |plan: &Plan| Some(plan.operations().nth(place)?.shrinks.clone());
        let mut leap = MOST_SHRINKS;
        for _ in 0..MOST_KEPT {
            let (this, plan) = (&*self, &self.best.drawn);
            let Some(taken) = shrinks_of(plan).filter(|taken| taken.len() < MOST_SHRINKS) else {
                break;
            };
            let leaps = (leap > 1).then(|| "s".repeat(leap));
            let steps = (0..=MOST_COMPLICATIONS).map(|back| format!("s{}", "c".repeat(back)));
            let steps = Vec::from_iter(leaps.into_iter().chain(steps));
            let jobs = steps.iter().take_while(|_| has_time(this.deadline));
            let jobs = jobs.map(|steps| Job {
                wants_plan: true,
                ..this.job(shrunk(plan, place, steps))
            });
            let (mut asked, mut is_spent) = (steps.iter(), false);
            let found = this.runner.find(jobs, |run| {
                // The run reports the steps that its value tree could take.
                let drawn = run.drawn.operations().nth(place);
                let drawn = drawn.filter(|drawn| drawn.value.is_some());
                let took = drawn.map_or(0, |it| it.shrinks.len().saturating_sub(taken.len()));
                let steps = asked.next().map_or("", String::as_str);
                is_spent = took == 0 || steps.ends_with('c') && took < steps.len();
                is_spent || this.fails_alike(run)
            })?;
            let Some((kept, run)) = found.filter(|_| !is_spent) else {
                break;
            };
            let took = shrinks_of(&run.drawn).map_or(0, |now| now.len() - taken.len());
            self.keep(run)?;
            if took < steps[kept].len() {
                break;
            }
            leap = if kept == 0 { leap * 4 } else { 1 }.min(MOST_SHRINKS);
        }
        Ok(())
    }

    /// Values that must be unique never shrink, but they can be 1, 2, 3. One run is worth that even
    /// when the time is up.
    pub(super) fn number_unique_values(&mut self) -> Result {
        let mut plan = self.best.drawn.clone();
        if plan.operations().next().is_none() || plan.case.is_some() {
            return Ok(());
        }
        plan.operations_mut().for_each(|one| one.value = None);
        let (this, before) = (&*self, causes(&self.best.drawn));
        let schedules =
            (0..SCHEDULES_TO_NUMBER).take_while(|nth| *nth == 0 || has_time(this.deadline));
        let jobs = schedules.map(|nth| Job {
            numbers_unique_values: true,
            ..this.job(plan.rescheduled(nth))
        });
        let is_whole = |plan: &Plan| plan.operations().all(|one| one.value.is_some());
        match this.runner.find(jobs, |run| this.fails_alike(run))? {
            Some((_, run)) if is_whole(&run.drawn) && causes(&run.drawn) != before => {
                self.keep(run)
            }
            _ => Ok(()),
        }
    }
}
