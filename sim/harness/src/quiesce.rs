//! Healing the faults and waiting for the system to settle: the only way to a final state.

use std::fmt::{self, Debug};
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use humantime::format_duration;
use seedbed_check::{Checker, Convergence, Replica};

use crate::error::convert;
use crate::time::{sleep, timeout};
use crate::{Error, History, Node, Result, Sim, Target};

const READ_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(200);

type Read<'a, State> = Box<dyn Fn(Node) -> LocalBoxFuture<'a, Result<State>> + 'a>;
type Rule<'a, State> = Box<dyn Fn(&[Replica<State>]) -> bool + 'a>;

/// Made by [`Sim::quiesce`]. Await it.
#[must_use = "nothing is healed or read until this is awaited"]
pub struct Quiesce<'a, State> {
    sim: Sim,
    target: Target,
    read: Read<'a, State>,
    converged: Option<Rule<'a, State>>,
    timeout: Duration,
    window: Duration,
    watches_disks: bool,
}

impl Sim {
    /// Heals every fault, and waits until `nodes` have settled. `read` gives one node's state; it
    /// runs on the test's node, and is called again after an error.
    ///
    /// Settled means that, through a whole window, no operation is in flight, no node's disk is
    /// busy, no work declared with `seedbed_probe::background_work` is pending, and the states
    /// stay the same and equal to each other. If that does not come in time, the run fails
    /// as `not-settled`.
    pub fn quiesce<'a, State, E: Into<Error> + 'static>(
        &self,
        nodes: impl Into<Target>,
        read: impl AsyncFn(Node) -> Result<State, E> + 'a,
    ) -> Quiesce<'a, State> {
        let read = std::rc::Rc::new(read);
        Quiesce {
            sim: self.clone(),
            target: nodes.into(),
            read: Box::new(move |node| {
                let read = read.clone();
                async move { read(node).await.map_err(convert) }.boxed_local()
            }),
            converged: None,
            timeout: Duration::from_secs(60),
            window: Duration::from_secs(1),
            watches_disks: true,
        }
    }
}

impl<'a, State: PartialEq + Debug> Quiesce<'a, State> {
    /// How long the system may take, from the healing: a minute by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How long everything must stay quiet: a second by default.
    pub fn window(self, window: Duration) -> Self {
        Self { window, ..self }
    }

    /// Replaces the rule that all states are equal, as for shards.
    pub fn converged(self, rule: impl Fn(&[Replica<State>]) -> bool + 'a) -> Self {
        Self {
            converged: Some(Box::new(rule)),
            ..self
        }
    }

    /// Does not count disk activity as work, for a system whose heartbeats write.
    pub fn despite_disk_activity(self) -> Self {
        Self {
            watches_disks: false,
            ..self
        }
    }

    async fn settle(self) -> Result<Settled<State>> {
        let sim = &self.sim;
        let ids = sim
            .candidates(&self.target)
            .map_err(|flaw| Error::misuse(format!("cannot quiesce: {flaw}")))?;
        let machines = ids
            .iter()
            .filter_map(|id| sim.machine(*id))
            .filter(|machine| !machine.removed.get());
        let nodes: Vec<Node> = machines.map(|machine| machine.node).collect();
        if nodes.is_empty() {
            let words = format!("cannot quiesce: {} has no node to read", self.target);
            return Err(Error::misuse(words));
        }
        sim.heal_all().await;
        let _calm = sim.calm();
        let deadline = sim.elapsed().saturating_add(self.timeout);
        loop {
            let operations_begun = sim.0.operations_begun.get();
            match self.one_window(&nodes, deadline).await {
                Ok(replicas) => {
                    let disks = self.watches_disks.then_some("idle disks");
                    let seen = disks.into_iter().chain(["converged and steady states"]);
                    sim.0
                        .evidence
                        .borrow_mut()
                        .settled_on
                        .extend(seen.map(Into::into));
                    return Ok(Settled {
                        replicas,
                        operations_begun,
                    });
                }
                Err(_) if sim.elapsed() + PAUSE < deadline => sleep(PAUSE).await,
                Err(reason) => {
                    let words = format!(
                        "{} after the faults healed, {reason}",
                        format_duration(self.timeout)
                    );
                    return Err(sim.fail_with(Error::violation("not-settled", words)));
                }
            }
        }
    }

    /// Nothing is read during the window, as a read may itself be work.
    async fn one_window(
        &self,
        nodes: &[Node],
        deadline: Duration,
    ) -> Result<Vec<Replica<State>>, String> {
        let sim = &self.sim;
        let operations_begun = sim.0.operations_begun.get();
        let before = self.read_converged(nodes).await?;
        let is_late = sim.elapsed() > deadline;
        sleep(PAUSE.min(self.window)).await;
        let since = sim.elapsed();
        sleep(self.window).await;
        if let Some(node) = nodes
            .iter()
            .find(|node| self.watches_disks && sim.disk_was_busy_since(**node, since))
        {
            return Err(format!("the disk of {node} was still busy"));
        }
        self.no_work_since(since)?;
        let after = self.read_converged(nodes).await?;
        if sim.0.operations_in_flight.get() > 0 || sim.0.operations_begun.get() != operations_begun
        {
            return Err("a workload was still running".into());
        }
        match before
            .iter()
            .zip(&after)
            .find(|(before, after)| before != after)
        {
            Some((changing, _)) => {
                Err(format!("the state of {} was still changing", changing.node))
            }
            None if is_late => Err("the nodes had not all answered a read".into()),
            None => Ok(after),
        }
    }

    /// Any node's work may yet change the nodes that are read.
    fn no_work_since(&self, since: Duration) -> Result<(), String> {
        let nodes: Vec<Node> = self
            .sim
            .0
            .machines
            .borrow()
            .values()
            .map(|machine| machine.node)
            .collect();
        let work = &self.sim.0.probes.work;
        let busy = nodes
            .iter()
            .find_map(|node| Some((node, work.on(*node, since)?)));
        busy.map_or(Ok(()), |(node, name)| {
            Err(format!("{node} still had background work: {name}"))
        })
    }

    async fn read_converged(&self, nodes: &[Node]) -> Result<Vec<Replica<State>>, String> {
        let mut replicas = Vec::new();
        for node in nodes {
            let state = timeout(READ_TIMEOUT, self.sim.with_real_tokio((self.read)(*node))).await;
            let state = state.map_err(|_| {
                format!(
                    "{node} did not answer a read in {}",
                    format_duration(READ_TIMEOUT)
                )
            })?;
            replicas.push(Replica::new(
                node.name(),
                state.map_err(|error| format!("{node} could not be read: {error}"))?,
            ));
        }
        let flaw = match &self.converged {
            Some(rule) => {
                (!rule(&replicas)).then(|| "the rule for convergence did not hold".to_owned())
            }
            None => {
                let reports =
                    Convergence.check(&seedbed_check::History::<(), ()>::default(), &replicas);
                reports
                    .iter()
                    .flat_map(|report| report.violations())
                    .map(|violation| violation.witness.clone())
                    .next()
            }
        };
        flaw.map_or(Ok(replicas), |flaw| {
            Err(format!("the replicas had not converged: {flaw}"))
        })
    }
}

impl<'a, State: PartialEq + Debug + 'a> IntoFuture for Quiesce<'a, State> {
    type Output = Result<Settled<State>>;
    type IntoFuture = LocalBoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.settle().boxed_local()
    }
}

impl<State> Debug for Quiesce<'_, State> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Quiesce")
            .field("target", &self.target)
            .finish_non_exhaustive()
    }
}

/// The state of each node after the system settled. Only [`Sim::quiesce`] makes one, so a state
/// that was read earlier cannot be passed off as final:
///
/// ```compile_fail,E0451
/// # fn claim(early: Vec<seedbed::check::Replica<u64>>) {
/// let settled = seedbed::Settled { replicas: early, operations_begun: u64::MAX };
/// # }
/// ```
#[derive(Debug)]
pub struct Settled<State> {
    replicas: Vec<Replica<State>>,
    operations_begun: u64,
}

impl<State> Settled<State> {
    /// What each node held.
    pub fn replicas(&self) -> &[Replica<State>] {
        &self.replicas
    }

    /// Runs a checker, or a tuple of them, on `history` and this state. Every violation is
    /// reported, and fails the run even if the error is dropped.
    pub fn check<Op, Ret>(
        &self,
        history: &History<Op, Ret>,
        checker: impl Checker<Op, Ret, State>,
    ) -> Result {
        if history.operations_begun > self.operations_begun {
            return Err(Error::misuse(
                "this state was read before the workload ended; quiesce after it",
            ));
        }
        history.judge(&checker, &self.replicas)
    }
}
