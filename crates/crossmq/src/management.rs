//! Gives the management API what it needs of the adapters, the store and the machine.

use std::sync::Arc;
use std::task::{Poll, Waker};

use crossmq_admin::{Host, Naming, Resources, Session, Sessions, StorageFigures};
use crossmq_core::inspect::QueueView;
use crossmq_core::{Error, Timestamp};
use crossmq_mqtt::{Mqtt, SessionState};
use crossmq_stomp::Stomp;
use crossmq_store::{Stats, Store};

use crate::monitor::Gauge;

pub(crate) fn node_name() -> String {
    format!("crossmq@{}", sysinfo::System::host_name().as_deref().unwrap_or("localhost"))
}

pub(crate) struct Machine {
    pub(crate) store: Arc<Store>,
    pub(crate) gauge: Gauge,
}

impl Host for Machine {
    fn is_healthy(&self) -> bool {
        self.store.stats().failure.is_none()
    }

    fn resources(&self) -> Option<Resources> {
        self.gauge.read().ok()
    }

    fn storage(&self) -> StorageFigures {
        let Stats { disk_bytes, syncs, sync_time, sync_buckets, shortage, .. } = self.store.stats();
        StorageFigures { disk_bytes, is_full: shortage.is_some(), syncs, sync_time, sync_buckets }
    }
}

/// An adapter as the API sees it.
pub(crate) struct Seen<A>(pub(crate) A);

impl Sessions for Seen<Mqtt> {
    fn list(&self, vhost: &str) -> Vec<(Arc<str>, Option<QueueView>)> {
        self.0.sessions(vhost)
    }

    fn get(&self, vhost: &str, client_id: &str) -> Option<Session> {
        let SessionState { user, online, queue, expiry_seconds, subscriptions } =
            self.0.session(vhost, client_id)?;
        Some(Session { user, online, queue, expiry_seconds, subscriptions })
    }

    fn poll_delete(&self, vhost: &str, client_id: &str, waker: &Waker) -> Poll<Result<(), Error>> {
        self.0.end_session(vhost, client_id, waker, Timestamp::now())
    }
}

impl Naming for Seen<Mqtt> {
    fn route(&self, topic: &str) -> Result<(Vec<u8>, Vec<u8>), String> {
        self.0.route(topic)
    }

    fn name(&self, exchange: &[u8], routing_key: &[u8]) -> Option<String> {
        Some(self.0.topic(exchange, routing_key))
    }
}

impl Naming for Seen<Stomp> {
    fn route(&self, destination: &str) -> Result<(Vec<u8>, Vec<u8>), String> {
        self.0.route(destination)
    }

    fn name(&self, exchange: &[u8], routing_key: &[u8]) -> Option<String> {
        self.0.destination(exchange, routing_key)
    }
}
