//! How messages enter a queue.

use std::sync::Arc;

use super::backlog::{ADOPTED_LANE, lane_id};
use super::dead_letter::Reason;
use super::entry::{Grant, STORED};
use super::rules::Overflow;
use super::{Locked, Queue};
use crate::storage::{Entry, Marks};
use crate::vhost::{Work, list_id};
use crate::{Counter, Message, Property, Qos};

/// A queue that is locked to take a batch.
pub(crate) struct Intake<'q, 'w, 'v> {
    locked: Locked<'q, 'w, 'v>,
    stores_persistent: bool,
    stores_all: bool,
    has_quota: bool,
    may_refuse: bool,
    max_priority: u8,
    first_sequence: u64,
}

impl Queue {
    pub(crate) fn intake<'q, 'w, 'v>(
        self: &'q Arc<Self>,
        any_persistent: bool,
        work: &'w mut Work<'v>,
    ) -> Intake<'q, 'w, 'v> {
        let stores_all =
            self.is_stored() && !self.options.arguments.as_table().is_empty() && self.rules().quorum;
        let stores_persistent = self.is_stored() && any_persistent;
        if stores_all || stores_persistent {
            work.hold_journal();
        }
        let locked = self.lock(work);
        let rules = &locked.state.rules;
        let (may_refuse, max_priority) = (rules.overflow != Overflow::DropHead, rules.max_priority);
        Intake {
            first_sequence: locked.state.backlog.next_sequence,
            locked,
            stores_persistent,
            stores_all,
            has_quota: self.is_subscription(),
            may_refuse,
            max_priority,
        }
    }
}

impl Intake<'_, '_, '_> {
    pub(crate) fn never_refuse(&mut self) {
        self.may_refuse = false;
    }

    /// Whether messages with the same QoS and flags get the same answer from [`Intake::admit`].
    pub(crate) fn takes_runs(&self) -> bool {
        !self.may_refuse && self.max_priority == 0
    }

    /// The marks with which the message may enter. `None` if the queue is full, and set to say so.
    #[inline]
    pub(crate) fn admit(&mut self, message: &Message, grant: Grant) -> Option<Marks> {
        let marks = grant.marks(message);
        if self.may_refuse && !self.has_room_for(message) {
            self.refuse(Entry { message: message.clone(), sequence: 0, marks });
            return None;
        }
        let lane = lane_id(self.priority_of(message), self.has_quota && !must_keep(message, marks));
        Some(self.with_storage(message, Marks { lane, ..marks }))
    }

    /// Adds messages that were admitted with these marks.
    #[inline]
    pub(crate) fn extend(&mut self, marks: Marks, messages: impl ExactSizeIterator<Item = Message>) {
        let Locked { queue, state, work } = &mut self.locked;
        let first = state.backlog.next_sequence;
        state.backlog.next_sequence += messages.len() as u64;
        let entry = |(index, message)| Entry { message, sequence: first + index as u64, marks };
        let added = state.backlog.lane(marks.lane).extend(messages.enumerate().map(entry));
        if marks.has(STORED) {
            work.changes.store(list_id(queue.id, marks.lane), added.cloned());
        }
    }

    /// Adds messages that their exchange retains.
    pub(crate) fn extend_retained(&mut self, messages: Vec<Message>, grant: Grant) {
        let (first, mut bytes) = (self.locked.state.backlog.next_sequence, 0);
        for message in messages {
            if let Some(marks) = self.admit(&message, Grant { retain: true, ..grant }) {
                bytes += message.size();
                self.extend(marks, std::iter::once(message));
            }
        }
        if bytes > self.locked.work.node().settings.queue_memory_bytes / 2 {
            self.locked.state.note_shared(first, bytes);
        }
    }

    /// Makes an entry that is out with a consumer from the start.
    pub(crate) fn adopt(&mut self, message: Message, marks: Marks, seat: Option<u32>) -> Entry {
        let marks = Marks { flags: marks.flags & !STORED, returns: 0, lane: ADOPTED_LANE, ..marks };
        let marks = self.with_storage(&message, marks);
        let Locked { queue, state, work } = &mut self.locked;
        state.unacknowledged += 1;
        if let Some(seat) = seat.and_then(|seat| state.consumers.seats.get_mut(seat as usize)) {
            seat.unacknowledged += 1;
        }
        // The queue must know of the lane, to drop its list in the end.
        state.backlog.lane(ADOPTED_LANE);
        let entry = Entry { message, sequence: state.backlog.next_sequence, marks };
        state.backlog.next_sequence += 1;
        if marks.has(STORED) {
            work.changes.store(entry.list(queue.id), [entry.clone()]);
        }
        entry
    }

    #[inline]
    fn with_storage(&self, message: &Message, marks: Marks) -> Marks {
        let stored = self.stores_all || (self.stores_persistent && must_keep(message, marks));
        Marks { flags: marks.flags | (u16::from(stored) * STORED), ..marks }
    }

    #[inline]
    fn priority_of(&self, message: &Message) -> u8 {
        if self.max_priority == 0 {
            return 0;
        }
        let priority = message.properties().iter().find_map(|property| match property {
            Property::Priority(priority) => Some(priority),
            _ => None,
        });
        priority.unwrap_or_default().min(self.max_priority)
    }

    /// What a consumer can take at once does not count against the limits.
    fn has_room_for(&mut self, message: &Message) -> bool {
        let fits = |locked: &Locked<'_, '_, '_>| {
            let load = locked.state.backlog.load();
            !locked.exceeds_limits(load.count + 1, load.body_bytes + message.body().len() as u64)
        };
        fits(&self.locked) || {
            self.locked.dispatch();
            fits(&self.locked)
        }
    }

    fn refuse(&mut self, entry: Entry) {
        self.locked.work.node().counters.add(Counter::Refused, 1);
        if self.locked.state.rules.overflow == Overflow::RejectPublishDlx {
            self.locked.bury(entry, Reason::MaxLen);
        }
    }

    /// Tells whether messages pile up here.
    pub(crate) fn finish(mut self) -> bool {
        self.locked.state.traffic.published += self.locked.state.backlog.next_sequence - self.first_sequence;
        self.locked.advance();
        self.locked.state.is_backlogged()
    }
}

#[inline]
fn must_keep(message: &Message, marks: Marks) -> bool {
    message.is_persistent() && marks.qos() > Qos::AtMostOnce
}
