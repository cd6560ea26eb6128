//! Healing the faults and waiting for the system to settle: the only way to a final state.

use std::cmp::Reverse;
use std::fmt::{self, Debug};
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use seedbed_check::{Checker, Convergence, Replica};
use seedbed_engine::failure::{Cause, Obstacle, SharedState};
use seedbed_kernel::{Time, with};
use seedbed_runtime::time::{sleep, timeout};

use crate::error::{Error, Result, convert};
use crate::kernel::now;
use crate::node::handle::Node;
use crate::node::target::Target;
use crate::sim::handle::Sim;
use crate::workload::history::History;

const READ_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(200);
/// Of all the states that a failure keeps.
const MOST_STATE_BYTES: usize = 1 << 20;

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
        let (sim, target) = (&self.sim, &self.target.0);
        let misuse = |why| sim.journal.misuse(format!("cannot quiesce: {why}"));
        let ids = sim
            .injector
            .names
            .candidates(&sim.nodes, target)
            .map_err(misuse)?;
        let machines = ids.iter().filter_map(|id| sim.nodes.get(*id));
        let machines = machines.filter(|machine| !machine.is_removed.get());
        let nodes: Vec<Node> = machines.map(|machine| machine.node).collect();
        if nodes.is_empty() {
            return Err(misuse(format!("{target} has no node to read")));
        }
        sim.heal_all().await;
        let _calm = sim.probes.buggify.calm();
        // A thread that is held has work left, which no window would show.
        if sim.switches.held_until() > now() {
            sleep(sim.switches.held_until() - now()).await;
        }
        let start = now();
        let deadline = start.saturating_add(self.timeout);
        loop {
            let operations_begun = sim.activity.begun();
            match self.one_window(&nodes, deadline).await {
                Ok(replicas) => {
                    self.note_settled(replicas.len());
                    return Ok(Settled {
                        replicas,
                        operations_begun,
                    });
                }
                Err(_) if now() + PAUSE < deadline => sleep(PAUSE).await,
                Err(obstacle) => {
                    return Err(sim.journal.fatal(Cause::NotSettled {
                        after: self.timeout,
                        obstacle,
                        crashes: sim.nodes.crashes_since(start),
                    }));
                }
            }
        }
    }

    fn note_settled(&self, replicas: usize) {
        let mut evidence = self.sim.journal.evidence();
        let disks = self.watches_disks.then_some("idle disks");
        let seen = disks.into_iter().chain(["converged and steady states"]);
        evidence.settled_on.extend(seen.map(Into::into));
        // One node agrees with itself, unless the claim has a rule of its own.
        if replicas > 1 || self.converged.is_some() {
            evidence.note_examined("quiescence", replicas as u64, "converged replicas");
        }
    }

    /// Nothing is read during the window, as a read may itself be work.
    async fn one_window(
        &self,
        nodes: &[Node],
        deadline: Duration,
    ) -> Result<Vec<Replica<State>>, Obstacle> {
        let Sim {
            activity, probes, ..
        } = &self.sim;
        let operations_begun = activity.begun();
        let before = self.read_converged(nodes, deadline).await?;
        let is_late = now() > deadline;
        sleep(PAUSE.min(self.window)).await;
        let since = now();
        sleep(self.window).await;
        let is_busy =
            |node: &&Node| with(|kernel| kernel.disk_busy_since(node.id, Time::START + since));
        if let Some(node) = nodes.iter().filter(|_| self.watches_disks).find(is_busy) {
            return Err(Obstacle::BusyDisk(node.to_string()));
        }
        // Any node's work may yet change the nodes that are read.
        for machine in self.sim.nodes.all() {
            if let Some(work) = probes.work.on(machine.node.id, since) {
                return Err(Obstacle::BackgroundWork(
                    machine.node.to_string(),
                    work.into(),
                ));
            }
        }
        let after = self.read_converged(nodes, deadline).await?;
        if !activity.is_idle() || activity.begun() != operations_begun {
            return Err(Obstacle::Workload);
        }
        match before
            .iter()
            .zip(&after)
            .find(|(before, after)| before != after)
        {
            Some((changing, _)) => Err(Obstacle::Changing(changing.node.clone())),
            None if is_late => Err(Obstacle::Late),
            None => Ok(after),
        }
    }

    async fn read_converged(
        &self,
        nodes: &[Node],
        deadline: Duration,
    ) -> Result<Vec<Replica<State>>, Obstacle> {
        let mut replicas = Vec::new();
        for node in nodes {
            let read = self.sim.nodes.real_tokio.enter((self.read)(*node));
            let state = timeout(READ_TIMEOUT, read).await;
            let state = state.unwrap_or_else(|_| Err(Error::new(Cause::NoAnswer(READ_TIMEOUT))));
            let unreadable =
                |error: Error| Obstacle::Unreadable(node.to_string(), error.failure().into());
            replicas.push(Replica::new(node.name(), state.map_err(unreadable)?));
        }
        let obstacle = match &self.converged {
            Some(rule) => (!rule(&replicas)).then_some(Obstacle::BrokenRule),
            None => {
                let reports =
                    Convergence.check(&seedbed_check::History::<(), ()>::default(), &replicas);
                let mut violations = reports.iter().flat_map(|report| report.violations());
                violations
                    .next()
                    .map(|one| Obstacle::Diverged(one.witness.clone()))
            }
        };
        match obstacle {
            None => Ok(replicas),
            // Only the last is shown.
            Some(obstacle) if now() + PAUSE < deadline => Err(obstacle),
            Some(obstacle) => Err(Obstacle::Among(obstacle.into(), shared_states(&replicas))),
        }
    }
}

/// The commonest first.
fn shared_states<State: PartialEq + Debug>(replicas: &[Replica<State>]) -> Vec<SharedState> {
    let mut groups: Vec<(&State, Vec<String>)> = Vec::new();
    for Replica { node, state, .. } in replicas {
        match groups.iter_mut().find(|(known, _)| *known == state) {
            Some((_, nodes)) => nodes.push(node.clone()),
            None => groups.push((state, vec![node.clone()])),
        }
    }
    groups.sort_by_key(|(_, nodes)| Reverse(nodes.len()));
    let room = MOST_STATE_BYTES / groups.len().max(1);
    let shared = |(state, nodes)| {
        let mut state = format!("{state:?}");
        state.truncate(state.floor_char_boundary(room));
        SharedState { nodes, state }
    };
    groups.into_iter().map(shared).collect()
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
        history.judge_final(&checker, &self.replicas, self.operations_begun)
    }
}
