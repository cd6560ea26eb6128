//! The one door that every decision goes through.
//!
//! Each owner and purpose has a stream of its own, keyed by their names. So adding or removing a
//! node, an operation or a fault changes nobody else's draws.

use std::time::Duration;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use crate::time::nanos;
use crate::world::World;
use crate::{EventId, Kernel, NodeId, Script, hash_bytes};

/// What a choice is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Purpose(u64);

impl Purpose {
    /// The purpose called `name`. Plans refer to it by that name.
    pub const fn named(name: &str) -> Self {
        Self(xxhash_rust::const_xxh3::xxh3_64(name.as_bytes()))
    }
}

/// A probability, in millionths, so that no float decides anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ratio(u32);

impl Ratio {
    const WHOLE: u32 = 1_000_000;
    /// Never.
    pub const NEVER: Self = Self(0);
    /// Always.
    pub const ALWAYS: Self = Self(Self::WHOLE);

    /// `times` in `out_of`, rounded up; `None` if that is not a probability.
    pub const fn new(times: u32, out_of: u32) -> Option<Self> {
        if out_of == 0 || times > out_of {
            return None;
        }
        Some(Self(
            (times as u64 * Self::WHOLE as u64).div_ceil(out_of as u64) as u32,
        ))
    }
}

/// Fixes the answer to one choice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    /// The name of the node that makes the choice.
    pub owner: String,
    /// The name of its purpose.
    pub purpose: String,
    /// Which of that stream's choices, from 0.
    pub index: u64,
    /// The answer. One that is out of range is read as the highest possible.
    pub answer: u64,
}

/// Makes every choice from an event on follow another seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reseed {
    /// The first event that may differ.
    pub from: EventId,
    /// The seed from there on.
    pub seed: u64,
}

/// Everything that decides a run's choices.
#[derive(Clone, Debug, Default)]
pub struct ChoicePlan {
    /// Decides whatever is not overridden.
    pub seed: u64,
    /// Answers that are fixed.
    pub overrides: Vec<Override>,
    /// Changes of seed, earliest first.
    pub reseeds: Vec<Reseed>,
    /// Whether the seed also picks the scheduler. Otherwise it is the random one.
    pub mixes_schedulers: bool,
    /// Makes the run one case of an exhaustive search.
    pub script: Option<Script>,
}

struct Stream {
    rng: ChaCha8Rng,
    seed: u64,
    drawn: u64,
    /// Index and answer, last first.
    overrides: Vec<(u64, u64)>,
}

/// The streams of one owner, made when first used.
#[derive(Default)]
pub(crate) struct Streams(Vec<(Purpose, Box<Stream>)>);

fn keyed_rng(seed: u64, owner: &str, purpose: Purpose) -> ChaCha8Rng {
    let words = [seed, hash_bytes(owner.as_bytes()), purpose.0, 0].map(u64::to_le_bytes);
    let mut key = [0; 32];
    key.copy_from_slice(words.as_flattened());
    ChaCha8Rng::from_seed(key)
}

impl ChoicePlan {
    #[inline]
    fn seed_at(&self, event: EventId) -> u64 {
        self.reseeds
            .iter()
            .rfind(|reseed| reseed.from <= event)
            .map_or(self.seed, |r| r.seed)
    }

    #[cold]
    fn open(&self, seed: u64, owner: &str, purpose: Purpose) -> Box<Stream> {
        let mut overrides: Vec<_> = (self.overrides.iter())
            .filter(|fixed| fixed.owner == owner && Purpose::named(&fixed.purpose) == purpose)
            .map(|fixed| (fixed.index, fixed.answer))
            .collect();
        overrides.sort_by_key(|(index, _)| std::cmp::Reverse(*index));
        overrides.dedup_by_key(|(index, _)| *index);
        Box::new(Stream {
            rng: keyed_rng(seed, owner, purpose),
            seed,
            drawn: 0,
            overrides,
        })
    }
}

impl World {
    #[inline]
    fn stream(&mut self, owner: NodeId, purpose: Purpose) -> &mut Stream {
        let seed = self.plan.seed_at(self.trace.next_event());
        let node = &mut self.nodes[owner.index()];
        let streams = &mut node.streams.0;
        let place = streams
            .iter()
            .position(|(known, _)| *known == purpose)
            .unwrap_or_else(|| {
                streams.push((purpose, self.plan.open(seed, &node.name, purpose)));
                streams.len() - 1
            });
        let stream = &mut *streams[place].1;
        if stream.seed != seed {
            stream.seed = seed;
            stream.rng = keyed_rng(seed, &node.name, purpose);
        }
        stream
    }

    /// One choice among `n`, where `pick` turns random bits into the unforced answer.
    #[inline]
    fn decide(
        &mut self,
        owner: NodeId,
        purpose: Purpose,
        n: u64,
        pick: impl FnOnce(u64) -> u64,
    ) -> u64 {
        let stream = self.stream(owner, purpose);
        // Drawn even when overridden, so that later answers stay where they were.
        let unforced = pick(stream.rng.next_u64());
        let index = stream.drawn;
        stream.drawn += 1;
        match stream.overrides.pop_if(|(at, _)| *at == index) {
            Some((_, answer)) => answer.min(n - 1),
            None => unforced,
        }
    }

    /// One of `0..n`, all equally likely. Callers make 0 the benign answer.
    #[inline]
    pub(crate) fn choose(&mut self, owner: NodeId, purpose: Purpose, n: u64) -> u64 {
        if n <= 1 {
            return 0;
        }
        self.decide(owner, purpose, n, |bits| scale(bits, n))
    }

    /// Whether something with probability `ratio` happens. As a choice, 0 is no and 1 is yes.
    #[inline]
    pub(crate) fn chance(&mut self, owner: NodeId, purpose: Purpose, ratio: Ratio) -> bool {
        let happens = |bits| u64::from(scale(bits, Ratio::WHOLE.into()) < ratio.0.into());
        ratio != Ratio::NEVER && self.decide(owner, purpose, 2, happens) == 1
    }

    /// A duration from `least` to `most`, both included.
    #[inline]
    pub(crate) fn between(
        &mut self,
        owner: NodeId,
        purpose: Purpose,
        least: Duration,
        most: Duration,
    ) -> Duration {
        let spread = nanos(most.saturating_sub(least)).saturating_add(1);
        least + Duration::from_nanos(self.choose(owner, purpose, spread))
    }
}

#[inline]
fn scale(bits: u64, n: u64) -> u64 {
    ((u128::from(bits) * u128::from(n)) >> 64) as u64
}

impl Kernel {
    /// One of `0..n`, all equally likely. Make 0 the benign answer.
    #[inline]
    pub fn choose(&mut self, owner: NodeId, purpose: Purpose, n: u64) -> u64 {
        self.world.choose(owner, purpose, n)
    }

    /// Whether something with probability `ratio` happens.
    #[inline]
    pub fn chance(&mut self, owner: NodeId, purpose: Purpose, ratio: Ratio) -> bool {
        self.world.chance(owner, purpose, ratio)
    }

    /// A duration from `least` to `most`, both included.
    pub fn between(
        &mut self,
        owner: NodeId,
        purpose: Purpose,
        least: Duration,
        most: Duration,
    ) -> Duration {
        self.world.between(owner, purpose, least, most)
    }

    /// Makes every further choice follow `seed`.
    pub fn reseed(&mut self, seed: u64) {
        let (from, reseeds) = (self.world.trace.next_event(), &mut self.world.plan.reseeds);
        let place = reseeds.partition_point(|reseed| reseed.from <= from);
        reseeds.insert(place, Reseed { from, seed });
    }

    /// Fills `bytes` from the entropy of `owner`.
    pub fn entropy(&mut self, owner: NodeId, bytes: &mut [u8]) {
        const ENTROPY: Purpose = Purpose::named("entropy");
        for word in bytes.chunks_mut(8) {
            let bits = self.choose(owner, ENTROPY, u64::MAX).to_le_bytes();
            word.copy_from_slice(&bits[..word.len()]);
        }
    }
}
