//! The verdict of a test or a replay.

use std::collections::BTreeSet;
use std::path::Path;

use super::evidence::{doubt, evidence};
use super::failure::{difference, message};
use super::finding::{finding, relogged};
use super::phrase::{count, label, trace};
use crate::claim::Bounds;
use crate::claim::Claim;
use crate::failure::Cause;
use crate::finding::Finding;
use crate::repro::{Fidelity, Miss, Rate, Replayed, Repro};
use crate::search::exhaustive::Untried;
use crate::tally::{Group, Outcome, Start};
use crate::verdict::{Basis, Status, Verdict, open_doubts};

/// `words` after the claim's name and its status, with all but their first line indented.
pub fn announced(claim: &Claim, status: Status, words: &str) -> String {
    let status = match status {
        Status::Passed => "passed",
        Status::Failed => "FAILED",
        Status::Flaky => "is FLAKY",
        Status::Inconclusive => "is INCONCLUSIVE",
        Status::BadInput => "CANNOT RUN",
        Status::Skipped => "skipped",
    };
    let (claim, mut lines) = (label(&claim.package, &claim.name), words.lines());
    let mut text = format!(
        "seedbed: {claim} {status}: {}",
        lines.next().unwrap_or_default()
    );
    text.extend(lines.map(|line| match line {
        "" => "\n".into(),
        _ => format!("\n  {line}"),
    }));
    text
}

/// The claim that `repro` is for.
pub fn owner(repro: &Repro) -> String {
    let package = repro.package.as_ref();
    package.map_or(repro.claim.clone(), |package| label(package, &repro.claim))
}

pub fn orphan(path: &Path, repro: &Repro) -> String {
    let (path, claim) = (path.display(), owner(repro));
    format!("the repro {path} is for {claim}, and there is no such claim here")
}

/// What follows the claim's name and its status. `probes` are those that the executable has.
pub fn verdict(verdict: &Verdict, probes: &BTreeSet<String>) -> String {
    let replays = verdict.replays.iter().map(|replay| held(replay, probes));
    let own = match (verdict.group(), &verdict.finding) {
        (Some(group), Some(found)) => failed(verdict, group, found),
        (Some(group), None) => match &group.outcome {
            Outcome::Flaky(how) => difference(how, &group.failure),
            _ => message(&group.failure),
        },
        (None, _) => match &verdict.expected {
            Some(name) => format!("{}\n{}", expected_is_missing(name), held(verdict, probes)),
            None => held(verdict, probes),
        },
    };
    let relogged = verdict.relogged.iter().map(relogged);
    Vec::from_iter([own].into_iter().chain(relogged).chain(replays)).join("\n")
}

pub fn expected_is_missing(name: &str) -> String {
    format!("the expected violation {name} was not found")
}

fn held(verdict: &Verdict, probes: &BTreeSet<String>) -> String {
    let (tally, mut notes) = (&verdict.tally, Vec::new());
    let (runs, all) = (tally.evidence.runs, evidence(&tally.evidence, probes));
    let opening = match &verdict.basis {
        Basis::Seeds | Basis::Edited => String::new(),
        Basis::Unedited => "on this build it holds even with every step: ".into(),
        Basis::Seed(seed) => format!("seed={seed} {}; ", trace(tally.traces.first().copied())),
        Basis::Cases(bounds, None) => {
            notes.push(varied(*bounds).into());
            format!("all {} {bounds}; ", count(runs, "case"))
        }
        Basis::Cases(bounds, Some(Untried { cases, departures })) => format!(
            "stopped after {} {bounds}, and at least {cases} more remain\n\
             All that make fewer than {} off the plain run held. Raise `runs`, lower the bounds, \
             or use `cargo seedbed sweep --exhaustive`.\n",
            count(runs, "case"),
            count(*departures, "choice"),
        ),
        Basis::Repro(replayed) => {
            let (how, trace) = (how_replayed(replayed), trace(replayed.trace));
            if verdict.status != Status::Inconclusive {
                format!("{how}: {}; {trace}; ", gone(replayed, runs))
            } else {
                notes.extend(replayed.misses.iter().filter_map(miss));
                notes.push("Update the file, or delete it if it no longer applies.".into());
                format!("{how}, and it did not fail; {trace}; ")
            }
        }
    };
    let doubts = open_doubts(tally, verdict.expected.as_deref(), verdict.basis.extent());
    let doubts = doubts.into_iter().map(|one| doubt(one, &tally.evidence));
    Vec::from_iter([opening + &all].into_iter().chain(doubts).chain(notes)).join("\n")
}

/// What "all cases" leaves out of the schedules.
fn varied(bounds: Bounds) -> &'static str {
    match bounds.preemptions {
        None => "The order of tasks and threads was not varied: see `preemptions`.",
        Some(_) => {
            "Orders were varied at spawns, wakes, awaits, system calls and probes, and not at \
             atomics or uncontended locks. No thread was held."
        }
    }
}

fn gone(replayed: &Replayed, runs: u64) -> String {
    let name = &replayed.violation;
    if replayed.searched_bounds {
        return format!("all cases held, so {name} is gone");
    }
    let searched = format!("{name} is gone, after a search of {}", count(runs, "run"));
    match replayed.rate {
        Some(Rate { found, runs, .. }) => {
            format!("{searched} around it, which found it in {found} of {runs} when it was saved")
        }
        None => searched + " around it",
    }
}

fn how_replayed(replayed: &Replayed) -> String {
    let file = replayed.path.display();
    let build = match &replayed.changed_programs[..] {
        [] => "another build".into(),
        [only] => format!("another build ({only} has changed)"),
        [first, rest @ ..] => format!(
            "another build ({first} and {} more have changed)",
            rest.len()
        ),
    };
    match &replayed.fidelity {
        _ if replayed.searched_bounds => {
            format!("the case in {file} did not fail, so its bounds were searched again")
        }
        Fidelity::Untraced => format!("ran the plan of {file}"),
        Fidelity::Exact => format!("replayed {file} exactly"),
        Fidelity::Edited(recorded) => format!(
            "{file} was edited, or the run is not deterministic: it records trace {recorded}"
        ),
        Fidelity::ExactOnAnotherBuild => {
            format!("{file} is from {build}, and still replays exactly")
        }
        Fidelity::AnotherBuild => {
            format!("{file} is from {build}, so its steps ran at and around their old places")
        }
    }
}

fn miss(miss: &Miss) -> Option<String> {
    Some(match miss {
        Miss::Edited => return None,
        Miss::Workload => "the claim no longer starts every workload that the repro pins".into(),
        Miss::Fault(fault) => format!("this fault never landed: {fault}"),
        Miss::Firing(site) => format!("this `buggify!` never fired: {site:?}"),
        Miss::Switch => "no thread was held at a lock or an atomic, and the bug needed that".into(),
        Miss::Choices => "the claim no longer has its workloads or choices".into(),
        Miss::Cases(untried) => format!("at least {} remain", count(untried.cases, "more case")),
        Miss::Steps(_, None) => "its workloads pin no operation and no fault".into(),
        Miss::Steps(has, Some(had)) => {
            format!("it pins {}, and was saved with {had}", count(*has, "step"))
        }
        Miss::Acknowledgement => "no operation was acknowledged, and the bug needed one".into(),
        Miss::Checker(name) => format!("{name} examined nothing, and it had when the run failed"),
        Miss::TooRare => "even on the build that had the bug, such a search seldom found it".into(),
    })
}

fn failed(verdict: &Verdict, group: &Group, found: &Finding) -> String {
    let (name, tally, traced) = (&group.name, &verdict.tally, trace(group.trace));
    let mut heading = name.clone();
    match &verdict.expected {
        Some(_) if group.is_expected => heading = format!("found {name} as expected"),
        Some(expected) => heading += &format!(", in place of the expected {expected}"),
        None => {}
    }
    let after = format!("after {}", count(tally.evidence.runs, "run"));
    let seed = group.plan.as_ref().map_or(0, |plan| plan.seed);
    heading += &match (&verdict.basis, &group.failure.cause) {
        (Basis::Repro(replayed), Cause::StalePlan(why)) => {
            let file = replayed.path.display();
            return format!(
                "{file} no longer fits the claim: {why}\nUpdate the file, or delete it."
            );
        }
        (Basis::Repro(replayed), _) if group.start == Start::Variation(0) => {
            format!(", at {traced}\n{}", how_replayed(replayed))
        }
        (Basis::Repro(replayed), _) => {
            format!(", at {traced}, {after}\n{}", how_replayed(replayed))
        }
        (Basis::Seed(_), _) => format!(", at seed={seed} {traced}"),
        (Basis::Edited | Basis::Unedited, _) => format!(", at {traced}, {after}"),
        (Basis::Seeds | Basis::Cases(..), _) => format!(", at seed={seed} {traced}, {after}"),
    };
    for other in tally
        .groups
        .iter()
        .filter(|other| !std::ptr::eq(*other, group))
    {
        let seed = String::from_iter(other.seed().map(|seed| format!(", as at seed={seed}")));
        let runs = count(other.runs, "run");
        heading += &format!(
            "\n{runs} failed in another way before that, with {}{seed}",
            other.name
        );
    }
    // A known bug is only spelled out when its own run is asked for.
    match verdict.basis {
        Basis::Seeds | Basis::Cases(..) if group.is_expected => heading,
        _ => format!("{heading}\n\n{}", finding(found)),
    }
}
