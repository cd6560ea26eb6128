//! When a run's faults come, and whom they strike.

use std::time::Duration;

use seedbed_engine::dice::Dice;
use seedbed_engine::plan::{
    Context, Cue, Fault, Kind, Moment, Operation, Plan, Rare, Span, Target, TimedFault,
};

use super::biases::Biases;
use super::draw::Family;
use super::enabled::Enabled;

const MILLISECOND: Duration = Duration::from_millis(1);

fn is_crash(fault: &Fault) -> bool {
    matches!(fault.kind, Kind::Kill | Kind::PowerLoss)
}

/// A quick restart is a hazard of its own. Other faults must outlast a timeout to matter.
fn with_length(
    fault: Fault,
    dice: &mut Dice,
    duration: Duration,
    longest_crash: Duration,
) -> Fault {
    let (least, most) = if is_crash(&fault) {
        (MILLISECOND, longest_crash)
    } else {
        (duration / 128, duration / 2)
    };
    let lasting = fault.kind.lasts().then(|| Span(dice.short(least, most)));
    Fault { lasting, ..fault }
}

struct Swarm<'a> {
    enabled: &'a Enabled,
    biases: Biases<'a>,
    dice: &'a mut Dice,
    duration: Duration,
    operations: &'a [Operation],
    /// The lengths of the faults so far. A system that is always down shows nothing.
    spent: Duration,
}

pub(crate) fn draw(
    enabled: &Enabled,
    dice: &mut Dice,
    duration: Duration,
    operations: &[Operation],
    plan: &Plan,
) -> Vec<TimedFault> {
    let biases = Biases::draw(enabled, dice, duration, plan);
    let mut swarm = Swarm {
        enabled,
        biases,
        dice,
        duration,
        operations,
        spent: Duration::ZERO,
    };
    let (mut faults, mut opening) = (Vec::<TimedFault>::new(), 0);
    let count = swarm.biases.count as usize;
    let rare = (0..count)
        .filter(|_| swarm.dice.below(8) < swarm.biases.rare)
        .count();
    for place in 0..count - rare {
        let follows = place > 0 && swarm.dice.below(8) < swarm.biases.following;
        let leader = follows.then(|| swarm.dice.pick(&[opening, place - 1]));
        let next = leader.and_then(|leader| swarm.follow(&faults[leader]));
        opening = if next.is_some() { opening } else { place };
        faults.push(next.unwrap_or_else(|| swarm.begin()));
    }
    faults.extend((0..rare).map(|_| swarm.at_a_rare_moment()));
    faults.sort_by_key(|timed| timed.at);
    faults
}

impl Swarm<'_> {
    /// At any time, or just before an operation, so that it meets work in flight.
    fn begin(&mut self) -> TimedFault {
        let at =
            if !self.operations.is_empty() && self.dice.below(8) < self.biases.before_operations {
                let operation =
                    &self.operations[self.dice.below(self.operations.len() as u64) as usize];
                operation
                    .at
                    .min(self.duration)
                    .saturating_sub(self.dice.within(self.biases.gap))
            } else {
                self.dice.within(self.duration)
            };
        let fault = self.draw(None, false);
        TimedFault { at, fault }
    }

    /// Catches the system while it copes with `last`, or recovers from it.
    fn follow(&mut self, last: &TimedFault) -> Option<TimedFault> {
        let length = |fault: &Fault| fault.lasting.map_or(Duration::ZERO, |span| span.0);
        let target = self.dice.one_in(2).then(|| last.fault.target.clone());
        let is_brief = !self.dice.one_in(4);
        let (mut fault, gap) = (
            self.draw(target, is_brief),
            self.dice.within(self.biases.gap),
        );
        let end = last.at + length(&last.fault);
        let has_same_target = fault.target == last.fault.target;
        let at = match self.dice.below(4) {
            0 if has_same_target && is_crash(&last.fault) => {
                fault.once = Some(Cue::Restarted);
                self.wait_for_a_moment(&mut fault);
                last.at
            }
            0 if has_same_target && matches!(fault.target, Target::Role(_)) => {
                fault.once = Some(Cue::RoleChanged);
                last.at
            }
            // It heals just before the last one does.
            1 if length(&fault) + gap < length(&last.fault) => end - length(&fault) - gap,
            0 | 2 if !is_crash(&last.fault) || !has_same_target => last.at + gap,
            _ => end + gap,
        };
        (at < self.duration).then_some(TimedFault { at, fault })
    }

    fn draw(&mut self, target: Option<Target>, is_brief: bool) -> Fault {
        let (dice, Enabled { nodes, aims, .. }) = (&mut *self.dice, self.enabled);
        let family = dice.pick(&self.biases.families);
        let suits = |target: &Target| match target {
            Target::Nodes(names) => {
                (names.len() == 1 || family.strikes_together())
                    && names
                        .iter()
                        .all(|name| nodes.iter().any(|node| node.name() == name))
            }
            _ => true,
        };
        let target = match target.filter(suits) {
            Some(target) => target,
            None if !aims.is_empty() && dice.one_in(2) => dice.pick(aims),
            None if family.strikes_together() && dice.below(8) < self.biases.together => {
                let last = if dice.one_in(2) {
                    nodes.len() - 1
                } else {
                    dice.below(nodes.len() as u64) as usize
                };
                Target::Nodes(
                    dice.shuffled(nodes)[..=last]
                        .iter()
                        .map(ToString::to_string)
                        .collect(),
                )
            }
            None => dice.pick(nodes).target(),
        };
        let fault = family.draw(dice, target, nodes, self.duration);
        let mut fault = with_length(fault, dice, self.duration, self.biases.longest_crash);
        if let Some(Span(length)) = &mut fault.lasting {
            if is_brief || self.spent > self.duration {
                *length = dice.short(MILLISECOND, self.biases.gap).min(*length);
            }
            self.spent = self.spent.saturating_add(*length);
        }
        let is_sudden =
            is_crash(&fault) || matches!(family, Family::Pause | Family::Partition | Family::Reset);
        if is_sudden && dice.below(8) < self.biases.waiting {
            self.wait_for_a_moment(&mut fault);
        }
        fault
    }

    fn at_a_rare_moment(&mut self) -> TimedFault {
        let (mut fault, dice) = (self.draw(None, false), &mut *self.dice);
        fault.wait_for_nothing();
        // With nothing unsynced, power loss is little more than a kill.
        let context = match fault.kind == Kind::PowerLoss && dice.one_in(2) {
            true => Context::Disk,
            false => dice.pick(&self.biases.contexts),
        };
        if fault.kind == Kind::PowerLoss && dice.below(8) < self.biases.during_syncs {
            fault.after = Some(Moment::SyncStart);
        }
        fault.rare = Some(Rare {
            context,
            odds: dice.scaled(1, 15),
            falloff: self.biases.falloff,
            seed: dice.seed(),
        });
        // It spoils the very next thing, and then lets the system cope.
        if fault.kind.has_rate() && dice.one_in(2) {
            fault.only = Some(vec![1]);
        }
        // Early, as it may have long to wait.
        let at = dice.within(self.duration).min(dice.within(self.duration));
        TimedFault { at, fault }
    }

    /// Often not the first, so as to get inside a sequence of writes or messages.
    fn wait_for_a_moment(&mut self, fault: &mut Fault) {
        let nth = self.dice.scaled(1, 7);
        fault.after = self.dice.pick(&self.biases.moments);
        fault.nth = (fault.after.is_none() || nth > 1 && self.dice.one_in(2)).then_some(nth);
    }
}
