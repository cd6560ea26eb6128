//! A table whose keys go stale instead of naming a later entry.

use std::ops::{Index, IndexMut};

use slab::Slab;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    serial: u32,
    slot: u32,
}

pub(crate) struct Table<T> {
    entries: Slab<(u32, T)>,
    serial: u32,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self {
            entries: Slab::new(),
            serial: 0,
        }
    }
}

impl<T> Table<T> {
    pub(crate) fn insert(&mut self, value: T) -> Key {
        self.serial = self.serial.wrapping_add(1);
        let slot = self.entries.insert((self.serial, value)) as u32;
        Key {
            serial: self.serial,
            slot,
        }
    }

    #[inline]
    pub(crate) fn get(&self, key: Key) -> Option<&T> {
        let (serial, value) = self.entries.get(key.slot as usize)?;
        (*serial == key.serial).then_some(value)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        let (serial, value) = self.entries.get_mut(key.slot as usize)?;
        (*serial == key.serial).then_some(value)
    }

    pub(crate) fn remove(&mut self, key: Key) -> Option<T> {
        self.get(key)?;
        Some(self.entries.remove(key.slot as usize).1)
    }

    /// The keys of the entries that are `wanted`, oldest first.
    pub(crate) fn keys_where(&self, wanted: impl Fn(&T) -> bool) -> Vec<Key> {
        let found = self.entries.iter().filter(|(_, (_, value))| wanted(value));
        let mut keys: Vec<_> = found
            .map(|(slot, (serial, _))| Key {
                serial: *serial,
                slot: slot as u32,
            })
            .collect();
        keys.sort_unstable();
        keys
    }
}

impl<T> Index<Key> for Table<T> {
    type Output = T;

    #[inline]
    fn index(&self, key: Key) -> &T {
        self.get(key).expect("the kernel holds no stale key")
    }
}

impl<T> IndexMut<Key> for Table<T> {
    #[inline]
    fn index_mut(&mut self, key: Key) -> &mut T {
        self.get_mut(key).expect("the kernel holds no stale key")
    }
}
