//! The steps that a plan pins, numbered from 1 so that a person can leave some out.

use std::time::Duration;

use crate::plan::Plan;

#[derive(Clone, PartialEq)]
enum Place {
    /// The phase, and the place in its list.
    Operation(usize, usize),
    Fault(usize, usize),
    /// The site, and which time it fires.
    Firing(String, u64),
}

fn steps(plan: &Plan) -> Vec<(Place, String)> {
    let mut steps = Vec::new();
    // A case names its choices by number, and leaving anything out would move them.
    if plan.case.is_some() {
        return steps;
    }
    for (nth, phase) in plan.phases.iter().enumerate() {
        let mut timed: Vec<(Duration, Place, String)> = Vec::new();
        for (at, operation) in phase.operations.iter().enumerate() {
            let value = operation.value.as_ref().map_or("?", |value| value.get());
            // A repro's file spreads a value over lines.
            let value = value.split_whitespace().collect::<Vec<_>>().join(" ");
            let words = format!("client {}: {value}", operation.client);
            timed.push((operation.at, Place::Operation(nth, at), words));
        }
        for (at, one) in phase.faults.iter().enumerate() {
            timed.push((one.at, Place::Fault(nth, at), one.fault.to_string()));
        }
        timed.sort_by_key(|(time, ..)| *time);
        steps.extend(timed.into_iter().map(|(_, place, words)| (place, words)));
    }
    for (site, times) in plan.buggified.iter().flatten() {
        let words = |time| format!("buggify!({site:?}) fires on pass {time}");
        let firing = |time: &u64| (Place::Firing(site.clone(), *time), words(*time));
        steps.extend(times.iter().map(firing));
    }
    steps
}

pub(super) fn words(plan: &Plan) -> Vec<String> {
    steps(plan).into_iter().map(|(_, words)| words).collect()
}

pub(super) fn without(plan: &Plan, numbers: &[usize]) -> Result<Plan, String> {
    if plan.case.is_some() && !numbers.is_empty() {
        return Err("no step can be left out of a case of an exhaustive search".into());
    }
    let steps = steps(plan);
    let place = |number: &usize| {
        let step = number.checked_sub(1).and_then(|at| steps.get(at));
        let count = steps.len();
        step.map(|(place, _)| place)
            .ok_or_else(|| format!("there is no step {number}: the repro pins {count}, from 1"))
    };
    let gone = numbers.iter().map(place).collect::<Result<Vec<_>, _>>()?;
    let mut plan = plan.clone();
    for (nth, phase) in plan.phases.iter_mut().enumerate() {
        let keep = |place: fn(usize, usize) -> Place| {
            let (mut places, gone) = ((0..).map(move |at| place(nth, at)), &gone);
            move || places.next().is_some_and(|place| !gone.contains(&&place))
        };
        let (mut operation, mut fault) = (keep(Place::Operation), keep(Place::Fault));
        phase.operations.retain(|_| operation());
        phase.faults.retain(|_| fault());
    }
    for (site, times) in plan.buggified.iter_mut().flatten() {
        times.retain(|time| !gone.contains(&&Place::Firing(site.clone(), *time)));
    }
    Ok(plan)
}
