//! Things in numbered slots that can also be found by their names, of which no copy is kept.

use std::hash::BuildHasher;
use std::ops::{Deref, IndexMut};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use slab::Slab;

pub(crate) trait Name {
    fn name(&self) -> &[u8];
}

/// It reads like the slab inside.
pub(crate) struct Named<T> {
    items: Slab<T>,
    slots: HashTable<u32>,
    hasher: RandomState,
}

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self { items: Slab::new(), slots: HashTable::new(), hasher: RandomState::default() }
    }
}

impl<T> Deref for Named<T> {
    type Target = Slab<T>;

    #[inline]
    fn deref(&self) -> &Slab<T> {
        &self.items
    }
}

impl<T: Name> Named<T> {
    #[inline]
    pub(crate) fn slot(&self, name: impl AsRef<[u8]>) -> Option<u32> {
        let name = name.as_ref();
        self.slots.find(self.hasher.hash_one(name), |slot| self.items[*slot as usize].name() == name).copied()
    }

    #[inline]
    pub(crate) fn find(&self, name: impl AsRef<[u8]>) -> Option<&T> {
        self.items.get(self.slot(name)? as usize)
    }

    /// Gives its slot too.
    pub(super) fn find_mut(&mut self, name: &str) -> Option<(u32, &mut T)> {
        self.slot(name).map(|slot| (slot, self.items.index_mut(slot as usize)))
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.items.iter_mut().map(|(_, item)| item)
    }

    /// A newer item takes the name from an older one, as after a salvage that lost a deletion.
    pub(super) fn insert(&mut self, item: T) {
        let slot = self.items.insert(item) as u32;
        let name = |slot: &u32| self.items[*slot as usize].name();
        let hash = |slot: &u32| self.hasher.hash_one(name(slot));
        self.slots.entry(hash(&slot), |other| name(other) == name(&slot), hash).insert(slot);
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<T> {
        let is_named = |slot: &u32| self.items[*slot as usize].name() == name.as_bytes();
        let (slot, _) = self.slots.find_entry(self.hasher.hash_one(name.as_bytes()), is_named).ok()?.remove();
        Some(self.items.remove(slot as usize))
    }
}
