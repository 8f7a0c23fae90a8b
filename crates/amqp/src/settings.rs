//! What an operator can set for AMQP.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The heartbeat timeout that clients are offered, in seconds; zero for none. Their answer decides.
    pub heartbeat: u16,
    /// The largest frame, in bytes.
    pub frame_max: u32,
    /// The highest channel number.
    pub channel_max: u16,
    pub product: String,
    /// Clients pick features by it, so it is that of the RabbitMQ whose protocol we speak.
    pub version: String,
}

impl Settings {
    pub const LEAST_FRAME_MAX: u32 = crate::wire::frame::LEAST_FRAME_MAX;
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
