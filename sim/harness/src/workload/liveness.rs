//! Once the faults have healed, the system must serve fresh operations, as in TigerBeetle's
//! simulator. A dead system satisfies every checker of safety.
//!
//! It serves if it answers each client and each kind of operation, and acknowledges something. Fresh
//! operations are only sent for as much of that as the workload's own last ones do not show.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use seedbed_engine::dice::Dice;
use seedbed_engine::doubt::Doubt;
use seedbed_engine::failure::{Cause, Stall, Unserved};
use seedbed_engine::timeline::TEST_NODE;
use seedbed_kernel::{Moment, with};
use seedbed_runtime::time::{sleep, timeout};

use super::client::{Attempt, Client, Clients, RETRY_PAUSE, Request};
use super::outcome::IntoOutcome;
use crate::error::Result;
use crate::fault::enabled::Enabled;
use crate::fault::quorum::break_a_minority;
use crate::kernel::now;
use crate::node::machine::Machine;
use crate::waits;

const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How many operations are drawn in search of one of a given kind.
const REDRAWS: usize = 200;
/// How long a broken minority has to do its harm, before the quorum is asked.
const TIME_TO_HARM: Duration = Duration::from_secs(5);
/// How many fresh operations the steps of a failure list.
const FRESH_LISTED: usize = 3;

/// Draws one fresh operation.
pub(super) type Fresh<'a, Op> = &'a dyn Fn() -> Result<Request<Op>>;

pub(super) struct Liveness<C, Op, Ret, Call> {
    pub(super) shared: Rc<Clients<C, Op, Ret, Call>>,
    pub(super) clients: Vec<Client<C>>,
    pub(super) within: Duration,
}

/// What has yet to be shown.
struct Needs {
    acknowledgement: bool,
    kinds: BTreeSet<String>,
    clients: BTreeSet<u64>,
}

impl Needs {
    fn first(&self) -> Option<Unserved> {
        let kind = self.kinds.iter().find(|kind| !kind.is_empty());
        let client = self
            .clients
            .first()
            .map(|it| Unserved::Client(*it as usize));
        (self.acknowledgement.then_some(Unserved::All))
            .or(kind.cloned().map(Unserved::Kind))
            .or(client)
    }

    fn concern(&self, client: u64) -> bool {
        self.acknowledgement || !self.kinds.is_empty() || self.clients.contains(&client)
    }

    /// Says whether the attempt met any.
    fn meet(&mut self, client: u64, kind: &str, attempt: Attempt) -> bool {
        let was_lacking = attempt.is_ok && std::mem::take(&mut self.acknowledgement);
        was_lacking
            | (attempt.is_answered && self.kinds.remove(kind) | self.clients.remove(&client))
    }
}

impl<C, Op, O, Call> Liveness<C, Op, O::Ret, Call>
where
    Op: Clone + Debug + 'static,
    O: IntoOutcome<Ret: Clone + Debug + 'static>,
    Call: AsyncFn(&mut C, Op) -> O,
{
    /// Says whether it could tell. It cannot while faults that are not the workload's go on.
    pub(super) async fn check(&mut self, fresh: Fresh<'_, Op>) -> Result<bool> {
        let sim = self.shared.sim.clone();
        let Some(healed_at) = sim.injector.healed_at() else {
            return Ok(false);
        };
        let mut needs = self.needs(healed_at);
        // A client may be tied to a node that is gone by the test's wish.
        if sim.nodes.all().iter().any(|one| one.has_stopped()) {
            needs.clients.clear();
        }
        let has_told = self.serve(needs, fresh, healed_at, Vec::new()).await?;
        sim.journal.evidence().recoveries += u64::from(has_told);
        Ok(has_told)
    }

    /// Leaves a minority broken for as long as it takes the rest to serve.
    pub(super) async fn check_quorum(
        &mut self,
        enabled: &Rc<Enabled>,
        dice: &mut Dice,
        fresh: Fresh<'_, Op>,
    ) -> Result {
        let (injector, since) = (self.shared.sim.injector.clone(), now());
        if injector.healed_at().is_none() {
            return Ok(());
        }
        let (faults, broken) = break_a_minority(&injector, enabled, dice);
        sleep(TIME_TO_HARM).await;
        let mut needs = self.needs(now());
        needs.clients.clear();
        self.serve(needs, fresh, since, broken).await?;
        injector.heal(&faults).await;
        Ok(())
    }

    /// What the attempts that began from `since` on do not show.
    fn needs(&self, since: Duration) -> Needs {
        let (latest, sim) = (self.shared.latest.borrow(), &self.shared.sim);
        let is_open = |last: &Attempt| !last.is_answered || last.invoked < since;
        let kinds = latest.by_kind.iter().filter(|(kind, last)| {
            !kind.is_empty() && is_open(last) && !sim.is_waived(Doubt::NeverAcknowledged(kind))
        });
        let clients = latest.by_client.iter().filter(|(_, last)| is_open(last));
        Needs {
            acknowledgement: !latest.overall.is_ok || is_open(&latest.overall),
            kinds: kinds.map(|(kind, _)| kind.clone()).collect(),
            clients: clients.map(|(client, _)| *client).collect(),
        }
    }

    /// Says whether `needs` were met, and fails the run if no fault is to blame that they were not.
    async fn serve(
        &mut self,
        needs: Needs,
        fresh: Fresh<'_, Op>,
        healed_at: Duration,
        left_broken: Vec<String>,
    ) -> Result<bool> {
        if needs.first().is_none() {
            return Ok(true);
        }
        let (shared, sim, start) = (&*self.shared, &self.shared.sim, now());
        let (needs, earlier) = (RefCell::new(needs), shared.latest.borrow().attempts);
        let _calm = sim.probes.buggify.calm();
        let struck = sim.injector.strikes();
        let clients = self.clients.iter_mut().zip(0..);
        let all = join_all(clients.map(|(client, nth)| send(shared, client, nth, &needs, fresh)));
        if let Ok(endings) = timeout(self.within, sim.nodes.real_tokio.enter(all)).await {
            endings.into_iter().collect::<Result>()?;
        }
        let Some(unserved) = needs.borrow().first() else {
            return Ok(true);
        };
        if sim.injector.strikes() > struck || !sim.must_recover() {
            return Ok(false);
        }
        let latest = shared.latest.borrow();
        shared.listed_until.set(Some(earlier + FRESH_LISTED));
        let is_system = |node: &str| node != TEST_NODE || sim.nodes.is_empty();
        let stall = Stall {
            within: now() - start,
            had_faults: struck > 0,
            left_broken,
            unserved,
            attempts: (latest.attempts - earlier) as u64,
            last_error: latest.error.clone(),
            crashes: sim.nodes.crashes_since(healed_at),
            waits: waits::on_nodes(is_system, sim.draws.job.explains),
            is_deadlock: false,
        };
        Err(sim.journal.fatal(Cause::NoProgress(stall.into())))
    }
}

/// Whether the claim has removed what its clients may need: one of `members` that was ever sent
/// something, and with it half of those that run its program.
pub(super) fn has_lost_a_service(members: &[Rc<Machine>]) -> bool {
    let was_asked = |one: &Machine| with(|kernel| kernel.moments(one.node.id, Moment::Receive)) > 0;
    let mut lost = (members.iter()).filter(|one| one.is_removed.get() && was_asked(one));
    lost.any(|one| {
        let alike = (members.iter()).filter(|other| Rc::ptr_eq(&other.spec, &one.spec));
        2 * alike.clone().filter(|it| it.is_removed.get()).count() >= alike.count()
    })
}

/// Has the client with this `number` send fresh operations for as long as they are needed.
async fn send<C, Op, O, Call>(
    shared: &Clients<C, Op, O::Ret, Call>,
    client: &mut Client<C>,
    number: u64,
    needs: &RefCell<Needs>,
    fresh: Fresh<'_, Op>,
) -> Result
where
    Op: Clone + Debug + 'static,
    O: IntoOutcome<Ret: Clone + Debug + 'static>,
    Call: AsyncFn(&mut C, Op) -> O,
{
    // Those that have nothing of their own to show give the others a start.
    if !needs.borrow().clients.contains(&number) && number > 0 {
        sleep(RETRY_PAUSE).await;
    }
    let (mut pause, mut misses) = (RETRY_PAUSE, 0);
    while needs.borrow().concern(number) {
        // Every other try is of any kind, as a take may be waiting for a put.
        let turn = number as usize + misses / 2;
        let kinds = Vec::from_iter(needs.borrow().kinds.iter().cloned());
        let wanted = kinds.get(turn % kinds.len().max(1)).cloned();
        let wanted = wanted.or_else(|| shared.latest.borrow().acknowledged_kind.clone());
        let wanted = wanted.filter(|_| misses.is_multiple_of(2));
        let mut request = fresh()?;
        if let Some(kind) = wanted {
            for _ in 0..REDRAWS {
                if request.kind == kind {
                    break;
                }
                request = fresh()?;
            }
            // One that is too rare to be drawn again cannot be asked for.
            needs
                .borrow_mut()
                .kinds
                .retain(|one| *one != kind || request.kind == kind);
        }
        let attempt = shared.attempt(client, &request).await;
        if !needs.borrow_mut().meet(number, &request.kind, attempt)
            && needs.borrow().concern(number)
        {
            sleep(pause).await;
            (pause, misses) = (LONGEST_PAUSE.min(pause * 2), misses + 1);
        }
    }
    shared.drop_state(client);
    Ok(())
}
