//! Drawing switches while a run goes on.
//!
//! A run first watches many sites, each until it has been passed, and holds some of those first
//! passes, which finds the races that can happen only once. Then, in each round of activity, it
//! arms a few of the sites that it has seen. Erickson and others' DataCollider (OSDI 2010) also
//! samples sites, and not passes, so that hot code does not take all the tries. Here each crate gets
//! a share of its own, so that a runtime's sites do not bury those of the program.

use std::time::Duration;

use seedbed_kernel::{NodeId, hash_bytes};

use super::point::Point;
use super::quick_dice::QuickDice;
use crate::host::{self, Sites};

/// Of one crate and one kind. Each page of code that is written to has to be copied.
const MOST_WATCHED: usize = 1_024;
/// The crates of the claim and of its package count so many times.
const OWN_SHARE: usize = 3;
/// These are under most programs, and their sites would be most of the cost of a run. They are
/// watched in so many runs of eight.
const RUNTIME: [&str; 3] = ["tokio", "mio", "futures_util"];
const RUNTIME_IN_EIGHT: usize = 3;
/// How many other crates have their plain sites watched in a run.
const CRATES_WITH_PLAIN: usize = 2;
/// How many plain sites of one crate a run stops at, before it gives up the others.
const MOST_PLAIN_SEEN: usize = 64;
/// In one round.
const MOST_ARMED: usize = 6;
/// How many sites on each side of a lock or an atomic count as near it.
const NEAR: u32 = 3;
/// A run may have so many switches at once, and one more for each interval, up to the most.
const FIRST_SWITCHES: u128 = 100;
const INTERVAL: Duration = Duration::from_millis(30);
const MOST_SWITCHES: u128 = 600;
/// The lengths of holds, in fortieths of the longest.
const LENGTHS: [u32; 8] = [0, 1, 4, 4, 6, 8, 8, 16];

/// The places in a point's entry. It is armed while it has passes left, round after round until it
/// is passed, which favours the sites that seldom are.
const ONE_IN: usize = 0;
const PASSES_LEFT: usize = 1;
const HOLDS_LEFT: usize = 2;
const IS_SEEN: usize = 3;

/// The sites of one crate that the run has come to or near.
#[derive(Default)]
struct Seen {
    atomic: Vec<u32>,
    plain: Vec<u32>,
    is_own: bool,
    /// Whether its first passes are held. Each hold elsewhere may undo the one that matters.
    holds_first: bool,
    plain_passed: usize,
    plain_watched: &'static [u32],
}

pub(super) struct Drawing {
    dice: QuickDice,
    /// The run's temper: the share of the seen sites that each round arms, how seldom a first pass is held, and
    /// whether nodes without threads are held.
    armed_one_in: usize,
    first_one_in: u8,
    pub(super) holds_any_node: bool,
    sites: Option<Sites>,
    /// By crate.
    seen: Vec<Seen>,
    sites_seen: usize,
    /// Each crate that has a site seen, once for each share of the picks that it has.
    shares: Vec<usize>,
    /// By point. Plain bytes, so that the pages which are never touched cost nothing.
    entries: Vec<[u8; 4]>,
    /// In this round.
    passes: Vec<(Point, NodeId, u64)>,
    switches_allowed: u128,
    switches_made: u128,
}

impl Drawing {
    /// `None` for a run that is to have no switches.
    pub(super) fn new(seed: u64) -> Option<Self> {
        let mut dice = QuickDice::new(seed);
        (!dice.one_in(8)).then(|| Self {
            armed_one_in: dice.pick(&[16, 32, 64, 128]),
            first_one_in: dice.pick(&[1, 1, 2, 2, 4, 8]),
            holds_any_node: dice.one_in(2),
            dice,
            sites: None,
            seen: Vec::new(),
            sites_seen: 0,
            shares: Vec::new(),
            entries: vec![[0; 4]; Point::Site(0).index()],
            passes: Vec::new(),
            switches_allowed: 0,
            switches_made: 0,
        })
    }

    /// Watches a sample of each crate's sites. Call it once.
    pub(super) fn watch(&mut self, sites: Sites, own_crates: &[u64]) {
        self.sites = Some(sites);
        let all = vec![[0; 4]; Point::Site(sites.count()).index()];
        let others = std::mem::replace(&mut self.entries, all);
        self.entries[..others.len()].copy_from_slice(&others);
        let shared = sites.groups().filter(|it| !it.atomic.is_empty()).count();
        let watches_runtime = self.dice.below(8) < RUNTIME_IN_EIGHT;
        let runtime = RUNTIME.map(|name| hash_bytes(name.as_bytes()));
        for group in sites.groups() {
            if !watches_runtime
                && runtime.contains(&group.name)
                && !own_crates.contains(&group.name)
            {
                self.seen.push(Seen::default());
                continue;
            }
            let is_own = own_crates.contains(&group.name);
            let most = MOST_WATCHED * if is_own { OWN_SHARE } else { 1 };
            host::watch_sites(self.stretch(group.atomic, most), 1);
            let is_picked = !group.atomic.is_empty() && self.dice.below(shared) < CRATES_WITH_PLAIN;
            let plain = self.stretch(group.plain, if is_picked || is_own { most } else { 0 });
            // With few of them watched, those that come late in a run are also seen.
            let step = self.dice.pick(&[1, 1, 1, 6]);
            let plain_watched = plain.get(self.dice.below(step)..).unwrap_or_default();
            host::watch_sites(plain_watched, step);
            self.seen.push(Seen {
                is_own,
                holds_first: is_own || self.dice.one_in(2),
                plain_watched,
                ..Seen::default()
            });
        }
    }

    pub(super) fn is_watching(&self) -> bool {
        self.sites.is_some()
    }

    /// Up to `most` of `sites` that lie together.
    fn stretch(&mut self, sites: &'static [u32], most: usize) -> &'static [u32] {
        // The linker puts first what the claim's crate compiled, with its code inlined in generics.
        let starts = if self.dice.one_in(2) { 0 } else { sites.len() };
        let start = self
            .dice
            .below(starts)
            .min(sites.len().saturating_sub(most));
        &sites[start..sites.len().min(start + most)]
    }

    /// Passes count from here. A point is armed at no other time, or its count would be wrong.
    pub(super) fn begin_round(&mut self, now: Duration, counts_turns: bool) {
        let earned = now.as_millis() / INTERVAL.as_millis();
        self.switches_allowed = MOST_SWITCHES.min(FIRST_SWITCHES + earned);
        while let Some((point, ..)) = self.passes.pop() {
            self.set(point, 0, 0, 0);
        }
        self.set(Point::Turn, 0, 0, 0);
        self.set(Point::Call, 0, 0, 0);
        if self.switches_made >= self.switches_allowed {
            return;
        }
        match self.dice.below(4) {
            _ if !counts_turns => {}
            0 => {}
            1 => self.arm(Point::Turn),
            // While the first thread to wake is held, requests gather, and then come in a burst.
            _ => self.set(Point::Turn, 1, 1, 1),
        }
        if self.dice.one_in(4) {
            self.arm(Point::Call);
        }
        for _ in 0..MOST_ARMED.min(1 + self.sites_seen / self.armed_one_in) {
            if let Some(site) = self.pick_site() {
                self.arm(Point::Site(site));
            }
        }
    }

    fn set(&mut self, point: Point, one_in: u8, passes: u8, holds: u8) {
        let entry = &mut self.entries[point.index()];
        (entry[ONE_IN], entry[PASSES_LEFT], entry[HOLDS_LEFT]) = (one_in, passes, holds);
        point.set_armed(passes > 0);
    }

    pub(super) fn is_armed(&self, point: Point) -> bool {
        self.entries[point.index()][PASSES_LEFT] > 0
    }

    fn arm(&mut self, point: Point) {
        let one_in = self.dice.pick(&[1, 1, 2, 2, 4, 8]);
        let holds = self.dice.pick(&[1, 1, 2, 3]);
        self.set(point, one_in, 2 * one_in + 1, holds);
    }

    fn pick_site(&mut self) -> Option<u32> {
        let seen = &self.seen[*self.shares.get(self.dice.below(self.shares.len()))?];
        let is_plain = seen.atomic.is_empty() || !seen.plain.is_empty() && self.dice.one_in(3);
        Some(
            self.dice
                .pick(if is_plain { &seen.plain } else { &seen.atomic }),
        )
    }

    /// Adds a watched site to those that are seen, on its first pass.
    fn see(&mut self, site: u32, sites: Sites) {
        let (seen, entries) = (&mut self.seen[sites.group_of(site)], &mut self.entries);
        if seen.atomic.is_empty() && seen.plain.is_empty() {
            let shares = if seen.is_own { OWN_SHARE } else { 1 };
            self.shares.extend(vec![sites.group_of(site); shares]);
        }
        let mut is_new = |site: &u32| {
            std::mem::replace(&mut entries[Point::Site(*site).index()][IS_SEEN], 1) == 0
        };
        let count = if sites.is_plain(site) {
            seen.plain.extend(Some(site).filter(is_new));
            seen.plain_passed += 1;
            if seen.plain_passed == MOST_PLAIN_SEEN {
                host::unwatch_sites(seen.plain_watched);
            }
            seen.plain_passed
        } else {
            seen.atomic.extend(Some(site).filter(&mut is_new));
            seen.plain
                .extend(sites.plain_near(site, NEAR).filter(is_new));
            seen.atomic.len()
        };
        self.sites_seen += 1;
        // A runtime has hundreds of sites, and would use up the switches that the run may have.
        let crowd = (count.min(64).pow(2) / 128) as u8;
        let passes = 1 + self.dice.pick(&[1, 3, 7, 7]) / (1 + crowd);
        let passes = if seen.holds_first { passes } else { 0 };
        self.set(Point::Site(site), self.first_one_in + crowd, passes, 4);
    }

    /// If the thread is to be held: which pass of the round this is, and for how many fortieths of
    /// the longest time.
    pub(super) fn pass(&mut self, node: NodeId, point: Point) -> Option<(u64, u32)> {
        if !self.is_armed(point) {
            let (Point::Site(site), Some(sites)) = (point, self.sites) else {
                return None;
            };
            self.see(site, sites);
            if !self.is_armed(point) {
                return None;
            }
        }
        let nth = self.count(node, point);
        let [one_in, passes, holds, _] = self.entries[point.index()];
        let is_held = self.switches_made < self.switches_allowed && self.dice.one_in(one_in.into());
        let holds = holds - u8::from(is_held);
        self.set(
            point,
            one_in,
            if holds == 0 { 0 } else { passes - 1 },
            holds,
        );
        self.switches_made += u128::from(is_held);
        is_held.then(|| (nth, self.dice.pick(&LENGTHS)))
    }

    fn count(&mut self, node: NodeId, point: Point) -> u64 {
        let mut all = self.passes.iter_mut().rev();
        let Some((.., count)) = all.find(|it| it.0 == point && it.1 == node) else {
            self.passes.push((point, node, 1));
            return 1;
        };
        *count += 1;
        *count
    }
}
