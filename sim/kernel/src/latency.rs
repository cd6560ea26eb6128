//! The distribution of a delay.

use std::time::Duration;

use crate::world::World;
use crate::{NodeId, Purpose, Ratio, Time};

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
        self.end(Time::START, world, owner, purpose).since_start()
    }

    /// When a delay that begins at `start` is over.
    #[inline(always)]
    pub(crate) fn end(
        &self,
        start: Time,
        world: &mut World,
        owner: NodeId,
        purpose: Purpose,
    ) -> Time {
        let (least, most) = if world.chance(owner, purpose, self.tail) {
            (start + self.most, start + self.tail_most)
        } else {
            (start + self.least, start + self.most)
        };
        let spread = most.0.saturating_sub(least.0).saturating_add(1);
        Time(least.0 + world.choose(owner, purpose, spread))
    }
}
