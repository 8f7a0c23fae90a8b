//! Changes on their way to the storage, with neighbours joined.

use crate::definition::Key;
use crate::storage::{Change, Entry, ListId};

#[derive(Default)]
pub(crate) struct Changes(pub(super) Vec<Change>);

impl Changes {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn push(&mut self, change: Change) {
        self.0.push(change);
    }

    pub(crate) fn put(&mut self, key: Key<'_>, value: Vec<u8>) {
        self.push(Change::Put { key: key.encode(), value });
    }

    pub(crate) fn delete(&mut self, key: Key<'_>) {
        self.push(Change::Delete { key: key.encode() });
    }

    #[inline]
    pub(crate) fn store(&mut self, list: ListId, added: impl IntoIterator<Item = Entry>) {
        match self.0.last_mut() {
            Some(Change::Store { list: last, entries }) if *last == list => entries.extend(added),
            _ => self.push(Change::Store { list, entries: added.into_iter().collect() }),
        }
    }

    #[inline]
    pub(crate) fn remove(&mut self, list: ListId, sequence: u64) {
        match self.0.last_mut() {
            Some(Change::Remove { list: last, range }) if *last == list && range.end == sequence => {
                range.end += 1
            }
            _ => self.push(Change::Remove { list, range: sequence..sequence + 1 }),
        }
    }

    #[inline]
    pub(crate) fn delivered(&mut self, list: ListId, sequence: u64) {
        match self.0.last_mut() {
            Some(Change::Delivered { list: last, below }) if *last == list => {
                *below = (*below).max(sequence + 1)
            }
            _ => self.push(Change::Delivered { list, below: sequence + 1 }),
        }
    }
}
