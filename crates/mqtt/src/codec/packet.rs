//! Reads the packets that a client may send once it is connected. Nothing is copied.

use crossmq_core::Qos;

use super::field::Fields;
use super::property::{self, Allowed, List};
use super::{Fault, Reason, Version};

const DUP: u8 = 0x08;
const BAD_FLAGS: Fault = Fault::malformed("the packet's reserved flags are wrong");
const NOT_FROM_CLIENT: Fault = Fault::protocol("a connected client may not send this type of packet");

/// One whole packet.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub(super) first: u8,
    pub(super) fields: Fields<'a>,
    pub(crate) len: usize,
}

impl<'a> Frame<'a> {
    /// The first packet of the input, if all of it is there. One that is too long is refused by its header.
    #[inline(always)]
    pub(crate) fn read(input: &'a [u8], max_bytes: usize) -> Result<Option<Self>, Fault> {
        const TOO_LARGE: Fault =
            Fault { reason: Reason::PacketTooLarge, cause: "the packet is over the size limit" };
        let len = match mqttbytes::check(input.iter(), max_bytes) {
            Ok(header) if header.frame_length() <= max_bytes => header.frame_length(),
            Ok(_) | Err(mqttbytes::Error::PayloadSizeLimitExceeded(_)) => return Err(TOO_LARGE),
            Err(mqttbytes::Error::InsufficientBytes(_)) => return Ok(None),
            Err(_) => return Err(Fault::malformed("the packet's length has more than four bytes")),
        };
        let mut fields = Fields(Fields(input).take(len)?);
        let first = fields.u8()?;
        // Before version 5 a length may be padded, and small devices do that.
        while fields.u8()? >= 0x80 {}
        Ok(Some(Self { first, fields, len }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Packet<'a> {
    Publish(Publish<'a>),
    Ack { kind: Ack, id: u16, failed: bool },
    Subscribe(Subscribe<'a>),
    Unsubscribe { id: u16, filters: Filters<'a> },
    Ping,
    Disconnect { with_will: bool, session_expiry_seconds: Option<u32> },
}

/// The steps that follow a PUBLISH, by their first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ack {
    Accepted = 0x40,
    Received = 0x50,
    Release = 0x62,
    Complete = 0x70,
}

/// A PUBLISH or a will.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Publish<'a> {
    pub(crate) qos: Qos,
    pub(crate) retain: bool,
    /// Not checked yet: that is done in the pass that turns it into a routing key.
    pub(crate) topic: &'a [u8],
    /// Zero at QoS 0.
    pub(crate) id: u16,
    pub(crate) properties: List<'a>,
    pub(crate) payload: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Subscribe<'a> {
    pub(crate) id: u16,
    pub(crate) properties: List<'a>,
    pub(crate) filters: Filters<'a>,
}

/// What a client asks of one subscription.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Options {
    pub(crate) qos: Qos,
    pub(crate) no_local: bool,
    pub(crate) retain_as_published: bool,
    pub(crate) retain_handling: RetainHandling,
}

/// When a SUBSCRIBE brings the retained messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum RetainHandling {
    #[default]
    Always,
    IfNew,
    Never,
}

impl<'a> Packet<'a> {
    /// Inlined whole, so that a PUBLISH reaches its handler in registers.
    #[inline(always)]
    pub(crate) fn read(frame: Frame<'a>, version: Version) -> Result<Self, Fault> {
        let Frame { first, mut fields, .. } = frame;
        // In 3.1 the packets that have a QoS of their own set DUP when they are sent again.
        let retried = version == Version::V31 && matches!(first, 0x6A | 0x8A | 0xAA);
        match if retried { first & !DUP } else { first } {
            0x30..=0x3F => read_publish(first, fields, version).map(Self::Publish),
            0x40 => read_ack(Ack::Accepted, fields, version),
            0x50 => read_ack(Ack::Received, fields, version),
            0x62 => read_ack(Ack::Release, fields, version),
            0x70 => read_ack(Ack::Complete, fields, version),
            0x82 => {
                let id = read_request_id(&mut fields)?;
                let properties = fields.properties(version, Allowed::SUBSCRIBE)?;
                Ok(Self::Subscribe(Subscribe {
                    id,
                    properties,
                    filters: Filters::read(fields, Some(version))?,
                }))
            }
            0xA2 => {
                let id = read_request_id(&mut fields)?;
                fields.properties(version, Allowed::ANYWHERE)?;
                Ok(Self::Unsubscribe { id, filters: Filters::read(fields, None)? })
            }
            0xC0 => fields.finish().map(|()| Self::Ping),
            0xE0 => {
                let (reason, properties) = read_outcome(fields, version, Allowed::DISCONNECT)?;
                let session_expiry_seconds = properties.number(property::SESSION_EXPIRY);
                Ok(Self::Disconnect { with_will: reason != 0, session_expiry_seconds })
            }
            0x00..=0x2F | 0x90 | 0xB0 | 0xD0..=0xDF | 0xF0.. => Err(NOT_FROM_CLIENT),
            _ => Err(BAD_FLAGS),
        }
    }
}

impl<'a> Fields<'a> {
    #[inline]
    pub(super) fn properties(&mut self, version: Version, allowed: Allowed) -> Result<List<'a>, Fault> {
        if version == Version::V5 { List::read(self, allowed) } else { Ok(List::default()) }
    }
}

#[inline(always)]
fn read_publish(first: u8, mut fields: Fields<'_>, version: Version) -> Result<Publish<'_>, Fault> {
    let qos = Qos::from_level(first >> 1 & 3).ok_or(Fault::malformed("the QoS is 3"))?;
    let topic = fields.binary()?;
    let id = if qos == Qos::AtMostOnce {
        Fault::malformed("DUP is set at QoS 0").unless(first & DUP == 0 || version == Version::V31)?;
        0
    } else {
        read_id(&mut fields)?
    };
    let properties = fields.properties(version, Allowed::PUBLISH)?;
    // [MQTT-3.3.4-6]
    Fault::protocol("a client's PUBLISH has a subscription identifier")
        .unless(!properties.has(property::SUBSCRIPTION_ID))?;
    Ok(Publish { qos, retain: first & 1 != 0, topic, id, properties, payload: fields.0 })
}

#[inline]
fn read_id(fields: &mut Fields<'_>) -> Result<u16, Fault> {
    let id = fields.u16()?;
    Fault::protocol("the packet identifier is 0").unless(id != 0).map(|()| id)
}

fn read_request_id(fields: &mut Fields<'_>) -> Result<u16, Fault> {
    read_id(fields).map_err(|fault| Fault::malformed(fault.cause))
}

#[inline(always)]
fn read_ack(kind: Ack, mut fields: Fields<'_>, version: Version) -> Result<Packet<'_>, Fault> {
    let id = read_id(&mut fields)?;
    let (reason, _) = read_outcome(fields, version, Allowed::ACK)?;
    Fault::protocol("the reason code does not belong in this packet").unless(match kind {
        Ack::Accepted | Ack::Received => {
            matches!(reason, 0 | 0x10 | 0x80 | 0x83 | 0x87 | 0x90 | 0x91 | 0x97 | 0x99)
        }
        Ack::Release | Ack::Complete => matches!(reason, 0 | 0x92),
    })?;
    Ok(Packet::Ack { kind, id, failed: reason >= 0x80 })
}

/// The reason code and properties that may end a packet in version 5.
#[inline(always)]
fn read_outcome(mut fields: Fields<'_>, version: Version, allowed: Allowed) -> Result<(u8, List<'_>), Fault> {
    let reason = if fields.is_empty() || version != Version::V5 { 0 } else { fields.u8()? };
    let properties = if fields.is_empty() { List::default() } else { fields.properties(version, allowed)? };
    fields.finish().map(|()| (reason, properties))
}

/// One or more well-formed topic filters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Filters<'a> {
    fields: Fields<'a>,
    /// How to read the options behind each filter, if there are any.
    options: Option<Version>,
}

impl<'a> Filters<'a> {
    fn read(fields: Fields<'a>, options: Option<Version>) -> Result<Self, Fault> {
        let mut rest = Self { fields, options };
        loop {
            rest.read_one()?;
            if rest.fields.is_empty() {
                return Ok(Self { fields, options });
            }
        }
    }

    fn read_one(&mut self) -> Result<(&'a str, Options), Fault> {
        let filter = self.fields.text()?;
        let options = match self.options {
            Some(version) => read_options(self.fields.u8()?, version)?,
            None => Options::default(),
        };
        check_filter(filter, options).map(|()| (filter, options))
    }
}

impl<'a> Iterator for Filters<'a> {
    type Item = (&'a str, Options);

    fn next(&mut self) -> Option<Self::Item> {
        self.read_one().ok()
    }
}

fn read_options(byte: u8, version: Version) -> Result<Options, Fault> {
    let reserved = if version == Version::V5 { 0xC0 } else { 0xFC };
    Fault::malformed("a reserved subscription option is set").unless(byte & reserved == 0)?;
    Ok(Options {
        qos: Qos::from_level(byte & 3).ok_or(Fault::protocol("a subscription asks for QoS 3"))?,
        no_local: byte & 0x04 != 0,
        retain_as_published: byte & 0x08 != 0,
        retain_handling: match byte >> 4 {
            0 => RetainHandling::Always,
            1 => RetainHandling::IfNew,
            2 => RetainHandling::Never,
            _ => return Err(Fault::protocol("a subscription asks for retain handling 3")),
        },
    })
}

fn check_filter(filter: &str, options: Options) -> Result<(), Fault> {
    Fault::malformed("a filter is empty").unless(!filter.is_empty())?;
    let placed_well = |(from_end, level): (usize, &str)| {
        level == "+" || level == "#" && from_end == 0 || !level.contains(['+', '#'])
    };
    Fault::malformed("a filter has a wildcard inside a level, or # before its end")
        .unless(filter.rsplit('/').enumerate().all(placed_well))?;
    let Some(shared) = filter.strip_prefix("$share/") else { return Ok(()) };
    // [MQTT-4.8.2-1], [MQTT-4.8.2-2], [MQTT-3.8.3-4]
    Fault::protocol("a shared subscription needs a name and a filter").unless(
        shared.split_once('/').is_some_and(|(name, filter)| !matches!(name, "" | "+") && !filter.is_empty()),
    )?;
    Fault::protocol("a shared subscription asks for No Local").unless(!options.no_local)
}
