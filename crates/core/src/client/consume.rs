//! Starts and cancels consumers.

use std::sync::Arc;
use std::time::Duration;

use super::{ChannelId, Client, QueueHandle};
use crate::queue::rules::Arguments;
use crate::queue::{Consumer, Queue, Settlement};
use crate::vhost::Work;
use crate::{AckMode, Error, Table};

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

/// Where deliveries come from: a consumer, or one `get`. It lasts until the last of them is settled.
pub(super) struct Source {
    pub(super) queue: Arc<Queue>,
    pub(super) channel: u32,
    /// Its place in the queue, while it consumes.
    pub(super) seat: Option<u32>,
    /// Its place among the consumers of its channel, likewise.
    place: u32,
    /// Whether its deliveries take from the channel's prefetch.
    pub(super) uses_window: bool,
    pub(super) ack: AckMode,
    pub(super) timeout: Option<Duration>,
    /// Deliveries whose settlement the queue has not heard of.
    pub(super) unsettled: u32,
    pub(super) settlement: Settlement,
}

impl Client {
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
        let consumers = &mut self.channels[channel.0 as usize].consumers;
        source.place = consumers.len() as u32;
        let id = self.sources.insert(source) as u32;
        consumers.push(id);
        Ok(ConsumerId(id))
    }

    /// What it was not yet given goes back to the queue. What it was given can still be settled.
    pub fn cancel(&mut self, consumer: ConsumerId) {
        self.flush();
        let Some(&Source { channel, seat: Some(_), place, .. }) = self.sources.get(consumer.0 as usize)
        else {
            return;
        };
        let consumers = &mut self.channels[channel as usize].consumers;
        consumers.swap_remove(place as usize);
        if let Some(moved) = consumers.get(place as usize) {
            self.sources[*moved as usize].place = place;
        }
        self.leave_queue(consumer.0);
    }

    /// The source's gathered settlements reach the queue under the same lock, so all that comes back does so at once.
    pub(super) fn leave_queue(&mut self, id: u32) {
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

    pub(super) fn source(&self, channel: ChannelId, queue: &QueueHandle, ack: AckMode) -> Source {
        let default = self.settings().consumer_timeout.filter(|_| !queue.0.is_subscription());
        Source {
            queue: queue.0.clone(),
            channel: channel.0,
            seat: None,
            place: 0,
            uses_window: false,
            ack,
            timeout: queue.0.rules().consumer_timeout.or(default),
            unsettled: 0,
            settlement: Settlement::default(),
        }
    }
}

impl Source {
    pub(super) fn resume(&self, work: &mut Work<'_>) {
        if let Some(seat) = self.seat {
            self.queue.lock(work).resume(seat);
        }
    }

    pub(super) fn take_settlement(&mut self) -> Settlement {
        self.unsettled -= self.settlement.count;
        std::mem::take(&mut self.settlement)
    }
}
