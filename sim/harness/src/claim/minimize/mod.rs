//! Makes a failure small by editing its causes: operations, faults, settings and values.
//!
//! Schedules are not edited. An edit moves them anyway, so each is tried under a few. Removal is
//! the complement half of Zeller and Hildebrandt's delta debugging.

mod afresh;
mod edit;

use std::io::Write;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::explain;
use super::runner::Runner;
use crate::plan::Plan;
use crate::run::Job;
use crate::run::report::RunReport;
use edit::{Edits, Part};

/// How many schedules each edit gets, round by round. Cheap rounds leave less for the dear ones.
const SCHEDULES: [u64; 3] = [1, 4, 16];
const MOST_SCHEDULES: u64 = 256;
/// Edits that only tidy up get fewer.
const SCHEDULES_TO_TIDY: u64 = 2;
/// Enough to bisect a few 64-bit numbers.
const MAX_SHRINK_STEPS: usize = 200;
const PROGRESS_EVERY: Duration = Duration::from_secs(3);

pub(crate) struct Minimized {
    pub(crate) best: RunReport,
    /// Whether it ended because no single step could go, and not for lack of time.
    pub(crate) is_finished: bool,
}

struct Minimizer<'a> {
    runner: &'a Runner<'a>,
    name: &'a str,
    best: RunReport,
    deadline: Option<Instant>,
    /// `None` while another failure is being tried, which may turn out larger.
    on_better: Option<&'a mut dyn FnMut(&RunReport)>,
    last_shown: Instant,
}

/// The smallest run found that fails as `first` does, with the violation called `name`.
/// `on_better` is given `first` and each improvement.
pub(crate) fn minimize(
    runner: &Runner,
    first: &RunReport,
    name: &str,
    on_better: &mut dyn FnMut(&RunReport),
) -> Minimized {
    on_better(first);
    let now = Instant::now();
    let deadline = now.checked_add(runner.claim.minimize_for);
    let mut minimizer = Minimizer {
        runner,
        name,
        best: first.clone(),
        deadline,
        on_better: Some(on_better),
        last_shown: now,
    };
    minimizer.run();
    let is_finished = has_time(deadline);
    minimizer.start_afresh();
    Minimized {
        best: minimizer.best,
        is_finished,
    }
}

fn has_time(deadline: Option<Instant>) -> bool {
    deadline.is_none_or(|deadline| Instant::now() < deadline)
}

/// What a plan pins, apart from its schedule.
fn causes(plan: &Plan) -> String {
    let causes = (
        &plan.phases,
        &plan.settings,
        &plan.buggified,
        plan.branches.len(),
    );
    serde_json::to_string(&causes).expect("a plan is plain data")
}

impl Minimizer<'_> {
    fn run(&mut self) {
        self.apply(edit::only_landed_faults, 1);
        for schedules in SCHEDULES {
            self.remove_all(schedules);
            self.apply(edit::no_branches, schedules);
            self.apply(edit::ordinary_settings, schedules);
        }
        loop {
            let before = causes(&self.best.drawn);
            for edits in [
                edit::plainer_faults,
                edit::fewer_clients,
                edit::shorter_pauses,
            ] {
                self.apply(edits, SCHEDULES_TO_TIDY);
            }
            for place in 0..Part::Operations.count(&self.best.drawn) {
                self.shrink_value(place);
            }
            // A plainer plan may need fewer steps.
            let is_plainer = causes(&self.best.drawn) != before;
            if !(is_plainer && self.remove_all(SCHEDULES[2]) || self.remove_if_fragile()) {
                return;
            }
        }
    }

    /// A failure that few schedules show needs many tries before a step can be called necessary.
    fn remove_if_fragile(&mut self) -> bool {
        let (runner, deadline, plan) = (self.runner, self.deadline, &self.best.drawn);
        let others = (1..=SCHEDULES[2]).map(|nth| runner.quiet(plan.rescheduled(nth)));
        let mut failed = 0;
        runner.each(others.take_while(|_| has_time(deadline)), |_, report| {
            failed += u64::from(self.fails_alike(&report));
            ControlFlow::<()>::Continue(())
        });
        let schedules = MOST_SCHEDULES / (1 + failed).pow(2);
        schedules > SCHEDULES[2] && self.remove_all(schedules)
    }

    fn fails_alike(&self, report: &RunReport) -> bool {
        let place = self.best.failure.as_ref().map(|failure| &failure.place);
        // A failure that comes in a later workload would bring that one's unpinned draws.
        report.drawn.phases.len() <= self.best.drawn.phases.len()
            && report
                .failure
                .as_ref()
                .is_some_and(|failure| failure.is(self.name) && Some(&failure.place) == place)
    }

    fn keep(&mut self, report: RunReport) {
        let Some(on_better) = &mut self.on_better else {
            self.best = report;
            return;
        };
        on_better(&report);
        self.best = report;
        if self.last_shown.elapsed() >= PROGRESS_EVERY {
            self.last_shown = Instant::now();
            let (claim, size) = (
                self.runner.claim.declared.name,
                explain::size(&self.best.drawn),
            );
            // Past libtest's capture, which would hold it back until the end.
            let _ = std::io::stderr().write_all(
                format!("seedbed: {claim}: minimizing {}, now {size}\n", self.name).as_bytes(),
            );
        }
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
        let better = runner.each(jobs.take_while(|_| has_time(deadline)), |_, report| {
            tried += 1;
            if self.fails_alike(&report) {
                ControlFlow::Break(report)
            } else {
                ControlFlow::Continue(())
            }
        })?;
        self.keep(better);
        Some((tried - 1) / schedules as usize)
    }

    /// Goes once through `edits`, which are listed anew after each that is kept.
    fn apply(&mut self, edits: Edits, schedules: u64) {
        let mut next = 0;
        loop {
            let before = causes(&self.best.drawn);
            let plans = edits(&self.best)
                .into_iter()
                .filter(|plan| causes(plan) != before)
                .skip(next);
            let Some(kept) = self.keep_first(plans, schedules) else {
                return;
            };
            next += kept + usize::from(causes(&self.best.drawn) == before);
        }
    }

    /// Removes steps until no single one can go, and says whether any did.
    fn remove_all(&mut self, schedules: u64) -> bool {
        let (mut parts, mut unchanged, mut any) = (Part::ALL.into_iter().cycle(), 0, false);
        while let Some(part) = parts.next().filter(|_| unchanged < Part::ALL.len()) {
            let removed = self.remove(part, schedules);
            unchanged = if removed { 0 } else { unchanged + 1 };
            any |= removed;
        }
        any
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
                let edits =
                    ends.map(|end| part.without_stretch(&plan, end.saturating_sub(stretch)..end));
                let Some(kept) = self.keep_first(edits, schedules) else {
                    break;
                };
                end = end
                    .saturating_sub((kept + 1) * stretch)
                    .min(part.count(&self.best.drawn));
            }
            stretch = (stretch / 2).min(part.count(&self.best.drawn));
        }
        part.count(&self.best.drawn) < before
    }

    /// Follows proptest's protocol: simplify while it fails, and complicate while it does not.
    fn shrink_value(&mut self, place: usize) -> Option<()> {
        let mut shrinks = self.best.drawn.operations().nth(place)?.shrinks.clone() + "s";
        while shrinks.len() <= MAX_SHRINK_STEPS && has_time(self.deadline) {
            let mut plan = self.best.drawn.clone();
            let edited = edit::operations(&mut plan).nth(place)?;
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
            let kept = self.fails_alike(&report);
            shrinks.push(if kept { 's' } else { 'c' });
            if kept {
                self.keep(report);
            }
        }
        None
    }
}
