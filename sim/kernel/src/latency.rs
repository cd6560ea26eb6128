//! The distribution of a delay.

use std::time::Duration;

use crate::world::World;
use crate::{NodeId, Purpose, Ratio};

/// How long something takes: evenly from `least` to `most`, but for a tail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Latency {
    /// The shortest time.
    pub least: Duration,
    /// The longest time outside the tail.
    pub most: Duration,
    /// The share that takes from `most` to `tail_most` instead.
    pub tail: Ratio,
    /// The longest time in the tail.
    pub tail_most: Duration,
}

impl Latency {
    /// Evenly from `least` to `most`, with no tail.
    pub const fn uniform(least: Duration, most: Duration) -> Self {
        Self {
            least,
            most,
            tail: Ratio::NEVER,
            tail_most: most,
        }
    }

    #[inline]
    pub(crate) fn draw(&self, world: &mut World, owner: NodeId, purpose: Purpose) -> Duration {
        if world.chance(owner, purpose, self.tail) {
            world.between(owner, purpose, self.most, self.tail_most)
        } else {
            world.between(owner, purpose, self.least, self.most)
        }
    }
}
