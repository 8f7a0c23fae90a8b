//! The subscriptions through `$exchange`, `$queue` and `$share`. A plain one is a binding and no more.

use std::hash::BuildHasher;

use crossmq_core::ConsumerId;
use foldhash::HashMap;

use crate::filter::{Naming, Request};

/// Tells the labels of these subscriptions from subscription identifiers, which have 28 bits.
pub(super) const LABEL_BIT: u32 = 1 << 31;

pub(super) struct Subscription {
    pub(super) label: u32,
    pub(super) request: Request,
    pub(super) naming: Option<Naming>,
    pub(super) is_in_group: bool,
    pub(super) consumer: Option<ConsumerId>,
}

#[derive(Default)]
pub(super) struct Subscriptions {
    by_label: HashMap<u32, Subscription>,
    labels: HashMap<Box<str>, u32>,
    consumers: HashMap<ConsumerId, u32>,
}

impl Subscriptions {
    pub(super) fn len(&self) -> usize {
        self.by_label.len()
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = &Request> {
        self.by_label.values().map(|subscription| &subscription.request)
    }

    #[inline]
    pub(super) fn by_label(&self, label: u32) -> Option<&Subscription> {
        self.by_label.get(&label)
    }

    #[inline]
    pub(super) fn by_consumer(&self, consumer: ConsumerId) -> Option<&Subscription> {
        self.by_label(*self.consumers.get(&consumer)?)
    }

    /// The filter's label, or a free one. Labels are scattered, so that a message that still waits under that
    /// of a former subscription is not taken for a new one's.
    pub(super) fn label_for(&self, filter: &str) -> u32 {
        self.labels.get(filter).copied().unwrap_or_else(|| {
            let mut label = self.labels.hasher().hash_one(filter) as u32 | LABEL_BIT;
            while self.by_label.contains_key(&label) {
                label = label.wrapping_add(1) | LABEL_BIT;
            }
            label
        })
    }

    pub(super) fn insert(&mut self, label: u32, request: Request) {
        let (naming, is_in_group) = (Naming::of(&request.filter), request.group().is_some());
        self.labels.insert(request.filter.clone(), label);
        self.by_label.insert(label, Subscription { label, request, naming, is_in_group, consumer: None });
    }

    pub(super) fn set_consumer(&mut self, filter: &str, consumer: ConsumerId) {
        if let Some(subscription) = self.labels.get(filter).and_then(|label| self.by_label.get_mut(label)) {
            subscription.consumer = Some(consumer);
            self.consumers.insert(consumer, subscription.label);
        }
    }

    pub(super) fn remove(&mut self, filter: &str) -> Option<Subscription> {
        let subscription = self.by_label.remove(&self.labels.remove(filter)?)?;
        subscription.consumer.and_then(|consumer| self.consumers.remove(&consumer));
        Some(subscription)
    }
}
