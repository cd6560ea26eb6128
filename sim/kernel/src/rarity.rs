//! Tells a node's rare moments from its routine ones, so that a fault can wait for a rare one.
//!
//! Code that seldom runs is the least tested: a file that grows, a rename, a repair, a vote. A
//! moment's *context* is what it did and what came just before. A fault that waits takes a moment
//! with a chance that falls with each time that the run has seen its context.

use std::fmt::{self, Display, Write};
use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::task::Waker;

use crate::choice::mix;
use crate::{FaultId, Kernel, Moment, NodeId, Time, Waiters};

/// Contexts that share a counter pass for one.
const COUNTERS: usize = 4096;
const RECENT: usize = 32;

/// What sets a moment apart from others of its kind, less all that differs every time.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Detail {
    None,
    Overwrite { is_at_start: bool },
    Append { spans_sectors: bool },
    Resize { grows: bool },
    Clear,
    Names { added: usize, removed: usize },
    Message { peer: Option<IpAddr>, scale: u32 },
    Probe(u64),
}

impl Detail {
    #[inline(always)]
    pub(crate) fn message(peer: Option<IpAddr>, len: usize) -> Self {
        let scale = len.max(1).ilog2();
        Self::Message { peer, scale }
    }
}

/// How much of a moment's past is its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    /// None of it.
    Alone,
    /// The moment before it.
    Pair,
    /// The two writes or syncs before it. Only writes and syncs have this one.
    Disk,
    /// The sorts of write since the last sync. Only the start of a sync has this one: a fault that
    /// took the first unusual write would never see what the others add to it.
    Unsynced,
}

/// Which moment a fault waits for.
#[derive(Clone, Copy, Debug)]
pub struct Rare {
    /// What is counted.
    pub context: Context,
    /// A context that comes for the nth time is taken once in `odds` × n ^ `falloff`.
    pub odds: u64,
    /// The higher, the longer the fault holds out for something new.
    pub falloff: u32,
    /// Decides when, so that no other fault and no schedule does.
    pub seed: u64,
}

struct Awaited {
    fault: FaultId,
    rare: Rare,
    has_come: bool,
    waiter: Waiters,
}

pub(crate) struct Rarity {
    counts: [u16; COUNTERS],
    last: u64,
    last_on_disk: [u64; 2],
    /// A Bloom filter of the writes since the last sync.
    unsynced: u64,
    awaited: Vec<Awaited>,
    /// A ring, of which `seen % RECENT` is the next place.
    recent: [(Time, Moment); RECENT],
    seen: usize,
}

struct Fingerprint(u64);

impl Hasher for Fingerprint {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|byte| self.write_u64((*byte).into()));
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(5) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    fn finish(&self) -> u64 {
        mix(self.0)
    }
}

/// Leaves out numbers, so that each segment of a log is the same file.
impl Write for Fingerprint {
    fn write_str(&mut self, name: &str) -> fmt::Result {
        let letters = name.bytes().filter(|byte| !byte.is_ascii_hexdigit());
        letters.for_each(|letter| self.write_u64(letter.into()));
        Ok(())
    }
}

fn fingerprint(parts: impl Hash) -> u64 {
    let mut hasher = Fingerprint(1);
    parts.hash(&mut hasher);
    hasher.finish()
}

impl Rarity {
    /// A node `is_recovering` from its start until data first reaches it.
    #[inline(never)]
    pub(crate) fn note(
        &mut self,
        (now, moment): (Time, Moment),
        subject: &dyn Display,
        detail: Detail,
        is_recovering: bool,
    ) {
        self.recent[self.seen % RECENT] = (now, moment);
        self.seen += 1;
        let is_on_disk = matches!(moment, Moment::Write | Moment::SyncStart | Moment::Sync);
        let mut file = Fingerprint(0);
        if is_on_disk {
            let _it_cannot_fail = write!(file, "{subject}");
        }
        let own = fingerprint((moment as u64, file.0, detail, is_recovering));
        let (last, last_on_disk) = (std::mem::replace(&mut self.last, own), self.last_on_disk);
        match moment {
            Moment::Start => return self.last_on_disk = [0; 2],
            Moment::Write => self.unsynced |= 1 << (own % 64) | 1 << (own / 64 % 64),
            Moment::Sync => self.unsynced = 0,
            _ => {}
        }
        let alone = own ^ u64::from(self.unsynced != 0);
        let mut is_taken = moment == Moment::SyncStart
            && self.unsynced != 0
            && self.offer(Context::Unsynced, mix(own ^ mix(self.unsynced)), false);
        is_taken |= self.offer(Context::Alone, alone, is_taken);
        is_taken |= self.offer(Context::Pair, mix(own ^ last.rotate_left(1)), is_taken);
        if is_on_disk {
            self.last_on_disk = [own, last_on_disk[0]];
            let past = last_on_disk[0].rotate_left(2) ^ last_on_disk[1].rotate_left(3);
            self.offer(Context::Disk, mix(own ^ past), is_taken);
        }
    }

    /// Counts `key`, and says whether a fault takes the moment. A second one would be wasted on it.
    fn offer(&mut self, context: Context, key: u64, is_taken: bool) -> bool {
        let count = &mut self.counts[key as usize % COUNTERS];
        *count = count.saturating_add(1);
        let count = u64::from(*count);
        let takes = |Awaited { rare, has_come, .. }: &&mut Awaited| {
            let draw = || u128::from(mix(rare.seed ^ key.wrapping_add(count)));
            let odds = u128::from(rare.odds.saturating_mul(count.saturating_pow(rare.falloff)));
            rare.context == context && !has_come && !is_taken && (draw() * odds) >> 64 == 0
        };
        let Some(taker) = self.awaited.iter_mut().find(takes) else {
            return false;
        };
        taker.has_come = true;
        taker.waiter.wake_all();
        true
    }
}

impl Kernel {
    fn rarity(&mut self, node: NodeId) -> &mut Rarity {
        let fresh = || {
            Box::new(Rarity {
                counts: [0; COUNTERS],
                last: 0,
                last_on_disk: [0; 2],
                unsynced: 0,
                awaited: Vec::new(),
                recent: [(Time::START, Moment::Start); RECENT],
                seen: 0,
            })
        };
        (self.world.node_mut(node).moments.rarity).get_or_insert_with(fresh)
    }

    /// Counts the contexts of the moments of `node` from now on.
    pub fn learn_moments(&mut self, node: NodeId) {
        self.rarity(node);
    }

    /// Whether the moment that `fault` waits for has come on `node`, since it first asked. If not,
    /// `waker` is woken when it does.
    pub fn poll_rare(&mut self, node: NodeId, fault: FaultId, rare: Rare, waker: &Waker) -> bool {
        let awaited = &mut self.rarity(node).awaited;
        let place = awaited.iter().position(|one| one.fault == fault);
        let place = place.unwrap_or_else(|| {
            awaited.push(Awaited {
                fault,
                rare,
                has_come: false,
                waiter: Waiters::default(),
            });
            awaited.len() - 1
        });
        if !awaited[place].has_come {
            awaited[place].waiter.add(waker);
        }
        awaited[place].has_come
    }

    /// `fault` waits no longer on `node`.
    pub fn forget_rare(&mut self, node: NodeId, fault: FaultId) {
        self.rarity(node).awaited.retain(|one| one.fault != fault);
    }

    /// The last few moments of `node` since it began to learn them, in order, and whether there
    /// were more.
    pub fn recent_moments(&mut self, node: NodeId) -> (Vec<(Time, Moment)>, bool) {
        let Rarity { recent, seen, .. } = self.rarity(node);
        let kept = (seen.saturating_sub(RECENT)..*seen).map(|nth| recent[nth % RECENT]);
        (kept.collect(), *seen > RECENT)
    }
}
