//! When a run's faults come, and whom they strike.

use std::time::Duration;

use super::draw::Family;
use super::generate::Enabled;
use super::kind::{Kind, Span};
use super::{Fault, Moment};
use crate::dice::Dice;
use crate::plan::TimedFault;

/// The most faults in a phase of ten seconds. Longer phases get more.
const MOST_IN_TEN_SECONDS: u64 = 24;
const MOST_UNIFORM_IN_TEN_SECONDS: u64 = 16;

fn tens_of_seconds(duration: Duration) -> u64 {
    (duration.as_secs() / 10).clamp(1, 100)
}

/// A quick restart is a hazard of its own. Other faults must outlast a timeout to matter.
fn with_length(fault: Fault, dice: &mut Dice, duration: Duration) -> Fault {
    let is_crash = matches!(fault.kind, Kind::Kill | Kind::PowerLoss);
    let least = if is_crash {
        Duration::from_millis(1)
    } else {
        duration / 128
    };
    let lasting = fault
        .kind
        .lasts()
        .then(|| Span(dice.short(least, duration / 2)));
    Fault { lasting, ..fault }
}

impl Enabled {
    pub(crate) fn generate(
        &self,
        dice: &mut Dice,
        duration: Duration,
        uniform: bool,
    ) -> Vec<TimedFault> {
        let mut faults = if uniform {
            self.uniform(dice, duration)
        } else {
            self.swarm(dice, duration)
        };
        faults.sort_by_key(|timed| timed.at);
        faults
    }

    /// Any kind, on any node, at any time. Strengths and lengths are those of a swarm.
    fn uniform(&self, dice: &mut Dice, duration: Duration) -> Vec<TimedFault> {
        let count = 2 + dice.below(MOST_UNIFORM_IN_TEN_SECONDS * tens_of_seconds(duration) - 1);
        let one = |_| {
            let (family, node) = (dice.pick(&self.families), dice.pick(&self.nodes));
            let fault = family.draw(dice, node.into(), &self.nodes, duration);
            TimedFault {
                at: dice.within(duration),
                fault: with_length(fault, dice, duration),
            }
        };
        (0..count).map(one).collect()
    }

    /// Swarm testing, after Groce and others: leaving kinds out lets the rest go deeper.
    fn swarm(&self, dice: &mut Dice, duration: Duration) -> Vec<TimedFault> {
        let mut families: Vec<_> = self.families.iter().filter(|_| !dice.one_in(3)).collect();
        if families.is_empty() {
            families.push(&self.families[dice.below(self.families.len() as u64) as usize]);
        }
        let most = MOST_IN_TEN_SECONDS * tens_of_seconds(duration);
        let mut faults: Vec<TimedFault> = Vec::new();
        for _ in 0..dice.scaled(2, most) {
            // Faults in a cluster catch a system while it recovers from the last.
            let at = match faults.last().filter(|_| dice.one_in(2)) {
                Some(last) => {
                    let healed = last
                        .fault
                        .lasting
                        .filter(|_| dice.one_in(2))
                        .map_or(Duration::ZERO, |span| span.0);
                    last.at + healed + dice.short(Duration::ZERO, duration / 16)
                }
                None => dice.within(duration),
            };
            let at = if at < duration {
                at
            } else {
                dice.within(duration)
            };
            faults.push(TimedFault {
                at,
                fault: self.draw(dice.pick(&families), dice, duration),
            });
        }
        faults
    }

    fn draw(&self, family: &Family, dice: &mut Dice, duration: Duration) -> Fault {
        let target = match dice.below(8) {
            0..4 if !self.aims.is_empty() => dice.pick(&self.aims),
            6 if family.strikes_together() => self.nodes.clone().into(),
            7 if family.strikes_together() => {
                dice.shuffled(&self.nodes)[..=dice.below(self.nodes.len() as u64) as usize].into()
            }
            _ => dice.pick(&self.nodes).into(),
        };
        let mut fault = family.draw(dice, target, &self.nodes, duration);
        let is_crash = matches!(fault.kind, Kind::Kill | Kind::PowerLoss);
        if (is_crash || matches!(family, Family::Pause | Family::Partition | Family::Reset))
            && dice.one_in(2)
        {
            fault.after =
                Some(dice.pick(&[Moment::Send, Moment::Receive, Moment::Write, Moment::Sync]));
        }
        with_length(fault, dice, duration)
    }
}
