//! The steps that a plan pins, numbered from 1 so that a person can leave some out.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::pinned::{Operation, Plan, TimedFault};
use super::switch::Switch;

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Operation(&'a Operation),
    Fault(&'a TimedFault),
    /// The site, and on which pass it fires.
    Firing(&'a str, u64),
    Switch(&'a Switch),
}

/// Names a step by its place among all of its sort in the plan.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Source {
    Operation(usize),
    Fault(usize),
    Firing(String, u64),
    Switch(usize),
}

#[derive(PartialEq)]
enum Place<'a> {
    /// The phase, and the place in its list.
    Operation(usize, usize),
    Fault(usize, usize),
    Firing(&'a str, u64),
    Switch(usize),
}

fn placed(plan: &Plan) -> Vec<(Place<'_>, Step<'_>)> {
    let mut steps = Vec::new();
    // A case names its choices by number, and leaving anything out would move them.
    if plan.case.is_some() {
        return steps;
    }
    for (nth, phase) in plan.phases.iter().enumerate() {
        let mut timed: Vec<(Duration, Place, Step)> = Vec::new();
        for (at, one) in phase.operations.iter().enumerate() {
            timed.push((one.at, Place::Operation(nth, at), Step::Operation(one)));
        }
        for (at, one) in phase.faults.iter().enumerate() {
            timed.push((one.at, Place::Fault(nth, at), Step::Fault(one)));
        }
        timed.sort_by_key(|(time, ..)| *time);
        steps.extend(timed.into_iter().map(|(_, place, step)| (place, step)));
    }
    for (site, times) in plan.buggified.iter().flatten() {
        let firing = |time: &u64| (Place::Firing(site, *time), Step::Firing(site, *time));
        steps.extend(times.iter().map(firing));
    }
    let switch = |(at, one)| (Place::Switch(at), Step::Switch(one));
    steps.extend(plan.switches.iter().enumerate().map(switch));
    steps
}

pub fn steps(plan: &Plan) -> impl Iterator<Item = Step<'_>> {
    placed(plan).into_iter().map(|(_, step)| step)
}

pub fn numbers(plan: &Plan) -> BTreeMap<Source, usize> {
    let earlier = |phase: usize| plan.phases[..phase].iter();
    let source = |(place, _)| match place {
        Place::Operation(phase, at) => {
            Source::Operation(at + earlier(phase).map(|it| it.operations.len()).sum::<usize>())
        }
        Place::Fault(phase, at) => {
            Source::Fault(at + earlier(phase).map(|it| it.faults.len()).sum::<usize>())
        }
        Place::Firing(site, pass) => Source::Firing(site.into(), pass),
        Place::Switch(at) => Source::Switch(at),
    };
    placed(plan).into_iter().map(source).zip(1..).collect()
}

pub fn without(plan: &Plan, numbers: &[usize]) -> Result<Plan, String> {
    if plan.case.is_some() && !numbers.is_empty() {
        return Err("no step can be left out of a case of an exhaustive search".into());
    }
    let steps = placed(plan);
    let place = |number: &usize| {
        let step = number.checked_sub(1).and_then(|at| steps.get(at));
        let count = steps.len();
        step.map(|(place, _)| place)
            .ok_or_else(|| format!("there is no step {number}: the repro pins {count}, from 1"))
    };
    let gone = numbers.iter().map(place).collect::<Result<Vec<_>, _>>()?;
    let mut plan = plan.clone();
    for (nth, phase) in plan.phases.iter_mut().enumerate() {
        let keep = |place: fn(usize, usize) -> Place<'static>| {
            let (mut places, gone) = ((0..).map(move |at| place(nth, at)), &gone);
            move || places.next().is_some_and(|place| !gone.contains(&&place))
        };
        let (mut operation, mut fault) = (keep(Place::Operation), keep(Place::Fault));
        phase.operations.retain(|_| operation());
        phase.faults.retain(|_| fault());
    }
    for (site, times) in plan.buggified.iter_mut().flatten() {
        times.retain(|time| !gone.contains(&&Place::Firing(site, *time)));
    }
    let mut places = (0..).map(Place::Switch);
    (plan.switches).retain(|_| places.next().is_some_and(|place| !gone.contains(&&place)));
    Ok(plan)
}
