//! From a group of failures to one that is confirmed and small.

use std::time::Duration;

use crate::confirm::{confirm, explained};
use crate::executor::{Error, Result};
use crate::job::{Job, Limits};
use crate::minimize::minimize;
use crate::plan::{Plan, Size};
use crate::result::RunResult;
use crate::runner::Runner;
use crate::tally::{Group, Outcome};

/// Enough for a run to draw its phases and settings, and to report before it is killed again.
const BRIEF_TIME: Duration = Duration::from_secs(2);
const BRIEF_MEMORY: u64 = 256 << 20;

#[derive(Clone, Debug)]
pub struct Finding {
    /// That of its group.
    pub name: String,
    /// It failed, and has its plan.
    pub run: RunResult,
    pub minimized: Option<Minimized>,
    /// The numbers of the repro's steps that its plan lacks. `None` if it has other steps.
    pub left_out: Option<Vec<usize>>,
}

impl Finding {
    /// What `--without` calls the step that has this number in the run's own plan.
    pub fn number_in_repro(&self, own: usize) -> Option<usize> {
        let left_out = self.left_out.as_ref()?;
        (1..)
            .filter(|number| !left_out.contains(number))
            .nth(own.checked_sub(1)?)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Minimized {
    pub from: Size,
    /// Whether it ended because no single step could go, and not for lack of time.
    pub is_finished: bool,
}

/// Runs the group's smallest failure again, and minimizes it for up to `budget`. If a run does
/// not repeat, there is no finding, and the group is marked as flaky.
pub fn investigate(
    runner: &Runner,
    group: &mut Group,
    budget: Option<Duration>,
) -> Result<Option<Finding>> {
    let (name, Some(plan)) = (group.name.clone(), &group.plan) else {
        let words = format!("the plan of the run that failed as {} is gone", group.name);
        return Err(Error::BadInput(words));
    };
    if group.is_flaky() {
        return Ok(None);
    }
    let cause = &group.failure.cause;
    if cause.is_cut_short() {
        let run = RunResult {
            trace: group.trace,
            failure: Some(group.failure.clone()),
            drawn: match group.trace {
                Some(_) => plan.clone(),
                None => drawn_in_a_brief_run(runner, plan)?,
            },
            ..RunResult::default()
        };
        let minimized = None;
        return Ok(Some(Finding {
            name,
            run,
            minimized,
            left_out: Some(Vec::new()),
        }));
    }

    let mut confirmed = confirm(runner, plan, group.trace, &group.failure, &name)?;
    let mut minimized = None;
    if let (Ok(first), Some(budget)) = (&confirmed, budget.filter(|_| !cause.is_undecided())) {
        let minimum = minimize(runner, first, &name, budget)?;
        let mut is_finished = minimum.is_finished;
        if let Some(best) = minimum.run {
            let failure = best.failure.as_ref().unwrap_or(&group.failure);
            if !minimum.is_hasty {
                confirmed = confirm(runner, &best.drawn, best.trace, failure, &name)?;
            } else if let Some(run) = explained(runner, &best.drawn, best.trace, failure, &name)? {
                confirmed = Ok(run);
            } else {
                is_finished = false;
            }
        }
        let from = plan.size();
        let is_drawn = !plan.phases.is_empty() || from.total() > 0;
        minimized = (is_drawn && plan.case.is_none()).then_some(Minimized { from, is_finished });
    }
    Ok(match confirmed {
        Ok(run) => Some(Finding {
            name,
            run,
            minimized,
            left_out: Some(Vec::new()),
        }),
        Err(difference) => {
            group.outcome = Outcome::Flaky(difference);
            None
        }
    })
}

/// A run that was killed from outside took its plan with it.
fn drawn_in_a_brief_run(runner: &Runner, plan: &Plan) -> Result<Plan> {
    let limits = runner.claim.limits;
    let job = Job {
        wants_plan: true,
        limits: Limits {
            real_time: BRIEF_TIME.min(limits.real_time),
            memory: BRIEF_MEMORY.min(limits.memory),
            ..limits
        },
        ..runner.claim.job(plan.clone())
    };
    Ok(runner.run(&job)?.drawn)
}
