//! A process for each run, forked by a worker, with every system call simulated.

use std::cell::{Cell, OnceCell};
use std::ffi::OsString;
use std::fmt::Display;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Mutex, PoisonError};

use rustix::process::Signal;
use seedbed_engine::executor::{Error, Executor, Result};
use seedbed_engine::failure::{Cause, Failure};
use seedbed_engine::job::Job;
use seedbed_engine::plan::Plan;
use seedbed_engine::result::RunResult;
use seedbed_inprocess::{Fatal, Hooks, Limits, Worker, WorkerError, aside};
use seedbed_kernel::try_with;
use serde::{Deserialize, Serialize};

use super::build::BUILD;
use super::deadlock;
use super::prepare::{self, Order};
use crate::declared::{CLAIMS, Declared};
use crate::draws::Drawn;
use crate::host::ProgramSetup;
use crate::node::nodes::ending;
use crate::{host, kernel, run};

/// Workers serve any claim, so all the tests of a binary share them.
static IDLE_WORKERS: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

/// Holds its claim's place in the registry, where a worker finds it.
struct Forked(usize);

pub(crate) fn of(claim: &'static Declared) -> impl Executor {
    // By address, as claims that one macro makes can share their name and their line.
    let place = CLAIMS.iter().position(|other| std::ptr::eq(other, claim));
    Forked(place.expect("the attribute registered it"))
}

impl Executor for Forked {
    fn execute(&self, job: &Job) -> Result<RunResult> {
        let run = self.run(job)?;
        let is_watched = |lock| job.watched_locks.contains(lock);
        if run.suspect_locks.iter().all(is_watched) {
            return Ok(run);
        }
        let watched_locks = [&job.watched_locks[..], &run.suspect_locks].concat();
        self.run(&Job {
            watched_locks,
            ..job.clone()
        })
    }

    fn build(&self) -> Option<String> {
        BUILD.clone()
    }
}

#[derive(Serialize, Deserialize)]
struct Request<J> {
    claim: usize,
    job: J,
    search_path: Option<OsString>,
    /// What to do in place of the claim.
    order: Option<Order>,
    keeps_ended_memory: bool,
}

#[derive(Serialize, Deserialize)]
enum Reply<R> {
    Ran(R),
    Needs(Order),
}

impl Forked {
    /// Prepares each disk that the run asks for, and begins it again.
    fn run(&self, job: &Job) -> Result<RunResult> {
        let mut filled = Vec::new();
        loop {
            let order = match self.fork(job, None)? {
                Reply::Ran(run) => return Ok(run),
                Reply::Needs(order) => order,
            };
            let refusal = |why: &dyn Display| {
                Error::Environment(format!(
                    "{} cannot be prepared: {why}",
                    order.place.display()
                ))
            };
            if filled.contains(&order) {
                return Err(refusal(&"the files that go into it keep changing"));
            }
            let _lock = prepare::lock(&order.place).map_err(|error| refusal(&error))?;
            let plain = Job {
                limits: job.limits,
                ..Job::default()
            };
            if !host::is_prepared(&order.place)
                && let Reply::Ran(mut run) = self.fork(&plain, Some(order.clone()))?
                && let Some(failure) = run.failure.take()
            {
                (run.failure, run.drawn) = (Some(prepare::blame(failure)), job.plan.clone());
                return Ok(run);
            }
            filled.push(order);
        }
    }

    fn fork(&self, job: &Job, order: Option<Order>) -> Result<Reply<RunResult>> {
        let refusal = |error| Error::Environment(format!("the worker process failed: {error}"));
        let idle = || IDLE_WORKERS.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let mut worker = spare
            .map_or_else(|| Worker::start(serve), Ok)
            .map_err(refusal)?;
        let mut request = Request {
            claim: self.0,
            job,
            search_path: std::env::var_os("PATH"),
            order,
            keeps_ended_memory: false,
        };
        let cause = loop {
            match worker.request(&serde_json::to_string(&request).expect("a job is plain data")) {
                Ok(reply) => {
                    idle().push(worker);
                    match serde_json::from_str(&reply) {
                        Ok(result) => return Ok(result),
                        Err(error) => {
                            break Cause::OwnLimit(format!(
                                "a run's result cannot be read: {error}"
                            ));
                        }
                    }
                }
                Err(WorkerError::Io(error)) => return Err(refusal(error)),
                Err(WorkerError::RunDied(status)) => {
                    break (worker.last_words().cloned()).map_or_else(|| death(status), cause);
                }
                Err(WorkerError::NeedsEndedMemory) => request.keeps_ended_memory = true,
            }
        };
        Ok(Reply::Ran(RunResult::lost(job.plan.clone(), cause)))
    }
}

/// A run reports its own crashes, so one that said nothing was killed, or met a defect of ours.
fn death(status: ExitStatus) -> Cause {
    let from_outside = [Signal::KILL, Signal::TERM, Signal::INT].map(|it| Some(it.as_raw()));
    match from_outside.contains(&status.signal()) {
        true => Cause::Died(status.to_string(), String::new()),
        false => Cause::OwnLimit(format!(
            "a run's process ended with {status}, and did not say why"
        )),
    }
}

fn cause(reason: Fatal) -> Cause {
    match reason {
        Fatal::Refused(what) => Cause::NotSimulated(what),
        Fatal::Exit(exit) => ending(&exit),
        Fatal::Stuck(limit) => Cause::EndlessLoop(limit),
        Fatal::Hang(limit) => Cause::Hang(limit),
        Fatal::OutOfMemory(limit) => Cause::OutOfMemory(limit),
        Fatal::OwnLimit(limit) => Cause::OwnLimit(limit),
        Fatal::Environment(what) => Cause::Environment(what),
    }
}

fn fatal_failure(reason: Fatal, job: &Job, is_in_program: bool) -> Failure {
    let task = try_with(|kernel| kernel.current_task()).flatten();
    let failure = kernel::failure(cause(reason));
    // It is not run again, so this is the only time to ask where the memory went.
    let has_callers = job.explains || matches!(failure.cause, Cause::OutOfMemory(_));
    // A program's host has put its place in the node's log.
    let has_callers = has_callers && !is_in_program;
    Failure {
        node: task.as_ref().map(|task| task.node.to_string()),
        task: task.map(|task| task.origin.to_string()),
        callers: has_callers.then(|| host::frames(seedbed_inprocess::fatal_callers())),
        ..failure
    }
}

fn reply(reply: Reply<&RunResult>) -> ! {
    seedbed_inprocess::reply(&serde_json::to_string(&reply).expect("a result is plain data"))
}

fn send(result: &RunResult) -> ! {
    reply(Reply::Ran(result))
}

fn serve(request: &str) -> ! {
    let request = serde_json::from_str(request).expect("the same binary wrote the job");
    let Request::<Job> {
        claim,
        job,
        search_path,
        order,
        keeps_ended_memory,
    } = Box::leak(request);
    let job = &*job;
    let programs = &*Box::leak(Box::new(ProgramSetup {
        search_path: search_path.take(),
        limits: job.limits,
        threaded: OnceCell::new(),
        has_ended_run: Cell::new(false),
        prepare_first: |recipe, place| {
            let (recipe, place) = (recipe.into(), place.into());
            reply(Reply::Needs(Order { recipe, place }))
        },
    }));
    let refuse = |why| -> ! { send(&RunResult::lost(Plan::default(), Cause::Environment(why))) };
    let refusal = seedbed_inprocess::isolate(job.plan.seed, move || {
        seedbed_inprocess::set_limits(Limits {
            cpu: job.limits.cpu,
            real_time: job.limits.real_time,
            memory: job.limits.memory,
            keeps_ended_memory: *keeps_ended_memory,
        });
        let claim = &CLAIMS[*claim];
        let (mut run, sim) = run::begin(claim, job, Drawn::default());
        let (ending, journal) = (sim.clone(), sim.journal.clone());
        let hooks = Hooks {
            fatal: Box::new(move |why| {
                let failure = fatal_failure(why, job, programs.has_ended_run.get());
                send(&run::result(&ending, Some(failure)))
            }),
            output: Box::new(move |bytes| journal.log.output(bytes)),
        };
        if let Err(reason) = seedbed_inprocess::attach(&run, hooks) {
            refuse(reason);
        }
        seedbed_inprocess::watch_locks(&job.watched_locks);
        let switches = sim.switches.clone();
        (programs.threaded).get_or_init(|| Box::new(move |node| switches.note_program(node)));
        sim.nodes.programs.attach(programs);
        let mut failure = match &*order {
            None => run::drive(claim.body, &mut run, &sim),
            Some(order) => run::drive(move |sim| prepare::prepare(sim, order), &mut run, &sim),
        };
        let suspect_locks = deadlock::suspect_locks(&sim, failure.as_ref());
        if !suspect_locks.is_empty() && !job.watched_locks.is_empty() {
            failure = deadlock::with_deadlock(&sim, failure);
        }
        aside(|| {
            send(&RunResult {
                suspect_locks,
                ..run::result(&sim, failure)
            })
        })
    });
    refuse(refusal)
}
