//! How much some entries amount to.

use crate::storage::Entry;

/// A number of messages and the length of their bodies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Load {
    pub(super) count: u64,
    pub(super) body_bytes: u64,
}

impl Load {
    #[inline]
    pub(super) fn of(entry: &Entry) -> Self {
        Self { count: 1, body_bytes: entry.message.body_len() as u64 }
    }

    #[inline]
    pub(super) fn minus(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_sub(other.count),
            body_bytes: self.body_bytes.saturating_sub(other.body_bytes),
        }
    }

    #[inline]
    pub(super) fn plus(self, other: Self) -> Self {
        Self { count: self.count + other.count, body_bytes: self.body_bytes + other.body_bytes }
    }

    /// What it counts against a quota: an empty message takes room too.
    pub(super) fn weight(self) -> u64 {
        self.body_bytes + 128 * self.count
    }
}

/// Some entries that are in memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Portion {
    pub(super) load: Load,
    /// The memory that they take.
    pub(super) bytes: usize,
}

impl Portion {
    #[inline]
    pub(super) fn of<'a>(entries: impl Iterator<Item = &'a Entry>) -> Self {
        entries.fold(Self::default(), Self::with)
    }

    #[inline]
    pub(super) fn with(self, entry: &Entry) -> Self {
        Self { load: self.load.plus(Load::of(entry)), bytes: self.bytes + entry.message.size() }
    }
}
