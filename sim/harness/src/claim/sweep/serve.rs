//! Answers the command's requests, until it goes away.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use serde::Serialize;

use super::wire::{
    Cause, FLAKY, OwnSearch, PROTOCOL, PULSE, Profile, REPLY_START, Ran, Reply, Request, SERVE,
    Start, Symptom,
};
use super::{Grounds, investigate};
use crate::claim::runner::Runner;
use crate::claim::tally::REPEAT_ONE_IN;
use crate::claim::variables::Variables;
use crate::claim::{Claim, exhaustive, flaky, replay, repro};
use crate::plan::{Case, Plan};
use crate::run::Job;
use crate::run::report::{ENVIRONMENT, RunReport};
use crate::{Search, platform};

static IS_SERVING: AtomicBool = AtomicBool::new(false);

/// Does not return if `cargo seedbed` started this process for `claim`.
pub(in crate::claim) fn if_asked(claim: &Claim) {
    if std::env::var_os(SERVE).is_none_or(|name| name != claim.declared.name) {
        return;
    }
    let (give, requests) = mpsc::channel();
    // On a thread of its own, so that the end of the input is noticed even during a run.
    std::thread::spawn(move || {
        let lines = std::io::stdin().lines().map_while(Result::ok);
        lines.for_each(|line| drop(give.send(line)));
        leave()
    });
    IS_SERVING.store(true, Ordering::Relaxed);
    send(&PROTOCOL);
    send(&profile(claim));
    for line in requests {
        let request = serde_json::from_str(&line).map_err(|error| error.to_string());
        let reply = request.and_then(|request| answer(claim, request));
        send(&reply.unwrap_or_else(Reply::Refused));
    }
    leave()
}

/// One request may take many runs, and the command gives each its own time.
pub(in crate::claim) fn pulse() {
    if IS_SERVING.load(Ordering::Relaxed) {
        send_line(PULSE);
    }
}

fn send(reply: &impl Serialize) {
    send_line(&serde_json::to_string(reply).expect("a reply is plain data"));
}

fn send_line(reply: &str) {
    let line = format!("\n{REPLY_START}{reply}\n");
    if std::io::stdout().write_all(line.as_bytes()).is_err() {
        leave();
    }
}

/// Takes the runs that are under way along. The command gave them and this process one group.
fn leave() -> ! {
    #[cfg(unix)]
    {
        use rustix::process::{Signal, getpid, kill_process_group};
        let _ = kill_process_group(getpid(), Signal::KILL);
    }
    std::process::exit(0)
}

fn profile(claim: &Claim) -> Profile {
    let search = match claim.search {
        Search::Swarm | Search::Uniform => {
            OwnSearch::Seeds(claim.first_seed..claim.first_seed.saturating_add(claim.own_runs()))
        }
        Search::Guided => OwnSearch::Guided,
        Search::Exhaustive(search) => OwnSearch::Exhaustive(search.0),
    };
    Profile {
        expected: claim.expected.clone(),
        minimize_for: claim.minimize_for,
        search,
        probes: platform::probe_names().map(Into::into).collect(),
    }
}

fn answer(claim: &Claim, request: Request) -> Result<Reply, String> {
    match request {
        Request::Run {
            start,
            repeats,
            logs,
        } => {
            let variables = logs.then(Variables::read).transpose()?;
            let runner = Runner::new(claim, variables.and_then(|set| set.log_filter));
            Ok(Reply::Ran(run(&runner, &start, repeats)?.into()))
        }
        Request::Investigate(inquiry) => investigate::investigate(claim, &inquiry),
        Request::Pin(start, symptom) => {
            investigate::pin(&Runner::new(claim, None), &start, &symptom)
        }
        Request::Replay(path, cores) => {
            // The question is whether this run fails, and not whether that was expected.
            let claim = Claim {
                expected: None,
                ..claim.clone()
            };
            let verdict = replay::alone(&Runner::new(&claim, None).on_cores(cores), &path)?;
            Ok(Reply::Judged(verdict.status(), verdict.to_string()))
        }
    }
}

pub(super) fn plan_of(runner: &Runner, start: &Start) -> Result<Plan, String> {
    Ok(match start {
        Start::Seed(seed) => runner.seeded(*seed),
        Start::Case(bounds, departures) => Plan {
            case: Some(Case {
                faults: bounds.faults,
                preemptions: bounds.preemptions,
                departures: departures.clone(),
            }),
            ..Plan::seeded(runner.claim.first_seed)
        },
        Start::Repro(path) => repro::load(path)?.plan,
    })
}

fn run(runner: &Runner, start: &Start, repeats: bool) -> Result<Ran, String> {
    let job = Job {
        explains: false,
        ..runner.watched(plan_of(runner, start)?)
    };
    let report = runner.one(&job);
    let failure = report.failure.is_some();
    let mut failure = failure
        .then(|| symptom(runner.claim, &report))
        .transpose()?;
    let flaky = |message| Symptom {
        cause: Cause {
            violation: FLAKY.into(),
            place: None,
        },
        size: 0,
        message,
    };
    // Decided by the run itself, and not by the order in which runs are asked for.
    let number = match start {
        Start::Seed(seed) => *seed,
        _ => report.trace,
    };
    if repeats || number.is_multiple_of(REPEAT_ONE_IN as u64) {
        let again = runner.one(&job);
        if again.failure.is_some() {
            symptom(runner.claim, &again)?;
        }
        if again.trace != report.trace {
            let verdict = flaky::verdict(runner, &job, report.trace, &again);
            failure = Some(flaky(verdict.words().into()));
        }
    }
    let further = match (start, report.open_choices) {
        (Start::Case(_, departures), Some(open)) => {
            Some(exhaustive::further(departures, open).collect())
        }
        (Start::Case(..), None) if failure.is_none() => {
            let words = "a case did not meet the choices that an earlier run had met";
            failure = Some(flaky(words.into()));
            None
        }
        _ => None,
    };
    Ok(Ran {
        grounds: Grounds(report.evidence),
        failure,
        further,
        log: job.log_filter.map(|_| report.log).unwrap_or_default(),
    })
}

/// A failure of the machine is no finding, but an error.
pub(super) fn symptom(claim: &Claim, failed: &RunReport) -> Result<Symptom, String> {
    let (failure, plan) = (failed.failure.as_ref().expect("it failed"), &failed.drawn);
    if failure.is(ENVIRONMENT) {
        return Err(failure.message.clone());
    }
    let expected = claim.expected.as_ref().filter(|name| failure.is(name));
    let departures = plan.case.as_ref().map_or(0, |case| case.departures.len());
    Ok(Symptom {
        cause: Cause {
            violation: expected.unwrap_or(&failure.names[0]).clone(),
            place: failure.place.clone(),
        },
        size: plan.operations().count() + plan.faults().count() + plan.firings() + departures,
        message: failure.message.clone(),
    })
}
