//! The ways in which a plan can be made smaller or plainer.

use std::ops::Range;
use std::time::Duration;

use super::plainer;
use crate::dice::Dice;
use crate::failure::Cause;
use crate::plan::{Phase, Plan, TimedFault};
use crate::result::RunResult;

/// A pause in a phase that is shorter than this is left as it is.
const SHORT_PAUSE: Duration = Duration::from_millis(100);

/// A plan with so few steps is worth tidying before each of them is known to be necessary.
pub(super) const FEW_TO_READ: usize = 8;

/// Whether a plan from which no single step can go is large enough to look for another.
pub(super) fn may_be_a_local_minimum(plan: &Plan) -> bool {
    let size = plan.size();
    plan.case.is_none() && (size.total() > 4 || size.faults > 2)
}

/// Of `count` places. Short ones are the likelier.
pub(super) fn some_stretch(count: usize, dice: &mut Dice) -> Range<usize> {
    let length = (dice.scaled(1, count as u64) as usize).min(count);
    let first = dice.below((count - length + 1) as u64) as usize;
    first..first + length
}

/// What can be removed piece by piece.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Switches,
    Faults,
    Firings,
    Operations,
}

impl Part {
    pub(super) const ALL: [Self; 4] = [
        Self::Switches,
        Self::Faults,
        Self::Firings,
        Self::Operations,
    ];

    pub(super) fn count(self, plan: &Plan) -> usize {
        match self {
            Self::Switches => plan.switches.len(),
            Self::Faults => plan.faults().count(),
            Self::Firings => plan.firings(),
            Self::Operations => plan.operations().count(),
        }
    }

    pub(super) fn without(self, plan: &Plan, is_removed: impl Fn(usize) -> bool) -> Plan {
        let (mut plan, mut places) = (plan.clone(), 0..);
        let mut keep = || places.next().is_some_and(|place| !is_removed(place));
        let (phases, sites) = (plan.phases.iter_mut(), plan.buggified.iter_mut().flatten());
        match self {
            Self::Switches => plan.switches.retain(|_| keep()),
            Self::Faults => phases.for_each(|phase| phase.faults.retain(|_| keep())),
            Self::Firings => sites.for_each(|(_, times)| times.retain(|_| keep())),
            Self::Operations => phases.for_each(|phase| phase.operations.retain(|_| keep())),
        }
        plan
    }

    pub(super) fn without_stretch(self, plan: &Plan, stretch: Range<usize>) -> Plan {
        self.without(plan, |place| stretch.contains(&place))
    }
}

fn edited(plan: &Plan, edit: impl FnOnce(&mut Plan)) -> Plan {
    let mut plan = plan.clone();
    edit(&mut plan);
    plan
}

/// The edits of one sort that could be made to a failed run's plan.
pub(super) type Edits = fn(&RunResult) -> Vec<Plan>;

pub(super) fn only_landed_faults(run: &RunResult) -> Vec<Plan> {
    vec![Part::Faults.without(&run.drawn, |place| !run.landed.contains(&place))]
}

/// Its fresh operations would be steps that the plan does not list. So they go, or are listed.
pub(super) fn no_liveness(run: &RunResult) -> Vec<Plan> {
    let is_about_liveness = matches!(run.cause(), Some(Cause::NoProgress(_)));
    let mut plans = Vec::new();
    for place in 0..run.drawn.phases.len() {
        let mut plan = edited(&run.drawn, |plan| plan.phases[place].liveness = None);
        plans.push(plan.clone());
        let fresh = run.fresh_operations.iter();
        let fresh = fresh.filter(|(phase, _)| *phase == place && !is_about_liveness);
        let operations = &mut plan.phases[place].operations;
        operations.extend(fresh.map(|(_, operation)| operation.clone()));
        if operations.len() > run.drawn.phases[place].operations.len() {
            plans.push(plan);
        }
    }
    plans
}

pub(super) fn no_branches(run: &RunResult) -> Vec<Plan> {
    vec![edited(&run.drawn, |plan| plan.branches.clear())]
}

pub(super) fn ordinary_settings(run: &RunResult) -> Vec<Plan> {
    let reset = |name: &String| {
        edited(&run.drawn, |plan| {
            drop(plan.settings.insert(name.clone(), None))
        })
    };
    run.drawn.settings.keys().map(reset).collect()
}

pub(super) fn plainer_faults(run: &RunResult) -> Vec<Plan> {
    let forms = run.drawn.faults().enumerate().flat_map(|(place, timed)| {
        plainer::forms(&timed.fault, run.chances.get(&place))
            .into_iter()
            .map(move |form| (place, form))
    });
    let put = |(place, form)| {
        edited(&run.drawn, |plan| {
            if let Some(timed) = plan.faults_mut().nth(place) {
                timed.fault = form;
            }
        })
    };
    forms.map(put).collect()
}

/// What is rare changes with every step that goes. So faults that waited for a rare moment wait for
/// the one that it was. Those that found none go, or they would take the moments that this frees.
pub(super) fn only_plain_moments(run: &RunResult) -> Vec<Plan> {
    let plan = with_plain_moments(run, |_| true);
    let is_rare = Vec::from_iter(plan.faults().map(|timed| timed.fault.rare.is_some()));
    vec![Part::Faults.without(&plan, |place| {
        is_rare[place] && !run.landed.contains(&place)
    })]
}

pub(super) fn one_plain_moment(run: &RunResult) -> Vec<Plan> {
    let alone = |only: &usize| with_plain_moments(run, |place| place == *only);
    run.timings.keys().map(alone).collect()
}

fn with_plain_moments(run: &RunResult, is_wanted: impl Fn(usize) -> bool) -> Plan {
    unwaited(
        run,
        |place| is_wanted(place) && run.timings.contains_key(&place),
        |place, timed| {
            let timing = &run.timings[&place];
            timed.at = timed.at.saturating_sub(timing.lead);
            timed.fault.after = Some(timing.after);
            timed.fault.nth = (timing.nth > 1).then_some(timing.nth);
        },
    )
}

/// Has faults that waited strike by the clock, just after they did: all of them, or else each alone.
pub(super) fn by_the_clock(run: &RunResult) -> Vec<Plan> {
    let timed = |only: Option<usize>| {
        let is_wanted = |place| only.map_or(run.waits.contains_key(&place), |it| it == place);
        unwaited(run, is_wanted, |_, timed| {
            timed.at += Duration::from_micros(1)
        })
    };
    let each = run.waits.keys().copied().map(Some);
    [None].into_iter().chain(each).map(timed).collect()
}

/// Makes each wanted fault due when its wait ended, and has `retime` go on from there.
fn unwaited(
    run: &RunResult,
    is_wanted: impl Fn(usize) -> bool,
    retime: impl Fn(usize, &mut TimedFault),
) -> Plan {
    edited(&run.drawn, |plan| {
        for (place, timed) in plan.faults_mut().enumerate().filter(|it| is_wanted(it.0)) {
            let wait = run.waits.get(&place).copied().unwrap_or_default();
            timed.at = timed.at.saturating_add(wait);
            timed.fault.wait_for_nothing();
            retime(place, timed);
        }
    })
}

/// Has one hold of a node last as long as it and the next did, in the place of either.
pub(super) fn joined_holds(run: &RunResult) -> Vec<Plan> {
    let switches = &run.drawn.switches;
    let join = |(kept, gone): (usize, usize)| {
        edited(&run.drawn, |plan| {
            plan.switches[kept].lasting += switches[gone].lasting;
            plan.switches.remove(gone);
        })
    };
    let seconds = (1..switches.len()).filter(|it| switches[it - 1].node == switches[*it].node);
    let pairs = seconds.flat_map(|it| [(it - 1, it), (it, it - 1)]);
    pairs.map(join).collect()
}

/// Hands one client's operations to a client with a lower number.
pub(super) fn fewer_clients(run: &RunResult) -> Vec<Plan> {
    let clients = std::collections::BTreeSet::from_iter(
        run.drawn.operations().map(|operation| operation.client),
    );
    let lower = |client: usize| (0..client.min(clients.len())).map(move |to| (client, to));
    let hand_over = |(from, to)| {
        edited(&run.drawn, |plan| {
            plan.operations_mut()
                .filter(|operation| operation.client == from)
                .for_each(|operation| operation.client = to);
        })
    };
    clients
        .iter()
        .copied()
        .flat_map(lower)
        .map(hand_over)
        .collect()
}

fn times(phase: &mut Phase) -> impl Iterator<Item = &mut Duration> {
    let operations = phase
        .operations
        .iter_mut()
        .map(|operation| &mut operation.at);
    operations.chain(phase.faults.iter_mut().map(|timed| &mut timed.at))
}

/// Cuts one pause between steps down to a short one, or by half, and moves all that follows.
pub(super) fn shorter_pauses(run: &RunResult) -> Vec<Plan> {
    let mut plans = Vec::new();
    for (place, phase) in run.drawn.phases.iter().enumerate() {
        let mut due: Vec<Duration> = times(&mut phase.clone())
            .map(|at| *at)
            .chain([Duration::ZERO])
            .collect();
        due.sort();
        for pair in due
            .windows(2)
            .filter(|pair| pair[1] - pair[0] > SHORT_PAUSE * 2)
        {
            let (from, pause) = (pair[1], pair[1] - pair[0]);
            for cut in [
                pause - SHORT_PAUSE,
                Duration::from_millis(pause.as_millis() as u64 / 2),
            ] {
                plans.push(edited(&run.drawn, |plan| {
                    times(&mut plan.phases[place])
                        .filter(|at| **at >= from)
                        .for_each(|at| *at -= cut);
                    // A switch counts from a little before the operation that it concerns.
                    (plan.switches.iter_mut())
                        .filter(|one| {
                            one.phase == Some(place) && one.from + SHORT_PAUSE / 2 >= from
                        })
                        .for_each(|one| one.from -= cut);
                }));
            }
        }
    }
    plans
}
