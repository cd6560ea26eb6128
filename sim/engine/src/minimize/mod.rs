//! Makes a failure small by editing its causes: operations, faults, switches, settings and values.
//!
//! Schedules are not edited. An edit moves them anyway, so each is tried under a few.

mod afresh;
mod bold;
mod edit;
mod nudge;
mod plainer;
mod shrink;
mod trial;
mod values;

use std::time::{Duration, Instant};

use crate::executor::Result;
use crate::failure::Cause;
use crate::job::{Job, Limits};
use crate::result::RunResult;
use crate::runner::{Progress, Runner};
use trial::{Minimizer, has_time};

/// The shares of `cpu_limit` that may be enough to tell an endless loop, as one in so many.
const HASTES: [u32; 2] = [25, 5];

#[derive(Default)]
pub struct Minimum {
    /// `None` if nothing smaller was found.
    pub run: Option<RunResult>,
    /// Whether it ended because no single step could go, and not for lack of time.
    pub is_finished: bool,
    /// Whether its runs had a lower `cpu_limit` than the claim's, so that it may be merely slow.
    pub is_hasty: bool,
}

/// Looks for a smaller run that fails as `first` does, with the violation called `name`.
pub fn minimize(
    runner: &Runner,
    first: &RunResult,
    name: &str,
    budget: Duration,
) -> Result<Minimum> {
    (runner.listener)(Progress::Minimized(name, first))?;
    if budget.is_zero() {
        return Ok(Minimum::default());
    }
    let deadline = Instant::now().checked_add(budget);
    let has_steps = first.drawn.size().total() > 0;
    let hasty = if has_steps {
        hasty_limits(runner, first)?
    } else {
        None
    };
    let mut minimizer = Minimizer {
        runner,
        name,
        best: first.clone(),
        deadline,
        limits: hasty.unwrap_or(runner.claim.limits),
        improvements: 0,
        tells: true,
        misses: Default::default(),
    };
    minimizer.run()?;
    let is_finished = has_time(deadline);
    afresh::start_afresh(&mut minimizer)?;
    minimizer.remove_while_moving_faults()?;
    if has_steps {
        minimizer.number_unique_values()?;
    }
    Ok(Minimum {
        run: (minimizer.improvements > 0).then_some(minimizer.best),
        is_finished,
        is_hasty: hasty.is_some(),
    })
}

/// A run that loops for ever takes the whole `cpu_limit`. A part of it will do, if that stops
/// `first` in the same step.
fn hasty_limits(runner: &Runner, first: &RunResult) -> Result<Option<Limits>> {
    if !matches!(first.cause(), Some(Cause::EndlessLoop(_))) || first.trace.is_none() {
        return Ok(None);
    }
    for haste in HASTES {
        let job = runner.claim.job(first.drawn.clone());
        let limits = Limits {
            cpu: job.limits.cpu / haste,
            ..job.limits
        };
        if runner.run(&Job { limits, ..job })?.trace == first.trace {
            return Ok(Some(limits));
        }
    }
    Ok(None)
}
