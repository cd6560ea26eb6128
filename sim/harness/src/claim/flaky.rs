//! Finds where two runs of one plan part, and guesses why.

use seedbed_kernel::Time;

use super::explain;
use super::runner::Runner;
use super::verdict::{Status, Verdict};
use crate::run::Job;
use crate::run::recording::Recorded;
use crate::run::report::RunReport;

/// Ordinary runs keep no events, so the difference has to be caught again.
const TRIES: usize = 8;

/// Runs a failure again, with all that explains it. If that goes otherwise, the claim is flaky.
pub(super) fn confirm(
    runner: &Runner,
    failed: &RunReport,
    violation: &str,
) -> Result<RunReport, Verdict> {
    let job = Job {
        explains: true,
        ..runner.quiet(failed.drawn.clone())
    };
    let again = runner.one(&job);
    let is_alike = again.failure.as_ref().is_some_and(|one| one.is(violation));
    if again.trace == failed.trace && is_alike {
        let drawn = failed.drawn.clone();
        return Ok(RunReport { drawn, ..again });
    }
    let failure = format!("\nOne of the two failed:\n{}", explain::failure(failed));
    Err(verdict(runner, &job, failed.trace, &again).with_notes(vec![failure]))
}

pub(super) fn verdict(runner: &Runner, job: &Job, first: u64, second: &RunReport) -> Verdict {
    let (seed, trace) = (job.plan.seed, second.trace);
    let mut notes = vec![first_difference(runner, job)];
    notes.extend(
        second
            .evidence
            .uncontrolled
            .iter()
            .map(|what| format!("Not controlled here: {what}")),
    );
    let words = format!("seed={seed} gave trace={first:016x}, and then trace={trace:016x}");
    runner.claim.verdict(Status::Flaky, words).with_notes(notes)
}

fn first_difference(runner: &Runner, job: &Job) -> String {
    let job = Job {
        records_events: true,
        ..job.clone()
    };
    let first = runner.one(&job);
    let Some(second) = (0..TRIES)
        .map(|_| runner.one(&job))
        .find(|run| run.trace != first.trace)
    else {
        return format!(
            "{TRIES} further runs agreed with each other, so the source is a rare one, or is logging"
        );
    };
    let same = first
        .events
        .iter()
        .zip(&second.events)
        .take_while(|(a, b)| a.hash == b.hash)
        .count();
    let [one, other] = [&first, &second].map(|run| run.events.get(same));
    if one.is_none() && other.is_none() {
        return format!("The first {same} events agree, and no more are kept");
    }
    let mut words = format!(
        "They first differ at event {same}:\n  {}\n  {}",
        describe(one),
        describe(other)
    );
    if let Some(task) = first.events[..same].iter().rfind(|event| event.is_poll) {
        words += &format!(
            "\nThe last to run before it was {} on {}.",
            task.words, task.node
        );
    }
    words + "\nLikely source: " + source(one, other)
}

fn describe(event: Option<&Recorded>) -> String {
    event.map_or("(the run had ended)".into(), |event| {
        let runs = if event.is_poll { " runs" } else { "" };
        format!(
            "{} {}: {}{runs}",
            Time::START + event.time,
            event.node,
            event.words
        )
    })
}

fn source(one: Option<&Recorded>, other: Option<&Recorded>) -> &'static str {
    match one.zip(other) {
        Some((one, other)) if one.time != other.time => {
            "a delay drawn from outside the seed, such as a real clock or a hardware random number"
        }
        Some((one, other)) if one.is_poll && other.is_poll => {
            "tasks woken in an order from outside the seed, as by a hash map or a real thread"
        }
        Some((one, other)) if !one.is_poll && !other.is_poll && one.node == other.node => {
            "data from outside the seed, such as a host file, an address or a hardware random number"
        }
        _ => {
            "a branch on something outside the seed, such as a host file, a static or a hardware random number"
        }
    }
}
