//! The baseline of the search: any kind of fault, on any node, at any time.

use std::time::Duration;

use super::generate::Enabled;
use super::swarm::{tens_of_seconds, with_length};
use crate::dice::Dice;
use crate::plan::TimedFault;

const MOST_IN_TEN_SECONDS: u64 = 16;

impl Enabled {
    pub(crate) fn uniform(&self, dice: &mut Dice, duration: Duration) -> Vec<TimedFault> {
        let count = 2 + dice.below(MOST_IN_TEN_SECONDS * tens_of_seconds(duration) - 1);
        let one = |_| {
            let (family, node) = (dice.pick(&self.families), dice.pick(&self.nodes));
            let fault = family.draw(dice, node.into(), &self.nodes, duration);
            TimedFault {
                at: dice.within(duration),
                fault: with_length(fault, dice, duration, duration / 2),
            }
        };
        let mut faults: Vec<TimedFault> = (0..count).map(one).collect();
        faults.sort_by_key(|timed| timed.at);
        faults
    }
}
