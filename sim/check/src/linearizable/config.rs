//! One way in which the operations so far may have been ordered, and sets of those.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::machine::StateId;
use super::timeline::Class;

/// A set of the operations in flight, by slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Slots<const WORDS: usize>([u64; WORDS]);

impl<const WORDS: usize> Slots<WORDS> {
    pub const EMPTY: Self = Self([0; WORDS]);

    #[inline]
    pub fn has(&self, slot: u32) -> bool {
        self.0[slot as usize / 64 % WORDS] & (1 << (slot % 64)) != 0
    }

    #[inline]
    pub fn add(&mut self, slot: u32) {
        self.0[slot as usize / 64 % WORDS] |= 1 << (slot % 64);
    }

    #[inline]
    pub fn remove(&mut self, slot: u32) {
        self.0[slot as usize / 64 % WORDS] &= !(1 << (slot % 64));
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    #[inline]
    fn is_within(&self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(&other.0)
            .all(|(mine, theirs)| mine & !theirs == 0)
    }
}

/// A state, and what is left to do in it.
///
/// An operation in flight that is neither owed nor used has a place earlier in the order where it
/// changed nothing that mattered. It may keep that place, or take effect later instead.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Config<const WORDS: usize> {
    pub state: StateId,
    /// Operations that must still take effect.
    pub owed: Slots<WORDS>,
    /// Operations that took effect, and cannot again.
    pub used: Slots<WORDS>,
    /// The unknown operations that took effect, sorted.
    pub spent: SmallVec<[Class; 4]>,
}

impl<const WORDS: usize> Config<WORDS> {
    pub fn at(state: StateId) -> Self {
        Self {
            state,
            owed: Slots::EMPTY,
            used: Slots::EMPTY,
            spent: SmallVec::new(),
        }
    }

    /// Whether, in the same state, every future of `other` is open to `self` too.
    #[inline]
    fn dominates(&self, other: &Self) -> bool {
        self.owed.is_within(&other.owed) && self.used.is_within(&other.used) && {
            let mut theirs = other.spent.iter();
            self.spent
                .iter()
                .all(|mine| theirs.any(|class| class == mine))
        }
    }

    /// Lower is more promising. No configuration ranks after one that it dominates.
    pub fn rank(&self) -> (usize, u32) {
        (self.spent.len(), self.owed.count() + self.used.count())
    }
}

/// Configurations in the order of insertion, refusing those that an earlier one dominates.
#[derive(Default)]
pub(super) struct ConfigSet<const WORDS: usize> {
    pub configs: Vec<Config<WORDS>>,
    /// Kept only past `SMALL`: the first rivals in each state, and a member for each hash.
    rivals: FxHashMap<StateId, SmallVec<[u32; 4]>>,
    members: FxHashMap<u64, u32>,
    spent_bytes: usize,
    /// Work done since the search last collected it.
    pub work: usize,
}

impl<const WORDS: usize> ConfigSet<WORDS> {
    const SMALL: usize = 32;
    /// Missing a dominator costs time and never an answer, so the comparisons are bounded.
    const MOST_RIVALS: usize = 512;

    pub fn clear(&mut self) {
        if self.configs.len() > Self::SMALL {
            self.rivals = FxHashMap::default();
            self.members = FxHashMap::default();
        }
        self.configs.clear();
        self.spent_bytes = 0;
    }

    pub fn insert(&mut self, config: Config<WORDS>) {
        if self.dominates(&config) {
            return;
        }
        self.spent_bytes += 8 * config.spent.len();
        self.configs.push(config);
        match self.configs.len() {
            len if len <= Self::SMALL => {}
            len if len == Self::SMALL + 1 => (0..len).for_each(|at| self.index(at)),
            len => self.index(len - 1),
        }
    }

    fn dominates(&mut self, config: &Config<WORDS>) -> bool {
        self.work += 4 * WORDS + config.spent.len();
        let work = &mut self.work;
        let mut beats = |rival: &Config<WORDS>| {
            *work += 1;
            rival.state == config.state && rival.dominates(config)
        };
        if self.configs.len() <= Self::SMALL {
            return self.configs.iter().any(beats);
        }
        let twin = self.members.get(&FxBuildHasher.hash_one(config));
        let rivals = self.rivals.get(&config.state).into_iter().flatten();
        twin.into_iter()
            .chain(rivals)
            .any(|&at| beats(&self.configs[at as usize]))
    }

    fn index(&mut self, at: usize) {
        self.work += 16;
        let config = &self.configs[at];
        self.members
            .insert(FxBuildHasher.hash_one(config), at as u32);
        let rivals = self.rivals.entry(config.state).or_default();
        if rivals.len() < Self::MOST_RIVALS {
            rivals.push(at as u32);
        }
    }

    /// The memory held, with room for the tables to double.
    pub fn bytes(&self) -> usize {
        2 * self.configs.capacity() * size_of::<Config<WORDS>>()
            + 48 * self.members.capacity()
            + 96 * self.rivals.capacity()
            + self.spent_bytes
    }
}
