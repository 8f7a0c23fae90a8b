//! What an operator can set for MQTT.

use std::num::NonZeroU16;

const DEFAULT_WINDOW: NonZeroU16 = NonZeroU16::new(1024).unwrap();

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Ends a session that has been offline for this long, even if its client asked for more.
    pub max_session_expiry_seconds: Option<u32>,
    /// Replaces a longer keep-alive, or none, of an MQTT 5 client. Older versions have no way to be told.
    pub max_keep_alive_seconds: Option<NonZeroU16>,
    /// How many QoS 1 and 2 messages an MQTT 5 client is told that it may have under way.
    pub receive_maximum: NonZeroU16,
    /// How many QoS 1 and 2 messages are under way to one client, unless it asks for fewer.
    pub send_maximum: NonZeroU16,
    /// Of one connection, in each direction.
    pub topic_alias_maximum: u16,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_session_expiry_seconds: None,
            max_keep_alive_seconds: None,
            receive_maximum: DEFAULT_WINDOW,
            send_maximum: DEFAULT_WINDOW,
            topic_alias_maximum: 64,
        }
    }
}

impl Settings {
    pub(crate) fn session_expiry(&self, asked_seconds: u32) -> u32 {
        asked_seconds.min(self.max_session_expiry_seconds.unwrap_or(u32::MAX))
    }
}
