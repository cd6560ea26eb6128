//! Makes a failure small by editing its causes: operations, faults, settings and values.
//!
//! Schedules are not edited. An edit moves them anyway, so each is tried under a few. Removal is
//! the complement half of Zeller and Hildebrandt's delta debugging.

use std::ops::{ControlFlow, Range};
use std::time::Instant;

use super::runner::Runner;
use crate::plan::{Operation, Plan};
use crate::run::Job;
use crate::run::report::RunReport;

/// How many schedules each edit gets, round by round. Cheap rounds leave less for the dear ones.
const SCHEDULES: [u64; 3] = [1, 4, 16];
/// Enough to bisect a few 64-bit numbers.
const MAX_SHRINK_STEPS: usize = 200;

struct Minimizer<'a> {
    runner: &'a Runner<'a>,
    name: &'a str,
    place: Option<String>,
    best: RunReport,
    deadline: Option<Instant>,
}

/// The smallest run found that fails as `first` does, with the violation called `name`.
pub(super) fn minimize(runner: &Runner, first: &RunReport, name: &str) -> RunReport {
    let place = first
        .failure
        .as_ref()
        .and_then(|failure| failure.place.clone());
    let deadline = Instant::now().checked_add(runner.claim.minimize_for);
    let mut minimizer = Minimizer {
        runner,
        name,
        place,
        best: first.clone(),
        deadline,
    };
    for schedules in SCHEDULES {
        while minimizer.remove(Part::Faults, schedules)
            | minimizer.remove(Part::Operations, schedules)
        {}
        minimizer.reset_settings(schedules);
        minimizer.shrink_values();
    }
    minimizer.best
}

#[derive(Clone, Copy)]
enum Part {
    Operations,
    Faults,
}

impl Part {
    fn count(self, plan: &Plan) -> usize {
        match self {
            Self::Operations => plan.operations().count(),
            Self::Faults => plan.faults().count(),
        }
    }

    fn without(self, plan: &Plan, removed: Range<usize>) -> Plan {
        let (mut plan, mut places) = (plan.clone(), 0..);
        let mut keep = || places.next().is_some_and(|place| !removed.contains(&place));
        for phase in &mut plan.phases {
            match self {
                Self::Operations => phase.operations.retain(|_| keep()),
                Self::Faults => phase.faults.retain(|_| keep()),
            }
        }
        plan
    }
}

fn operation(plan: &mut Plan, place: usize) -> Option<&mut Operation> {
    plan.phases
        .iter_mut()
        .flat_map(|phase| &mut phase.operations)
        .nth(place)
}

fn has_time(deadline: Option<Instant>) -> bool {
    deadline.is_none_or(|deadline| Instant::now() < deadline)
}

impl Minimizer<'_> {
    fn fails_alike(&self, report: &RunReport) -> bool {
        report
            .failure
            .as_ref()
            .is_some_and(|failure| failure.is(self.name) && failure.place == self.place)
    }

    /// Keeps the first edit that still fails, and gives its place among them.
    fn keep_first(
        &mut self,
        edits: impl Iterator<Item = Plan> + Send,
        schedules: u64,
    ) -> Option<usize> {
        let (runner, deadline, mut tried) = (self.runner, self.deadline, 0);
        let jobs = edits
            .flat_map(|plan| (0..schedules).map(move |nth| runner.quiet(plan.rescheduled(nth))));
        self.best = runner.each(jobs.take_while(|_| has_time(deadline)), |job, report| {
            tried += 1;
            // A failure that comes in a later workload would bring that one's unpinned draws.
            let no_larger = report.drawn.phases.len() <= job.plan.phases.len();
            if no_larger && self.fails_alike(&report) {
                ControlFlow::Break(report)
            } else {
                ControlFlow::Continue(())
            }
        })?;
        Some((tried - 1) / schedules as usize)
    }

    /// Removes ever shorter stretches, last first, and says whether any went.
    fn remove(&mut self, part: Part, schedules: u64) -> bool {
        let before = part.count(&self.best.drawn);
        let mut stretch = before;
        while stretch > 0 {
            let mut end = part.count(&self.best.drawn);
            while end > 0 {
                let plan = self.best.drawn.clone();
                let ends = (1..=end).rev().step_by(stretch);
                let edits = ends.map(|end| part.without(&plan, end.saturating_sub(stretch)..end));
                let Some(kept) = self.keep_first(edits, schedules) else {
                    break;
                };
                end = end
                    .saturating_sub((kept + 1) * stretch)
                    .min(part.count(&self.best.drawn));
            }
            stretch /= 2;
        }
        part.count(&self.best.drawn) < before
    }

    fn reset_settings(&mut self, schedules: u64) {
        for name in self.best.drawn.settings.clone().into_keys() {
            let mut plan = self.best.drawn.clone();
            plan.settings.insert(name, None);
            self.keep_first([plan].into_iter(), schedules);
        }
    }

    fn shrink_values(&mut self) {
        for place in 0..self.best.drawn.operations().count() {
            self.shrink_value(place);
        }
    }

    /// Follows proptest's protocol: simplify while it fails, and complicate while it does not.
    fn shrink_value(&mut self, place: usize) -> Option<()> {
        let mut shrinks = self.best.drawn.operations().nth(place)?.shrinks.clone() + "s";
        while shrinks.len() <= MAX_SHRINK_STEPS && has_time(self.deadline) {
            let mut plan = self.best.drawn.clone();
            let edited = operation(&mut plan, place)?;
            (edited.value, edited.shrinks) = (None, shrinks.clone());
            let report = self.runner.one(&Job {
                wants_plan: true,
                ..self.runner.quiet(plan)
            });
            // The run reports the steps that its value tree could take.
            if report
                .drawn
                .operations()
                .nth(place)
                .filter(|drawn| drawn.value.is_some())?
                .shrinks
                != shrinks
            {
                break;
            }
            let kept = self.fails_alike(&report)
                && report.drawn.phases.len() <= self.best.drawn.phases.len();
            shrinks.push(if kept { 's' } else { 'c' });
            if kept {
                self.best = report;
            }
        }
        None
    }
}
