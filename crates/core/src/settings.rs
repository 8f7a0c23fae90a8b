//! What an operator can set in the core.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub limits: Limits,
    /// The topic exchange on which MQTT topics and STOMP's `/topic/` live. Every vhost gets it.
    pub topic_exchange: String,
    /// Writes the publisher's login and client id into every message, in headers that it cannot forge.
    pub stamp_publisher: bool,
    /// A queue keeps this many bytes of waiting messages in memory and pages the rest to disk. Retained
    /// messages, which are in memory anyway, count only if it has them twice.
    pub queue_memory_bytes: usize,
    /// A channel that holds this many unacknowledged bytes gets no more until it settles some.
    pub unacknowledged_bytes: usize,
    /// A subscription that is further behind loses its oldest QoS 0 and non-persistent messages.
    pub transient_quota_bytes: u64,
    /// A subscription that is further behind loses its oldest messages, whatever they are.
    pub subscription_quota_bytes: Option<u64>,
    /// How long a delivery from a named queue may stay unacknowledged, unless the queue or consumer says.
    pub consumer_timeout: Option<Duration>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            topic_exchange: crate::TOPIC_EXCHANGE.to_owned(),
            stamp_publisher: false,
            queue_memory_bytes: 16 << 20,
            unacknowledged_bytes: 256 << 20,
            transient_quota_bytes: 1 << 30,
            subscription_quota_bytes: None,
            consumer_timeout: Some(Duration::from_secs(30 * 60)),
        }
    }
}

/// Input past a limit is refused. Adapters apply those that protect their parsers.
#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    /// Of a body.
    pub message_bytes: usize,
    /// Of all properties and headers of one message.
    pub header_bytes: usize,
    /// Of tables and arrays within each other.
    pub header_depth: usize,
    /// Of a routing key or a pattern.
    pub topic_levels: usize,
    /// Consumers of one connection, and bindings of one subscription.
    pub subscriptions: usize,
    /// Of one exchange.
    pub retained_messages: usize,
    /// Open at once on one connection.
    pub transactions: usize,
    /// Of the messages in all open transactions of one connection.
    pub transaction_bytes: usize,
    pub login_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 16 << 20,
            header_bytes: 1 << 20,
            header_depth: 32,
            topic_levels: 256,
            subscriptions: 200_000,
            retained_messages: 10_000_000,
            transactions: 2048,
            transaction_bytes: 512 << 20,
            login_timeout: Duration::from_secs(10),
        }
    }
}
