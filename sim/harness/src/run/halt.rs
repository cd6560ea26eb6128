//! What each of the kernel's halts means for the claim.

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::time::Duration;

use humantime::format_duration;
use seedbed_kernel::{Exit, Halt, TaskSummary, with};

use super::report::Failure;
use crate::Sim;

const TASKS_SHOWN: usize = 24;

pub(crate) fn handle(sim: &Sim, halt: Halt) -> ControlFlow<Option<Failure>> {
    let limits = sim.0.job.limits;
    let failure = match halt {
        Halt::Requested => return ControlFlow::Break(sim.0.failure.take()),
        Halt::Panic {
            process,
            message,
            location,
        } => sim.on_panic(
            process,
            Failure {
                place: location,
                ..Failure::new("panic", message)
            },
        ),
        Halt::Polled => sim.broken_invariant(),
        Halt::Exit(process, exit) => sim.on_exit(process, &exit),
        Halt::Deadlock => Some(stuck(
            "deadlock",
            "every task is blocked, and nothing is due".into(),
            live_tasks(),
        )),
        Halt::OutOfTime => {
            let limit = format_duration(limits.time);
            let words =
                format!("the claim did not finish in {limit} of simulated time (its `time_limit`)");
            Some(stuck("out-of-time", words, live_tasks()))
        }
        Halt::Livelock => {
            let mut tasks = live_tasks();
            tasks.sort_by_key(|task| Reverse(task.polls));
            let steps = limits.steps;
            let words = format!(
                "tasks ran {steps} steps (the `step_limit`) without all waiting once; busiest first"
            );
            Some(stuck("livelock", words, tasks))
        }
    };
    failure.map_or(ControlFlow::Continue(()), |failure| {
        ControlFlow::Break(Some(failure))
    })
}

fn live_tasks() -> Vec<TaskSummary> {
    let mut tasks = with(|kernel| kernel.live_tasks());
    tasks.retain(|task| task.origin.to_string() != crate::real_tokio::DRIVER);
    tasks
}

fn stuck(name: &str, mut words: String, tasks: Vec<TaskSummary>) -> Failure {
    let mut lines: Vec<(String, usize)> = Vec::new();
    for task in tasks {
        let doing = match task.waits_for {
            Some(what) => format!("waits for {what}"),
            None if name == "livelock" => format!("ran {} times", task.polls),
            None => "waits for another task (a channel, a lock or a join)".into(),
        };
        let line = format!("{}: {} {doing}", task.node, task.origin);
        match lines
            .iter()
            .take(TASKS_SHOWN)
            .position(|(known, _)| *known == line)
        {
            Some(known) => lines[known].1 += 1,
            None => lines.push((line, 1)),
        }
    }
    for (line, count) in lines.iter().take(TASKS_SHOWN) {
        words += &if *count > 1 {
            format!("\n{line} ({count} of them)")
        } else {
            format!("\n{line}")
        };
    }
    if lines.len() > TASKS_SHOWN {
        words += &format!("\nand {} more", lines.len() - TASKS_SHOWN);
    }
    Failure::new(name, words)
}

pub(crate) fn endless_loop(limit: Duration) -> Failure {
    let limit = format_duration(limit);
    Failure::new(
        "endless-loop",
        format!("code ran for {limit} without waiting for anything (see `cpu_limit`)"),
    )
}

pub(crate) fn exit_failure(exit: &Exit) -> Failure {
    match exit {
        Exit::Code(0) => Failure::new(
            "exit",
            "the program ended; if it should, say `.on_exit(Policy::Allow)`",
        ),
        Exit::Code(code) => Failure::new("exit", format!("the program exited with status {code}")),
        Exit::Signal(6) => Failure::new("abort", "the program aborted"),
        Exit::Signal(11) => Failure::new(
            "crash",
            "the program overflowed its stack or used a bad address (SIGSEGV)",
        ),
        Exit::Signal(signal) => {
            Failure::new("crash", format!("the program died of signal {signal}"))
        }
    }
}
