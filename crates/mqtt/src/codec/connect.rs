//! Reads CONNECT, the packet that settles how all others are read.

use crossmq_core::Qos;

use super::field::Fields;
use super::property::{self, Allowed, List};
use super::{Fault, Frame, Publish, Version};

/// Mosquitto's bridges set this bit in the protocol level.
const BRIDGE: u8 = 0x80;

pub(crate) enum Hello<'a> {
    Connect(Connect<'a>),
    UnknownVersion,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Connect<'a> {
    pub(crate) version: Version,
    pub(crate) bridge: bool,
    pub(crate) clean_start: bool,
    pub(crate) keep_alive_seconds: u16,
    pub(crate) properties: List<'a>,
    pub(crate) client_id: &'a str,
    pub(crate) will: Option<Publish<'a>>,
    /// Empty if absent, like the password.
    pub(crate) user: &'a str,
    pub(crate) password: &'a [u8],
}

impl<'a> Hello<'a> {
    /// Lets a connection that speaks something else be closed at its first byte.
    pub(crate) fn check_start(input: &[u8]) -> Result<(), Fault> {
        Fault::protocol("the first packet is not CONNECT")
            .unless(input.first().is_none_or(|byte| byte >> 4 == 1))
    }

    pub(crate) fn read(frame: Frame<'a>) -> Result<Self, Fault> {
        let mut fields = frame.fields;
        let (name, level) = (fields.binary()?, fields.u8()?);
        let version = match (name, level, level & !BRIDGE) {
            (b"MQIsdp", _, 3) => Version::V31,
            (b"MQTT", _, 4) => Version::V311,
            (b"MQTT", 5, _) => Version::V5,
            (b"MQIsdp" | b"MQTT", ..) => return Ok(Self::UnknownVersion),
            _ => return Err(Fault::malformed("the protocol name is not MQTT")),
        };
        let flags = fields.u8()?;
        let flag = |bit: u8| flags & 1 << bit != 0;
        Fault::malformed("a reserved bit of CONNECT is set")
            .unless(version == Version::V31 || frame.first == 0x10 && !flag(0))?;
        Fault::malformed("there is a password without a user name")
            .unless(version != Version::V311 || flag(7) || !flag(6))?;
        let keep_alive_seconds = fields.u16()?;
        let properties = fields.properties(version, Allowed::CONNECT)?;
        Fault::protocol("there is authentication data without a method").unless(
            properties.has(property::AUTHENTICATION_METHOD) || !properties.has(property::AUTHENTICATION_DATA),
        )?;
        let client_id = fields.text()?;
        let will = read_will(&mut fields, version, flags)?;
        // 3.1 lets the packet end early, whatever the flags promise.
        let present = |bit, fields: Fields<'_>| flag(bit) && !(version == Version::V31 && fields.is_empty());
        let user = if present(7, fields) { fields.text()? } else { "" };
        let password = if present(6, fields) { fields.binary()? } else { b"" };
        fields.finish()?;
        Ok(Self::Connect(Connect {
            version,
            bridge: level & BRIDGE != 0,
            clean_start: flag(1),
            keep_alive_seconds,
            properties,
            client_id,
            will,
            user,
            password,
        }))
    }
}

fn read_will<'a>(fields: &mut Fields<'a>, version: Version, flags: u8) -> Result<Option<Publish<'a>>, Fault> {
    if flags & 0x04 == 0 {
        return Fault::malformed("there is a will's QoS or retain flag without a will")
            .unless(version == Version::V31 || flags & 0x38 == 0)
            .map(|()| None);
    }
    let qos = Qos::from_level(flags >> 3 & 3).ok_or(Fault::malformed("the will's QoS is 3"))?;
    let properties = fields.properties(version, Allowed::WILL)?;
    let topic = fields.text()?;
    Fault::malformed("the will's topic is empty or holds a wildcard")
        .unless(!topic.is_empty() && !topic.contains(['+', '#']))?;
    let (topic, payload) = (topic.as_bytes(), fields.binary()?);
    Ok(Some(Publish { qos, retain: flags & 0x20 != 0, topic, id: 0, properties, payload }))
}
