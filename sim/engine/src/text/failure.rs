//! Failures, and runs that differed.

use std::fmt::{self, Write};

use humantime::format_duration;

use super::phrase::{count, instant, listed, trace};
use super::states;
use crate::difference::{Difference, Parting};
use crate::failure::{
    Blame, Cause, Crashes, Failure, Frame, Obstacle, Stall, Unserved, Violation, Wait,
};
use crate::result::TraceEvent;

const WAITS_SHOWN: usize = 24;
const SIGABRT: i32 = 6;
const SIGSEGV: i32 = 11;

pub(super) fn heading(failure: &Failure) -> String {
    let mut names = failure.names();
    if let Cause::Violations(all) = &failure.cause {
        names.retain(|name| distinct(all).iter().any(|one| one.name == *name) || all.is_empty());
    }
    let mut text = names.join(", ");
    text.extend(failure.node.iter().map(|node| format!(" on {node}")));
    text.extend(failure.time.map(|time| format!(" at {}", instant(time))));
    text.extend(failure.place.iter().map(|place| format!(" ({place})")));
    text + ":\n"
}

/// What went wrong.
pub fn message(failure: &Failure) -> String {
    let mut text = match (&failure.cause, &failure.node) {
        (Cause::False, Some(node)) => format!("the entry point of {node} returned false"),
        (why, _) => cause(why),
    };
    text.extend(failure.task.iter().map(|task| format!("\nin {task}")));
    if let Some(frames) = &failure.callers {
        text += &callers(frames);
        if frames.iter().all(|frame| frame.place.is_none()) {
            text += "\n  (a build with debug symbols shows the callers' files and lines)";
        }
    }
    text
}

/// As an error shows itself.
pub fn with_place(failure: &Failure) -> String {
    let place = failure.place.iter().map(|place| format!(" (at {place})"));
    message(failure) + &String::from_iter(place)
}

fn cause(why: &Cause) -> String {
    use Cause::*;
    match why {
        Violations(all) => match &distinct(all)[..] {
            [only] => only.witness.clone(),
            all => {
                let lines = all
                    .iter()
                    .map(|one| format!("{}: {}", one.name, one.witness));
                Vec::from_iter(lines).join("\n")
            }
        },
        Invariant {
            name,
            error,
            states,
        } => {
            let broken = match (&**error, states.is_empty()) {
                (False, false) => {
                    format!("the invariant {name:?} returned false, on these states:")
                }
                (False, true) => format!(
                    "the invariant {name:?} returned false. No node reports a `state!`, so to \
                     see the values, return an error that has them."
                ),
                (error, _) => cause(error),
            };
            let states = states.iter();
            let states = states.map(|one| format!("\n{}: {} is {}", one.node, one.name, one.value));
            broken + &String::from_iter(states)
        }
        Error(chain) => chain.join(": "),
        False => "the claim returned false".into(),
        NoAnswer(time) => format!("no answer in {}", format_duration(*time)),
        Exit(0) => "the program ended; if it should, say `.on_exit(Policy::Allow)`. A server must not put itself in the background".into(),
        Exit(code) => format!("the program exited with status {code}"),
        Signal(SIGABRT) => "the program aborted".into(),
        Signal(SIGSEGV) => {
            "the program overflowed its stack or used a bad address (SIGSEGV)".into()
        }
        Signal(signal) => format!("the program died of signal {signal}"),
        Deadlock(all) => format!(
            "every task is blocked, and nothing is due{}",
            waits(all, false)
        ),
        SomeDeadlocked(all) => format!(
            "these threads wait for each other, and can never go on{}",
            waits(all, false)
        ),
        OutOfTime(limit, all) => format!(
            "the claim did not finish in {} of simulated time (its `time_limit`){}",
            format_duration(*limit),
            waits(all, false)
        ),
        Livelock(steps, all) => format!(
            "tasks ran {steps} steps (the `step_limit`) without all waiting once; busiest first{}",
            waits(all, true)
        ),
        EndlessLoop(limit) => format!(
            "code ran for {} without waiting for anything (see `cpu_limit`)",
            format_duration(*limit)
        ),
        NotReady {
            node,
            after,
            last,
            crashes: all,
        } => {
            let last = match last.cause {
                False => format!("its `ready` check returned false for {node}"),
                _ => with_place(last),
            };
            let after = format_duration(*after);
            format!("{node} was not ready after {after}: {last}{}", crashes(all))
        }
        NotSettled {
            after,
            obstacle: what,
            crashes: all,
        } => {
            let (after, what) = (format_duration(*after), obstacle(what));
            format!("{after} after the faults healed, {what}{}", crashes(all))
        }
        NoProgress(what) => stall(what),
        SlowStop(limit, all) => format!(
            "the program was still running {} after SIGTERM (see `must_stop_within`){}",
            format_duration(*limit),
            waits(all, false)
        ),
        Hang(limit) => format!(
            "no end after {} of real time; --run-timeout sets the limit",
            format_duration(*limit)
        ),
        OutOfMemory(limit) => format!(
            "the run needed more than {} MiB; `memory_limit` or --run-memory sets the limit",
            limit >> 20
        ),
        Died(status, output) => {
            let words = format!("the run's process ended with {status}\n{output}");
            words.trim_end().into()
        }
        Flaky => "one plan gave two different runs".into(),
        Panic(words)
        | BadHistory(words)
        | Misuse(words)
        | StalePlan(words)
        | NotSimulated(words)
        | OwnLimit(words)
        | Environment(words)
        | Described { words, .. } => words.clone(),
    }
}

fn distinct(all: &[Violation]) -> Vec<&Violation> {
    all.iter().filter(|one| !one.repeats_one_of(all)).collect()
}

fn obstacle(what: &Obstacle) -> String {
    match what {
        // The witness of a divergence has two of the states already.
        Obstacle::Among(what, all) if matches!(**what, Obstacle::Diverged(_)) => {
            obstacle(what) + &states::differences(all)
        }
        Obstacle::Among(what, all) => {
            obstacle(what) + &states::held(all) + &states::differences(all)
        }
        Obstacle::Unreadable(node, why) => format!("{node} could not be read: {}", with_place(why)),
        Obstacle::BusyDisk(node) => format!("the disk of {node} was still busy"),
        Obstacle::BackgroundWork(node, work) => format!("{node} still had background work: {work}"),
        Obstacle::Workload => "a workload was still running".into(),
        Obstacle::Changing(node) => format!("the state of {node} was still changing"),
        Obstacle::Late => "the nodes had not all answered a read".into(),
        Obstacle::Diverged(witness) => format!("the replicas had not converged: {witness}"),
        Obstacle::BrokenRule => {
            "the replicas had not converged: the rule for convergence did not hold".into()
        }
    }
}

fn stall(stall: &Stall) -> String {
    let since = match (&stall.left_broken[..], stall.had_faults) {
        ([], true) => "the faults healed".into(),
        ([], false) => "the workload ended".into(),
        (broken, _) => format!("all but {} had healed", listed(broken)),
    };
    let what = match &stall.unserved {
        Unserved::All => "no fresh operation was acknowledged".into(),
        Unserved::Kind(kind) => format!("no fresh {kind} operation was answered"),
        Unserved::Client(client) => format!("no fresh operation of client {client} was answered"),
        Unserved::Node(node) => format!("{node} did not stay up"),
    };
    let mut text = format!(
        "in the {} after {since}, {what}",
        format_duration(stall.within)
    );
    if let Some(error) = &stall.last_error {
        let attempts = count(stall.attempts, "attempt");
        let _ = write!(text, "\nThe last error in {attempts}: {error}");
    }
    text += &crashes(&stall.crashes);
    if stall.is_deadlock {
        text += "\nThese threads are in a deadlock:";
    }
    text += &waits(&stall.waits, false);
    text + "\nIf the system is meant to stop, say `sim.may_stop(\"why\")`."
}

fn crashes(all: &[Crashes]) -> String {
    let one = |Crashes {
                   node,
                   count: times,
                   last,
               }: &Crashes| {
        let (times, why) = (count(*times, "time"), with_place(last));
        format!(
            "\n{node} ended {times} since the last fault, last with {}: {why}",
            last.cause.name()
        )
    };
    all.iter().map(one).collect()
}

fn callers(frames: &[Frame]) -> String {
    let line = |Frame { function, place }: &Frame| match place {
        Some(place) => format!("\n  from {function} ({place})"),
        None => format!("\n  from {function}"),
    };
    frames.iter().map(line).collect()
}

fn waits(all: &[Wait], counts_polls: bool) -> String {
    let mut lines: Vec<(String, String, usize)> = Vec::new();
    for wait in all {
        let doing = match (&wait.waits_for, &wait.holder) {
            (_, Some(holder)) => format!("waits for a lock that {holder} holds"),
            (Some(what), None) => format!("waits for {what}"),
            (None, None) if counts_polls => format!("ran {} times", wait.polls),
            (None, None) => "waits for another task (a channel, a lock or a join)".into(),
        };
        let line = format!("{}: {} {doing}", wait.node, wait.task);
        let from = callers(&wait.callers);
        let mut shown = lines.iter_mut().take(WAITS_SHOWN);
        match shown.find(|known| (&known.0, &known.1) == (&line, &from)) {
            Some(known) => known.2 += 1,
            None => lines.push((line, from, 1)),
        }
    }
    let mut text = String::new();
    for (line, from, count) in lines.iter().take(WAITS_SHOWN) {
        let _ = match count {
            1 => write!(text, "\n{line}{from}"),
            _ => write!(text, "\n{line} ({count} of them){from}"),
        };
    }
    if let Some(more @ 1..) = lines.len().checked_sub(WAITS_SHOWN) {
        let _ = write!(text, "\nand {more} more");
    }
    text
}

/// `failure` is what one of the runs showed.
pub fn difference(difference: &Difference, failure: &Failure) -> String {
    let mut text = match difference {
        Difference::Traces {
            seed,
            traces,
            parting: place,
            uncontrolled,
        } => {
            let [first, second] = traces.map(trace);
            let mut text = format!(
                "seed={seed} gave {first}, and then {second}\n{}",
                parting(place)
            );
            text.extend(
                uncontrolled
                    .iter()
                    .map(|what| format!("\nNot controlled here: {what}")),
            );
            text
        }
        Difference::Choices(()) => {
            "a case did not meet the choices that an earlier run had met".into()
        }
        Difference::Copies(()) => "only one of two copies of a shard met a failure".into(),
        Difference::Described(words) => return words.clone(),
    };
    if !matches!(failure.cause, Cause::Flaky) {
        let _ = write!(
            text,
            "\n\nOne of the two failed:\n{}{}",
            heading(failure),
            message(failure)
        );
    }
    text
}

fn parting(parting: &Parting) -> String {
    let (place, events, last_poll) = match parting {
        Parting::NotSeenAgain(runs) => {
            return format!(
                "{runs} further runs agreed with each other, so the source is a rare one, or is logging"
            );
        }
        Parting::Beyond(events) => {
            return format!("The first {events} events agree, and no more are kept");
        }
        Parting::At {
            place,
            events,
            last_poll,
        } => (place, events, last_poll),
    };
    let [one, other] = events.each_ref().map(|event| match event {
        None => "(the run had ended)".into(),
        Some(event) => {
            let runs = if event.is_poll { " runs" } else { "" };
            format!(
                "{} {}: {}{runs}",
                instant(event.time),
                event.node,
                event.words
            )
        }
    });
    let mut text = format!("They first differ at event {place}:\n  {one}\n  {other}");
    if let Some(TraceEvent { words, node, .. }) = last_poll {
        let _ = write!(text, "\nThe last to run before it was {words} on {node}.");
    }
    text + "\nLikely source: " + likely_source(events)
}

fn likely_source(events: &[Option<TraceEvent>; 2]) -> &'static str {
    match events {
        [Some(one), Some(other)] if one.time != other.time => {
            "a delay drawn from outside the seed, such as a real clock or a hardware random number"
        }
        [Some(one), Some(other)] if one.is_poll && other.is_poll => {
            "tasks woken in an order from outside the seed, as by a hash map or a real thread"
        }
        [Some(one), Some(other)] if !one.is_poll && !other.is_poll && one.node == other.node => {
            "data from outside the seed, such as a host file, an address or a hardware random number"
        }
        _ => {
            "a branch on something outside the seed, such as a host file, a static or a hardware random number"
        }
    }
}

impl fmt::Display for Blame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::System => "the system",
            Self::Test => "the test",
            Self::History => "the history",
            Self::Environment => "the environment",
            Self::Seedbed => "Seedbed",
        })
    }
}
