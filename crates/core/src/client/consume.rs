//! Channels and their consumers.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::deliver::Held;
use super::{Client, QueueHandle, Selection, Verdict};
use crate::numbered::Numbered;
use crate::queue::rules::Arguments;
use crate::queue::{Consumer, Queue, Settlement, Window};
use crate::{AckMode, Error, OnDemand, Table};

/// A group of consumers that share a series of delivery tags and a prefetch. The id is reused after it closes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ChannelId(pub u32);

/// Small and dense, so it can index a vector. It may be reused once the consumer is cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConsumerId(pub u32);

#[derive(Clone, Copy, Debug, Default)]
pub struct ConsumeOptions<'a> {
    pub ack: AckMode,
    /// The most unsettled deliveries of this consumer; zero for no limit.
    pub prefetch: u32,
    pub exclusive: bool,
    /// `x-priority` and `x-consumer-timeout`.
    pub arguments: Table<'a>,
}

#[derive(Default)]
pub(super) struct Channel {
    pub(super) last_tag: u64,
    /// By delivery tag.
    pub(super) held: OnDemand<Numbered<Held>>,
    pub(super) held_bytes: usize,
    pub(super) window: Arc<Window>,
    pub(super) consumers: smallvec::SmallVec<[u32; 4]>,
    /// Whether a consumer was passed over because of `held_bytes`.
    pub(super) stalled: bool,
}

/// Where deliveries come from: a consumer, or one `get`. It lasts until the last of them is settled.
pub(super) struct Source {
    pub(super) queue: Arc<Queue>,
    pub(super) channel: u32,
    /// Its place in the queue, while it consumes.
    pub(super) seat: Option<u32>,
    /// Whether its deliveries take from the channel's prefetch.
    pub(super) uses_window: bool,
    pub(super) ack: AckMode,
    pub(super) timeout: Option<Duration>,
    /// Deliveries whose settlement the queue has not heard of.
    pub(super) unsettled: u32,
    pub(super) settlement: Settlement,
}

impl Client {
    pub fn open_channel(&mut self) -> ChannelId {
        let channel = Channel::default();
        channel.window.details.lock().number = (self.channels.vacant_key() + 1) as u16;
        self.mailbox.profile.lock().channels.push(channel.window.clone());
        ChannelId(self.channels.insert(channel) as u32)
    }

    /// Cancels its consumers and requeues what they had not settled. Roll its transaction back first.
    pub fn close_channel(&mut self, channel: ChannelId) {
        let Some(found) = self.channels.get_mut(channel.0 as usize) else { return };
        // Until the channel is gone no consumer of it may be dealt anything, and what comes back must keep its place.
        let consumers = std::mem::take(&mut found.consumers);
        self.flush();
        self.settle_all_held(channel);
        consumers.into_iter().for_each(|consumer| self.leave_queue(consumer));
        self.flush();
        let window = self.channels.remove(channel.0 as usize).window;
        self.mailbox.profile.lock().channels.retain(|other| !Arc::ptr_eq(other, &window));
    }

    /// The most unsettled deliveries of all the channel's consumers together; zero for no limit.
    pub fn set_channel_prefetch(&mut self, channel: ChannelId, prefetch: u32) {
        self.flush();
        let Some(found) = self.channels.get(channel.0 as usize) else { return };
        found.window.limit.store(prefetch, Ordering::Relaxed);
        self.work_now(|work| found.consumers.iter().for_each(|id| self.sources[*id as usize].resume(work)));
    }

    pub fn set_consumer_prefetch(&mut self, consumer: ConsumerId, prefetch: u32) {
        self.flush();
        if let Some(Source { queue, seat: Some(seat), .. }) = self.sources.get(consumer.0 as usize) {
            self.work_now(|work| queue.lock(work).set_prefetch(*seat, prefetch));
        }
    }

    pub fn consume(
        &mut self,
        channel: ChannelId,
        queue: &QueueHandle,
        options: ConsumeOptions<'_>,
    ) -> Result<ConsumerId, Error> {
        self.flush();
        self.authorize_reading(&queue.0)?;
        let window = self.channel(channel)?.window.clone();
        Error::check_room("consumers", self.sources.len(), self.settings().limits.subscriptions)?;
        let arguments = Arguments(options.arguments);
        if arguments.0.get("x-stream-offset").is_some() {
            return Err(Error::Precondition(
                "invalid arg 'x-stream-offset': streams are not supported".into(),
            ));
        }
        let timeout = arguments.duration("x-consumer-timeout", 1)?;
        let consumer = Consumer {
            mailbox: self.mailbox.clone(),
            id: self.sources.vacant_key() as u32,
            window,
            ack: options.ack,
            prefetch: options.prefetch,
            priority: arguments.integer("x-priority")?.unwrap_or_default(),
            exclusive: options.exclusive,
        };
        let seat = self.work(|work| queue.0.lock(work).consume(consumer))?;
        let mut source = self.source(channel, queue, options.ack);
        (source.seat, source.uses_window, source.timeout) = (Some(seat), true, timeout.or(source.timeout));
        let id = self.sources.insert(source) as u32;
        self.channel(channel)?.consumers.push(id);
        Ok(ConsumerId(id))
    }

    /// What it was not yet given goes back to the queue. What it was given can still be settled.
    pub fn cancel(&mut self, consumer: ConsumerId) {
        self.flush();
        if let Some(source) = self.sources.get(consumer.0 as usize) {
            self.channels[source.channel as usize].consumers.retain(|other| *other != consumer.0);
            self.leave_queue(consumer.0);
        }
    }

    /// The source's gathered settlements reach the queue under the same lock, so all that comes back does so at once.
    fn leave_queue(&mut self, id: u32) {
        let source = &mut self.sources[id as usize];
        let Some(seat) = source.seat.take() else { return };
        let (unsent, settlement) = (self.pending.get().take_collected(id), source.take_settlement());
        let (queue, channel, settled) = (source.queue.clone(), source.channel as usize, settlement.count);
        if source.unsettled == 0 {
            self.sources.remove(id as usize);
        }
        let ((), position) = self.work_now(|work| {
            let credits = queue.lock(work).cancel(seat, unsent, settlement);
            self.channels[channel].release(credits + settled, &self.sources, work);
        });
        self.acceptance.written = self.acceptance.written.max(position);
    }

    pub(super) fn channel(&mut self, channel: ChannelId) -> Result<&mut Channel, Error> {
        self.channels
            .get_mut(channel.0 as usize)
            .ok_or_else(|| Error::Precondition("the channel is closed".into()))
    }

    pub(super) fn source(&self, channel: ChannelId, queue: &QueueHandle, ack: AckMode) -> Source {
        let default = self.settings().consumer_timeout.filter(|_| !queue.0.is_subscription());
        Source {
            queue: queue.0.clone(),
            channel: channel.0,
            seat: None,
            uses_window: false,
            ack,
            timeout: queue.0.rules().consumer_timeout.or(default),
            unsettled: 0,
            settlement: Settlement::default(),
        }
    }

    fn settle_all_held(&mut self, channel: ChannelId) {
        self.unreserve_all(channel);
        // An open channel has no tag that `All` could miss.
        _ = self.settle(channel, Selection::All, Verdict::Requeue);
    }
}

impl Source {
    pub(super) fn resume(&self, work: &mut crate::vhost::Work<'_>) {
        if let Some(seat) = self.seat {
            self.queue.lock(work).resume(seat);
        }
    }

    pub(super) fn take_settlement(&mut self) -> Settlement {
        self.unsettled -= self.settlement.count;
        std::mem::take(&mut self.settlement)
    }
}

impl Channel {
    #[inline]
    pub(super) fn held_mut(&mut self, tag: u64) -> Option<&mut Held> {
        self.held.peek_mut()?.get_mut(tag)
    }

    pub(super) fn end_stall(&mut self, due: &mut std::collections::VecDeque<u32>) {
        if std::mem::take(&mut self.stalled) {
            due.extend(&self.consumers);
        }
    }

    /// Gives credit back to the window, and wakes the consumers that it had held up.
    pub(super) fn release(
        &self,
        credits: u32,
        sources: &slab::Slab<Source>,
        work: &mut crate::vhost::Work<'_>,
    ) {
        if self.window.release(credits) {
            self.consumers.iter().for_each(|id| sources[*id as usize].resume(work));
        }
    }
}
