//! One client working through its operations.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::rc::Rc;
use std::time::Duration;

use seedbed_check::{Outcome, Recorder, Stamp};
use seedbed_engine::evidence::entry;
use seedbed_engine::failure::Cause;
use seedbed_engine::plan::numbered::Source;
use seedbed_engine::result::planned_step;
use seedbed_kernel::{EventKind, NodeId, with};
use seedbed_runtime::time::{Instant, sleep, timeout};

use super::generate::blank;
use super::outcome::{self, IntoOutcome};
use crate::error::Error;
use crate::fault::injector::Standing;
use crate::host;
use crate::kernel::now;
use crate::sim::handle::Sim;

/// Before the first retry. It doubles for each further one, up to the timeout.
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Clients<C, Op, Ret, Call> {
    pub(super) sim: Sim,
    pub(super) recorder: Recorder<Op, Ret>,
    pub(super) make: Rc<dyn Fn(u64) -> C>,
    pub(super) call: Call,
    pub(super) count: u64,
    pub(super) timeout: Duration,
    pub(super) retries: u32,
    pub(super) began: Duration,
    pub(super) latest: RefCell<Latest>,
    /// The entries from this index on are left out of a failure's steps.
    pub(super) listed_until: Rc<Cell<Option<usize>>>,
    /// The place of the workload's phase among the plan's.
    pub(super) phase: usize,
    /// For each entry.
    pub(super) reasons: Rc<RefCell<Vec<Reason>>>,
}

pub(super) struct Client<C> {
    /// Its number in the history, which rises by the count of clients when it is made anew.
    process: u64,
    state: Option<C>,
}

impl<C> Client<C> {
    pub(super) fn new(number: u64) -> Self {
        Self {
            process: number,
            state: None,
        }
    }
}

pub(super) struct Request<Op> {
    pub(super) op: Op,
    pub(super) kind: String,
    pub(super) reason: Reason,
}

/// Why an operation is sent.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    /// It has this place among the plan's.
    Planned(usize),
    /// It checks liveness, and so comes too late to show anything about the faults.
    Fresh { seed: u64 },
}

pub(super) struct Planned<Op> {
    pub(super) request: Request<Op>,
    pub(super) at: Duration,
    /// Among the plan's operations.
    pub(super) place: usize,
}

/// How an attempt went.
#[derive(Clone, Copy, Default)]
pub(super) struct Attempt {
    pub(super) invoked: Duration,
    pub(super) is_answered: bool,
    pub(super) is_ok: bool,
}

/// The attempts that ended last: of all, of each kind and of each client.
#[derive(Default)]
pub(super) struct Latest {
    pub(super) overall: Attempt,
    pub(super) by_kind: BTreeMap<String, Attempt>,
    pub(super) by_client: BTreeMap<u64, Attempt>,
    pub(super) acknowledged_kind: Option<String>,
    pub(super) error: Option<String>,
    /// How many attempts have begun.
    pub(super) attempts: usize,
}

impl<C, Op, O, Call> Clients<C, Op, O::Ret, Call>
where
    Op: Clone + Debug + 'static,
    O: IntoOutcome<Ret: Clone + Debug + 'static>,
    Call: AsyncFn(&mut C, Op) -> O,
{
    /// Gives the client back, for any fresh operations.
    pub(super) async fn work(
        self: Rc<Self>,
        mut client: Client<C>,
        start: Instant,
        operations: Vec<Planned<Op>>,
    ) -> Client<C> {
        for Planned { request, at, place } in operations {
            sleep(at.saturating_sub(start.elapsed())).await;
            self.sim.injector.hits.note_operation(place);
            let mut pause = RETRY_PAUSE;
            for retries_left in (0..=self.retries).rev() {
                if self.attempt(&mut client, &request).await.is_answered || retries_left == 0 {
                    break;
                }
                sleep(pause).await;
                pause = pause.saturating_mul(2).min(self.timeout);
            }
        }
        // What it holds, such as a connection, may be what another client is waiting for.
        if self.count > 1 {
            self.drop_state(&mut client);
        }
        client
    }

    pub(super) fn drop_state(&self, client: &mut Client<C>) {
        if client.state.take().is_some() {
            client.process += self.count;
        }
    }

    /// A client that may be broken is dropped.
    pub(super) async fn attempt(&self, client: &mut Client<C>, request: &Request<Op>) -> Attempt {
        let (Request { op, kind, .. }, process, invoked) = (request, client.process, now());
        let mut own = client.state.take().unwrap_or_else(|| (self.make)(process));
        // Raised first, as the attempt may be cancelled.
        client.process += self.count;
        let _in_flight = self.sim.activity.begin();
        let number = process % self.count;
        let pending = self
            .recorder
            .invoke_at(process, op.clone(), self.stamp().client(number));
        self.reasons.borrow_mut().push(request.reason);
        let index = pending.index();
        self.latest.borrow_mut().attempts += 1;
        trace(format_args!("#{index} client {number} invokes {op:?}"));
        let answer = timeout(self.timeout, (self.call)(&mut own, op.clone())).await;
        let late = |_| Err(Error::new(Cause::NoAnswer(self.timeout)));
        let outcome = match answer.map_or_else(late, O::into_outcome) {
            Ok(outcome) => {
                (client.process, client.state) = (process, Some(own));
                outcome
            }
            Err(error) => Outcome::Unknown(error.to_string()),
        };
        trace(format_args!("#{index} client {number} gets {outcome:?}"));
        let attempt = Attempt {
            invoked,
            is_answered: !outcome.is_unknown(),
            is_ok: outcome.ok().is_some(),
        };
        self.add_evidence(request, &outcome, attempt);
        self.remember(number, kind, &outcome, attempt);
        pending.complete_at(outcome, self.stamp());
        attempt
    }

    fn add_evidence(&self, request: &Request<Op>, outcome: &Outcome<O::Ret>, attempt: Attempt) {
        let (injector, kind) = (&self.sim.injector, &*request.kind);
        let Standing { healed_at, met } = injector.standing(self.began);
        let is_after_faults =
            healed_at.is_some_and(|at| at <= attempt.invoked) && self.sim.must_recover();
        let evidence = &mut *self.sim.journal.evidence();
        outcome::note(evidence, kind, outcome);
        if attempt.is_ok && matches!(request.reason, Reason::Planned(_)) {
            evidence.acknowledged_under.add(met);
        }
        let outcomes = entry(&mut evidence.kinds, kind);
        for (fault, times) in injector.healed_kinds().iter().filter(|_| is_after_faults) {
            outcomes.note_after(fault, *times, attempt.is_ok);
        }
    }

    fn remember(&self, client: u64, kind: &str, outcome: &Outcome<O::Ret>, attempt: Attempt) {
        let latest = &mut *self.latest.borrow_mut();
        latest.overall = attempt;
        *entry(&mut latest.by_kind, kind) = attempt;
        latest.by_client.insert(client, attempt);
        match outcome {
            Outcome::Ok(_) => kind.clone_into(latest.acknowledged_kind.get_or_insert_default()),
            Outcome::Failed(why) | Outcome::Unknown(why) => latest.error = Some(why.clone()),
        }
    }

    fn stamp(&self) -> Stamp {
        Stamp::at(now()).faults(self.sim.injector.active())
    }

    /// Has the history put into words if the run fails.
    pub(super) fn describe_on_failure(&self) {
        let (recorder, clients) = (self.recorder.clone(), self.count);
        let (timeline, until) = (self.sim.journal.timeline.clone(), self.listed_until.clone());
        let (answers, reasons) = (self.sim.journal.answers.clone(), self.reasons.clone());
        let (phase, began) = (self.phase, self.began);
        timeline.add_clients(clients);
        self.sim.journal.on_failure(move |result| {
            for entry in recorder
                .history()
                .iter()
                .take(until.get().unwrap_or(usize::MAX))
            {
                let mut detail = match &entry.outcome {
                    Outcome::Failed(reason) | Outcome::Unknown(reason) => format!(": {reason}"),
                    Outcome::Ok(_) => String::new(),
                };
                let took = (entry.completed.as_ref()).map(|end| end.time - entry.invoked.time);
                let by = answers
                    .node_of(entry)
                    .map(|node| format!(", answered by {node}"));
                detail.extend(took.map(|took| format!(" [{took:.1?}{}]", by.unwrap_or_default())));
                let words = format!("{entry}{detail}");
                timeline.operation(
                    entry.process % clients,
                    entry,
                    &words,
                    &(entry.words() + &detail),
                );
                let reason = reasons
                    .try_borrow()
                    .ok()
                    .and_then(|all| all.get(entry.index).copied());
                let source = match reason {
                    Some(Reason::Planned(place)) => Some(Source::Operation(place)),
                    Some(Reason::Fresh { seed }) => {
                        let (at, client) = (entry.invoked.time - began, entry.process % clients);
                        result
                            .fresh_operations
                            .push((phase, blank(at, client as usize, seed)));
                        None
                    }
                    None => None,
                };
                result
                    .steps
                    .push(planned_step(entry.invoked.time, words, source));
            }
        });
    }
}

fn trace(words: fmt::Arguments<'_>) {
    let digest = host::digest(words);
    with(|kernel| kernel.record(NodeId::TEST, EventKind::History, digest, words));
}
