//! The deliveries of one channel that await their settlement.

use crate::Timestamp;
use crate::numbered::Numbered;
use crate::storage::Entry;

pub(super) struct Held {
    pub(super) entry: Entry,
    pub(super) source: u32,
    pub(super) timeout_at: Timestamp,
    /// An open transaction has settled it.
    reserved: bool,
}

#[derive(Default)]
pub(super) struct Holding {
    by_tag: Numbered<Held>,
    bytes: usize,
    /// All below this tag are reserved, so a search for a free one need not pass them again.
    reserved_below: u64,
}

impl Holding {
    pub(super) fn is_empty(&self) -> bool {
        self.by_tag.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(super) fn push(&mut self, tag: u64, entry: Entry, source: u32, timeout_at: Timestamp) -> &Entry {
        self.bytes += entry.message.size();
        &self.by_tag.push(tag, Held { entry, source, timeout_at, reserved: false }).entry
    }

    #[inline]
    pub(super) fn get_mut(&mut self, tag: u64) -> Option<&mut Held> {
        self.by_tag.get_mut(tag)
    }

    #[inline]
    pub(super) fn remove(&mut self, tag: u64) -> Option<Held> {
        self.by_tag.remove(tag).inspect(|held| self.bytes -= held.entry.message.size())
    }

    /// Whether it is here, and no transaction has claimed it.
    #[inline]
    pub(super) fn is_free(&mut self, tag: u64) -> bool {
        self.get_mut(tag).is_some_and(|held| !held.reserved)
    }

    #[inline]
    pub(super) fn first_free(&mut self) -> Option<u64> {
        loop {
            let (tag, held) = self.by_tag.first_from(self.reserved_below)?;
            self.reserved_below = tag + u64::from(held.reserved);
            if !held.reserved {
                return Some(tag);
            }
        }
    }

    /// Tells whether it was reserved before.
    pub(super) fn set_reserved(&mut self, tag: u64, reserved: bool) -> bool {
        if !reserved {
            self.reserved_below = self.reserved_below.min(tag);
        }
        self.get_mut(tag).is_some_and(|held| std::mem::replace(&mut held.reserved, reserved))
    }

    pub(super) fn unreserve_all(&mut self) {
        self.reserved_below = 0;
        self.by_tag.values_mut().for_each(|held| held.reserved = false);
    }

    pub(super) fn next_to_time_out(&self) -> Option<&Held> {
        self.by_tag.values().min_by_key(|held| held.timeout_at)
    }
}
