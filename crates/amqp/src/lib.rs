//! CrossMQ's AMQP 0-9-1 adapter, which speaks the protocol as RabbitMQ does.
//!
//! A [`Session`] takes a client through the handshake and hands its frames to a `Connection`, which
//! passes messages between the core and its channels. `class` answers all other methods.

mod class;
mod connection;
mod exception;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod mapping;
mod session;
mod settings;
#[cfg(test)]
mod testing;
mod wire;

use std::sync::Arc;
use std::task::Waker;

use crossmq_core::session::{Adapter, Peer};
use crossmq_core::{Broker, Timestamp};

pub use self::session::Session;
pub use self::settings::Settings;

pub struct Amqp(Arc<Server>);

/// What all sessions share.
struct Server {
    broker: Broker,
    settings: Settings,
}

impl Amqp {
    pub fn new(broker: Broker, settings: Settings) -> Self {
        Self(Arc::new(Server { broker, settings }))
    }
}

impl Adapter for Amqp {
    type Session = Session;

    fn accept(&self, peer: Peer, waker: Waker, now: Timestamp) -> Session {
        Session::new(self.0.clone(), peer, waker, now)
    }
}
