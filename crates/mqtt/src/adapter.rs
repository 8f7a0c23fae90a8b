//! What all MQTT connections share.

use std::sync::Arc;
use std::task::Waker;

use crossmq_core::session::{Adapter, Peer};
use crossmq_core::{Broker, Timestamp};

use crate::codec::{MAX_FIELD_BYTES, MAX_PACKET_BYTES};
use crate::groups::Groups;
use crate::leases::Leases;
use crate::{Connection, Settings};

#[derive(Clone)]
pub struct Mqtt(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) broker: Broker,
    pub(crate) settings: Settings,
    /// Enough for the largest message that the core takes.
    pub(crate) max_packet_bytes: usize,
    pub(crate) leases: Arc<Leases>,
    pub(crate) groups: Groups,
}

impl Mqtt {
    /// Takes up the sessions that the broker has recovered.
    pub fn new(broker: Broker, settings: Settings, now: Timestamp) -> Self {
        let limits = &broker.settings().limits;
        let largest =
            limits.message_bytes.saturating_add(limits.header_bytes).saturating_add(MAX_FIELD_BYTES + 16);
        let max_packet_bytes = largest.min(MAX_PACKET_BYTES as usize);
        let shared =
            Shared { broker, settings, max_packet_bytes, leases: Arc::default(), groups: Groups::default() };
        shared.recover(now);
        Self(Arc::new(shared))
    }

    /// Publishes the delayed wills and ends the sessions that are due. Call it several times a second.
    pub fn tick(&self, now: Timestamp) {
        self.0.tick(now);
    }
}

impl Adapter for Mqtt {
    type Session = Connection;

    fn accept(&self, peer: Peer, waker: Waker, now: Timestamp) -> Connection {
        Connection::new(self.0.clone(), peer, waker, now)
    }
}
