//! Evidence, and the doubts about it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt::Write;

use super::phrase::{count, listed};
use crate::doubt::{Doubt, FatalFault, fatal_fault};
use crate::evidence::Evidence;

const UNREACHED_SHOWN: usize = 8;
const KINDS_SHOWN: usize = 16;
const ERRORS_SHOWN: usize = 3;

/// What the runs exercised, on one line and without their number.
pub fn exercised(evidence: &Evidence) -> String {
    let mut parts = Vec::new();
    if evidence.histories > 0 {
        let outcomes = outcomes(evidence.ok, evidence.failed, evidence.unknown);
        parts.push(format!("operations: {outcomes}"));
    }
    let landed = evidence.landed.iter();
    parts.push(match landed.clone().all(|(_, count)| *count == 0) {
        true => "no faults landed, so only a smoke test".into(),
        false => {
            let kinds = landed.map(|(kind, count)| format!("{count} {kind}"));
            format!("faults landed: {}", listed(kinds))
        }
    });
    if evidence.switches > 0 {
        let (all, in_code) = (count(evidence.switches, "time"), evidence.switches_in_code);
        parts.push(match in_code {
            0 => format!("threads or tasks held {all}"),
            _ => format!("threads held {all}, {in_code} at locks, atomics, loads or stores"),
        });
    }
    if evidence.fail_stops > 0 {
        parts.push(count(evidence.fail_stops, "declared fail-stop"));
    }
    for (node, times) in &evidence.forced_stops {
        let times = count(*times, "time");
        parts.push(format!("{node} hung after SIGTERM and was killed, {times}"));
    }
    for (checker, (count, unit)) in &evidence.examined {
        parts.push(format!("{checker} examined {count} {unit}"));
    }
    if evidence.recoveries > 0 {
        let workloads = count(evidence.recoveries, "workload");
        parts.push(format!("live at the end of {workloads}"));
    }
    let uncontrolled = evidence.uncontrolled.iter();
    parts.extend(uncontrolled.map(|what| format!("not controlled: {what}")));
    parts.join("; ")
}

fn outcomes(ok: u64, failed: u64, unknown: u64) -> String {
    format!("{ok} ok, {failed} failed, {unknown} unknown")
}

/// All of it. `probes` are those that the executable has.
pub fn evidence(evidence: &Evidence, probes: &BTreeSet<String>) -> String {
    let mut text = format!("{}; {}", count(evidence.runs, "run"), exercised(evidence));
    let kinds = (evidence.kinds.iter()).filter(|(kind, _)| !kind.is_empty());
    let kinds =
        kinds.map(|(kind, all)| format!("{kind}: {}", outcomes(all.ok, all.failed, all.unknown)));
    text += &some_of("\nby kind: ", kinds.collect(), KINDS_SHOWN, "; ");

    let mut errors = Vec::from_iter(evidence.errors.values());
    errors.sort_by_key(|errors| Reverse(errors.count));
    let errors = errors.iter().take(ERRORS_SHOWN);
    let errors = errors.map(|errors| format!("{} like {:?}", errors.count, errors.example));
    text += &some_of("\ncommonest errors: ", errors.collect(), ERRORS_SHOWN, "; ");

    if !evidence.settled_on.is_empty() {
        let _ = write!(text, "\nsettled on {}", listed(&evidence.settled_on));
        text += &match evidence.declared_work.is_empty() {
            true => ", as no background work was declared".into(),
            false => format!(", and no {} pending", listed(&evidence.declared_work)),
        };
    }
    let mut unreached = BTreeSet::from_iter(probes.iter().chain(evidence.probes.keys()));
    unreached.retain(|name| evidence.probes.get(*name).is_none_or(|count| *count == 0));
    let unreached = unreached.iter().map(|name| format!("{name:?}")).collect();
    let heading = "\nprobes never reached or never true: ";
    text += &some_of(heading, unreached, UNREACHED_SHOWN, ", ");
    for (doubt, reason) in &evidence.waivers {
        let _ = write!(text, "\nwaived {doubt}: {reason}");
    }
    text
}

/// Nothing if there are no items.
fn some_of(heading: &str, items: Vec<String>, most: usize, separator: &str) -> String {
    let shown = items[..items.len().min(most)].join(separator);
    match items.len().saturating_sub(most) {
        _ if items.is_empty() => String::new(),
        0 => format!("{heading}{shown}"),
        more => format!("{heading}{shown} and {more} more"),
    }
}

/// What `evidence` lacks, with the remedy.
pub fn doubt(doubt: Doubt<'_>, evidence: &Evidence) -> String {
    let words = match doubt {
        Doubt::NeverLanded(kind) => format!(
            "no {kind} fault ever landed: aim it at nodes that use what it breaks, or leave it out"
        ),
        Doubt::NothingAcknowledged if evidence.ok == 0 => {
            let commonest = evidence.errors.values().max_by_key(|errors| errors.count);
            let why = commonest.map_or("see why with RUST_LOG=seedbed=info".into(), |errors| {
                format!("see to the commonest error, {:?}", errors.example)
            });
            format!("no operation was ever acknowledged: {why}")
        }
        Doubt::NothingAcknowledged => "no operation was acknowledged once faults had begun: give \
                                       the workload longer, or the faults a budget"
            .into(),
        Doubt::NeverAcknowledged(kind) => {
            let is_dead = evidence.kinds.get(kind).is_none_or(|all| all.ok == 0);
            let when = match fatal_fault(evidence, kind).filter(|_| !is_dead) {
                Some(FatalFault { kind, is_fifth }) => {
                    let nth = if is_fifth { "fifth " } else { "" };
                    format!("acknowledged once a {nth}{kind} fault had come and gone")
                }
                None => "ever acknowledged".into(),
            };
            let kind = format!("{kind} operation");
            let remedy = "see why with RUST_LOG=seedbed=info";
            format!("no {} was {when}: {remedy}", kind.trim_start())
        }
        Doubt::Unchecked => "a history was recorded and never checked: give it to a checker".into(),
        Doubt::Undecided => format!(
            "{}: raise its budget, or use fewer clients and operations",
            evidence.undecided.as_deref().unwrap_or_default()
        ),
        Doubt::NothingExamined(checker) => {
            let unit = evidence.examined.get(checker).map_or("", |(_, unit)| unit);
            format!("{checker} examined no {unit}: see that there are some")
        }
        Doubt::NeverRetried => "exactly-once was checked, but no key was retried after an unknown \
                                outcome: use `retry_unknown`, and a key that names the act and not \
                                the attempt"
            .into(),
        Doubt::NeverTrue(name) => {
            let words = match evidence.probes.contains_key(name) {
                false => "reached: check its name, or drive the system there",
                true => "true: add the operations or faults that lead to it",
            };
            format!("the required probe {name:?} was never {words}")
        }
        Doubt::DroppedError(name) => {
            let error = evidence.dropped_errors.get(name).map_or("", |words| words);
            format!("the claim dropped an error ({error}): pass it up with `?`")
        }
    };
    format!("{words}; or `sim.waive(Doubt::{doubt:?}, \"why\")`")
}
