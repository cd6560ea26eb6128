//! Decides a timeline by looking for an order and for a proof that there is none, in turns.
//!
//! A narrow beam runs along the timeline. At a dead end it goes back and tries again, each time
//! further back and wider, until it gets past or has become an exhaustive search. Between tries,
//! as much work goes to relaxed sweeps, which can only refute.

use super::Refutation;
use super::machine::{Machine, StateId};
use super::sweep::{Frontier, Mode, Stop, Sweeper};
use super::timeline::{Event, Operation, Timeline};
use crate::Effect;
use crate::budget::{Exhausted, Meter};

const NARROW: Mode = Mode::Beam { width: 4, slack: 0 };
const EVENTS_BETWEEN_CHECKPOINTS: usize = 16;

/// A return that no order of the operations before it can explain.
pub(super) struct DeadEnd {
    position: usize,
    in_flight: Vec<Operation>,
    states: Vec<StateId>,
}

pub(super) fn run<const WORDS: usize>(
    timeline: &Timeline,
    machine: &mut Machine,
    meter: &mut Meter,
) -> Result<Option<DeadEnd>, Exhausted> {
    let mut search = Search::<WORDS> {
        sweeper: Sweeper::new(timeline, machine, meter),
        checkpoints: Vec::new(),
        refuter: Frontier::start(),
        refuter_credit: 0,
    };
    match search.find_order() {
        Ok(()) => Ok(None),
        Err(End::Refuted(dead_end)) => Ok(Some(dead_end)),
        Err(End::Exhausted(budget)) => Err(budget),
    }
}

enum End {
    Refuted(DeadEnd),
    Exhausted(Exhausted),
}

struct Search<'a, 'm, const WORDS: usize> {
    sweeper: Sweeper<'a, 'm, WORDS>,
    /// The beam's earlier frontiers, the start first, and sparser the older they are.
    checkpoints: Vec<Frontier<WORDS>>,
    /// A relaxed sweep from the start, resumed whenever the beam struggles.
    refuter: Frontier<WORDS>,
    refuter_credit: u64,
}

impl<const WORDS: usize> Search<'_, '_, WORDS> {
    fn find_order(&mut self) -> Result<(), End> {
        let end = self.sweeper.timeline.events.len();
        let mut beam = Frontier::start();
        while !self.run_beam(&mut beam, end, NARROW)? {
            beam = self.get_past(beam.position)?;
        }
        Ok(())
    }

    /// Finds a frontier beyond the event at which the narrow beam died.
    fn get_past(&mut self, obstacle: usize) -> Result<Frontier<WORDS>, End> {
        let timeline = self.sweeper.timeline;
        let (mut width, mut distance) = (4_usize, EVENTS_BETWEEN_CHECKPOINTS);
        for attempt in 0_usize.. {
            width = width.saturating_mul(3).min(1 << 40);
            distance = distance.saturating_mul(if attempt < 4 { 2 } else { 4 });
            let from = obstacle.saturating_sub(distance);
            let kept = self.checkpoints.partition_point(|old| old.position <= from);
            self.checkpoints.truncate(kept);
            let mut beam = self.checkpoints[kept - 1].clone();
            let mut window = beam.forgetting_the_past(timeline);

            let spent_before = self.sweeper.meter.spent();
            let slack = attempt * attempt / 2 + attempt.min(1);
            if self.run_beam(&mut beam, obstacle + 1, Mode::Beam { width, slack })? {
                return Ok(beam);
            }
            if attempt == 0 {
                continue;
            }
            let effort = self.sweeper.meter.spent() - spent_before;
            if timeline.has_overwrites && window.position > 0 {
                let until = timeline.events.len().min(obstacle + distance);
                self.refute(&mut window, until, effort)?;
            }
            self.resume_refuter(effort)?;
        }
        unreachable!("the attempts end with the budget")
    }

    /// Says whether the beam reached `until`.
    fn run_beam(
        &mut self,
        beam: &mut Frontier<WORDS>,
        until: usize,
        mode: Mode,
    ) -> Result<bool, End> {
        while beam.position < until {
            self.remember(beam);
            let next = until.min(beam.position + EVENTS_BETWEEN_CHECKPOINTS);
            if !self.sweep(beam, next, mode)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn refute(
        &mut self,
        frontier: &mut Frontier<WORDS>,
        until: usize,
        effort: u64,
    ) -> Result<bool, End> {
        let pause_at = self.sweeper.meter.spent() + effort;
        self.sweep(frontier, until, Mode::Relaxed { pause_at })
    }

    /// A pause loses the work on one event, so effort is saved up until it makes progress.
    fn resume_refuter(&mut self, effort: u64) -> Result<(), End> {
        let owed_before = self.refuter_credit;
        self.refuter_credit += effort;
        if self.refuter_credit.leading_zeros() == owed_before.leading_zeros() {
            return Ok(());
        }
        let mut refuter = std::mem::replace(&mut self.refuter, Frontier::start());
        let end = self.sweeper.timeline.events.len();
        self.refute(&mut refuter, end, self.refuter_credit / 2)?;
        self.refuter = refuter;
        Ok(())
    }

    fn sweep(
        &mut self,
        frontier: &mut Frontier<WORDS>,
        until: usize,
        mode: Mode,
    ) -> Result<bool, End> {
        match self.sweeper.advance(frontier, until, mode) {
            Ok(()) => Ok(true),
            Err(Stop::Exhausted(budget)) => Err(End::Exhausted(budget)),
            Err(Stop::DeadEnd) if frontier.complete => Err(End::Refuted(DeadEnd {
                position: frontier.position,
                in_flight: frontier.in_flight.clone(),
                states: self.sweeper.states_tried().collect(),
            })),
            Err(Stop::DeadEnd | Stop::Paused) => Ok(false),
        }
    }

    fn remember(&mut self, beam: &Frontier<WORDS>) {
        if self
            .checkpoints
            .last()
            .is_some_and(|last| last.position == beam.position)
        {
            return;
        }
        self.checkpoints.push(beam.clone());
        self.sweeper.held += beam.bytes();
        if self.checkpoints.len().is_multiple_of(16) {
            // Gaps may grow to half their age, which leaves logarithmically many.
            let mut last_kept = 0;
            self.checkpoints.retain(|old| {
                let age = beam.position - old.position;
                let keep = old.position == 0 || old.position - last_kept >= age / 4;
                last_kept = if keep { old.position } else { last_kept };
                keep
            });
            let frontiers = self.checkpoints.iter().chain([&self.refuter]);
            self.sweeper.held = frontiers.map(Frontier::bytes).sum();
        }
    }
}

impl DeadEnd {
    pub fn refutation(mut self, timeline: &Timeline, machine: &Machine) -> Refutation {
        const MOST_STATES: usize = 6;
        const MOST_CONCURRENT: usize = 6;
        const MOST_EARLIER: usize = 3;

        self.states.sort_unstable();
        self.states.dedup();
        let states = self.states.iter().take(MOST_STATES);
        let mut states: Vec<String> = states.map(|&state| machine.describe(state)).collect();
        if self.states.len() > MOST_STATES {
            states.push(format!("one of {} others", self.states.len() - MOST_STATES));
        }
        let stuck = self.in_flight[0].index;
        let concurrent = self.in_flight[1..]
            .iter()
            .filter(|other| other.effect != Effect::Read);
        let earlier =
            timeline.events[..self.position]
                .iter()
                .rev()
                .filter_map(|event| match event {
                    Event::Return(operation) => Some(operation),
                    _ => None,
                });
        let last_change = earlier.clone().find(|other| other.effect != Effect::Read);
        let context = concurrent
            .take(MOST_CONCURRENT)
            .chain(earlier.take(MOST_EARLIER));
        Refutation {
            reason: format!(
                "#{stuck} fits nowhere: in every order of the operations before and beside it, \
                 it meets the state {}. The nearest operations:",
                states.join(" or "),
            ),
            entries: context
                .chain(last_change)
                .map(|other| other.index)
                .chain([stuck])
                .collect(),
        }
    }
}
