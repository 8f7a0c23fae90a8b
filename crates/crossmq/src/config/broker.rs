//! How the core's settings are written in the `[broker]` section. A field that is missing here fails the build.

use std::time::Duration;

use serde::Deserialize;

use super::value::{duration, duration_or_none, number, size, size_or_none};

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
    #[serde(deserialize_with = "number")]
    header_depth: usize,
    #[serde(deserialize_with = "number")]
    topic_levels: usize,
    #[serde(deserialize_with = "number")]
    subscriptions: usize,
    #[serde(deserialize_with = "number")]
    retained_messages: usize,
    #[serde(deserialize_with = "number")]
    transactions: usize,
    #[serde(deserialize_with = "size")]
    transaction_bytes: usize,
    #[serde(deserialize_with = "duration")]
    login_timeout: Duration,
}
