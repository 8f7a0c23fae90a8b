//! How the core's settings are written in the `[broker]` section. A field that is missing here fails the build.

use std::time::Duration;

use serde::Deserialize;

use super::value::{duration, duration_or_none, size, size_or_none};

#[derive(Deserialize)]
#[serde(remote = "crossmq_core::Settings", default = "crossmq_core::Settings::default", deny_unknown_fields)]
pub(super) struct Settings {
    #[serde(with = "Limits")]
    limits: crossmq_core::Limits,
    topic_exchange: String,
    stamp_publisher: bool,
    #[serde(deserialize_with = "size")]
    queue_memory_bytes: usize,
    #[serde(deserialize_with = "size")]
    unacknowledged_bytes: usize,
    #[serde(deserialize_with = "size")]
    transient_quota_bytes: u64,
    #[serde(deserialize_with = "size_or_none")]
    subscription_quota_bytes: Option<u64>,
    #[serde(deserialize_with = "duration_or_none")]
    consumer_timeout: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(remote = "crossmq_core::Limits", default = "crossmq_core::Limits::default", deny_unknown_fields)]
struct Limits {
    #[serde(deserialize_with = "size")]
    message_bytes: usize,
    #[serde(deserialize_with = "size")]
    header_bytes: usize,
    header_depth: usize,
    topic_levels: usize,
    subscriptions: usize,
    retained_messages: usize,
    transactions: usize,
    #[serde(deserialize_with = "size")]
    transaction_bytes: usize,
    #[serde(deserialize_with = "duration")]
    login_timeout: Duration,
}
