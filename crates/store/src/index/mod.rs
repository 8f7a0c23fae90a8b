//! Where every entry and record lies: the state that a log's operations add up to.

mod chunk;
mod list;
mod usage;

use crossmq_core::storage::ListId;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use indexmap::map::raw_entry_v1::{RawEntryApiV1, RawEntryMut};

pub(crate) use list::List;
pub(crate) use usage::{Claim, Lease, Segment, Usage};

use crate::format::{Op, Place, Slot};

/// Handling one slot or operation takes about as long as reading this much of the log.
pub(crate) const ITEM_COST: u64 = 128;

/// Both maps only ever move an item towards their front. A checkpoint, which walks them from the back while
/// they change, relies on that.
#[derive(Default)]
pub(crate) struct Index {
    pub(crate) lists: IndexMap<ListId, List, RandomState>,
    pub(crate) records: IndexMap<Box<[u8]>, Place, RandomState>,
    pub(crate) usage: Usage,
    /// How many slots and operations have been applied.
    pub(crate) applied: u64,
    entries: u64,
    key_bytes: u64,
}

impl Index {
    pub(crate) fn apply(&mut self, op: &Op<'_>) {
        self.applied += 1;
        match *op {
            Op::Insert { list, slots } => self.insert(list, slots),
            Op::Remove { list: id, ref range } => {
                let Some((at, _, list)) = self.lists.get_full_mut(&id) else { return };
                list.remove(range.clone(), |slot| {
                    self.usage.release(Claim::entry(slot));
                    self.entries -= 1;
                });
                self.forget_if_blank(at);
            }
            Op::Mark { list, sequence, marks } => {
                if let Some(list) = self.lists.get_mut(&list) {
                    list.update(sequence, |slot| slot.marks = marks);
                }
            }
            Op::Delivered { list, below } => {
                let entry = self.lists.entry(list);
                let at = entry.index();
                entry.or_default().delivered_below = below;
                self.forget_if_blank(at);
            }
            Op::Put { key, place } => self.put(key, place),
            Op::Delete { key } => {
                let Some(old) = self.records.swap_remove(key) else { return };
                self.usage.release(Claim::record(key, old));
                self.key_bytes -= key.len() as u64;
            }
        }
    }

    pub(crate) fn slot(&self, list: ListId, sequence: u64) -> Option<Slot> {
        self.lists.get(&list)?.get(sequence)
    }

    /// What writing or loading a checkpoint would take, in the unit of [`ITEM_COST`].
    pub(crate) fn cost(&self) -> u64 {
        (self.entries + (self.lists.len() + self.records.len()) as u64) * ITEM_COST + self.key_bytes
    }

    /// Gives back the memory of maps that were once much larger.
    pub(crate) fn shrink(&mut self) {
        if self.lists.len() < self.lists.capacity() / 8 {
            self.lists.shrink_to_fit();
        }
        if self.records.len() < self.records.capacity() / 8 {
            self.records.shrink_to_fit();
        }
    }

    fn insert(&mut self, list: ListId, slots: &[Slot]) {
        if slots.is_empty() {
            return;
        }
        self.applied += slots.len() as u64;
        let list = self.lists.entry(list).or_default();
        for slot in slots {
            self.usage.add(Claim::entry(slot));
            match list.insert(slot) {
                Some(old) => self.usage.release(Claim::entry(&old)),
                None => self.entries += 1,
            }
        }
    }

    fn put(&mut self, key: &[u8], place: Place) {
        self.usage.add(Claim::record(key, place));
        match self.records.raw_entry_mut_v1().from_key(key) {
            RawEntryMut::Occupied(mut record) => self.usage.release(Claim::record(key, record.insert(place))),
            RawEntryMut::Vacant(record) => {
                record.insert(key.into(), place);
                self.key_bytes += key.len() as u64;
            }
        }
    }

    fn forget_if_blank(&mut self, at: usize) {
        if self.lists[at].is_empty() && self.lists[at].delivered_below == 0 {
            self.lists.swap_remove_index(at);
        }
    }
}
