//! The channel and tag under which each of a connection's consumers gets its messages.

use std::sync::Arc;

use crossmq_core::ConsumerId;

pub(crate) struct Address {
    pub(crate) channel: u16,
    pub(crate) tag: Arc<str>,
}

/// Indexed by [`ConsumerId`].
#[derive(Default)]
pub(crate) struct Consumers(Vec<Option<Address>>);

impl Consumers {
    pub(crate) fn insert(&mut self, consumer: ConsumerId, address: Address) {
        let index = consumer.0 as usize;
        if index >= self.0.len() {
            self.0.resize_with(index + 1, || None);
        }
        self.0[index] = Some(address);
    }

    #[inline]
    pub(crate) fn get(&self, consumer: ConsumerId) -> Option<&Address> {
        self.0.get(consumer.0 as usize)?.as_ref()
    }

    pub(crate) fn remove(&mut self, consumer: ConsumerId) -> Option<Address> {
        self.0.get_mut(consumer.0 as usize)?.take()
    }
}
