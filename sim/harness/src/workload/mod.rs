//! Concurrent clients that run generated operations, and record what they see.

mod blocking;
mod client;
mod compare;
mod generate;
pub(crate) mod history;
pub(crate) mod load;

use std::fmt::{self, Debug};
use std::rc::Rc;
use std::time::Duration;

use proptest::strategy::Strategy;
use seedbed_check::{Outcome, Recorder};
use seedbed_kernel::Origin;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::plan::Operation;
use crate::run::report::STALE_PLAN;
use crate::{Error, Faults, Result, Sim};
use client::Clients;
use history::History;

/// What a client's call may return: an [`Outcome`], or a `Result` of one.
///
/// An error is recorded as unknown, as it does not say that nothing happened. So a call
/// cannot return a plain `Result`, whose `Err` might be taken to mean that:
///
/// ```compile_fail,E0277
/// # async fn claim(sim: seedbed::Sim) {
/// let call = async |_: &mut (), _: u8| std::io::Result::Ok(());
/// sim.workload(0..9u8).run(call).await;
/// # }
/// ```
pub trait IntoOutcome: sealed::Sealed {
    /// What an acknowledged operation returns.
    type Ret;

    #[doc(hidden)]
    fn into_outcome(self) -> Result<Outcome<Self::Ret>>;
}

mod sealed {
    pub trait Sealed {}

    impl<R> Sealed for super::Outcome<R> {}
    impl<R, E> Sealed for Result<super::Outcome<R>, E> {}
}

impl<R> IntoOutcome for Outcome<R> {
    type Ret = R;

    fn into_outcome(self) -> Result<Self> {
        Ok(self)
    }
}

impl<R, E: Into<Error> + 'static> IntoOutcome for Result<Outcome<R>, E> {
    type Ret = R;

    fn into_outcome(self) -> Result<Outcome<R>> {
        self.map_err(crate::error::convert)
    }
}

/// Operations drawn from a `proptest` strategy, and the clients and faults that go with them.
#[must_use = "a workload does nothing until it is run"]
pub struct Workload<S, C = ()> {
    sim: Sim,
    strategy: S,
    make: Rc<dyn Fn(u64) -> C>,
    options: Options,
}

struct Options {
    clients: usize,
    operations: usize,
    duration: Duration,
    timeout: Duration,
    retries: u32,
    faults: Option<Faults>,
}

impl Sim {
    /// Begins to describe a workload. `strategy` draws one operation, and shrinks it when a
    /// failure is minimized. Repros store operations as JSON.
    pub fn workload<S: Strategy>(&self, strategy: S) -> Workload<S> {
        let options = Options {
            clients: 4,
            operations: 100,
            duration: Duration::from_secs(10),
            timeout: Duration::from_secs(2),
            retries: 0,
            faults: None,
        };
        Workload {
            sim: self.clone(),
            strategy,
            make: Rc::new(drop),
            options,
        }
    }
}

impl<S, C> Workload<S, C> {
    /// Uses `count` concurrent clients, each with the state that `make` gives: by default four,
    /// with none. `make` gets the client's process number in the history.
    ///
    /// After a timeout or an error, a client may be in any state, and a late reply may be on its
    /// way. So it is made anew, with its process number raised by `count`.
    pub fn clients<D>(self, count: usize, make: impl Fn(u64) -> D + 'static) -> Workload<S, D> {
        Workload {
            sim: self.sim,
            strategy: self.strategy,
            make: Rc::new(make),
            options: Options {
                clients: count,
                ..self.options
            },
        }
    }

    /// How many operations to draw: 100 by default.
    pub fn operations(mut self, count: usize) -> Self {
        self.options.operations = count;
        self
    }

    /// The simulated time over which operations and faults are spread: 10 seconds by default.
    pub fn duration(mut self, duration: Duration) -> Self {
        self.options.duration = duration;
        self
    }

    /// How long a client waits before it records an attempt as unknown: 2 seconds by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = timeout;
        self
    }

    /// Repeats an operation up to `times` while its outcome is unknown. Each attempt is an entry
    /// of the history.
    pub fn retry_unknown(mut self, times: u32) -> Self {
        self.options.retries = times;
        self
    }

    /// Injects generated faults meanwhile, and heals them at the end.
    pub fn faults(mut self, faults: Faults) -> Self {
        self.options.faults = Some(faults);
        self
    }
}

impl<S, C: 'static> Workload<S, C>
where
    S: Strategy<Value: Serialize + DeserializeOwned + Clone + 'static>,
{
    /// Has the clients carry out the operations with `call`, on the test's node. It can use
    /// Seedbed's sockets or, with the Linux shim, a client library on real tokio.
    pub async fn run<O>(
        self,
        call: impl AsyncFn(&mut C, S::Value) -> O + 'static,
    ) -> Result<History<S::Value, O::Ret>>
    where
        O: IntoOutcome<Ret: Clone + Debug + 'static> + 'static,
    {
        let Self {
            sim,
            strategy,
            make,
            mut options,
        } = self;
        if options.clients == 0 || options.operations == 0 {
            return Err(Error::misuse(
                "a workload needs at least one client and one operation",
            ));
        }
        // Counted now, so that a workload that is cancelled counts as unchecked.
        sim.0.evidence.borrow_mut().histories += 1;
        let (has_faults, began) = (options.faults.is_some(), sim.elapsed());
        let mut is_pinned = false;
        let (phase, operations) =
            sim.begin_phase(options.faults.take(), options.duration, |dice, pinned| {
                is_pinned = pinned.is_some();
                let operations = match pinned {
                    Some(pinned) => generate::filled(pinned, &strategy),
                    None => generate::draw(dice, &strategy, &options, sim.0.job.plan.uniform),
                };
                operations.map_err(Error::misuse)
            })?;

        let queues = queues(&operations, options.clients, is_pinned)?;
        let recorder = Recorder::new();
        let clients = Rc::new(Clients {
            sim: sim.clone(),
            recorder: recorder.clone(),
            make,
            call,
            count: options.clients as u64,
            timeout: options.timeout,
            retries: options.retries,
            start: phase.start,
            began,
        });
        clients.describe_on_failure();
        let spawn = |(queue, client)| {
            let work = sim.with_real_tokio(clients.clone().work(client, queue));
            seedbed_kernel::spawn(
                sim.test_process(),
                Origin::Named(format!("client {client}").into()),
                work,
            )
        };
        for task in queues.into_iter().zip(0..).map(spawn).collect::<Vec<_>>() {
            task.await;
        }
        phase.end().await;
        let mut met = sim.0.faults.met_since(began);
        met.generated |= u64::from(has_faults);
        sim.0.evidence.borrow_mut().workloads_under.add(met);
        Ok(History::new(&sim, recorder.history()))
    }
}

/// Each client's operations, with their times.
fn queues<Op: DeserializeOwned + Clone>(
    operations: &[Operation],
    clients: usize,
    is_pinned: bool,
) -> Result<Vec<Vec<(Duration, Op)>>> {
    let mut queues = vec![Vec::new(); clients];
    for Operation {
        at, client, value, ..
    } in operations
    {
        let text = value.as_deref().map_or("", |value| value.get());
        let op: Op = serde_json::from_str(text).map_err(|error| {
            let words = format!("the operation {text} cannot be read from JSON: {error}");
            if is_pinned {
                Error::violation(STALE_PLAN, words)
            } else {
                Error::misuse(words)
            }
        })?;
        let no_client =
            || Error::violation(STALE_PLAN, format!("the workload has no client {client}"));
        queues
            .get_mut(*client)
            .ok_or_else(no_client)?
            .push((*at, op));
    }
    Ok(queues)
}

impl<S: Debug, C> Debug for Workload<S, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workload")
            .field("strategy", &self.strategy)
            .finish_non_exhaustive()
    }
}
