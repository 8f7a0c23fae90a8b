//! Views of connections, channels and consumers.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::client::Mailbox;
use crate::queue::Window;
use crate::{AckMode, ChannelDetails, ClientInfo, ConnectionDetails, Error, Protocol, Timestamp, Traffic};

#[derive(Clone)]
pub struct ConnectionView(Arc<Mailbox>);

impl ConnectionView {
    /// The clients through which the broker and its management interface act are no connections.
    pub(crate) fn new(mailbox: &Arc<Mailbox>) -> Option<Self> {
        (mailbox.info.protocol != Protocol::Internal).then(|| Self(mailbox.clone()))
    }

    /// No other connection of this run has it.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    pub fn user(&self) -> &str {
        self.0.login.as_deref().unwrap_or_default()
    }

    pub fn info(&self) -> &ClientInfo {
        &self.0.info
    }

    pub fn peer(&self) -> Option<SocketAddr> {
        self.0.info.peer
    }

    pub fn connected_at(&self) -> Timestamp {
        self.0.profile.connected_at
    }

    pub fn traffic(&self) -> Traffic {
        self.0.profile.traffic.get()
    }

    pub fn details(&self) -> ConnectionDetails {
        self.0.profile.lock().details()
    }

    /// Whether an alarm has paused it.
    pub fn is_blocked(&self) -> bool {
        self.0.profile.lock().blocked
    }

    /// Those that it has published to lately.
    pub fn exchanges(&self) -> Vec<Arc<str>> {
        self.0.profile.lock().exchanges().to_vec()
    }

    pub fn channel_count(&self) -> usize {
        self.0.profile.lock().channels().count()
    }

    pub fn channels(&self) -> Vec<ChannelView> {
        self.0.profile.lock().channels().map(|window| ChannelView::new(window)).collect()
    }

    /// Has its session tell the peer why, and close.
    pub fn close(&self, reason: &str) {
        self.0.dismiss(Error::Disconnected(reason.to_owned()));
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ChannelView {
    pub details: ChannelDetails,
    pub consumers: u32,
    /// What its consumers were dealt and have not settled.
    pub unacknowledged: u32,
    /// Of all its consumers together; zero for none.
    pub shared_prefetch: u32,
}

impl ChannelView {
    pub(crate) fn new(window: &Window) -> Self {
        Self {
            details: *window.details.lock(),
            consumers: window.consumers.load(Ordering::Relaxed),
            unacknowledged: window.used.load(Ordering::Relaxed),
            shared_prefetch: window.limit.load(Ordering::Relaxed),
        }
    }
}

#[derive(Clone)]
pub struct ConsumerView {
    pub connection: ConnectionView,
    pub channel: u16,
    /// `None` unless its adapter named it.
    pub tag: Option<Box<str>>,
    pub ack: AckMode,
    pub prefetch: u32,
    pub priority: i64,
    pub exclusive: bool,
    /// False while it waits behind a single active consumer.
    pub active: bool,
}
