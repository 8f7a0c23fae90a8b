//! How waiting messages leave a queue: to consumers, by expiry, or over a limit.

use super::backlog::is_droppable;
use super::consumers::OUTBOX_BYTES;
use super::dead_letter::Reason;
use super::paging::read_ahead_bytes;
use super::rules::{Overflow, Rules};
use super::{Locked, State};
use crate::storage::Entry;
use crate::vhost::Chore;
use crate::{Counter, Timestamp};

/// An entry with a memo is half-way through a delivery, which must be completed.
#[inline]
pub(super) fn expires_at(entry: &Entry, rules: &Rules) -> Timestamp {
    let own = entry.message.expires_at();
    match rules.message_ttl {
        _ if entry.marks.memo != 0 => Timestamp::NEVER,
        Some(ttl) => own.min(entry.message.published_at() + ttl),
        None => own,
    }
}

impl Locked<'_, '_, '_> {
    /// Does all that is due. Every change of a queue ends with this.
    pub(super) fn advance(&mut self) {
        if self.state.deleted {
            return;
        }
        self.dispatch();
        let mut wake_at = self.state.abandoned_at(self.queue);
        if wake_at <= self.work.now {
            self.work.chores.push((self.queue.clone(), Chore::DeleteIfAbandoned));
            wake_at = Timestamp::NEVER;
        }
        if self.state.backlog.load().count > 0 {
            self.enforce_limits();
            wake_at = wake_at.min(self.expire()).min(self.page());
        }
        self.state.backlog.lanes.iter_mut().for_each(|lane| lane.shrink());
        self.state.timer.set(wake_at, self.queue.id, self.queue, self.work);
    }

    /// Deals waiting entries to the consumers in turn. One that expires at this very moment still goes out,
    /// so a time to live of zero means "now or never".
    pub(super) fn dispatch(&mut self) {
        let now = self.work.now;
        loop {
            let State { backlog, consumers, rules, unacknowledged, .. } = &mut *self.state;
            let Some((lane, until)) = backlog.next_lane() else { return };
            let Some(head) = lane.head() else { return };
            if expires_at(head, rules) < now {
                lane.pop().into_iter().for_each(|entry| self.bury(entry, Reason::Expired));
                continue;
            }
            let Some((seat, rivals)) = consumers.current() else { return };
            let before = seat.unacknowledged;
            // A consumer without rivals keeps its turn.
            let most = if rivals > 1 { 1 } else { usize::MAX };
            let outbox_bytes = match lane.is_paged() {
                true => read_ahead_bytes(self.work.node().pressure().memory),
                false => OUTBOX_BYTES,
            };
            let has_room = seat.take(lane, most, outbox_bytes, |entry| {
                entry.sequence <= until && expires_at(entry, rules) >= now
            });
            *unacknowledged += u64::from(seat.unacknowledged - before);
            consumers.pass(has_room);
        }
    }

    /// Removes expired heads, and gives the time at which the next one expires.
    pub(super) fn expire(&mut self) -> Timestamp {
        let mut next = Timestamp::NEVER;
        for index in 0..self.state.backlog.lanes.len() {
            while let Some(at) =
                self.state.backlog.lanes[index].head().map(|head| expires_at(head, &self.state.rules))
            {
                if at > self.work.now {
                    next = next.min(at);
                    break;
                }
                self.state.backlog.lanes[index]
                    .pop()
                    .into_iter()
                    .for_each(|entry| self.bury(entry, Reason::Expired));
            }
        }
        next
    }

    pub(super) fn exceeds_limits(&self, count: u64, body_bytes: u64) -> bool {
        let rules = &self.state.rules;
        rules.max_length.is_some_and(|most| count > most)
            || rules.max_bytes.is_some_and(|most| body_bytes > most)
    }

    /// Whether it is over a limit or a quota still, for want of a head in memory.
    pub(super) fn must_drop(&self) -> bool {
        let load = self.state.backlog.load();
        self.exceeds_limits(load.count, load.body_bytes)
            || self.queue.is_subscription() && (self.exceeds_transient_quota() || self.exceeds_quota())
    }

    fn exceeds_transient_quota(&self) -> bool {
        self.state.backlog.droppable_load().weight() > self.work.node().settings.transient_quota_bytes
    }

    fn exceeds_quota(&self) -> bool {
        let quota = self.work.node().settings.subscription_quota_bytes;
        quota.is_some_and(|quota| self.state.backlog.load().weight() > quota)
    }

    /// A head that is on disk is dropped once it has been read.
    pub(super) fn enforce_limits(&mut self) {
        while self.state.rules.overflow == Overflow::DropHead
            && let load = self.state.backlog.load()
            && self.exceeds_limits(load.count, load.body_bytes)
            && let Some(entry) = self.pop()
        {
            self.bury(entry, Reason::MaxLen);
        }
        if self.queue.is_subscription() {
            self.enforce_quotas();
        }
    }

    fn enforce_quotas(&mut self) {
        let node = self.work.node();
        let mut dropped = 0;
        while self.exceeds_transient_quota()
            && let Some(lane) =
                self.state.backlog.lanes.iter_mut().rfind(|lane| is_droppable(lane) && lane.load.count > 0)
            && let Some(entry) = lane.pop()
        {
            entry.forget(self.queue.id, &mut self.work.changes);
            dropped += 1;
        }
        while self.exceeds_quota()
            && let Some(entry) = self.pop()
        {
            entry.forget(self.queue.id, &mut self.work.changes);
            dropped += 1;
        }
        if dropped > 0 {
            let total = node.counters.add(Counter::Dropped, dropped);
            if node.may_log_drop(self.work.now) {
                tracing::warn!(subscription = ?self.queue.name, total, "dropping the oldest messages: over the quota");
            }
        }
    }

    /// The next entry, unless it is on disk.
    pub(super) fn pop(&mut self) -> Option<Entry> {
        self.state.backlog.next_lane()?.0.pop()
    }
}
