//! What an operator can set for AMQP.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::wire::frame::LEAST_FRAME_MAX;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The heartbeat timeout that clients are offered, in seconds; zero for none. Their answer decides.
    pub heartbeat: u16,
    /// The largest frame, in bytes.
    #[serde(deserialize_with = "frame_max")]
    pub frame_max: u32,
    /// The highest channel number.
    #[serde(deserialize_with = "channel_max")]
    pub channel_max: u16,
    pub product: String,
    /// Clients pick features by it, so it is that of the RabbitMQ whose protocol we speak.
    #[serde(deserialize_with = "version")]
    pub version: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            heartbeat: 60,
            frame_max: 128 << 10,
            channel_max: 2047,
            product: "CrossMQ".into(),
            version: "4.2.0".into(),
        }
    }
}

fn frame_max<'de, D: Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
    checked(input, |size| *size >= LEAST_FRAME_MAX, "frame_max must be at least 4096")
}

fn channel_max<'de, D: Deserializer<'de>>(input: D) -> Result<u16, D::Error> {
    checked(input, |count| *count > 0, "channel_max must be at least 1")
}

fn version<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_valid = |version: &String| version.split('.').count() == 3 && version.split('.').all(is_number);
    checked(input, is_valid, "version must be three integers, such as 4.2.0")
}

fn checked<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    input: D,
    is_valid: impl FnOnce(&T) -> bool,
    rule: &str,
) -> Result<T, D::Error> {
    Some(T::deserialize(input)?).filter(is_valid).ok_or_else(|| D::Error::custom(rule))
}
