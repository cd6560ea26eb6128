//! A sparse map of a file's sectors.

use std::collections::BTreeMap;
use std::rc::Rc;

/// What a disk writes whole, and what `O_DIRECT` must be aligned to, in bytes.
pub const SECTOR: u64 = 512;
/// Neighbours are kept together, as they are mostly written together.
const GROUP: u64 = 32;

pub(super) type Sector = Rc<[u8; SECTOR as usize]>;

#[derive(Clone, Default)]
pub(super) struct Sectors {
    groups: BTreeMap<u64, Box<[Option<Sector>; GROUP as usize]>>,
    count: u64,
}

impl Sectors {
    pub(super) fn count(&self) -> u64 {
        self.count
    }

    pub(super) fn get(&self, index: u64) -> Option<&Sector> {
        self.groups.get(&(index / GROUP))?[(index % GROUP) as usize].as_ref()
    }

    /// The sector at `index`, which is made of zeros if there was none, and is no longer shared.
    pub(super) fn edit(&mut self, index: u64) -> &mut [u8; SECTOR as usize] {
        Rc::make_mut(self.occupy(index).get_or_insert_with(|| Rc::new([0; _])))
    }

    pub(super) fn insert(&mut self, index: u64, sector: Sector) {
        *self.occupy(index) = Some(sector);
    }

    /// Quicker than one at a time, as neighbours share a look-up.
    #[inline]
    pub(super) fn extend(&mut self, sectors: impl Iterator<Item = (u64, Sector)>) {
        let mut sectors = sectors.peekable();
        while let Some(number) = sectors.peek().map(|(index, _)| index / GROUP) {
            let group = self.groups.entry(number).or_default();
            while let Some((index, sector)) = sectors.next_if(|it| it.0 / GROUP == number) {
                let old = group[(index % GROUP) as usize].replace(sector);
                self.count += u64::from(old.is_none());
            }
        }
    }

    pub(super) fn remove(&mut self, index: u64) {
        let group = self.groups.get_mut(&(index / GROUP));
        let gone = group.and_then(|group| group[(index % GROUP) as usize].take());
        self.count -= u64::from(gone.is_some());
    }

    /// The place of a sector that the caller is about to fill.
    fn occupy(&mut self, index: u64) -> &mut Option<Sector> {
        let group = self.groups.entry(index / GROUP).or_default();
        let place = &mut group[(index % GROUP) as usize];
        self.count += u64::from(place.is_none());
        place
    }

    /// Drops the sectors from `first` on.
    pub(super) fn remove_from(&mut self, first: u64) {
        let mut whole = self.groups.split_off(&first.div_ceil(GROUP));
        let part = self.groups.get_mut(&(first / GROUP));
        let part = part.map(|group| &mut group[(first % GROUP) as usize..]);
        let groups = whole.values_mut().map(|group| &mut group[..]).chain(part);
        self.count -= groups.flatten().filter_map(Option::take).count() as u64;
    }

    /// In order.
    pub(super) fn indices(&self) -> impl Iterator<Item = u64> {
        self.groups.iter().flat_map(|(number, group)| {
            let places = (number * GROUP..).zip(group.iter());
            places.filter_map(|(index, sector)| sector.as_ref().map(|_| index))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_holds_the_indices_that_a_set_would() {
        let (mut sectors, mut set) = (Sectors::default(), BTreeSet::new());
        for step in 0..3_000_u64 {
            let index = crate::hash_bytes(&step.to_le_bytes()) % (4 * GROUP);
            if step % 20 == 0 {
                sectors.remove_from(index);
                set.split_off(&index);
            } else {
                sectors.edit(index)[0] = 1;
                set.insert(index);
            }
            assert_eq!(sectors.get(index).is_some(), set.contains(&index));
            assert_eq!(sectors.count(), set.len() as u64);
            assert!(sectors.indices().eq(set.iter().copied()));
        }
    }
}
