//! Shared subscriptions. Each is one queue, which lasts while any session, online or not, is a member.

use std::sync::Arc;

use crossmq_core::{Client, Error, QueueHandle, QueueOptions, SubscriptionOptions};
use foldhash::HashMap;
use parking_lot::Mutex;

/// A group's queue is named this, its share name and its filter.
pub(crate) const GROUP_PREFIX: &str = "amq.mqtt.share.";

/// Members by vhost and queue name. The lock is held while a queue is made or deleted, so that the last
/// member's leaving cannot take the queue from under a new one.
#[derive(Default)]
pub(crate) struct Groups(Mutex<HashMap<(Arc<str>, String), usize>>);

impl Groups {
    /// A member that outlasts its connection makes the group durable.
    pub(crate) fn join(&self, client: &mut Client, name: &str, durable: bool) -> Result<QueueHandle, Error> {
        let mut members = self.0.lock();
        let options =
            SubscriptionOptions { queue: QueueOptions { durable, ..QueueOptions::default() }, shared: true };
        let (queue, _) = client.open_subscription(name, options)?;
        *members.entry((client.vhost().clone(), name.to_owned())).or_default() += 1;
        Ok(queue)
    }

    pub(crate) fn leave(&self, client: &mut Client, name: &str) -> Result<(), Error> {
        let mut members = self.0.lock();
        let key = (client.vhost().clone(), name.to_owned());
        if let Some(count @ 2..) = members.get_mut(&key) {
            *count -= 1;
            return Ok(());
        }
        members.remove(&key);
        client
            .find_subscription(name)?
            .map_or(Ok(()), |queue| client.delete_queue(&queue, false, false).map(drop))
    }

    /// Counts a member that was recovered from storage.
    pub(crate) fn recall(&self, vhost: Arc<str>, name: String) {
        *self.0.lock().entry((vhost, name)).or_default() += 1;
    }

    pub(crate) fn has_members(&self, vhost: Arc<str>, name: &str) -> bool {
        self.0.lock().contains_key(&(vhost, name.to_owned()))
    }
}
