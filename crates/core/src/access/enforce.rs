//! Carries a change of users and limits through to connections, subscriptions and bindings.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::directory::Concerned;
use super::refit;
use crate::Timestamp;
use crate::definition::{Binding, QueueKind};
use crate::vhost::{Edit, Vhost, Work};

/// Each client looks at its own rights in its next turn.
pub(super) fn enforce(vhost: &Arc<Vhost>, concerned: &Concerned, now: Timestamp) {
    let directory = &vhost.node.directory;
    let rate = directory.vhost_limits(&vhost.name).max_publish_rate;
    vhost.publish_rate.store(rate.map_or(0, u32::from), Ordering::Relaxed);
    if concerned.changed.is_empty() {
        return;
    }
    for client in vhost.clients.lock().values() {
        if client.login.as_ref().is_some_and(|login| concerned.changed.contains(login)) {
            client.wake();
        }
    }
    Work::run(vhost, now, |work| {
        work.edit(|topology, work| {
            let queues = topology.queues.iter().map(|(_, bound)| &bound.queue);
            let orphans = queues.filter(|queue| {
                matches!(&queue.kind, QueueKind::Subscription { keeper: Some(keeper) } if concerned.removed.contains(keeper))
            });
            for queue in orphans.cloned().collect::<Vec<_>>() {
                topology.remove(Edit::DeleteQueue(&queue), work);
            }
            let is_concerned = |binding: &&Arc<Binding>| {
                !binding.by_token && binding.author.as_ref().is_some_and(|author| concerned.changed.contains(&author.user))
            };
            let bindings = topology.exchanges.iter().flat_map(|(_, exchange)| &exchange.outbound);
            let bindings = bindings.filter(is_concerned).cloned().collect();
            refit(topology, bindings, |author| directory.user(&author.user), work);
        });
    });
}
