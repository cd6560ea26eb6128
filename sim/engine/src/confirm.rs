//! Runs a plan again, and finds where the two runs part if they do.

use crate::difference::{Difference, Parting};
use crate::executor::Result;
use crate::failure::{Cause, Failure};
use crate::job::Job;
use crate::plan::Plan;
use crate::result::RunResult;
use crate::runner::Runner;

/// Ordinary runs keep no events, so a difference has to be caught again.
const TRIES: usize = 8;
const NEAR_CPU_LIMIT: &str =
    "the host's speed, as one step takes about as long as `cpu_limit`; raise that";

/// Runs a failure again, with all that explains it. It must fail as `name`, with the same trace.
pub fn confirm(
    runner: &Runner,
    plan: &Plan,
    trace: Option<u64>,
    failure: &Failure,
    name: &str,
) -> Result<std::result::Result<RunResult, Difference>> {
    let job = explaining(runner, plan, failure);
    let again = runner.run(&job)?;
    if again.trace == trace && again.fails_as(name) {
        let drawn = plan.clone();
        return Ok(Ok(RunResult { drawn, ..again }));
    }
    Ok(Err(difference(
        runner,
        &job,
        (trace, Some(&failure.cause)),
        again,
    )?))
}

/// Like [`confirm`], for a failure that may rightly not come again.
pub fn explained(
    runner: &Runner,
    plan: &Plan,
    trace: Option<u64>,
    failure: &Failure,
    name: &str,
) -> Result<Option<RunResult>> {
    let (again, drawn) = (
        runner.run(&explaining(runner, plan, failure))?,
        plan.clone(),
    );
    let is_same = again.trace == trace && again.fails_as(name);
    Ok(is_same.then_some(RunResult { drawn, ..again }))
}

fn explaining(runner: &Runner, plan: &Plan, failure: &Failure) -> Job {
    let waits = failure.cause.waits().iter();
    Job {
        explains: true,
        watched_locks: waits.filter_map(|wait| wait.lock).collect(),
        ..runner.claim.job(plan.clone())
    }
}

/// Whether `job`, which gave `first`, gives another run the second time.
pub fn repeat(runner: &Runner, job: Job, first: &RunResult) -> Result<Option<Difference>> {
    let job = Job {
        log_filter: None,
        ..job
    };
    let second = runner.run(&job)?;
    let differs = second.trace != first.trace;
    let difference =
        differs.then(|| difference(runner, &job, (first.trace, first.cause()), second));
    difference.transpose()
}

fn difference(
    runner: &Runner,
    job: &Job,
    (trace, cause): (Option<u64>, Option<&Cause>),
    second: RunResult,
) -> Result<Difference> {
    let is_endless = |cause| matches!(cause, Some(&Cause::EndlessLoop(_)));
    let is_near_the_limit = is_endless(cause) != is_endless(second.cause());
    let mut uncontrolled = second.evidence.uncontrolled;
    uncontrolled.extend(is_near_the_limit.then(|| NEAR_CPU_LIMIT.into()));
    Ok(Difference::Traces {
        seed: job.plan.seed,
        traces: [trace, second.trace],
        parting: parting(runner, job)?.into(),
        uncontrolled,
    })
}

fn parting(runner: &Runner, job: &Job) -> Result<Parting> {
    let job = Job {
        records_events: true,
        ..job.clone()
    };
    let first = runner.run(&job)?;
    let others = std::iter::repeat_n(job, TRIES);
    let Some((_, second)) = runner.find(others, |run| run.trace != first.trace)? else {
        return Ok(Parting::NotSeenAgain(TRIES));
    };
    let pairs = first.events.iter().zip(&second.events);
    let place = pairs.take_while(|(a, b)| a.hash == b.hash).count();
    let last_poll = first.events[..place].iter().rfind(|event| event.is_poll);
    let events = [&first, &second].map(|run| run.events.get(place).cloned());
    Ok(match events {
        [None, None] => Parting::Beyond(place),
        events => Parting::At {
            place,
            events: events.into(),
            last_poll: last_poll.cloned(),
        },
    })
}
