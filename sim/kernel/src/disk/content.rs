//! The bytes of one file: as cached, as durable, and each step from the one to the other.
//!
//! Both are sparse maps of sectors, which they share until one is written. Past the size, a sector
//! holds zeros.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use super::sectors::{SECTOR, Sector, Sectors};

#[derive(Clone, Default)]
pub(super) struct Image {
    pub(super) sectors: Sectors,
    pub(super) size: u64,
}

/// A step that is not yet durable.
pub(super) struct Change {
    /// The sector that was written, by index and as it then was.
    pub(super) sector: Option<(u64, Sector)>,
    /// The size of the file afterwards.
    pub(super) size: u64,
}

#[derive(Default)]
pub(super) struct Content {
    pub(super) cached: Image,
    pub(super) durable: Image,
    pub(super) pending: VecDeque<Change>,
    /// How many changes have left `pending`.
    settled: u64,
    /// How many sectors from the start have their space set aside.
    pub(super) reserved: u64,
    /// Whether a node wrote to it, rather than the test loading it.
    pub(super) written: bool,
}

/// The sectors that `len` bytes at `offset` cover: each index, with its place in the sector and in
/// the bytes.
fn spans(offset: u64, len: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = offset + done as u64;
        let start = (at % SECTOR) as usize;
        let count = (SECTOR as usize - start).min(len - done);
        done += count;
        (count > 0).then(|| (at / SECTOR, start..start + count, done - count..done))
    })
}

impl Image {
    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let len = self.size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        for (index, within, place) in spans(offset, len) {
            match self.sectors.get(index) {
                Some(sector) => buffer[place].copy_from_slice(&sector[within]),
                None => buffer[place].fill(0),
            }
        }
        len
    }

    /// Drops whatever lies past `size`, and makes that the size.
    pub(super) fn cut(&mut self, size: u64) {
        self.size = size;
        self.sectors.remove_from(size.div_ceil(SECTOR));
        if self.sectors.get(size / SECTOR).is_some() {
            self.sectors.edit(size / SECTOR)[(size % SECTOR) as usize..].fill(0);
        }
    }

    pub(super) fn apply(&mut self, change: Change) {
        if change.size < self.size {
            self.cut(change.size);
        }
        self.size = change.size;
        if let Some((index, sector)) = change.sector {
            self.sectors.insert(index, sector);
        }
    }
}

impl Content {
    pub(super) fn write(&mut self, offset: u64, bytes: &[u8]) {
        self.written = true;
        for (index, within, place) in spans(offset, bytes.len()) {
            self.cached.size = self.cached.size.max(offset + place.end as u64);
            let sector = match <&[u8; SECTOR as usize]>::try_from(&bytes[place.clone()]) {
                Ok(whole) => Rc::new(*whole),
                Err(_) => {
                    let old = self.cached.sectors.get(index);
                    let mut sector = old.map_or([0; _], |old| **old);
                    sector[within].copy_from_slice(&bytes[place]);
                    Rc::new(sector)
                }
            };
            self.cached.sectors.insert(index, sector.clone());
            let sector = Some((index, sector));
            self.pending.push_back(Change {
                sector,
                size: self.cached.size,
            });
        }
    }

    pub(super) fn resize(&mut self, size: u64) {
        if size < self.cached.size {
            self.reserved = self.reserved.min(size.div_ceil(SECTOR));
        }
        self.cached.apply(Change { sector: None, size });
        self.pending.push_back(Change { sector: None, size });
    }

    /// How many changes there have ever been, which names the present moment for a sync.
    pub(super) fn mark(&self) -> u64 {
        self.settled + self.pending.len() as u64
    }

    /// Takes the changes before `mark` out of the pending ones.
    pub(super) fn take_pending(&mut self, mark: u64) -> Vec<Change> {
        let count = mark.saturating_sub(self.settled);
        self.settled += count;
        self.pending.drain(..count as usize).collect()
    }

    pub(super) fn make_durable(&mut self, mark: u64) {
        for change in self.take_pending(mark) {
            self.durable.apply(change);
        }
    }

    /// What a failed sync does on Linux: the pages count as clean, though they were never written.
    /// The cache still shows them.
    pub(super) fn drop_dirty(&mut self, mark: u64) {
        for change in self.take_pending(mark) {
            self.durable.apply(Change {
                sector: None,
                ..change
            });
        }
    }

    /// How many sectors of the disk it takes.
    pub(super) fn allocated(&self) -> u64 {
        let sectors = &self.cached.sectors;
        let within = sectors.indices().take_while(|index| *index < self.reserved);
        self.reserved + sectors.count() - within.count() as u64
    }

    /// How many of `len` bytes at `offset` can be written with `free` more sectors.
    pub(super) fn fitting(&self, offset: u64, len: usize, free: u64) -> usize {
        let is_new =
            |index: &u64| *index >= self.reserved && self.cached.sectors.get(*index).is_none();
        let mut new = spans(offset, len).filter(|(index, ..)| is_new(index));
        new.nth(free as usize)
            .map_or(len, |(_, _, place)| place.start)
    }
}
