//! The broker in figures: counting what it holds, and publishing its own `$SYS` topics.

use crate::inspect::QueueView;
use crate::vhost::{Publisher, Work};
use crate::{Broker, Draft, Message, Protocol, Qos, QueueCounts, SYSTEM_EXCHANGE, Timestamp};

/// Totals over all vhosts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    connections: [usize; Protocol::ALL.len()],
    pub vhosts: usize,
    pub exchanges: usize,
    pub queues: usize,
    pub counts: QueueCounts,
    /// The bindings of subscription queues.
    pub subscriptions: usize,
    /// Without the broker's own.
    pub retained: usize,
}

impl Census {
    pub fn connections(&self, protocol: Protocol) -> usize {
        self.connections[protocol as usize]
    }
}

impl Broker {
    /// Visits every queue and connection.
    pub fn census(&self) -> Census {
        let (mut census, mut queues) = (Census::default(), Vec::new());
        for vhost in self.all_vhosts() {
            census.vhosts += 1;
            for client in vhost.clients.lock().values() {
                census.connections[client.info.protocol as usize] += 1;
            }
            let topology = vhost.topology();
            for (_, exchange) in topology.exchanges.iter() {
                census.exchanges += 1;
                if *exchange.name != *SYSTEM_EXCHANGE {
                    census.retained += exchange.retained.lock().len();
                }
            }
            for (_, bound) in topology.queues.iter() {
                census.subscriptions += if bound.queue.is_subscription() { bound.bindings.len() } else { 0 };
                queues.push(QueueView(bound.queue.clone()));
            }
        }
        Census { queues: queues.len(), counts: queues.iter().map(QueueView::counts).sum(), ..census }
    }

    /// Publishes and retains each pair of routing key and value whose value is not the retained one already.
    pub fn publish_status(&self, vhost: &str, values: &[(String, String)], now: Timestamp) {
        let Some(vhost) = self.vhost(vhost).map(|view| view.0) else { return };
        let mut changed = Vec::new();
        if let Some(exchange) = vhost.topology().exchange(SYSTEM_EXCHANGE) {
            let retained = exchange.retained.lock();
            for (key, value) in values {
                let (routing_key, body) = (key.as_bytes(), value.as_bytes());
                if retained.get(routing_key).is_none_or(|old| old.body() != body) {
                    let draft = Draft {
                        exchange: SYSTEM_EXCHANGE.as_bytes(),
                        routing_key,
                        body,
                        // Old figures are not to pile up for a subscriber that is offline.
                        qos: Qos::AtMostOnce,
                        retain: true,
                        ..Draft::default()
                    };
                    changed.push(Message::new(&draft, now));
                }
            }
        }
        Work::run(&vhost, now, |work| work.publish(changed, Publisher::Monitoring));
    }
}

impl std::iter::Sum for QueueCounts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            ready: sum.ready + part.ready,
            ready_bytes: sum.ready_bytes + part.ready_bytes,
            unacknowledged: sum.unacknowledged + part.unacknowledged,
            consumers: sum.consumers + part.consumers,
        })
    }
}
