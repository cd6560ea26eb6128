//! A thread for each run. Only Seedbed's own APIs are simulated.

use std::ffi::OsString;
use std::rc::Rc;
use std::sync::Once;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};

use seedbed_kernel::{Exit, NodeId, Origin, Process, in_run, panic_message, report_panic};

use crate::run::report::{Failure, RunReport};
use crate::run::{self, Job, halt};

pub(crate) const HAS_SHIM: bool = false;

const STACK: usize = 64 << 20;
/// Only wall time can be watched here, and a busy machine must not raise a false alarm.
const PATIENCE: u32 = 6;

pub(crate) fn execute(job: &Job) -> RunReport {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let ordinary = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if in_run() {
                report_panic(
                    panic_message(panic.payload()),
                    panic.location().map(ToString::to_string),
                );
            } else {
                ordinary(panic);
            }
        }));
    });

    let ((give_counter, counter), (give_report, report)) = (mpsc::channel(), mpsc::channel());
    let own_job = job.clone();
    let thread = std::thread::Builder::new()
        .stack_size(STACK)
        .spawn(move || {
            let (mut run, sim) = run::begin(&own_job);
            let _ = give_counter.send(run.poll_counter());
            let failure = run::drive(&mut run, &sim);
            let report = sim.report(failure);
            sim.close();
            // The verdict stands, whatever the destructors of unfinished tasks do.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop((sim, run))));
            let _ = give_report.send(report);
        });
    let (Ok(_), Ok(counter)) = (thread, counter.recv()) else {
        return RunReport::lost(
            job,
            Failure::environment("a thread for the run could not be started"),
        );
    };
    let patience = job.limits.cpu.saturating_mul(PATIENCE);
    let failure = loop {
        let polls = counter.load(Ordering::Relaxed);
        match report.recv_timeout(patience) {
            Ok(report) => return report,
            Err(RecvTimeoutError::Disconnected) => {
                break Failure::new("crash", "the run's thread died");
            }
            Err(_) if counter.load(Ordering::Relaxed) == polls => {
                break halt::endless_loop(patience);
            }
            Err(_) => {}
        }
    };
    RunReport::lost(job, failure)
}

pub(crate) fn aside<R>(work: impl FnOnce() -> R) -> R {
    work()
}

pub(crate) use aside as on_host;

pub(crate) fn use_side_heap() {}

pub(crate) fn offer_switch() {}

/// Only probes that were reached are known here.
pub(crate) fn probe_names() -> impl Iterator<Item = &'static str> {
    std::iter::empty()
}

pub(crate) fn before_reading(_: NodeId) {}

pub(crate) fn before_stop(_: NodeId) {}

/// There are no simulated threads, so the work is done in one step.
pub(crate) fn spawn_thread(_: Origin, body: impl FnOnce() + 'static) {
    body();
}

pub(crate) fn uncontrolled() -> Option<&'static str> {
    Some("std's clocks, entropy, files, sockets and threads, and statics, as the Linux shim is off")
}

pub(crate) fn start_process(
    _: Process,
    _: Vec<OsString>,
    _: Vec<(OsString, OsString)>,
    _: Rc<dyn Fn() -> Exit>,
) -> Result<(), String> {
    Err("a process node needs x86-64 Linux with glibc and seedbed's `linux` feature; `.task` works anywhere".into())
}
