//! How messages enter a queue.

use std::sync::Arc;

use super::backlog::{ADOPTED_LANE, lane_id};
use super::dead_letter::Reason;
use super::entry::{Grant, STORED};
use super::rules::Overflow;
use super::{Locked, Queue};
use crate::storage::{Entry, Marks};
use crate::vhost::Work;
use crate::{Counter, Message, Property, Qos};

pub(crate) enum Admission {
    Kept,
    /// Kept, and on its way to disk.
    Stored,
    /// The queue is full, and set to say so.
    Refused,
}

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
    #[inline]
    pub(crate) fn push(&mut self, message: Message, grant: Grant) -> Admission {
        let marks = grant.marks(&message);
        if self.may_refuse && !self.has_room_for(&message) {
            return self.refuse(Entry { message, sequence: 0, marks });
        }
        let lane = lane_id(self.priority_of(&message), self.has_quota && !must_keep(&message, marks));
        let entry = self.number(message, Marks { lane, ..marks });
        let admission = if entry.marks.has(STORED) { Admission::Stored } else { Admission::Kept };
        self.locked.state.backlog.lane(entry.marks.lane).push(entry);
        admission
    }

    /// Makes an entry that is out with a consumer from the start.
    pub(crate) fn adopt(&mut self, message: Message, marks: Marks, seat: Option<u32>) -> Entry {
        let state = &mut *self.locked.state;
        state.unacknowledged += 1;
        if let Some(seat) = seat.and_then(|seat| state.consumers.seats.get_mut(seat as usize)) {
            seat.unacknowledged += 1;
        }
        state.backlog.lane(ADOPTED_LANE);
        self.number(message, Marks { flags: marks.flags & !STORED, returns: 0, lane: ADOPTED_LANE, ..marks })
    }

    #[inline]
    fn number(&mut self, message: Message, marks: Marks) -> Entry {
        let backlog = &mut self.locked.state.backlog;
        let mut entry = Entry { message, sequence: backlog.next_sequence, marks };
        backlog.next_sequence += 1;
        if self.stores_all || (self.stores_persistent && must_keep(&entry.message, marks)) {
            entry.marks.flags |= STORED;
            self.locked.work.changes.store(entry.list(self.locked.queue.id), &entry);
        }
        entry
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

    fn refuse(&mut self, entry: Entry) -> Admission {
        self.locked.work.node().counters.add(Counter::Refused, 1);
        if self.locked.state.rules.overflow == Overflow::RejectPublishDlx {
            self.locked.bury(entry, Reason::MaxLen);
        }
        Admission::Refused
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
