//! The bytes of one file: as cached, as durable, and each step from the one to the other.
//!
//! Both are sparse maps of sectors, which they share until one is written. Past the size, a sector
//! holds zeros. One that is missing holds what the file began with, or else zeros.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use super::base::Original;
use super::sectors::{SECTOR, Sector, Sectors};

/// A file keeps every unsynced version of its sectors until they come to 8 MiB more than its size.
const SPARE_VERSIONS: usize = 16_384;
/// From then on it keeps this many of each, the newest.
const VERSIONS_KEPT: u32 = 16;

#[derive(Clone, Default)]
pub(super) struct Image {
    pub(super) sectors: Sectors,
    pub(super) size: u64,
    /// What the file began with, and how much of that it has never been cut below.
    original: Option<(Rc<dyn Original>, u64)>,
}

/// A step that is not yet durable.
pub(super) struct Change {
    /// How many came before it.
    serial: u64,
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
    /// How many changes there have ever been.
    made: u64,
    /// How many were pending when old versions were last forgotten, if no sync has come since.
    after_forgetting: usize,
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

fn sectors_of(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / SECTOR..bytes.end.div_ceil(SECTOR)
}

impl Change {
    /// Leaves only what lies before `size`.
    fn cut(&mut self, size: u64) {
        self.size = self.size.min(size);
        self.sector.take_if(|(index, _)| *index * SECTOR >= size);
        if let Some((index, sector)) = &mut self.sector
            && *index == size / SECTOR
        {
            Rc::make_mut(sector)[(size % SECTOR) as usize..].fill(0);
        }
    }
}

impl Image {
    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let len = self.size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        let mut unread = 0;
        for (index, within, place) in spans(offset, len) {
            if let Some(sector) = self.sectors.get(index) {
                if unread < place.start {
                    self.read_original(offset + unread as u64, &mut buffer[unread..place.start]);
                }
                unread = place.end;
                buffer[place].copy_from_slice(&sector[within]);
            }
        }
        self.read_original(offset + unread as u64, &mut buffer[unread..len]);
        len
    }

    fn original_size(&self) -> u64 {
        self.original.as_ref().map_or(0, |(_, size)| *size)
    }

    fn read_original(&self, offset: u64, buffer: &mut [u8]) {
        let len = (self.original_size().saturating_sub(offset)).min(buffer.len() as u64);
        let (known, zeros) = buffer.split_at_mut(len as usize);
        if let Some((original, _)) = self.original.as_ref().filter(|_| len > 0) {
            original.read(offset, known);
        }
        zeros.fill(0);
    }

    fn sector(&self, index: u64) -> [u8; SECTOR as usize] {
        self.sectors.get(index).map(|own| **own).unwrap_or_else(|| {
            let mut sector = [0; _];
            self.read_original(index * SECTOR, &mut sector);
            sector
        })
    }

    /// The sector at `index`, which is no longer shared.
    pub(super) fn edit(&mut self, index: u64) -> &mut [u8; SECTOR as usize] {
        self.sectors.insert(index, Rc::new(self.sector(index)));
        self.sectors.edit(index)
    }

    /// Drops whatever lies past `size`, and makes that the size.
    pub(super) fn cut(&mut self, size: u64) {
        self.size = size;
        if let Some((_, kept)) = &mut self.original {
            *kept = size.min(*kept);
        }
        self.sectors.remove_from(size.div_ceil(SECTOR));
        if self.sectors.get(size / SECTOR).is_some() {
            self.sectors.edit(size / SECTOR)[(size % SECTOR) as usize..].fill(0);
        }
    }

    pub(super) fn apply(&mut self, changes: impl IntoIterator<Item = Change>) {
        let mut changes = changes.into_iter().peekable();
        while let Some(size) = changes.peek().map(|change| change.size) {
            if size < self.size {
                self.cut(size);
            }
            let up_to_a_cut = std::iter::from_fn(|| {
                let change = changes.next_if(|change| change.size >= self.size)?;
                self.size = change.size;
                Some(change.sector)
            });
            self.sectors.extend(up_to_a_cut.flatten());
        }
    }
}

impl Original for Image {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) {
        Image::read(self, offset, buffer);
    }

    fn is_on_disk(&self) -> bool {
        true
    }
}

impl Content {
    pub(super) fn of(original: Rc<dyn Original>) -> Self {
        let size = original.size();
        let image = Image {
            sectors: Sectors::default(),
            size,
            original: Some((original, size)),
        };
        Self {
            cached: image.clone(),
            durable: image,
            reserved: size.div_ceil(SECTOR),
            ..Self::default()
        }
    }

    /// See [`Kernel::off_disk`](crate::Kernel::off_disk).
    pub(super) fn off_disk(&self) -> Option<Rc<dyn Original>> {
        let (original, _) = self.cached.original.as_ref()?;
        (self.made == 0 && !original.is_on_disk()).then(|| original.clone())
    }

    /// How many sectors it takes beyond those that it began with, so that the space in use does
    /// not depend on which files the node has looked at.
    pub(super) fn used(&self) -> u64 {
        let original = self.cached.original.as_ref();
        let first = original.map_or(0, |(original, _)| original.size().div_ceil(SECTOR));
        self.allocated().saturating_sub(first)
    }

    pub(super) fn write(&mut self, offset: u64, bytes: &[u8]) {
        self.written = true;
        let earlier = self.pending.len();
        for (index, within, place) in spans(offset, bytes.len()) {
            self.cached.size = self.cached.size.max(offset + place.end as u64);
            let sector = if place.len() == SECTOR as usize {
                Sector::try_from(Rc::<[u8]>::from(&bytes[place])).expect("it is that long")
            } else {
                let mut sector = self.cached.sector(index);
                sector[within].copy_from_slice(&bytes[place]);
                Rc::new(sector)
            };
            self.note(Some((index, sector)));
        }
        let written = self.pending.range(earlier..);
        (self.cached.sectors).extend(written.filter_map(|change| change.sector.clone()));
    }

    #[inline]
    fn note(&mut self, sector: Option<(u64, Sector)>) {
        self.pending.push_back(Change {
            serial: self.made,
            sector,
            size: self.cached.size,
        });
        self.made += 1;
    }

    pub(super) fn has_many_versions(&self) -> bool {
        let room = self.cached.sectors.count() as usize + SPARE_VERSIONS;
        self.pending.len() > room.max(2 * self.after_forgetting)
    }

    /// Forgets all but the newest versions of each sector, as if the others had been overwritten
    /// before Linux wrote them back. What a sync with one of `marks` is to make durable stays.
    pub(super) fn forget_old_versions(&mut self, marks: &[u64]) {
        let mut newer = BTreeMap::<_, u32>::new();
        for change in self.pending.iter_mut().rev() {
            let syncs_before = marks.iter().filter(|mark| **mark <= change.serial).count();
            change.sector.take_if(|(index, _)| {
                let count = newer.entry((*index, syncs_before)).or_default();
                *count += 1;
                *count > VERSIONS_KEPT
            });
        }
        let mut size = self.durable.size;
        self.pending.retain(|change| {
            std::mem::replace(&mut size, change.size) != size || change.sector.is_some()
        });
        self.after_forgetting = self.pending.len();
    }

    /// Makes `bytes` read as zeros, and frees the sectors that lie wholly within them.
    pub(super) fn clear(&mut self, bytes: Range<u64>) {
        let touches = |index: &u64| sectors_of(&bytes).contains(index);
        let original = sectors_of(&(0..self.cached.original_size()));
        let beyond = self
            .cached
            .sectors
            .indices()
            .filter(|it| *it >= original.end);
        for index in Vec::from_iter(original.clone().chain(beyond).filter(touches)) {
            let from = bytes.start.max(index * SECTOR);
            let to = bytes.end.min((index + 1) * SECTOR).min(self.cached.size);
            self.write(
                from,
                &[0; SECTOR as usize][..to.saturating_sub(from) as usize],
            );
            if to == from + SECTOR && index >= original.end {
                self.cached.sectors.remove(index);
            }
        }
    }

    pub(super) fn resize(&mut self, size: u64) {
        if size < self.cached.size {
            self.reserved = self.reserved.min(size.div_ceil(SECTOR));
            self.cached.cut(size);
        }
        self.cached.size = size;
        self.note(None);
    }

    /// How many changes there have ever been, which names the present moment for a sync.
    pub(super) fn mark(&self) -> u64 {
        self.made
    }

    /// Takes the changes before `mark` out of the pending ones.
    pub(super) fn take_pending(&mut self, mark: u64) -> Vec<Change> {
        self.after_forgetting = 0;
        let count = self.pending.partition_point(|change| change.serial < mark);
        self.pending.drain(..count).collect()
    }

    pub(super) fn make_durable(&mut self, mark: u64) {
        let changes = self.take_pending(mark);
        self.durable.apply(changes);
    }

    /// What a failed sync does on Linux: the pages count as clean, though they were never written.
    /// The cache still shows them.
    pub(super) fn drop_dirty(&mut self, mark: u64) {
        let mut changes = self.take_pending(mark);
        changes.iter_mut().for_each(|change| change.sector = None);
        self.durable.apply(changes);
    }

    /// Ends the changes to `bytes` from before `mark`, which become durable or else are dropped.
    /// So does the size, as far as they need it. Changes elsewhere stay pending.
    pub(super) fn settle_part(&mut self, mark: u64, bytes: &Range<u64>, is_written: bool) {
        let (mut left, size) = self.settle_truncations(mark);
        let sectors = sectors_of(bytes);
        if bytes.start < size {
            self.durable.size = self.durable.size.max(size.min(sectors.end * SECTOR));
        }
        let mut size = self.durable.size;
        left.retain_mut(|change| {
            let part = change.sector.take_if(|(index, _)| sectors.contains(index));
            if let Some((index, sector)) = part.filter(|_| is_written) {
                self.durable.sectors.insert(index, sector);
            }
            change.size = change.size.max(size);
            std::mem::replace(&mut size, change.size) != size || change.sector.is_some()
        });
        left.into_iter()
            .rev()
            .for_each(|change| self.pending.push_front(change));
    }

    /// Makes the truncations before `mark` durable, or a later one could undo a sync. Gives what
    /// they leave of the other changes, and the size after those.
    fn settle_truncations(&mut self, mark: u64) -> (Vec<Change>, u64) {
        let (mut left, mut size) = (Vec::<Change>::new(), self.durable.size);
        for change in self.take_pending(mark) {
            if change.size < size {
                self.durable.cut(change.size.min(self.durable.size));
                left.iter_mut().for_each(|earlier| earlier.cut(change.size));
            }
            size = change.size;
            left.push(change);
        }
        (left, size)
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
