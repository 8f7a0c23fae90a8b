//! The seam between the core and whatever keeps its data: keyed records, and lists of messages.
//!
//! The core never learns where bytes lie. It names an entry by its list and sequence number, so a
//! storage may move data as it likes.

mod memory;

use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, Waker};

pub use memory::MemoryStorage;

use crate::Message;

pub trait Storage: Send + Sync + 'static {
    /// Takes changes that survive a crash all together or not at all, and only if all earlier ones do. It
    /// never waits for the disk. The core calls it from one thread at a time.
    fn append(&self, changes: Vec<Change>) -> Position;

    /// Ready once everything up to `position` would survive a power cut, or never will. Otherwise `waker`
    /// is woken when that changes.
    fn poll_synced(&self, position: Position, waker: &Waker) -> Poll<Result<(), StorageError>>;

    /// Ready unless so much is waiting to be written that publishers should let the disk catch up.
    fn poll_room(&self, waker: &Waker) -> Poll<()>;

    /// Reads the first entries of `list` within `range`, stored and spilled alike, in order: at least one
    /// if there is any, and no more once their sizes reach `budget_bytes`. It sees every earlier `append`,
    /// synced or not. Spilled entries that it returns are forgotten.
    ///
    /// `done` runs later, on a thread that holds none of the storage's locks, and may call the storage.
    fn read(&self, list: ListId, range: Range<u64>, budget_bytes: usize, done: ReadDone);
}

pub type ReadDone = Box<dyn FnOnce(Result<Vec<Entry>, StorageError>) + Send>;

/// A point in the order of appends. The default is before the first, and always synced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub u64);

/// Names a list. Once a list with stored entries is dropped, its id is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ListId(pub u64);

/// A message's place in one list.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub message: Message,
    pub sequence: u64,
    pub marks: Marks,
}

/// What a queue knows about one entry. To a storage it is plain data, which most neighbours have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    pub label: u32,
    pub memo: u32,
    pub returns: u32,
    pub lane: u16,
    pub flags: u16,
}

#[derive(Clone, Debug)]
pub enum Change {
    /// Adds entries that survive a restart. Their numbers rise, with gaps, above all stored in the list so
    /// far. Within one append, a message with the same [`Message::identity`] is written once.
    Store {
        list: ListId,
        entries: Vec<Entry>,
    },
    /// Adds entries that only have to leave memory: they need no sync and are gone after a restart. Their
    /// numbers rise, but may lie below or between those already in the list.
    Spill {
        list: ListId,
        entries: Vec<Entry>,
    },
    /// Removes whichever entries, stored or spilled, lie in the range.
    Remove {
        list: ListId,
        range: Range<u64>,
    },
    /// Replaces the marks of a stored entry, if it is still there.
    Mark {
        list: ListId,
        sequence: u64,
        marks: Marks,
    },
    /// Raises the list's [`RecoveredList::delivered_below`], if it has stored entries.
    Delivered {
        list: ListId,
        below: u64,
    },
    /// Removes the list and all that is known about it.
    Drop {
        list: ListId,
    },
    Put {
        key: Vec<u8>,
        value: Vec<u8>,
    },
    Delete {
        key: Vec<u8>,
    },
}

/// What a storage held when it was opened.
#[derive(Debug, Default, PartialEq)]
pub struct Recovered {
    /// Keys and values, in any order.
    pub records: Vec<(Vec<u8>, Vec<u8>)>,
    /// The lists that have entries, in any order.
    pub lists: Vec<RecoveredList>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecoveredList {
    pub list: ListId,
    /// Holds all its entries. The end is above every number that the storage remembers for this list.
    pub range: Range<u64>,
    pub count: u64,
    /// The sum of the lengths of the entries' bodies.
    pub body_bytes: u64,
    /// Entries below this number may have reached a consumer.
    pub delivered_below: u64,
}

/// Names the file and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StorageError(pub Arc<str>);
