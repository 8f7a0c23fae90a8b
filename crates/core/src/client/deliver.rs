//! Hands an adapter what its consumers were dealt, and remembers what awaits an acknowledgement.

use std::task::Poll;

use super::consume::Source;
use super::held::{Held, Holding};
use super::{ChannelId, Client, ConsumerId, Event, Pending, QueueHandle};
use crate::message::Notable;
use crate::queue::entry::{NAMED, REDELIVERED, RETAIN, STORED};
use crate::storage::Entry;
use crate::{AckMode, Draft, Error, MemoryLevel, Message, Property, Qos, Timestamp, Value};

/// While memory is tight, a channel that holds this much gets no more.
const TIGHT_HELD_BYTES: usize = 4 << 20;

/// Counts a channel's deliveries from 1, acknowledged or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeliveryTag(pub u64);

#[derive(Debug)]
pub struct Delivery<'a> {
    pub message: &'a Message,
    pub channel: ChannelId,
    pub consumer: ConsumerId,
    pub tag: DeliveryTag,
    /// Whether it must be settled.
    pub awaits_ack: bool,
    pub redelivered: bool,
    /// The lowest of the message's, the binding's and the consumer's.
    pub qos: Qos,
    /// It was retained and came with a new binding, or its binding keeps the publisher's flag.
    pub retain: bool,
    /// It matched a [named](crate::BindingOptions::named) binding on the message's exchange.
    pub named: bool,
    /// What [`Client::set_memo`] left on an earlier delivery of it, or zero.
    pub memo: u32,
    label: u32,
}

impl<'a> Delivery<'a> {
    /// The labels of the bindings that matched.
    #[inline]
    pub fn labels(&self) -> impl Iterator<Item = u32> + Clone + use<'a> {
        let properties = Some(self.message.properties()).filter(|properties| properties.has(Notable::LABELS));
        let more = properties.unwrap_or_default().iter().filter_map(|property| match property {
            Property::Label(label) => Some(label),
            _ => None,
        });
        (self.label != 0).then_some(self.label).into_iter().chain(more)
    }
}

impl Client {
    /// Stop calling it when the output is full; the rest keeps until a later turn.
    #[inline(always)]
    pub fn next_delivery(&mut self) -> Option<Delivery<'_>> {
        loop {
            let Pending { collected, current, .. } = self.pending.get();
            if let (Some(entry), source) = (collected.next(), *current) {
                return self.hand_out(source, entry);
            }
            self.collect()?;
        }
    }

    /// Moves on to the next source that is due. `None` if there is none.
    fn collect(&mut self) -> Option<()> {
        let pending = self.pending.get();
        pending.due.extend(self.mailbox.collect());
        pending.collected = Vec::new().into_iter();
        pending.current = pending.due.pop_front()?;
        let id = pending.current;
        let Some(source @ &Source { seat: Some(seat), .. }) = self.sources.get(id as usize) else {
            return Some(());
        };
        let usual_limit = self.settings().unacknowledged_bytes;
        let limit = match self.vhost.node.pressure().memory {
            MemoryLevel::Ample => usual_limit,
            _ => usual_limit.min(TIGHT_HELD_BYTES),
        };
        let channel = &mut self.channels[source.channel as usize];
        let held_bytes = channel.holding.peek().map_or(0, Holding::bytes);
        if source.ack != AckMode::Never && held_bytes > limit {
            channel.stalled = true;
            self.awaits_memory |= held_bytes <= usual_limit;
            return Some(());
        }
        match self.work_now(|work| source.queue.lock(work).collect(seat)).0 {
            Some(entries) => {
                self.pending.get().collected = entries.into_iter();
                self.screen();
            }
            None => {
                self.cancel(ConsumerId(id));
                self.pending.get().events.push_back(Event::Cancelled(ConsumerId(id)));
            }
        }
        Some(())
    }

    /// A consumer that acknowledges in large batches settles nothing until it gets more.
    pub(super) fn review_stalls(&mut self) {
        if self.vhost.node.pressure().memory == MemoryLevel::Ample {
            self.channels.iter_mut().for_each(|(_, channel)| channel.end_stall(&mut self.pending.get().due));
        }
        self.awaits_memory = self.channels.iter().any(|(_, channel)| channel.stalled);
    }

    #[inline(always)]
    fn hand_out(&mut self, id: u32, mut entry: Entry) -> Option<Delivery<'_>> {
        let source = self.sources.get_mut(id as usize)?;
        let channel = self.channels.get_mut(source.channel as usize)?;
        channel.last_tag += 1;
        let Pending { changes, in_hand, unreported, .. } = self.pending.get();
        unreported.delivered += 1;
        if entry.marks.returns > 0 {
            entry.message = with_delivery_count(&entry);
        }
        let (marks, qos, awaits_ack) = (entry.marks, source.ack.qos_of(&entry), source.ack.awaits(&entry));
        let message = if awaits_ack {
            if marks.has(STORED) {
                changes.delivered(entry.list(source.queue.id), entry.sequence);
            }
            let timeout_at = source.timeout.map_or(Timestamp::NEVER, |timeout| self.now + timeout);
            self.timeout_at = self.timeout_at.min(timeout_at);
            source.unsettled += 1;
            &channel.holding.get().push(channel.last_tag, entry, id, timeout_at).message
        } else {
            entry.forget(source.queue.id, changes);
            in_hand.insert(entry.message)
        };
        Some(Delivery {
            message,
            channel: ChannelId(source.channel),
            consumer: ConsumerId(id),
            tag: DeliveryTag(channel.last_tag),
            awaits_ack,
            redelivered: marks.has(REDELIVERED),
            qos,
            retain: marks.has(RETAIN),
            named: marks.has(NAMED),
            memo: marks.memo,
            label: marks.label,
        })
    }

    /// One message and the number left behind it. While it is being read from disk this is pending: hold the
    /// input, and ask again in the next turn.
    pub fn get(
        &mut self,
        channel: ChannelId,
        queue: &QueueHandle,
        ack: AckMode,
    ) -> Poll<Result<Option<(Delivery<'_>, u64)>, Error>> {
        self.channel(channel)?;
        self.authorize_queue(crate::Right::Read, &queue.0)?;
        let (waker, will_settle) = (self.mailbox.waker.clone(), ack != AckMode::Never);
        let got = std::task::ready!(self.work(|work| queue.0.lock(work).get(will_settle, &waker)))?;
        let Some((entry, left)) = got else { return Poll::Ready(Ok(None)) };
        let ack = if will_settle { AckMode::Always } else { AckMode::Never };
        let id = self.sources.insert(self.source(channel, queue, ack)) as u32;
        // The next flush removes the source if nothing of it is held.
        self.pending.get().settled.push(id);
        Poll::Ready(Ok(self.hand_out(id, entry).map(|delivery| (delivery, left))))
    }

    /// Leaves a number on an unsettled delivery, which comes back if it is delivered again, after a restart
    /// too if the message is stored. A message with a memo no longer expires. Use it on a queue that has one
    /// consumer. Tells whether it is stored, so that a barrier would have something to wait for.
    #[inline]
    pub fn set_memo(&mut self, channel: ChannelId, tag: DeliveryTag, memo: u32) -> bool {
        let held = self.channels.get_mut(channel.0 as usize).and_then(|channel| channel.held_mut(tag.0));
        let Some(Held { entry, source, .. }) = held else { return false };
        entry.marks.memo = memo;
        let pending = self.pending.get();
        entry.save_marks(self.sources[*source as usize].queue.id, &mut pending.changes);
        pending.defining |= entry.marks.has(STORED);
        entry.marks.has(STORED)
    }

    /// Moves an unsettled delivery, in one atomic step, from its queue into that of `consumer` on the same
    /// channel. It keeps its tag, and if it is requeued it comes back through `consumer`, with this label and memo.
    pub fn adopt(
        &mut self,
        consumer: ConsumerId,
        tag: DeliveryTag,
        label: u32,
        memo: u32,
    ) -> Result<(), Error> {
        self.flush();
        let unknown = || Error::UnknownTag(tag.0);
        let new = self.sources.get(consumer.0 as usize).ok_or_else(unknown)?;
        let held = self.channels[new.channel as usize].held_mut(tag.0).ok_or_else(unknown)?;
        let old = &self.sources[held.source as usize];
        let mut work = crate::vhost::Work::new(&self.vhost, self.now, Default::default());
        held.entry.forget(old.queue.id, &mut work.changes);
        let marks = crate::storage::Marks { label, memo, ..held.entry.marks };
        held.entry = new.queue.intake(true, &mut work).adopt(held.entry.message.clone(), marks, new.seat);
        work.commit();
        old.queue
            .lock(&mut work)
            .settle(old.seat, crate::queue::Settlement { count: 1, ..Default::default() });
        work.finish();
        self.acceptance.defined = self.acceptance.defined.max(work.position);
        let old = std::mem::replace(&mut held.source, consumer.0);
        self.sources[old as usize].unsettled -= 1;
        self.sources[consumer.0 as usize].unsettled += 1;
        self.pending.get().settled.push(old);
        Ok(())
    }

    pub(super) fn find_timeouts(&mut self) {
        self.timeout_at = Timestamp::NEVER;
        for (key, channel) in &self.channels {
            let Some(first) = channel.holding.peek().and_then(Holding::next_to_time_out) else { continue };
            if first.timeout_at > self.now {
                self.timeout_at = self.timeout_at.min(first.timeout_at);
            } else {
                let after = self.sources[first.source as usize].timeout.unwrap_or_default();
                self.pending
                    .get()
                    .events
                    .push_back(Event::TimedOut { channel: ChannelId(key as u32), after });
            }
        }
    }
}

fn with_delivery_count(entry: &Entry) -> Message {
    const HEADER: &str = "x-delivery-count";
    let mut properties = entry.message.properties().without_headers(&[HEADER]);
    properties.push(Property::Header(HEADER.as_bytes(), Value::I64(entry.marks.returns.into())));
    let draft = Draft { properties: properties.as_properties(), ..entry.message.draft() };
    Message::new(&draft, entry.message.published_at())
}
