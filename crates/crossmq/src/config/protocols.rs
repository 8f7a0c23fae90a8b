//! How each adapter's settings are written in its section. A field that is missing here fails the build.

use std::num::NonZeroU16;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer};

use super::section::OwnKeys;
use super::value::{bytes, number, seconds_or_none, word};

#[derive(Deserialize)]
#[serde(remote = "crossmq_amqp::Settings", default = "crossmq_amqp::Settings::default", deny_unknown_fields)]
struct Amqp {
    #[serde(deserialize_with = "heartbeat")]
    heartbeat: u16,
    #[serde(deserialize_with = "frame_max")]
    frame_max: u32,
    #[serde(deserialize_with = "channel_max")]
    channel_max: u16,
    product: String,
    #[serde(deserialize_with = "version")]
    version: String,
}

#[derive(Deserialize)]
#[serde(remote = "crossmq_mqtt::Settings", default = "crossmq_mqtt::Settings::default", deny_unknown_fields)]
struct Mqtt {
    #[serde(rename = "max_session_expiry", alias = "max_session_expiry_seconds")]
    #[serde(deserialize_with = "seconds_or_none")]
    max_session_expiry_seconds: Option<u32>,
    #[serde(rename = "max_keep_alive", alias = "max_keep_alive_seconds")]
    #[serde(deserialize_with = "seconds_or_none")]
    max_keep_alive_seconds: Option<NonZeroU16>,
    #[serde(deserialize_with = "number")]
    receive_maximum: NonZeroU16,
    #[serde(deserialize_with = "number")]
    send_maximum: NonZeroU16,
    #[serde(deserialize_with = "number")]
    topic_alias_maximum: u16,
}

#[derive(Deserialize)]
#[serde(
    remote = "crossmq_stomp::Settings",
    default = "crossmq_stomp::Settings::default",
    deny_unknown_fields
)]
struct Stomp {
    default_vhost: String,
    #[serde(deserialize_with = "number")]
    max_headers: usize,
    #[serde(deserialize_with = "number")]
    default_prefetch: u32,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    /// A definitions file to import at every start, unless it is empty.
    pub load_definitions: PathBuf,
}

macro_rules! written_as {
    ($($settings:ty => $form:ident,)*) => {$(
        impl OwnKeys for $settings {
            fn read<'de, D: Deserializer<'de>>(keys: D) -> Result<Self, D::Error> {
                $form::deserialize(keys)
            }
        }
    )*};
}

written_as! {
    crossmq_amqp::Settings => Amqp,
    crossmq_mqtt::Settings => Mqtt,
    crossmq_stomp::Settings => Stomp,
    Http => Http,
}

/// AMQP writes "none" as zero.
fn heartbeat<'de, D: Deserializer<'de>>(value: D) -> Result<u16, D::Error> {
    seconds_or_none(value).map(Option::unwrap_or_default)
}

fn frame_max<'de, D: Deserializer<'de>>(value: D) -> Result<u32, D::Error> {
    word(value, r#"a size of at least "4KiB" and below "4GiB""#, |word| {
        bytes(word).filter(|&size| size >= crossmq_amqp::Settings::LEAST_FRAME_MAX)
    })
}

fn channel_max<'de, D: Deserializer<'de>>(value: D) -> Result<u16, D::Error> {
    number(value).map(NonZeroU16::get)
}

fn version<'de, D: Deserializer<'de>>(value: D) -> Result<String, D::Error> {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    word(value, r#"three integers, such as "4.2.0""#, |word| {
        (word.split('.').count() == 3 && word.split('.').all(is_number)).then(|| word.into())
    })
}
