//! What a client asks of a queue: to consume, collect, get, settle and cancel.

use std::task::{Poll, Waker};

use super::dead_letter::Reason;
use super::entry::REDELIVERED;
use super::{Consumer, Locked};
use crate::storage::Entry;
use crate::{Error, OnDemand};

/// What a consumer has decided since it last told its queue.
#[derive(Default)]
pub(crate) struct Settlement {
    /// How many deliveries it settled, in whatever way.
    pub(crate) count: u32,
    pub(crate) returned: OnDemand<Returned>,
}

#[derive(Default)]
pub(crate) struct Returned {
    pub(crate) requeued: Vec<Entry>,
    pub(crate) rejected: Vec<(Entry, Reason)>,
}

impl Settlement {
    pub(crate) fn absorb(&mut self, other: Self) {
        self.count += other.count;
        let (all, Returned { requeued, rejected }) = (self.returned.get(), other.returned.into_inner());
        all.requeued.extend(requeued);
        all.rejected.extend(rejected);
    }
}

impl Locked<'_, '_, '_> {
    fn check_exists(&self) -> Result<(), Error> {
        if self.state.deleted {
            Err(Error::NotFound(self.work.vhost.queue_resource(&self.queue.name)))
        } else {
            Ok(())
        }
    }

    /// Gives the consumer's seat.
    pub(crate) fn consume(&mut self, consumer: Consumer) -> Result<u32, Error> {
        self.check_exists()?;
        let single_active = self.state.rules.single_active_consumer;
        let first = self.state.consumers.seats.iter().next();
        if first.is_some_and(|(_, seat)| seat.consumer.exclusive || consumer.exclusive)
            || (single_active && consumer.exclusive)
        {
            let queue = self.work.vhost.queue_resource(&self.queue.name);
            return Err(Error::AccessRefused(format!("{queue} in exclusive use")));
        }
        self.state.had_consumer = true;
        let seat = self.state.consumers.add(consumer, self.work.node().new_id(), single_active);
        self.advance();
        Ok(seat)
    }

    /// Empties the outbox. `None` once the queue is deleted and nothing is left.
    pub(crate) fn collect(&mut self, seat: u32) -> Option<Vec<Entry>> {
        let deleted = self.state.deleted;
        let found = self.state.consumers.seats.get_mut(seat as usize)?;
        let entries = found.collect();
        if deleted && entries.is_empty() {
            return None;
        } else if deleted {
            found.consumer.mailbox.announce(found.consumer.id, 0);
        }
        self.state.traffic.delivered += entries.len() as u64;
        self.resume(seat);
        Some(entries)
    }

    /// Looks again at a consumer that may have been passed over.
    pub(crate) fn resume(&mut self, seat: u32) {
        self.state.consumers.resume(seat);
        self.advance();
    }

    pub(crate) fn set_prefetch(&mut self, seat: u32, prefetch: u32) {
        if let Some(found) = self.state.consumers.seats.get_mut(seat as usize) {
            found.consumer.prefetch = prefetch;
        }
        self.resume(seat);
    }

    /// Takes back what the consumer collected but did not send, and its outbox, along with its last
    /// settlement. Gives how many of the former held credit.
    pub(crate) fn cancel(&mut self, seat: u32, mut unsent: Vec<Entry>, settlement: Settlement) -> u32 {
        let Some(mut seat) = self.state.consumers.remove(seat) else { return 0 };
        unsent.append(&mut seat.outbox);
        let credits = unsent.iter().filter(|entry| seat.consumer.ack.awaits(entry)).count();
        self.state.unacknowledged -= credits as u64;
        self.state.used_at = self.work.now;
        self.restore(unsent);
        self.settle(None, settlement);
        credits as u32
    }

    /// The next entry and the number left behind it. Pending while that entry is being read from disk.
    pub(crate) fn get(
        &mut self,
        will_settle: bool,
        waker: &Waker,
    ) -> Poll<Result<Option<(Entry, u64)>, Error>> {
        self.check_exists()?;
        self.state.used_at = self.work.now;
        self.expire();
        let entry = self.pop();
        let left = self.state.backlog.load().count;
        let must_wait = entry.is_none() && left > 0;
        if must_wait {
            self.state.paging.get().wait_for_head(waker)?;
        }
        self.state.traffic.delivered += u64::from(entry.is_some());
        self.state.unacknowledged += u64::from(entry.is_some() && will_settle);
        self.advance();
        if must_wait { Poll::Pending } else { Poll::Ready(Ok(entry.map(|entry| (entry, left)))) }
    }

    pub(crate) fn settle(&mut self, seat: Option<u32>, settlement: Settlement) {
        let (count, Returned { mut requeued, rejected }) =
            (settlement.count, settlement.returned.into_inner());
        self.state.unacknowledged -= u64::from(count);
        self.state.traffic.acknowledged += u64::from(count) - (requeued.len() + rejected.len()) as u64;
        if let Some(key) = seat
            && let Some(seat) = self.state.consumers.seats.get_mut(key as usize)
        {
            seat.unacknowledged -= count;
            self.state.consumers.resume(key);
        }
        if self.state.deleted {
            return;
        }
        rejected.into_iter().for_each(|(entry, reason)| self.bury(entry, reason));
        requeued.iter_mut().for_each(|entry| entry.marks.flags |= REDELIVERED);
        if self.state.rules.quorum {
            self.count_returns(&mut requeued);
        }
        if !requeued.is_empty() {
            self.restore(requeued);
            // As in RabbitMQ, what comes back counts against the limits before anybody can take it.
            self.enforce_limits();
        }
        self.advance();
    }

    fn count_returns(&mut self, requeued: &mut Vec<Entry>) {
        for entry in &mut *requeued {
            entry.marks.returns = entry.marks.returns.saturating_add(1);
            entry.save_marks(self.queue.id, &mut self.work.changes);
        }
        let limit = self.state.rules.delivery_limit.unwrap_or(u64::MAX);
        for entry in requeued.extract_if(.., |entry| u64::from(entry.marks.returns) > limit) {
            self.bury(entry, Reason::DeliveryLimit);
        }
    }

    fn restore(&mut self, entries: Vec<Entry>) {
        if !self.state.deleted {
            self.state.backlog.restore(entries);
        }
    }
}
