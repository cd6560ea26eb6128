//! A stretch of a run with its own operations and generated faults, drawn or pinned.

use std::rc::Rc;
use std::time::Duration;

use seedbed_kernel::{NodeId, Purpose, with};

use crate::dice::Dice;
use crate::fault::inject::Injection;
use crate::plan::{Operation, Phase};
use crate::platform::aside;
use crate::time::{Instant, timeout_at};
use crate::{Faults, Result, Sim};

const PHASE: Purpose = Purpose::named("phase");

/// A phase whose faults are under way.
pub(crate) struct Begun {
    sim: Sim,
    pub(crate) start: Instant,
    duration: Duration,
    pub(crate) injections: Rc<[Rc<Injection>]>,
}

impl Sim {
    /// Injects generated faults for `duration`, and then heals them. A workload does this by
    /// itself; this is for a test that drives the system in its own way meanwhile.
    pub async fn run_faults(&self, faults: Faults, duration: Duration) -> Result {
        let (phase, _) = self.begin_phase(Some(faults), duration, |_, pinned| {
            Ok(pinned.unwrap_or_default())
        })?;
        phase.end().await;
        Ok(())
    }

    /// `operations` is given those that the plan pins, if it pins this phase.
    ///
    /// All drawing is done on the side, so that a pinned phase gives the run that a drawn one did.
    pub(crate) fn begin_phase(
        &self,
        faults: Option<Faults>,
        duration: Duration,
        operations: impl FnOnce(&mut Dice, Option<Vec<Operation>>) -> Result<Vec<Operation>>,
    ) -> Result<(Begun, Vec<Operation>)> {
        let seed = with(|kernel| kernel.choose(NodeId::TEST, PHASE, u64::MAX));
        let faults = faults
            .map(|faults| faults.enable(self))
            .transpose()?
            .map(Rc::new);
        let (phase, first_place) = aside(|| -> Result<_> {
            let (place, first_place) = {
                let drawn = self.0.drawn.borrow();
                (drawn.phases.len(), drawn.faults().count())
            };
            let pinned = self.0.job.plan.phases.get(place).cloned();
            let (pinned_operations, pinned_faults) =
                pinned.map(|phase| (phase.operations, phase.faults)).unzip();
            let generate = || {
                faults
                    .iter()
                    .flat_map(|faults| faults.generate(&mut Dice::new(seed, 1), duration))
            };
            let phase = Phase {
                operations: operations(&mut Dice::new(seed, 0), pinned_operations)?,
                faults: pinned_faults.unwrap_or_else(|| generate().collect()),
            };
            self.0.drawn.borrow_mut().phases.push(phase.clone());
            Ok((phase, first_place))
        })?;
        self.0.evidence.borrow_mut().phases += 1;
        let start = Instant::now();
        let planned = phase.faults.iter().zip(first_place..);
        let injections =
            planned.map(|(timed, place)| self.plan_fault(timed, start, place, faults.as_ref()));
        let injections = injections.collect::<Result<_>>()?;
        Ok((
            Begun {
                sim: self.clone(),
                start,
                duration,
                injections,
            },
            phase.operations,
        ))
    }
}

impl Begun {
    /// Lets the faults run out, but not past the phase's duration, and heals what is left.
    pub(crate) async fn end(self) {
        let all_over = self
            .sim
            .until(|| self.injections.iter().all(|injection| injection.is_over()));
        match self.start.checked_add(self.duration) {
            Some(end) => drop(timeout_at(end, all_over).await),
            None => all_over.await,
        }
        self.sim.heal(&self.injections).await;
    }
}
