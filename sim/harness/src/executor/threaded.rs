//! A thread for each run. Only Seedbed's own APIs are simulated.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Instant;

use seedbed_engine::executor::{Error, Executor, Result};
use seedbed_engine::failure::Cause;
use seedbed_engine::job::Job;
use seedbed_engine::result::RunResult;
use seedbed_kernel::{in_run, panic_message, report_panic};

use super::build::BUILD;
use crate::declared::Declared;
use crate::draws::Drawn;
use crate::run;

const STACK: usize = 64 << 20;
/// Only wall time can be watched here, and a busy machine must not raise a false alarm.
const PATIENCE: u32 = 6;

struct Threaded(&'static Declared);

pub(crate) fn of(claim: &'static Declared) -> impl Executor {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let ordinary = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| match in_run() {
            true => {
                let place = panic.location().map(ToString::to_string);
                report_panic(panic_message(panic.payload()), place);
            }
            false => ordinary(panic),
        }));
    });
    Threaded(claim)
}

impl Executor for Threaded {
    fn execute(&self, job: &Job) -> Result<RunResult> {
        let ((give_counter, counter), (give_result, result)) = (mpsc::channel(), mpsc::channel());
        let (claim, own_job, drawn) = (self.0, job.clone(), Drawn::default());
        let shared = drawn.clone();
        let thread = std::thread::Builder::new()
            .stack_size(STACK)
            .spawn(move || {
                let (mut run, sim) = run::begin(claim, &own_job, shared);
                let _ = give_counter.send(run.poll_counter());
                let result = run::result(&sim, run::drive(claim.body, &mut run, &sim));
                sim.close();
                // The result stands, whatever the destructors of unfinished tasks do.
                let _ = catch_unwind(AssertUnwindSafe(|| drop((sim, run))));
                let _ = give_result.send(result);
            });
        let (Ok(_), Ok(counter)) = (thread, counter.recv()) else {
            return Err(Error::Environment(
                "a thread for the run could not be started".into(),
            ));
        };
        let (limits, start) = (job.limits, Instant::now());
        let patience = limits.cpu.saturating_mul(PATIENCE);
        let cause = loop {
            let polls = counter.load(Ordering::Relaxed);
            let left = limits.real_time.saturating_sub(start.elapsed());
            match result.recv_timeout(patience.min(left)) {
                Ok(result) => return Ok(result),
                Err(RecvTimeoutError::Disconnected) => {
                    break Cause::OwnLimit("a run's thread died, and did not say why".into());
                }
                Err(_) if left <= patience => break Cause::Hang(limits.real_time),
                Err(_) if counter.load(Ordering::Relaxed) == polls => {
                    break Cause::EndlessLoop(patience);
                }
                Err(_) => {}
            }
        };
        let drawn = drawn.try_lock().map_or(job.plan.clone(), |it| it.clone());
        Ok(RunResult::lost(drawn, cause))
    }

    fn build(&self) -> Option<String> {
        BUILD.clone()
    }
}
