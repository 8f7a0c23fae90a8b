//! Sets and clears retained messages, in memory and on disk, and removes those that have expired.

use std::sync::Arc;

use super::{Vhost, Work};
use crate::definition::Key;
use crate::exchange::Exchange;
use crate::timers::Timed;
use crate::{Message, Timestamp};

/// The broker's own topics describe this run alone.
fn stores_retained(exchange: &Exchange) -> bool {
    exchange.options.durable && !exchange.options.internal
}

impl Work<'_> {
    /// Tells whether that is a change on disk.
    pub(crate) fn retain(&mut self, exchange: &Exchange, message: &Message) -> bool {
        let key = Key::Retained { exchange: exchange.id, routing_key: message.routing_key() };
        let durable = stores_retained(exchange);
        if durable {
            self.hold_journal();
        }
        let mut retained = exchange.retained.lock();
        if message.body().is_empty() {
            retained.clear(message.routing_key());
            if durable {
                self.changes.delete(key);
            }
        } else {
            retained.set(message.clone());
            self.sweep_retained_by(message.expires_at());
            if durable {
                let mut record = Vec::new();
                message.encode(&mut record);
                self.changes.put(key, record);
            }
        }
        durable
    }

    /// Nobody is given an expired message, so a sweep can wait for the next whole second.
    pub(crate) fn sweep_retained_by(&self, expiry: Timestamp) {
        if expiry < Timestamp::NEVER {
            let at = Timestamp(expiry.0.div_ceil(1000).saturating_mul(1000));
            self.vhost.sweep.lock().set(at, self.vhost.id, self.vhost, self);
        }
    }
}

impl Timed for Vhost {
    fn wake(self: Arc<Self>, work: &mut Work<'_>) {
        const MOST_AT_ONCE: usize = 4096;
        self.sweep.lock().clear(self.id, work);
        let (topology, now) = (self.topology(), work.now);
        for (_, exchange) in topology.exchanges.iter() {
            if exchange.retained.lock().next_expiry() <= now {
                // A newer message of the same key must reach the storage after the removal.
                work.hold_journal();
                let mut retained = exchange.retained.lock();
                for message in std::iter::from_fn(|| retained.pop_expired(now)).take(MOST_AT_ONCE) {
                    if stores_retained(exchange) {
                        work.changes.delete(Key::Retained {
                            exchange: exchange.id,
                            routing_key: message.routing_key(),
                        });
                    }
                }
                drop(retained);
                work.commit();
            }
            let next = exchange.retained.lock().next_expiry();
            work.sweep_retained_by(next);
        }
    }
}
