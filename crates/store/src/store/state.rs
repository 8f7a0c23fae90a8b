//! What callers and the writing thread share behind one lock: work to do, and who waits for it.

use std::mem::take;
use std::task::Waker;

use crossmq_core::storage::{Change, Entry, Position, StorageError};
use foldhash::HashMap;

use crate::engine::Inbox;

/// With more than this waiting to be written, publishers are held back.
const MAX_QUEUED_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct State {
    pub(super) inbox: Inbox,
    pub(super) appended: Position,
    /// The size of the appends in the inbox, and of those that the writer has taken but not yet written.
    pub(super) queued_bytes: usize,
    pub(super) taken_bytes: usize,
    pub(super) awaiting_sync: Waiters,
    pub(super) awaiting_room: Waiters,
    pub(super) closing: bool,
    /// Set when the writer has stopped, for whatever reason.
    pub(super) stopped: Option<StorageError>,
    pub(super) failed: bool,
    pub(super) shortage: Option<StorageError>,
    pub(super) disk_bytes: u64,
}

impl State {
    /// A store that has stopped holds nobody back: publishers are to learn of the failure.
    pub(super) fn has_room(&self) -> bool {
        self.stopped.is_some()
            || self.shortage.is_none() && self.queued_bytes + self.taken_bytes <= MAX_QUEUED_BYTES
    }

    pub(super) fn has_work(&self) -> bool {
        self.closing || self.inbox.awaited || !self.inbox.appends.is_empty() || !self.inbox.reads.is_empty()
    }

    pub(super) fn hand_over(&mut self, inbox: &mut Inbox) {
        inbox.appends.append(&mut self.inbox.appends);
        inbox.reads.append(&mut self.inbox.reads);
        inbox.awaited |= take(&mut self.inbox.awaited);
        self.taken_bytes += take(&mut self.queued_bytes);
    }
}

/// Each waker once, however often it polls, with the lowest position that it waits for.
#[derive(Default)]
pub(super) struct Waiters(HashMap<(usize, usize), (Position, Waker)>);

impl Waiters {
    pub(super) fn add(&mut self, position: Position, waker: &Waker) {
        let key = (waker.data().addr(), std::ptr::from_ref(waker.vtable()).addr());
        let (lowest, _) = self.0.entry(key).or_insert_with(|| (position, waker.clone()));
        *lowest = position.min(*lowest);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn take_through(&mut self, position: Position) -> Vec<Waker> {
        self.0.extract_if(|_, (awaited, _)| *awaited <= position).map(|(_, (_, waker))| waker).collect()
    }

    pub(super) fn take_all(&mut self) -> Vec<Waker> {
        self.take_through(Position(u64::MAX))
    }
}

/// An upper bound on the memory that a change holds: a shared message counts once for each list.
pub(super) fn queued_bytes(change: &Change) -> usize {
    size_of::<Change>()
        + match change {
            Change::Store { entries, .. } | Change::Spill { entries, .. } => {
                entries.iter().map(|entry| size_of::<Entry>() + entry.message.size()).sum()
            }
            Change::Put { key, value } => key.len() + value.len(),
            Change::Delete { key } => key.len(),
            Change::Remove { .. } | Change::Mark { .. } | Change::Delivered { .. } | Change::Drop { .. } => 0,
        }
}
