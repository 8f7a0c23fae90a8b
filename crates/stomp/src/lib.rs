//! CrossMQ's STOMP 1.0, 1.1 and 1.2 adapter. It does no I/O: a [`Session`] takes bytes and gives bytes.

mod codec;
mod connection;
mod destination;
mod error;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod handshake;
mod heartbeat;
mod mapping;
mod oversight;
mod session;
#[cfg(any(test, feature = "fuzzing"))]
mod testing;
#[cfg(test)]
mod tests;
mod unsupported;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Waker;

use crossmq_core::session::{Adapter, Peer};
use crossmq_core::{Broker, DEFAULT_VHOST, Timestamp};

pub use crate::codec::written_frame_len;
pub use crate::session::Session;

/// What an operator can set under `[stomp]`. The other limits are the broker's.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// For a client whose `host` header is missing or names no vhost.
    pub default_vhost: String,
    /// Of one frame.
    pub max_headers: usize,
    /// The most unacknowledged messages of a subscription that asks for no limit of its own; zero for any number.
    pub default_prefetch: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { default_vhost: DEFAULT_VHOST.to_owned(), max_headers: 1000, default_prefetch: 0 }
    }
}

#[derive(Clone)]
pub struct Stomp(Arc<Shared>);

/// What all sessions of the adapter have in common.
struct Shared {
    broker: Broker,
    settings: Settings,
    next_serial: AtomicU64,
}

impl Shared {
    /// A name for a session or a subscription. The count starts from the clock, so a restart repeats none.
    fn unique_name(&self) -> String {
        format!("{:x}", self.next_serial.fetch_add(1, Ordering::Relaxed))
    }
}

impl Stomp {
    pub fn new(broker: Broker, settings: Settings) -> Self {
        Self(Arc::new(Shared { broker, settings, next_serial: AtomicU64::new(Timestamp::now().0 << 10) }))
    }
}

impl Adapter for Stomp {
    type Session = Session;

    fn accept(&self, peer: Peer, waker: Waker, now: Timestamp) -> Session {
        Session::new(self.0.clone(), peer, waker, now)
    }
}
