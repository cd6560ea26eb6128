//! Edits that take most of a plan away at once. They come first: their runs are short, and one
//! that is kept spares hundreds.

use std::time::Duration;

use super::edit::Part;
use super::trial::{Minimizer, has_time};
use crate::executor::Result;
use crate::plan::{Plan, TimedFault};

/// Of the faults that struck last, so many are tried alone.
const FAULTS_TRIED_ALONE: usize = 12;
/// With fewer, removing stretches costs no more than keeping only the ending.
const MANY_OPERATIONS: usize = 48;
const ENDINGS_TRIED_FIRST: u64 = 150;
const SCHEDULES_TO_PROBE: u64 = 2;
/// What an ending leaves a system to start up in, as to elect a leader.
const LEAD: Duration = Duration::from_millis(700);

/// The phase and the time of each operation and fault, in order and each once.
fn due_times(plan: &Plan) -> Vec<(usize, Duration)> {
    let mut times = Vec::new();
    for (nth, phase) in plan.phases.iter().enumerate() {
        times.extend(phase.operations.iter().map(|one| (nth, one.at)));
        times.extend(phase.faults.iter().map(|one| (nth, one.at)));
    }
    times.sort();
    times.dedup();
    times
}

/// Without the steps that are due from `end` on.
fn before(plan: &Plan, end: (usize, Duration)) -> Plan {
    let mut plan = plan.clone();
    for (nth, phase) in plan.phases.iter_mut().enumerate() {
        phase.operations.retain(|one| (nth, one.at) < end);
        phase.faults.retain(|one| (nth, one.at) < end);
    }
    plan
}

/// Only the last `count` operations of the last phase that has any, and the faults in force from
/// then on, all moved to near its start. With no switches, which are timed too finely to move.
fn ending(plan: &Plan, count: usize) -> Plan {
    let mut plan = plan.clone();
    plan.switches.clear();
    let Some(phase) = plan.phases.iter_mut().rfind(|it| !it.operations.is_empty()) else {
        return plan;
    };
    phase
        .operations
        .drain(..phase.operations.len().saturating_sub(count));
    let from = phase.operations[0].at;
    let end = |one: &TimedFault| {
        one.at
            .saturating_add(one.fault.lasting.map_or(Duration::ZERO, |it| it.0))
    };
    phase.faults.retain(|one| end(one) >= from);
    let cut = from.saturating_sub(LEAD);
    phase
        .operations
        .iter_mut()
        .for_each(|one| one.at = one.at.saturating_sub(cut));
    phase
        .faults
        .iter_mut()
        .for_each(|one| one.at = one.at.saturating_sub(cut));
    plan
}

impl Minimizer<'_> {
    pub(super) fn cut_boldly(&mut self) -> Result {
        for part in [Part::Operations, Part::Faults, Part::Switches] {
            let none = part.without(&self.best.drawn, |_| true);
            self.keep_first([none].into_iter(), 1)?;
        }
        self.shortest_prefix()?;
        self.only_the_ending(ENDINGS_TRIED_FIRST)?;
        let plan = self.best.drawn.clone();
        let last_first = (0..Part::Faults.count(&plan)).rev();
        let alone = |kept| Part::Faults.without(&plan, |place| place != kept);
        self.keep_first(last_first.take(FAULTS_TRIED_ALONE).map(alone), 1)?;
        Ok(())
    }

    /// After the shortest prefix, what matters is at the end. If few schedules show the failure, no
    /// edit keeps it, and many short runs of that end are the cheapest way to meet it again.
    pub(super) fn only_the_ending(&mut self, most_runs: u64) -> Result {
        let (plan, count) = (
            self.best.drawn.clone(),
            Part::Operations.count(&self.best.drawn),
        );
        if count < MANY_OPERATIONS || plan.case.is_some() {
            return Ok(());
        }
        let [short, long] = [count / 16, count / 4].map(|count| ending(&plan, count));
        if self
            .keep_first([short.clone(), long.clone()].into_iter(), 1)?
            .is_some()
            || self.failures_among(SCHEDULES_TO_PROBE)? > 0
        {
            return Ok(());
        }
        let with_switches = Plan {
            draws_switches: !plan.switches.is_empty(),
            ..short.clone()
        };
        let turns = [&short, &short, &long, &short, &short, &with_switches]
            .into_iter()
            .cycle();
        let plans = turns
            .zip(1..=most_runs)
            .map(|(plan, nth)| plan.rescheduled(nth));
        self.keep_first(plans, 1).map(drop)
    }

    /// A prefix runs as the whole did up to its end, so even a fragile failure survives this edit.
    fn shortest_prefix(&mut self) -> Result {
        // So many of the first times are known to be too few.
        let mut too_few = 0;
        loop {
            let (plan, times) = (self.best.drawn.clone(), due_times(&self.best.drawn));
            let open = times.len().saturating_sub(too_few + 1);
            // Ever longer ones at first, as short runs are cheap, and then by halves.
            let lengths = match too_few {
                0 => Vec::from_iter(
                    (0..)
                        .map(|power| 1 << (2 * power))
                        .take_while(|it| *it <= open),
                ),
                _ => Vec::from_iter((open > 0).then_some(too_few + open.div_ceil(2))),
            };
            if lengths.is_empty() || !has_time(self.deadline) {
                return Ok(());
            }
            let prefixes = lengths.iter().map(|length| before(&plan, times[*length]));
            let missed = self.keep_first(prefixes, 1)?.unwrap_or(lengths.len());
            too_few = lengths[..missed].last().copied().unwrap_or(too_few);
        }
    }
}
