//! When a queue moves messages to disk, and when it reads them back.

use std::ops::Range;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::flow::expires_at;
use super::lane::Lane;
use super::{Locked, Queue, State};
use crate::node::Node;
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

/// What a queue needs only while it is long.
#[derive(Default)]
pub(super) struct Paging {
    /// Clients that wait for the head.
    waiting: Vec<Waker>,
    /// The last read's failure, and when to try again.
    failure: Option<(StorageError, Timestamp)>,
    /// Of waiting messages that are in memory anyway, as retained ones. Paging them out would free nothing.
    shared_bytes: usize,
    /// Their sequence numbers.
    shared: Range<u64>,
}

impl Paging {
    fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.failure.is_none() && self.shared_bytes == 0
    }

    pub(super) fn wait_for_head(&mut self, waker: &Waker) -> Result<(), StorageError> {
        if let Some((error, _)) = &self.failure {
            return Err(error.clone());
        }
        if !self.waiting.iter().any(|waiting| waiting.will_wake(waker)) {
            self.waiting.push(waker.clone());
        }
        Ok(())
    }
}

impl Locked<'_, '_, '_> {
    /// Asks for the reads and the spill that are due. Gives the time at which a read will be.
    pub(super) fn page(&mut self) -> Timestamp {
        let must_drop = self.must_drop();
        let state = &mut *self.state;
        if state.consumers.seats.is_empty() && state.unacknowledged == 0 {
            state.backlog.unpin();
        }
        let own_bytes = state.backlog.resident_bytes().saturating_sub(state.shared_bytes());
        let is_over = own_bytes > self.work.node().settings.queue_memory_bytes;
        let low_bytes = state.low_bytes(self.work.node());
        let spills =
            |lane: &Lane| lane.back_bytes() > SPILL_BATCH_BYTES || (is_over && lane.can_spill(low_bytes));
        if state.backlog.lanes.iter().any(spills) {
            self.work.chores.push((self.queue.clone(), Chore::Spill));
        }
        if let Some(Paging { failure: Some((_, retry_at)), .. }) = state.paging.peek()
            && *retry_at > self.work.now
        {
            return *retry_at;
        }
        let is_consumed = state.is_consumed();
        let ahead_bytes = read_ahead_bytes(self.work.node().pressure().memory);
        let mut next = Timestamp::NEVER;
        for lane in state.backlog.lanes.iter_mut().filter(|lane| lane.front_bytes <= low_bytes) {
            if !is_consumed && !must_drop && lane.parked_until() > self.work.now {
                next = next.min(lane.parked_until());
            } else if let Some(range) = lane.start_read() {
                let budget_bytes = ahead_bytes.min(PEEK_BYTES << lane.reads().min(8));
                self.work
                    .chores
                    .push((self.queue.clone(), Chore::Read { lane: lane.id, range, budget_bytes }));
            }
        }
        next
    }
}

impl State {
    /// Only the largest lot counts, so asking for the same messages again and again does page them out.
    pub(super) fn note_shared(&mut self, first: u64, bytes: usize) {
        if bytes > self.shared_bytes() {
            let paging = self.paging.get();
            (paging.shared_bytes, paging.shared) = (bytes, first..self.backlog.next_sequence);
        }
    }

    /// It shrinks as they are delivered.
    fn shared_bytes(&self) -> usize {
        let Some(Paging { shared_bytes, shared, .. }) = self.paging.peek() else { return 0 };
        let head = self.backlog.lanes.iter().filter_map(Lane::head_sequence).min().unwrap_or(u64::MAX);
        let (left, all) = (shared.end.saturating_sub(head.max(shared.start)), shared.end - shared.start);
        shared_bytes.div_ceil(all.max(1) as usize) * left as usize
    }

    /// A lane with no more than this at its front is read.
    fn low_bytes(&self, node: &Node) -> usize {
        let ahead_bytes = read_ahead_bytes(node.pressure().memory).min(node.settings.queue_memory_bytes / 4);
        if self.is_consumed() { ahead_bytes / self.backlog.lanes.len().max(1) } else { 0 }
    }

    fn is_consumed(&self) -> bool {
        !self.consumers.seats.is_empty()
            || self.paging.peek().is_some_and(|paging| !paging.waiting.is_empty())
    }

    pub(super) fn wake_readers(&mut self) {
        self.paging.get().waiting.drain(..).for_each(Waker::wake);
        self.paging.release_if(Paging::is_idle);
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
        let parks = node.pressure().memory > MemoryLevel::Ample && !state.is_consumed();
        let low_bytes = state.low_bytes(node);
        let State { backlog, rules, .. } = &mut *state;
        for lane in &mut backlog.lanes {
            lane.spill(keep_bytes, low_bytes, self.id, &mut work.changes);
            if let Some(head) = lane.head().filter(|_| parks && lane.can_park()) {
                lane.park(expires_at(head, rules), self.id, &mut work.changes);
            }
        }
    }

    pub(crate) fn can_spill(&self) -> bool {
        let state = self.state.lock();
        let parks = |lane: &Lane| !state.is_consumed() && lane.can_park();
        state.backlog.lanes.iter().any(|lane| lane.back_bytes() > 0 || lane.can_spill(0) || parks(lane))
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
        locked.state.paging.get().failure = read.as_ref().err().map(|error| {
            tracing::error!(queue = ?self.name, "cannot read waiting messages: {error}");
            (error.clone(), locked.work.now + RETRY_AFTER)
        });
        locked.state.backlog.lane(lane).finish_read(asked, read.ok());
        locked.advance();
        locked.state.wake_readers();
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
