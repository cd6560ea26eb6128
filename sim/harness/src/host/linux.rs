//! Inside a forked run, where every system call is simulated.

#[path = "program.rs"]
mod program;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use seedbed_engine::failure::{Frame, Wait};
use seedbed_inprocess::{Holder, Launch, SwitchHooks};
pub(crate) use seedbed_inprocess::{
    Sites, arm_site, aside, before_reading, before_stop, disarm_site, has_spinner, offer_switch,
    on_host, unswitched, unwatch_sites, use_side_heap, vet_captures, watch_calls, watch_sites,
};
use seedbed_kernel::{Exit, NodeId, Origin, Process, hash_bytes};
use tokio::runtime::{Builder, Handle};

pub(crate) use self::program::{ProgramSetup, Programs, is_prepared};

const DRIVER: &str = "the thread that drives real tokio";
/// Of a thread that waits. The innermost say where; the rest would bury the other threads.
const CALLERS_KEPT: usize = 2;

pub(crate) fn start_process(
    owner: Process,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    main: Rc<dyn Fn() -> Exit>,
) -> Result<(), String> {
    seedbed_inprocess::start_process(owner, Launch { args, env, main })
}

/// What the run does not follow the seed in, or could not try.
pub(crate) fn uncontrolled() -> Vec<String> {
    let lacked = seedbed_inprocess::lacked().into_iter();
    let lacked = lacked
        .map(|feature| format!("code that needs {feature}, which the simulated kernel lacks"));
    lacked
        .chain(seedbed_inprocess::uncontrolled().map(Into::into))
        .collect()
}

/// A runtime on the test's node, driven by a simulated thread.
pub(crate) fn start_real_tokio() -> Option<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build();
    let runtime = runtime.expect("the shim serves the calls that tokio starts with");
    let handle = runtime.handle().clone();
    spawn_thread(DRIVER, move || runtime.block_on(std::future::pending()));
    Some(handle)
}

/// Makes a handler on a new simulated thread, and gives the way to send it requests.
pub(crate) fn on_its_own_thread<Request: 'static, Handler: FnMut(Request) + 'static>(
    name: &str,
    make: impl FnOnce() -> Handler + 'static,
) -> Box<dyn FnMut(Request)> {
    let (give, requests) = mpsc::channel();
    spawn_thread(name, move || requests.into_iter().for_each(make()));
    Box::new(move |request| drop(give.send(request)))
}

/// It logs as the test does.
fn spawn_thread(name: &str, body: impl FnOnce() + 'static) {
    let logger = tracing::dispatcher::get_default(Clone::clone);
    seedbed_inprocess::spawn_thread(Origin::Named(name.into()), move || {
        tracing::dispatcher::with_default(&logger, body)
    });
}

/// What the trace keeps of `words`.
pub(crate) fn digest(words: fmt::Arguments<'_>) -> u64 {
    aside(|| hash_bytes(words.to_string().as_bytes()))
}

/// Every probe in this executable, reached or not.
pub(crate) fn probe_names() -> impl Iterator<Item = &'static str> {
    seedbed_inprocess::probe_sites().map(|site| site.name)
}

/// Adds what is known of threads to `waits`, which are by task. Callers take long to look up.
pub(crate) fn describe_threads(waits: &mut BTreeMap<u64, Wait>, with_callers: bool) {
    waits.retain(|_, wait| wait.task != DRIVER);
    for thread in seedbed_inprocess::blocked_threads() {
        let Some(wait) = waits.get_mut(&thread.task) else {
            continue;
        };
        wait.waits_for = Some(thread.wait.words().into());
        if let seedbed_inprocess::Wait::Futex { address } = thread.wait {
            wait.lock = Some(address);
        }
        if with_callers {
            wait.callers = frames(thread.callers().into_iter().take(CALLERS_KEPT));
            wait.holder = thread.holder().map(|holder| match holder {
                Holder::Thread { task, .. } if *task == thread.task => "it already".into(),
                Holder::Thread { name, .. } => name.clone(),
                Holder::EndedThread => "a thread that has ended".into(),
                Holder::Task => "a task".into(),
            });
        }
    }
}

/// Says who hears that a process has a second thread, and who decides at each pass.
pub(crate) fn observe_switches(
    threaded: impl Fn(NodeId, Option<Sites>) + 'static,
    pass: impl Fn(Option<u32>) -> Option<Duration> + 'static,
) {
    let (threaded, pass) = (Box::new(threaded), Box::new(pass));
    seedbed_inprocess::observe_switches(SwitchHooks { threaded, pass });
}

pub(crate) fn held_callers(task: u64) -> Vec<Frame> {
    frames(seedbed_inprocess::held_callers(task))
}

pub(crate) fn frames(callers: impl IntoIterator<Item = seedbed_inprocess::Frame>) -> Vec<Frame> {
    let frame = |caller: seedbed_inprocess::Frame| Frame {
        place: (caller.file.zip(caller.line)).map(|(file, line)| format!("{file}:{line}")),
        function: caller.function,
    };
    callers.into_iter().map(frame).collect()
}
