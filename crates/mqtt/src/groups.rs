//! Shared subscriptions. Each is one queue, which lasts while any session, online or not, is a member.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crossmq_core::{Client, Error, QueueHandle, QueueOptions, SubscriptionOptions, Timestamp};
use foldhash::HashMap;
use parking_lot::Mutex;

/// A group's queue is named this, its share name and its filter.
pub(crate) const GROUP_PREFIX: &str = "amq.mqtt.share.";

const CHECK_EVERY_MS: u64 = 10_000;

/// A vhost and the name of a group's queue.
type GroupId = (Arc<str>, String);

/// By name, the queue of each member's session and how often it has joined.
type Members = HashMap<Arc<str>, (QueueHandle, usize)>;

#[derive(Default)]
pub(crate) struct Groups {
    /// The lock is held while a queue is made or deleted, so that the last member's leaving cannot take the
    /// queue from under a new one.
    members: Mutex<HashMap<GroupId, Members>>,
    checked_at: AtomicU64,
}

impl Groups {
    /// A member that outlasts its connection makes the group durable.
    pub(crate) fn join(
        &self,
        client: &mut Client,
        name: &str,
        session: &QueueHandle,
        durable: bool,
    ) -> Result<QueueHandle, Error> {
        let mut groups = self.members.lock();
        let options =
            SubscriptionOptions { queue: QueueOptions { durable, ..QueueOptions::default() }, shared: true };
        let (queue, _) = client.open_subscription(name, options)?;
        count(groups.entry((client.vhost().clone(), name.to_owned())).or_default(), session);
        Ok(queue)
    }

    pub(crate) fn leave(&self, client: &mut Client, name: &str, session: &QueueHandle) -> Result<(), Error> {
        self.shrink(client, name, |_, members| match members.get_mut(session.name()) {
            Some((queue, _)) if queue != session => {}
            Some((_, count @ 2..)) => *count -= 1,
            _ => drop(members.remove(session.name())),
        })
    }

    /// Ends a group none of whose sessions exists. One whose queue or vhost was deleted has never left.
    pub(crate) fn end_if_deserted(&self, housekeeper: &mut Client, name: &str) -> Result<(), Error> {
        self.shrink(housekeeper, name, |client, members| {
            let exists = |(queue, _): &(QueueHandle, usize)| {
                client.find_subscription(queue.name()).is_ok_and(|found| found.as_ref() == Some(queue))
            };
            if !members.values().next().is_some_and(exists) {
                members.retain(|_, member| exists(member));
            }
        })
    }

    fn shrink(
        &self,
        client: &mut Client,
        name: &str,
        change: impl FnOnce(&Client, &mut Members),
    ) -> Result<(), Error> {
        let (mut groups, id) = (self.members.lock(), (client.vhost().clone(), name.to_owned()));
        if let Some(members) = groups.get_mut(&id) {
            change(client, members);
            if !members.is_empty() {
                return Ok(());
            }
        }
        groups.remove(&id);
        client
            .find_subscription(name)?
            .map_or(Ok(()), |queue| client.delete_queue(&queue, false, false).map(drop))
    }

    /// Counts a member that was recovered from storage.
    pub(crate) fn recall(&self, vhost: Arc<str>, name: String, session: &QueueHandle) {
        count(self.members.lock().entry((vhost, name)).or_default(), session);
    }

    /// Every group now and then, and otherwise none. Those whose vhost has gone are forgotten.
    pub(crate) fn due_for_check(&self, now: Timestamp, has_vhost: impl Fn(&str) -> bool) -> Vec<GroupId> {
        if now.0.abs_diff(self.checked_at.load(Ordering::Relaxed)) < CHECK_EVERY_MS {
            return Vec::new();
        }
        self.checked_at.store(now.0, Ordering::Relaxed);
        let mut groups = self.members.lock();
        groups.retain(|(vhost, _), _| has_vhost(vhost));
        groups.keys().cloned().collect()
    }
}

/// A session replaces a deleted one of the same name.
fn count(members: &mut Members, session: &QueueHandle) {
    match members.get_mut(session.name()) {
        Some((queue, count)) if queue == session => *count += 1,
        _ => drop(members.insert(session.name().clone(), (session.clone(), 1))),
    }
}
