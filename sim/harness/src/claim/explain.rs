//! A failed run in words.

use std::fmt::Write;

use seedbed_kernel::Time;

use crate::plan::Plan;
use crate::run::evidence::count;
use crate::run::report::RunReport;

/// A run that could not be made small shows its first and last steps.
const STEPS_AT_EACH_END: usize = 25;

pub(super) fn failure(report: &RunReport) -> String {
    let Some(failure) = &report.failure else {
        return String::new();
    };
    let mut text = failure.names.join(", ");
    text.extend(failure.node.iter().map(|node| format!(" on {node}")));
    text.extend(
        failure
            .time
            .map(|time| format!(" at {}", Time::START + time)),
    );
    text.extend(failure.place.iter().map(|place| format!(" ({place})")));
    text += ":\n";
    text.extend(failure.message.lines().map(|line| format!("  {line}\n")));

    let _ = writeln!(text, "The blame lies with {}.", failure.blame);
    if !report.steps.is_empty() {
        text += "\nSteps:\n";
    }
    let hidden = STEPS_AT_EACH_END..report.steps.len().saturating_sub(STEPS_AT_EACH_END);
    for (place, step) in report.steps.iter().enumerate() {
        if !hidden.contains(&place) {
            let _ = writeln!(
                text,
                "{:>12} {}",
                (Time::START + step.time).to_string(),
                step.words
            );
        } else if place == hidden.start {
            let _ = writeln!(
                text,
                "{:>12} {} left out",
                "...",
                count(hidden.len(), "step")
            );
        }
    }
    if !report.log.is_empty() {
        let _ = write!(text, "\nLast output:\n{}", report.log);
    }
    text
}

pub(super) fn size(plan: &Plan) -> String {
    let operations = count(plan.operations().count(), "operation");
    format!(
        "{operations} and {}",
        count(plan.faults().count() + plan.firings(), "fault")
    )
}

pub(super) fn shrinkage(before: &Plan, after: &Plan, is_finished: bool) -> String {
    if before.phases.is_empty() && before.firings() == 0 || before.case.is_some() {
        return String::new();
    }
    let cut_short = if is_finished {
        ""
    } else {
        ", until `minimize_for` ran out"
    };
    format!(
        "\nMinimized from {} to {}{cut_short}.",
        size(before),
        size(after)
    )
}
