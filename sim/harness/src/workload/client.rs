//! One client working through its operations.

use std::fmt::{self, Debug};
use std::rc::Rc;
use std::time::Duration;

use humantime::format_duration;
use seedbed_check::{Outcome, Recorder, Stamp};
use seedbed_kernel::{EventKind, NodeId, hash_bytes, with};

use super::IntoOutcome;
use crate::Sim;
use crate::platform::{HAS_SHIM, aside};
use crate::run::report::Step;
use crate::time::{Instant, sleep, timeout};

/// Before the first retry. It doubles for each further one, up to the timeout.
const RETRY_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Clients<C, Op, Ret, Call> {
    pub(super) sim: Sim,
    pub(super) recorder: Recorder<Op, Ret>,
    pub(super) make: Rc<dyn Fn(u64) -> C>,
    pub(super) call: Call,
    pub(super) count: u64,
    pub(super) timeout: Duration,
    pub(super) retries: u32,
    pub(super) start: Instant,
    pub(super) began: Duration,
}

/// Counts an operation as in flight, until it ends or its client is dropped.
pub(super) struct InFlight<'a>(&'a Sim);

impl<'a> InFlight<'a> {
    pub(super) fn new(sim: &'a Sim) -> Self {
        sim.0.operations_begun.update(|count| count + 1);
        sim.0.operations_in_flight.update(|count| count + 1);
        Self(sim)
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.0.operations_in_flight.update(|count| count - 1);
    }
}

impl<C, Op, O, Call> Clients<C, Op, O::Ret, Call>
where
    Op: Clone + Debug + 'static,
    O: IntoOutcome<Ret: Clone + Debug + 'static>,
    Call: AsyncFn(&mut C, Op) -> O,
{
    pub(super) async fn work(self: Rc<Self>, mut process: u64, operations: Vec<(Duration, Op)>) {
        let mut client = None;
        for (at, op) in operations {
            sleep(at.saturating_sub(self.start.elapsed())).await;
            let mut pause = RETRY_PAUSE;
            for retries_left in (0..=self.retries).rev() {
                let is_unknown = self.attempt(&mut client, process, &op).await;
                if client.is_none() {
                    process += self.count;
                }
                if !is_unknown || retries_left == 0 {
                    break;
                }
                sleep(pause).await;
                pause = pause.saturating_mul(2).min(self.timeout);
            }
        }
    }

    /// Says whether the outcome is unknown. A client that may be broken is dropped.
    async fn attempt(&self, client: &mut Option<C>, process: u64, op: &Op) -> bool {
        let mut own = client.take().unwrap_or_else(|| (self.make)(process));
        let _in_flight = InFlight::new(&self.sim);
        let pending = self.recorder.invoke_at(process, op.clone(), self.stamp());
        let index = pending.index();
        trace(format_args!("#{index} process {process} invokes {op:?}"));
        let outcome = match timeout(self.timeout, (self.call)(&mut own, op.clone()))
            .await
            .map(O::into_outcome)
        {
            Ok(Ok(outcome)) => {
                *client = Some(own);
                outcome
            }
            Ok(Err(error)) => Outcome::Unknown(error.to_string()),
            Err(_) => Outcome::Unknown(format!("no answer in {}", format_duration(self.timeout))),
        };
        trace(format_args!("#{index} process {process} gets {outcome:?}"));
        let is_unknown = outcome.is_unknown();
        let met = self.sim.0.faults.met_since(self.began);
        self.sim.0.evidence.borrow_mut().note_outcome(&outcome, met);
        pending.complete_at(outcome, self.stamp());
        is_unknown
    }

    fn stamp(&self) -> Stamp {
        Stamp::at(self.sim.elapsed()).faults(self.sim.0.faults.active())
    }

    pub(super) fn describe_on_failure(&self) {
        let (recorder, clients) = (self.recorder.clone(), self.count);
        let timeline = self.sim.0.timeline.clone();
        let describe = move || {
            let history = recorder.history();
            let steps = history.iter().map(|entry| {
                let mut words = entry.to_string();
                if let Outcome::Failed(reason) | Outcome::Unknown(reason) = &entry.outcome {
                    words += &format!(": {reason}");
                }
                let took = entry
                    .completed
                    .as_ref()
                    .map(|completed| completed.time - entry.invoked.time);
                words.extend(took.map(|took| format!(" [{took:.1?}]")));
                timeline.operation(entry.process % clients, entry, &words);
                Step {
                    time: entry.invoked.time,
                    words,
                }
            });
            steps.collect()
        };
        self.sim.0.histories.borrow_mut().push(Box::new(describe));
    }
}

fn trace(words: fmt::Arguments<'_>) {
    // Without the shim a `HashMap` prints in another order each time, which would not be the run's fault.
    let digest = if HAS_SHIM {
        aside(|| hash_bytes(words.to_string().as_bytes()))
    } else {
        0
    };
    with(|kernel| kernel.record(NodeId::TEST, EventKind::History, digest, words));
}
