//! Draws for making plans and phases. The plan records the result, so a run needs none to replay.

use std::time::Duration;

use chacha20::ChaCha8Rng;
use chacha20::rand_core::{Rng, SeedableRng};

pub struct Dice(ChaCha8Rng);

/// Uses of one seed that must not share their draws.
pub enum Stream {
    Operations,
    Faults,
    Guidance,
    Haste,
    Excerpts,
    Variations,
    Liveness,
}

impl Dice {
    /// For an example of a kind of fault, which is the same in every run.
    pub fn sample() -> Self {
        Self::new(0, Stream::Operations)
    }

    pub fn new(seed: u64, stream: Stream) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(stream as u64);
        Self(rng)
    }

    pub fn below(&mut self, n: u64) -> u64 {
        ((u128::from(self.0.next_u64()) * u128::from(n)) >> 64) as u64
    }

    /// Short enough for any JSON reader.
    pub fn seed(&mut self) -> u64 {
        self.below(1 << 53)
    }

    pub fn one_in(&mut self, n: u64) -> bool {
        self.below(n) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize].clone()
    }

    pub fn shuffled<T: Clone>(&mut self, items: &[T]) -> Vec<T> {
        let mut items = items.to_vec();
        (1..items.len()).for_each(|place| items.swap(place, self.below(place as u64 + 1) as usize));
        items
    }

    /// From `least` to `most`, with each doubling equally likely.
    pub fn scaled(&mut self, least: u64, most: u64) -> u64 {
        let (low, high) = (least.max(1).ilog2(), most.max(least).max(1).ilog2());
        let floor = 1 << (low + self.below(u64::from(high - low) + 1) as u32);
        let (from, to) = (least.max(floor), most.min(floor + (floor - 1)));
        from + self.below(to.saturating_sub(from) + 1)
    }

    /// Whole milliseconds below `span`, or microseconds if it is short.
    pub fn within(&mut self, span: Duration) -> Duration {
        match span.as_millis() as u64 {
            ..100 => Duration::from_micros(self.below(span.as_micros() as u64)),
            millis => Duration::from_millis(self.below(millis)),
        }
    }

    /// Like [`scaled`](Self::scaled), in whole milliseconds. It can be `least` even if that is 0.
    pub fn short(&mut self, least: Duration, most: Duration) -> Duration {
        Duration::from_millis(
            self.scaled(least.as_millis() as u64 + 1, most.as_millis() as u64 + 1) - 1,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scaled_draws_stay_in_range_and_reach_both_ends() {
        let mut dice = Dice::sample();
        for (least, most) in [(1, 1), (1, 9), (5, 40), (7, 8)] {
            let drawn: Vec<_> = (0..2000).map(|_| dice.scaled(least, most)).collect();
            assert_eq!(
                (drawn.iter().min(), drawn.iter().max()),
                (Some(&least), Some(&most))
            );
        }
    }
}
