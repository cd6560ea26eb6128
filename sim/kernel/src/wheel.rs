//! Values in order of time, and of arrival among equal times, at a constant cost for each.
//!
//! It is a radix heap (Ahuja, Mehlhorn, Orlin and Tarjan, 1990) with digits of six bits. A value
//! is in the bucket for the highest digit in which its time differs from `base`. When `base` moves
//! to the earliest time of the first bucket, only that bucket is dealt out again, to lower levels.
//! It differs in taking values straight from a bucket whose times are all equal, as most are.

use crate::prefetch::prefetch;

const DIGIT_BITS: u32 = 6;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;
const BUCKETS: usize = LEVELS << DIGIT_BITS;
const NONE: u32 = u32::MAX;

/// Names a value. It goes stale, harmlessly, once the value is out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    slot: u32,
    generation: u32,
}

/// Kept apart from the values, so that dealing a bucket out touches little memory.
#[derive(Clone, Copy)]
struct Link {
    time: u64,
    /// In its bucket, or among the free slots.
    next: u32,
    previous: u32,
    generation: u32,
}

#[derive(Clone, Copy)]
struct Bucket {
    first: u32,
    last: u32,
    /// Bounds on its times. A removal can leave them too wide.
    earliest: u64,
    latest: u64,
}

const EMPTY: Bucket = Bucket {
    first: NONE,
    last: NONE,
    earliest: u64::MAX,
    latest: 0,
};

pub(crate) struct Wheel<T> {
    base: u64,
    /// The time of the last value to have been first.
    reached: u64,
    /// That of the first bucket.
    earliest: u64,
    /// A bit for each level that has a value, and for each of its buckets that has one.
    levels: u32,
    occupied: [u64; LEVELS],
    buckets: Box<[Bucket; BUCKETS]>,
    links: Vec<Link>,
    values: Vec<Option<T>>,
    free: u32,
}

impl<T> Default for Wheel<T> {
    fn default() -> Self {
        Self {
            base: 0,
            reached: 0,
            earliest: u64::MAX,
            levels: 0,
            occupied: [0; LEVELS],
            buckets: Box::new([EMPTY; BUCKETS]),
            links: Vec::new(),
            values: Vec::new(),
            free: NONE,
        }
    }
}

impl<T> Wheel<T> {
    /// A time before one that [`first_by`](Self::first_by) has reached counts as that one.
    #[inline(always)]
    pub(crate) fn insert(&mut self, time: u64, value: impl FnOnce() -> T) -> Ticket {
        let ticket = self.link(time);
        let vacant = &mut self.values[ticket.slot as usize];
        // Made in its place, and with no code to drop what was there.
        std::mem::forget(vacant.replace(value()));
        ticket
    }

    fn link(&mut self, time: u64) -> Ticket {
        if self.free == NONE {
            self.grow();
        }
        let (slot, time) = (self.free, time.max(self.reached));
        let link = &mut self.links[slot as usize];
        (self.free, link.time) = (link.next, time);
        let generation = link.generation;
        self.earliest = self.earliest.min(time);
        self.append(slot);
        Ticket { slot, generation }
    }

    #[cold]
    fn grow(&mut self) {
        self.free = self.links.len() as u32;
        self.values.push(None);
        self.links.push(Link {
            time: 0,
            next: NONE,
            previous: NONE,
            generation: 0,
        });
    }

    #[inline]
    fn bucket_for(&self, time: u64) -> usize {
        let level = ((time ^ self.base) | 1).ilog2() / DIGIT_BITS;
        let digit = (time >> (level * DIGIT_BITS)) % (1 << DIGIT_BITS);
        (level << DIGIT_BITS) as usize + digit as usize
    }

    #[inline(always)]
    fn append(&mut self, slot: u32) {
        let time = self.links[slot as usize].time;
        let place = self.bucket_for(time);
        let bucket = &mut self.buckets[place];
        let previous = std::mem::replace(&mut bucket.last, slot);
        bucket.earliest = bucket.earliest.min(time);
        bucket.latest = bucket.latest.max(time);
        match self.links.get_mut(previous as usize) {
            Some(link) => link.next = slot,
            None => bucket.first = slot,
        }
        let link = &mut self.links[slot as usize];
        (link.previous, link.next) = (previous, NONE);
        self.occupied[place >> DIGIT_BITS] |= 1 << (place % (1 << DIGIT_BITS));
        self.levels |= 1 << (place >> DIGIT_BITS);
    }

    #[inline]
    fn clear(&mut self, place: usize) {
        self.buckets[place] = EMPTY;
        let level = place >> DIGIT_BITS;
        self.occupied[level] &= !(1 << (place % (1 << DIGIT_BITS)));
        self.levels &= !(u32::from(self.occupied[level] == 0) << level);
    }

    #[inline]
    fn first_bucket(&self) -> Option<usize> {
        let level = self.levels.trailing_zeros() as usize;
        Some((level << DIGIT_BITS) + self.occupied.get(level)?.trailing_zeros() as usize)
    }

    #[inline]
    fn find_earliest(&mut self) {
        let first = self.first_bucket().map(|place| &self.buckets[place]);
        self.earliest = first.unwrap_or(&EMPTY).earliest;
    }

    #[inline]
    pub(crate) fn get(&self, ticket: Ticket) -> Option<&T> {
        let slot = ticket.slot as usize;
        if self.links.get(slot)?.generation != ticket.generation {
            return None;
        }
        self.values[slot].as_ref()
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<T> {
        self.get(ticket)?;
        self.unlink_anywhere(ticket.slot);
        self.values[ticket.slot as usize].take()
    }

    fn unlink_anywhere(&mut self, slot: u32) {
        self.unlink(self.bucket_for(self.links[slot as usize].time), slot);
    }

    #[inline(always)]
    fn unlink(&mut self, place: usize, slot: u32) {
        let link = &mut self.links[slot as usize];
        let Link { previous, next, .. } = *link;
        link.generation = link.generation.wrapping_add(1);
        link.next = std::mem::replace(&mut self.free, slot);
        if previous == NONE && next == NONE {
            self.clear(place);
            self.find_earliest();
        } else {
            let bucket = &mut self.buckets[place];
            match self.links.get_mut(previous as usize) {
                Some(link) => link.next = next,
                None => bucket.first = next,
            }
            match self.links.get_mut(next as usize) {
                Some(link) => link.previous = previous,
                None => bucket.last = previous,
            }
        }
    }

    /// The earliest time, if that is no later than `limit`.
    #[inline(always)]
    pub(crate) fn first_by(&mut self, limit: u64) -> Option<u64> {
        self.first_bucket_by(limit).map(|_| self.reached)
    }

    /// Takes the first value, if its time is no later than `limit`.
    #[inline(always)]
    pub(crate) fn pop_by(&mut self, limit: u64) -> Option<T> {
        let place = self.first_bucket_by(limit)?;
        let slot = self.buckets[place].first;
        self.unlink(place, slot);
        let next = self.values.get(self.buckets[place].first as usize);
        next.into_iter().for_each(prefetch);
        self.values[slot as usize].take()
    }

    /// The bucket of the earliest time and of no other, if that time is no later than `limit`.
    #[inline(always)]
    fn first_bucket_by(&mut self, limit: u64) -> Option<usize> {
        while self.earliest <= limit {
            let place = self.first_bucket()?;
            self.reached = self.earliest;
            if self.buckets[place].latest == self.earliest {
                return Some(place);
            }
            self.deal_out(place);
        }
        None
    }

    fn deal_out(&mut self, place: usize) {
        let mut slot = self.buckets[place].first;
        self.base = self.earliest;
        self.clear(place);
        while let Some(&Link { next, .. }) = self.links.get(slot as usize) {
            self.append(slot);
            slot = next;
        }
        self.find_earliest();
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Ticket, &T)> {
        let entries = self.values.iter().zip(&self.links).zip(0..);
        entries.filter_map(|((value, &Link { generation, .. }), slot)| {
            Some((Ticket { slot, generation }, value.as_ref()?))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_sorted_map() {
        for seed in 0..200_u64 {
            let mut draws = (0_u64..).map(|n| crate::hash_bytes(&(seed << 32 | n).to_le_bytes()));
            let mut below = |n: u64| draws.next().unwrap() % n;
            let (mut wheel, mut map, mut issued) = (Wheel::default(), BTreeMap::new(), Vec::new());
            let (mut now, spread) = (0_u64, 1 + below(64));
            for value in 0..500 {
                let ahead = now.saturating_add(below(u64::MAX) >> (63 - below(spread)));
                match below(5) {
                    0 | 1 => {
                        issued.push((wheel.insert(ahead, || value), (ahead, value)));
                        map.insert((ahead, value), value);
                    }
                    2 if !issued.is_empty() => {
                        let (ticket, key) = issued[below(issued.len() as u64) as usize];
                        assert_eq!(wheel.remove(ticket), map.remove(&key));
                    }
                    _ => {
                        let first = map.first_entry().filter(|first| first.key().0 <= ahead);
                        let time = first.as_ref().map(|first| first.key().0);
                        assert_eq!(wheel.first_by(ahead), time);
                        now = time.unwrap_or(ahead);
                        assert_eq!(wheel.pop_by(now), first.map(|first| first.remove()));
                    }
                }
            }
        }
    }
}
