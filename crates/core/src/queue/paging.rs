//! When a queue moves messages to disk, and when it reads them back.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::{Locked, Queue};
use crate::storage::{Entry, RecoveredList, StorageError};
use crate::vhost::{Chore, Work};
use crate::{MemoryLevel, Timestamp};

/// The first read, which is enough to see when the head expires. Each further one is twice as large, so when
/// many queues start to read at once, memory grows slowly enough for the pressure to be noticed.
const PEEK_BYTES: usize = 16 << 10;
/// What a queue that is paged out already gathers before it writes again.
const SPILL_BATCH_BYTES: usize = 1 << 20;
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// How much a queue takes from the disk ahead of its consumers.
#[inline]
pub(super) fn read_ahead_bytes(memory: MemoryLevel) -> usize {
    match memory {
        MemoryLevel::Ample => 1 << 20,
        MemoryLevel::Tight => 128 << 10,
        MemoryLevel::Alarm => PEEK_BYTES,
    }
}

impl Locked<'_, '_, '_> {
    /// Asks for the reads and the spill that are due. Gives the time of a retry, if a read has failed.
    pub(super) fn page(&mut self) -> Timestamp {
        let state = &mut *self.state;
        if state.consumers.seats.is_empty() && state.unacknowledged == 0 {
            state.backlog.unpin();
        }
        let is_over = state.backlog.resident_bytes() > self.work.node().settings.queue_memory_bytes;
        let spills =
            |lane: &super::lane::Lane| lane.back_bytes() > SPILL_BATCH_BYTES || (is_over && lane.can_spill());
        if state.backlog.lanes.iter().any(spills) {
            self.work.chores.push((self.queue.clone(), Chore::Spill));
        }
        if let Some(failure) = state.read_failure.as_ref().filter(|failure| failure.1 > self.work.now) {
            return failure.1;
        }
        let is_consumed = !state.consumers.seats.is_empty() || !state.waiting_for_head.is_empty();
        let ahead_bytes = read_ahead_bytes(self.work.node().pressure().memory);
        let low_bytes = if is_consumed { ahead_bytes / state.backlog.lanes.len().max(1) } else { 0 };
        for lane in state.backlog.lanes.iter_mut().filter(|lane| lane.front_bytes <= low_bytes) {
            if let Some(range) = lane.start_read() {
                let budget_bytes = ahead_bytes.min(PEEK_BYTES << lane.reads().min(8));
                self.work
                    .chores
                    .push((self.queue.clone(), Chore::Read { lane: lane.id, range, budget_bytes }));
            }
        }
        Timestamp::NEVER
    }
}

impl Queue {
    /// The journal must be held.
    pub(crate) fn spill(&self, work: &mut Work<'_>) {
        let mut state = self.state.lock();
        let node = work.node();
        let keep_bytes = match node.pressure().memory {
            MemoryLevel::Ample => node.settings.queue_memory_bytes / 4,
            _ if state.consumers.seats.is_empty() => 0,
            memory => 2 * read_ahead_bytes(memory),
        } / state.backlog.lanes.len().max(1);
        state.backlog.lanes.iter_mut().for_each(|lane| lane.spill(keep_bytes, self.id, &mut work.changes));
    }

    pub(crate) fn can_spill(&self) -> bool {
        self.state.lock().backlog.lanes.iter().any(|lane| lane.back_bytes() > 0 || lane.can_spill())
    }

    pub(crate) fn page_in(
        self: &Arc<Self>,
        lane: u16,
        asked: Range<u64>,
        read: Result<Vec<Entry>, StorageError>,
        work: &mut Work<'_>,
    ) {
        let mut locked = self.lock(work);
        if locked.state.deleted {
            return;
        }
        locked.state.read_failure = read.as_ref().err().map(|error| {
            tracing::error!(queue = ?self.name, "cannot read waiting messages: {error}");
            Box::new((error.clone(), locked.work.now + RETRY_AFTER))
        });
        locked.state.backlog.lane(lane).finish_read(asked, read.ok());
        locked.advance();
        locked.state.waiting_for_head.drain(..).for_each(std::task::Waker::wake);
    }

    /// All of a recovered lane starts out on disk.
    pub(crate) fn recover_lane(&self, lane: u16, list: &RecoveredList) {
        let backlog = &mut self.state.lock().backlog;
        backlog.lane(lane).recover(list);
        backlog.next_sequence = backlog.next_sequence.max(list.range.end);
    }

    /// Reads the heads of recovered lanes, so that they expire in time.
    pub(crate) fn resume(self: &Arc<Self>, work: &mut Work<'_>) {
        self.lock(work).advance();
    }
}
