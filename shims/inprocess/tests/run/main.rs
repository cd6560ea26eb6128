//! Runs made with the shim alone: their limits, and what they tell of their threads.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

mod limits;
mod waits;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use seedbed_inprocess::{Fatal, Hooks, Launch, Limits, Worker};
use seedbed_kernel::{ChoicePlan, Exit, Halt, NodeId, Run, panic_message, peek, with};

const MIB: u64 = 1 << 20;
const LIMITS: Limits = Limits {
    keeps_ended_memory: false,
    cpu: Duration::from_secs(60),
    real_time: Duration::MAX,
    memory: 4096 * MIB,
};

/// Drives a run, and gives its reply.
type Script = fn(&mut Run) -> String;

/// How a run ended.
#[derive(Debug, PartialEq)]
struct Ending {
    fatal: Option<Fatal>,
    /// The script's, or after a `Fatal` its callers. `None` if the run died without one.
    reply: Option<String>,
    trace: Option<String>,
}

/// A function has the same distance from another in the worker.
fn anchor() -> usize {
    serve as *const () as usize
}

fn run(script: Script) -> Ending {
    run_watching("", script)
}

/// `locks` are addresses, with spaces between.
fn run_watching(locks: &str, script: Script) -> Ending {
    let mut worker = Worker::start(serve).unwrap();
    let distance = (script as usize).wrapping_sub(anchor());
    let line = worker.request(&format!("{distance} {locks}")).ok();
    let parts = line.as_ref().and_then(|line| line.split_once(' '));
    Ending {
        fatal: worker.last_words().cloned(),
        reply: parts.map(|(_, reply)| reply.trim_end().into()),
        trace: parts.map(|(trace, _)| trace.into()),
    }
}

fn serve(request: &str) -> ! {
    fn reply(words: &str) -> ! {
        let trace = peek(|kernel| kernel.trace_hash()).unwrap();
        seedbed_inprocess::reply(&format!("{trace} {}", words.replace('\n', " ")))
    }
    let numbers: Vec<u64> =
        (request.split_whitespace().map(|word| word.parse().unwrap())).collect();
    let address = anchor().wrapping_add(numbers[0] as usize);
    // SAFETY: `run` took the distance from a `Script` in this same executable.
    let script = unsafe { std::mem::transmute::<usize, Script>(address) };
    let refusal = seedbed_inprocess::isolate(1, move || {
        seedbed_inprocess::set_limits(LIMITS);
        let mut run = Run::new(ChoicePlan::default());
        let hooks = Hooks {
            fatal: Box::new(|_| reply(&seedbed_inprocess::callers())),
            output: Box::new(|bytes| assert_ne!(bytes, b"break the hook\n")),
        };
        seedbed_inprocess::attach(&run, hooks).unwrap();
        seedbed_inprocess::watch_locks(&numbers[1..]);
        let answer = catch_unwind(AssertUnwindSafe(|| script(&mut run)));
        reply(&answer.unwrap_or_else(|panic| panic_message(&*panic).into()))
    });
    panic!("{refusal}")
}

fn start(name: &str, main: fn()) -> NodeId {
    let node = with(|kernel| kernel.node_named(name).or_else(|| kernel.add_node(name))).unwrap();
    seedbed_inprocess::before_stop(node);
    let launch = Launch {
        args: vec![name.into()],
        env: Vec::new(),
        main: Rc::new(move || {
            main();
            Exit::Code(0)
        }),
    };
    seedbed_inprocess::start_process(with(|kernel| kernel.start(node)), launch).unwrap();
    node
}

/// Starts `main`, and says why the run then halted.
fn run_node(run: &mut Run, main: fn()) -> String {
    start("node", main);
    match run.resume() {
        Halt::Exit(_, exit) => format!("{exit:?}"),
        other => format!("{other:?}"),
    }
}

fn wait_for_good() -> ! {
    loop {
        thread::park();
    }
}

/// Runs the calling test again under `ulimit`, and gives `true` in that second process.
fn is_under(ulimit: &str) -> bool {
    if let Ok(limit) = std::env::var("UNDER_ULIMIT") {
        return limit == ulimit;
    }
    let output = Command::new("sh")
        .args([
            "-c",
            &format!("ulimit {ulimit} && exec \"$0\" --exact \"$1\""),
        ])
        .arg(std::env::current_exe().unwrap())
        .arg(thread::current().name().unwrap())
        .env("UNDER_ULIMIT", ulimit)
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains(" 1 passed"), "ulimit {ulimit}: {output:?}");
    false
}
