//! A connection's subscriptions. Each has a channel of the core to itself, and so its own delivery tags.

use std::collections::BTreeSet;
use std::sync::Arc;

use crossmq_core::{ChannelId, Client, ConsumerId, DeliveryTag, QueueHandle};
use foldhash::HashMap;
use nom::character::complete::{u32, u64};

use super::deliver::Heading;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ack {
    Auto,
    /// `client`.
    Cumulative,
    /// `client-individual`.
    Individual,
}

/// What becomes of a subscription's queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tenure {
    /// The client subscribed to the queue itself, which is not the subscription's to delete.
    Borrowed,
    /// It goes with the subscription.
    Transient,
    /// It stays until an UNSUBSCRIBE asks for its end.
    Lasting,
}

pub(super) struct Subscription {
    /// The `id` header, or in its absence the destination.
    pub(super) id: Arc<[u8]>,
    pub(super) destination: Box<[u8]>,
    pub(super) channel: ChannelId,
    /// `None` after UNSUBSCRIBE, while messages that were delivered can still be acknowledged.
    pub(super) consumer: Option<ConsumerId>,
    pub(super) queue: QueueHandle,
    pub(super) tenure: Tenure,
    pub(super) ack: Ack,
    pub(super) heading: Heading,
    /// A message id is this and the delivery tag. It starts with the channel's number.
    pub(super) id_prefix: Box<str>,
}

/// What an UNSUBSCRIBE may name in place of an id.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    Destination(Box<[u8]>),
    Queue(Arc<str>),
}

impl Subscription {
    fn targets(&self) -> [(Target, u32); 2] {
        [Target::Destination(self.destination.clone()), Target::Queue(self.queue.name().clone())]
            .map(|target| (target, self.channel.0))
    }
}

#[derive(Default)]
pub(super) struct Subscriptions {
    by_channel: Vec<Option<Subscription>>,
    by_id: HashMap<Arc<[u8]>, ChannelId>,
    /// By `/temp-queue/X`.
    temp_queues: HashMap<Box<[u8]>, ChannelId>,
    /// With the number of each channel. Few clients need it, so it is made at its first use.
    by_target: Option<BTreeSet<(Target, u32)>>,
    /// How many are left only for their unacknowledged messages.
    ended: usize,
}

impl Subscriptions {
    pub(super) fn insert(&mut self, subscription: Subscription) {
        let (channel, index) = (subscription.channel, subscription.channel.0 as usize);
        self.by_id.insert(subscription.id.clone(), channel);
        if subscription.destination.starts_with(b"/temp-queue/") {
            self.temp_queues.insert(subscription.destination.clone(), channel);
        }
        if let Some(index) = &mut self.by_target {
            index.extend(subscription.targets());
        }
        if self.by_channel.is_empty() {
            self.by_channel.reserve_exact(1);
        }
        self.by_channel.resize_with(self.by_channel.len().max(index + 1), || None);
        self.by_channel[index] = Some(subscription);
    }

    pub(super) fn len(&self) -> usize {
        self.by_id.len() + self.ended
    }

    #[inline]
    pub(super) fn get(&self, channel: ChannelId) -> Option<&Subscription> {
        self.by_channel.get(channel.0 as usize)?.as_ref()
    }

    pub(super) fn named(&self, id: &[u8]) -> Option<&Subscription> {
        self.get(*self.by_id.get(id)?)
    }

    #[inline]
    pub(super) fn temp_queue(&self, destination: &[u8]) -> Option<&Subscription> {
        self.get(*self.temp_queues.get(destination)?)
    }

    /// The channels of the active subscriptions to it.
    pub(super) fn to(&mut self, target: Target) -> Vec<ChannelId> {
        let index =
            self.by_target.take().unwrap_or_else(|| self.active().flat_map(Subscription::targets).collect());
        let found = self.by_target.insert(index).range((target.clone(), 0)..=(target, u32::MAX));
        found.map(|&(_, channel)| ChannelId(channel)).collect()
    }

    fn active(&self) -> impl Iterator<Item = &Subscription> {
        self.by_channel.iter().flatten().filter(|subscription| subscription.consumer.is_some())
    }

    pub(super) fn id_of(&self, consumer: ConsumerId) -> &[u8] {
        self.active()
            .find(|subscription| subscription.consumer == Some(consumer))
            .map_or(&[], |found| &found.id)
    }

    /// Reads a message id. One that an earlier subscription on the same channel gave out is unknown.
    #[inline]
    pub(super) fn delivery(&self, message_id: &[u8]) -> Option<(&Subscription, DeliveryTag)> {
        let subscription = self.get(ChannelId(u32::<_, ()>(message_id).ok()?.1))?;
        let (rest, tag) = u64::<_, ()>(message_id.strip_prefix(subscription.id_prefix.as_bytes())?).ok()?;
        rest.is_empty().then_some((subscription, DeliveryTag(tag)))
    }

    /// Stops the deliveries, and frees the id for another subscription.
    pub(super) fn end(&mut self, channel: ChannelId, client: &mut Client) -> Option<(QueueHandle, Tenure)> {
        let subscription = self.by_channel.get_mut(channel.0 as usize)?.as_mut()?;
        client.cancel(subscription.consumer.take()?);
        if let Some(index) = &mut self.by_target {
            subscription.targets().iter().for_each(|target| _ = index.remove(target));
        }
        // A successor may have taken either name over.
        if self.by_id.get(&subscription.id) == Some(&channel) {
            self.by_id.remove(&subscription.id);
        }
        if self.temp_queues.get(&subscription.destination) == Some(&channel) {
            self.temp_queues.remove(&subscription.destination);
        }
        let left = (subscription.queue.clone(), subscription.tenure);
        self.ended += 1;
        self.close_if_settled(channel, client);
        Some(left)
    }

    #[inline]
    pub(super) fn close_if_settled(&mut self, channel: ChannelId, client: &mut Client) {
        let has_ended = self.ended > 0 && self.get(channel).is_some_and(|found| found.consumer.is_none());
        if has_ended && !client.has_unsettled(channel) {
            self.ended -= 1;
            self.by_channel[channel.0 as usize] = None;
            client.close_channel(channel);
        }
    }

    pub(super) fn close_all(&mut self, client: &mut Client) {
        for subscription in std::mem::take(self).by_channel.into_iter().flatten() {
            client.close_channel(subscription.channel);
        }
    }
}
