//! A failure in full: what went wrong, and the steps that led there.

use std::fmt::{self, Write};
use std::time::Duration;

use super::failure::{heading, message};
use super::loss::loss;
use super::phrase::{count, instant, listed, trace};
use crate::finding::Finding;
use crate::result::{RunResult, Step};
use crate::verdict::{Relog, Relogged};

/// A run that could not be made small shows its first and last steps.
const STEPS_AT_EACH_END: usize = 25;
/// Of one power loss on one node.
const LOSSES_SHOWN: usize = 6;

/// A step, or what came of the one before it.
pub struct Row {
    /// What `--without` calls it.
    pub number: Option<usize>,
    pub time: Duration,
    pub words: String,
    pub is_effect: bool,
}

/// What went wrong, where, and the steps that led there.
pub fn finding(finding: &Finding) -> String {
    let (run, rows, mut text) = (&finding.run, rows(finding), String::new());
    if let Some(failure) = &run.failure {
        text += &heading(failure);
        text.extend(explanation(run).lines().map(|line| format!("  {line}\n")));
        let _ = writeln!(text, "The blame lies with {}.", failure.blame);
    }
    if !rows.is_empty() {
        text += "\nSteps:\n";
    }
    let hidden = STEPS_AT_EACH_END..rows.len().saturating_sub(STEPS_AT_EACH_END);
    for (place, row) in rows.iter().enumerate() {
        let number = String::from_iter(row.number.map(|number| format!("{number}.")));
        let time = if row.is_effect {
            "->".into()
        } else {
            instant(row.time)
        };
        if !hidden.contains(&place) {
            let _ = writeln!(text, "{number:>4}{time:>12} {}", row.words);
        } else if place == hidden.start {
            let _ = writeln!(
                text,
                "{:>16} {} left out",
                "...",
                count(hidden.len(), "step")
            );
        }
    }
    if !run.log.is_empty() {
        let _ = write!(text, "\nLast output:\n{}", run.log);
    }
    text.extend(minimized(finding).map(|words| format!("\n{words}\n")));
    text.trim_end().into()
}

/// What went wrong, and which nodes gave the answers that show it.
pub fn explanation(run: &RunResult) -> String {
    let mut text = run.failure.as_ref().map(message).unwrap_or_default();
    let mut answers = run.answered_by.iter();
    if let Some((index, node)) = answers.next() {
        let first = format!("#{index} was answered by {node}");
        let rest = answers.map(|(index, node)| format!("#{index} by {node}"));
        let _ = write!(text, "\n{}.", listed([first].into_iter().chain(rest)));
    }
    text
}

/// In the order of time.
pub fn rows(finding: &Finding) -> Vec<Row> {
    let steps = finding.run.numbered_steps().map(|(own, step)| Row {
        number: own.and_then(|own| finding.number_in_repro(own)),
        time: step.time,
        words: step.words.clone(),
        is_effect: false,
    });
    let mut rows = Vec::from_iter(steps);
    let losses = &finding.run.losses;
    for outage in losses.chunk_by(|one, next| (one.time, &one.node) == (next.time, &next.node)) {
        let more = outage.len().checked_sub(LOSSES_SHOWN + 1);
        let more = more.map(|more| format!("and {}", count(more + 1, "other file")));
        let lines = outage.iter().take(LOSSES_SHOWN).map(loss).chain(more);
        rows.extend(lines.map(|words| Row {
            number: None,
            time: outage[0].time,
            words,
            is_effect: true,
        }));
    }
    rows.sort_by_key(|row| row.time);
    rows
}

pub fn minimized(finding: &Finding) -> Option<String> {
    let minimized = finding.minimized?;
    let (from, to) = (minimized.from, finding.run.drawn.size());
    Some(match minimized.is_finished {
        true => format!("Minimized from {from} to {to}."),
        false => format!(
            "Minimized from {from} to {to}, until `minimize_for` ran out. \
             `cargo seedbed minimize REPRO` carries on."
        ),
    })
}

/// Sets the log of a second run apart from that of the exact one.
pub fn relog_heading(filter: &str) -> String {
    format!("seedbed: another run that fails alike, with RUST_LOG={filter} in the nodes:\n")
}

pub(super) fn relogged(relogged: &Relogged) -> String {
    let (filter, runs) = (&relogged.filter, count(relogged.runs, "run"));
    let given = format!("Given RUST_LOG={filter}, the process and program nodes");
    match relogged.outcome {
        Relog::Unchanged => {
            format!("{given} logged nothing more: they do not read it, or have no more.")
        }
        Relog::Found(hash) => format!(
            "{given} run differently, so the last log above is not that of the exact run. \
             It is from the same failure, found again in {runs} at {}.",
            trace(hash)
        ),
        Relog::Missed => format!(
            "{given} run differently, and the failure was not found again in {runs}. \
             The log above is that of the exact run, without it."
        ),
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>12} {}", instant(self.time), self.words)
    }
}
