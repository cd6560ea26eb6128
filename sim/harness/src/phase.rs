//! A stretch of a run with its own operations and generated faults, drawn or pinned.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use seedbed_kernel::{JoinTask, NodeId, Origin, Purpose, spawn_urgent, with};
use tokio::sync::oneshot;

use crate::dice::{Dice, Stream};
use crate::fault::generate::Enabled;
use crate::fault::inject::Injection;
use crate::fault::place::Placer;
use crate::plan::{Operation, Phase};
use crate::platform::aside;
use crate::time::{Instant, timeout_at};
use crate::{Faults, Result, Sim};

const PHASE: Purpose = Purpose::named("phase");

/// The faults of one phase. An exhaustive search adds to them as it goes.
pub(crate) type Placed = Rc<RefCell<Vec<Rc<Injection>>>>;

/// A phase whose faults are under way.
pub(crate) struct Begun {
    sim: Sim,
    pub(crate) start: Instant,
    duration: Duration,
    injections: Placed,
    /// The sender is dropped when the clients are done.
    placer: Option<(oneshot::Sender<()>, JoinTask<()>)>,
}

impl Sim {
    /// Injects generated faults for `duration`, and then heals them. A workload does this by
    /// itself; this is for a test that drives the system in its own way meanwhile.
    pub async fn run_faults(&self, faults: Faults, duration: Duration) -> Result {
        let no_operations =
            |_: &mut Dice, pinned: Option<Vec<Operation>>| Ok(pinned.unwrap_or_default());
        let (phase, _) = self.begin_phase(Some(faults), duration, no_operations)?;
        phase.end().await;
        Ok(())
    }

    /// All drawing is done on the side, so that a pinned phase gives the run that a drawn one did.
    pub(crate) fn begin_phase(
        &self,
        faults: Option<Faults>,
        duration: Duration,
        operations: impl FnMut(&mut Dice, Option<Vec<Operation>>) -> Result<Vec<Operation>>,
    ) -> Result<(Begun, Vec<Operation>)> {
        let seed = with(|kernel| kernel.choose(NodeId::TEST, PHASE, u64::MAX));
        let faults = faults
            .map(|faults| faults.enable(self))
            .transpose()?
            .map(Rc::new);
        let first_place = self.0.drawn.borrow().faults().count();
        let phase = aside(|| -> Result<_> {
            let phase = self.draw_phase(seed, faults.as_deref(), duration, operations)?;
            self.0.drawn.borrow_mut().phases.push(phase.clone());
            Ok(phase)
        })?;
        self.0.evidence.borrow_mut().phases += 1;
        let start = Instant::now();
        let planned = phase.faults.iter().zip(first_place..);
        let injections =
            planned.map(|(timed, place)| self.plan_fault(timed, start, place, faults.as_ref()));
        let injections = Rc::new(RefCell::new(injections.collect::<Result<_>>()?));
        let placer = faults
            .filter(|_| self.0.job.plan.case.is_some())
            .map(|enabled| {
                let (working, done) = oneshot::channel();
                let placer = Placer {
                    sim: self.clone(),
                    enabled,
                    duration,
                    placed: injections.clone(),
                };
                let placing = placer.run(async { drop(done.await) });
                (
                    working,
                    spawn_urgent(
                        self.test_process(),
                        Origin::Named("the placing of faults".into()),
                        placing,
                    ),
                )
            });
        Ok((
            Begun {
                sim: self.clone(),
                start,
                duration,
                injections,
                placer,
            },
            phase.operations,
        ))
    }

    fn draw_phase(
        &self,
        seed: u64,
        faults: Option<&Enabled>,
        duration: Duration,
        mut operations: impl FnMut(&mut Dice, Option<Vec<Operation>>) -> Result<Vec<Operation>>,
    ) -> Result<Phase> {
        let (job, now) = (&self.0.job, self.elapsed());
        let mut draw = |seed, pinned: Option<Phase>| -> Result<Phase> {
            let (pinned_operations, pinned_faults) =
                pinned.map(|phase| (phase.operations, phase.faults)).unzip();
            let operations =
                operations(&mut Dice::new(seed, Stream::Operations), pinned_operations)?;
            let dice = &mut Dice::new(seed, Stream::Faults);
            let pinned_faults = pinned_faults.filter(|_| !job.redraws_faults);
            let faults =
                pinned_faults.unwrap_or_else(|| match faults.filter(|_| job.plan.case.is_none()) {
                    Some(faults) if job.plan.uniform => faults.uniform(dice, duration),
                    Some(faults) => faults.swarm(dice, duration, &operations),
                    None => Vec::new(),
                });
            Ok(Phase { operations, faults })
        };
        let pinned = job.plan.phases.get(self.0.drawn.borrow().phases.len());
        let pinned = pinned.filter(|_| job.fresh_from.is_none_or(|from| from >= now));
        let mut phase = draw(seed, pinned.cloned())?;
        if let (Some(_), Some(from), Some(branch)) =
            (pinned, job.fresh_from, job.plan.branches.last())
        {
            let (after, mut fresh) = (from - now, draw(branch.seed, None)?);
            let gap = Dice::new(branch.seed, Stream::Haste)
                .short(Duration::from_millis(1), duration / 32);
            fresh.hasten_faults(after, gap);
            phase.continue_as(after, fresh);
        }
        Ok(phase)
    }
}

impl Phase {
    /// Moves the faults that come `after` so that the first is `gap` after it. What a probe saw may
    /// soon be over, and faults that are spread over the whole phase would come too late.
    fn hasten_faults(&mut self, after: Duration, gap: Duration) {
        self.faults.retain(|timed| timed.at > after);
        let first = self.faults.first().map_or(after, |timed| timed.at);
        self.faults
            .iter_mut()
            .for_each(|timed| timed.at = timed.at - first + after + gap);
    }

    fn continue_as(&mut self, after: Duration, other: Self) {
        self.operations.retain(|operation| operation.at <= after);
        self.operations.extend(
            other
                .operations
                .into_iter()
                .filter(|operation| operation.at > after),
        );
        self.faults.retain(|timed| timed.at <= after);
        self.faults
            .extend(other.faults.into_iter().filter(|timed| timed.at > after));
    }
}

impl Begun {
    /// Lets the faults run out, but not past the phase's duration, and heals what is left.
    pub(crate) async fn end(self) {
        if let Some((working, placer)) = self.placer {
            drop(working);
            placer.await;
        }
        let injections = self.injections.borrow().clone();
        let all_over = self
            .sim
            .until(|| injections.iter().all(|injection| injection.is_over()));
        match self.start.checked_add(self.duration) {
            Some(end) => drop(timeout_at(end, all_over).await),
            None => all_over.await,
        }
        self.sim.heal(&injections).await;
    }
}
