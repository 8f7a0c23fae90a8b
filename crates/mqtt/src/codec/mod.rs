//! The wire format. nom reads what clients send; mqttbytes frames it and writes the rare packets.

mod connect;
mod field;
mod packet;
pub(crate) mod property;
#[cfg(test)]
mod tests;
pub(crate) mod write;

pub(crate) use connect::{Connect, Hello};
pub(crate) use mqttbytes::v5::DisconnectReasonCode as Reason;
pub(crate) use packet::{Ack, Filters, Frame, Options, Packet, Publish, RetainHandling, Subscribe};

/// The largest packet that the protocol can frame.
pub(crate) const MAX_PACKET_BYTES: u32 = 5 + field::MAX_VARINT;

/// The longest string or binary field.
pub(crate) const MAX_FIELD_BYTES: usize = u16::MAX as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    V31,
    V311,
    V5,
}

impl Version {
    /// As RabbitMQ's management API spells it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::V31 => "MQTT 3-1-0",
            Self::V311 => "MQTT 3-1-1",
            Self::V5 => "MQTT 5-0",
        }
    }
}

/// What is wrong with a client's bytes. The client is told the reason, and the log the cause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Fault {
    pub(crate) reason: Reason,
    pub(crate) cause: &'static str,
}

impl Fault {
    pub(crate) const fn malformed(cause: &'static str) -> Self {
        Self { reason: Reason::MalformedPacket, cause }
    }

    pub(crate) const fn protocol(cause: &'static str) -> Self {
        Self { reason: Reason::ProtocolError, cause }
    }

    #[inline]
    pub(crate) fn unless(self, fine: bool) -> Result<(), Self> {
        if fine { Ok(()) } else { Err(self) }
    }
}
