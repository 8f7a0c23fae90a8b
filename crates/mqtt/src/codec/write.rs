//! Writes the packets that a server sends, and the fields that a PUBLISH is made of.

use bytes::BytesMut;
use mqttbytes::v5::{ConnAckProperties, ConnectReturnCode};
use mqttbytes::{v4, v5};

use super::field::MAX_VARINT;
use super::{Ack, Connect, MAX_FIELD_BYTES, Reason, Version, property};

pub(crate) const PING_RESPONSE: [u8; 2] = [0xD0, 0];
pub(crate) const NO_MATCHING_SUBSCRIBERS: u8 = 0x10;

/// What a client has said that it can read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub(crate) version: Version,
    pub(crate) max_packet_bytes: u32,
    pub(crate) wants_reason_strings: bool,
}

impl Dialect {
    pub(crate) fn new(version: Version) -> Self {
        Self { version, max_packet_bytes: super::MAX_PACKET_BYTES, wants_reason_strings: true }
    }

    pub(crate) fn asked_in(connect: &Connect<'_>) -> Self {
        let asked = |id| connect.properties.number(id);
        Self {
            version: connect.version,
            max_packet_bytes: asked(property::MAXIMUM_PACKET_SIZE)
                .unwrap_or(u32::MAX)
                .min(super::MAX_PACKET_BYTES),
            wants_reason_strings: asked(property::REQUEST_PROBLEM_INFORMATION) != Some(0),
        }
    }

    #[inline]
    pub(crate) fn is_v5(self) -> bool {
        self.version == Version::V5
    }

    /// Appends a packet with its reason string, or without it if only that fits [MQTT-3.4.2-2], or not at
    /// all [MQTT-3.1.2-25].
    fn fit<T, E>(
        self,
        out: &mut Vec<u8>,
        detail: Option<&str>,
        write: impl Fn(&mut BytesMut, Option<String>) -> Result<T, E>,
    ) -> bool {
        let attempt = |detail: Option<&str>| {
            let mut packet = BytesMut::new();
            write(&mut packet, detail.map(reason_string)).ok()?;
            (packet.len() <= self.max_packet_bytes as usize).then_some(packet)
        };
        let detail = detail.filter(|_| self.wants_reason_strings);
        let packet = attempt(detail).or_else(|| attempt(None));
        packet.map(|packet| out.extend_from_slice(&packet)).is_some()
    }

    /// False if the client cannot take a packet of that size.
    pub(crate) fn accept(
        self,
        out: &mut Vec<u8>,
        session_present: bool,
        properties: ConnAckProperties,
    ) -> bool {
        self.fit(out, None, |packet, _| match self.version {
            Version::V5 => {
                // Given `None`, the library would leave out their length [MQTT-2.2.2-1].
                let properties = Some(properties.clone());
                v5::ConnAck { session_present, code: ConnectReturnCode::Success, properties }.write(packet)
            }
            older => {
                let session_present = session_present && older != Version::V31;
                v4::ConnAck::new(v4::ConnectReturnCode::Success, session_present).write(packet)
            }
        })
    }

    pub(crate) fn refuse(self, out: &mut Vec<u8>, code: ConnectReturnCode, detail: Option<&str>) {
        self.fit(out, detail, |packet, reason_string| {
            if self.is_v5() {
                let properties = Some(ConnAckProperties { reason_string, ..ConnAckProperties::new() });
                return v5::ConnAck { session_present: false, code, properties }.write(packet);
            }
            let code = match code {
                ConnectReturnCode::UnsupportedProtocolVersion => {
                    v4::ConnectReturnCode::RefusedProtocolVersion
                }
                ConnectReturnCode::ClientIdentifierNotValid => v4::ConnectReturnCode::BadClientId,
                ConnectReturnCode::BadUserNamePassword => v4::ConnectReturnCode::BadUserNamePassword,
                ConnectReturnCode::NotAuthorized | ConnectReturnCode::TopicNameInvalid => {
                    v4::ConnectReturnCode::NotAuthorized
                }
                _ => v4::ConnectReturnCode::ServiceUnavailable,
            };
            v4::ConnAck::new(code, false).write(packet)
        });
    }

    /// Before version 5 there is nothing to say.
    pub(crate) fn disconnect(self, out: &mut Vec<u8>, reason_code: Reason, detail: Option<&str>) {
        if self.is_v5() {
            self.fit(out, detail, |packet, reason_string| {
                // Given an empty list, the library would leave out the reason code.
                let properties = reason_string.map(|text| v5::DisconnectProperties {
                    reason_string: Some(text),
                    ..v5::DisconnectProperties::new()
                });
                v5::Disconnect { reason_code, properties }.write(packet)
            });
        }
    }

    #[inline]
    pub(crate) fn ack(self, out: &mut Vec<u8>, kind: Ack, id: u16, code: u8) {
        let [high, low] = id.to_be_bytes();
        if code == 0 || !self.is_v5() {
            out.extend_from_slice(&[kind as u8, 2, high, low]);
        } else {
            out.extend_from_slice(&[kind as u8, 3, high, low, code]);
        }
    }

    /// A PUBACK or PUBREC that refuses the message. Only version 5 has one.
    pub(crate) fn nack(self, out: &mut Vec<u8>, kind: Ack, id: u16, reason: Reason, detail: &str) {
        self.fit(out, Some(detail), |packet, reason_string| {
            let mut bytes = vec![kind as u8];
            let length = Length::reserve(&mut bytes, 0);
            bytes.extend(id.to_be_bytes().into_iter().chain([reason as u8]));
            if let Some(text) = reason_string {
                let length = Length::reserve(&mut bytes, 0);
                bytes.push(property::REASON_STRING);
                binary(&mut bytes, text.as_bytes());
                length.fill(&mut bytes, 0);
            }
            length.fill(&mut bytes, 0);
            packet.extend_from_slice(&bytes);
            Ok::<_, ()>(())
        });
    }

    /// Each code is a granted QoS or a [`Reason`].
    pub(crate) fn suback(self, out: &mut Vec<u8>, id: u16, codes: &[u8], detail: Option<&str>) {
        self.fit(out, detail, |packet, reason_string| {
            if !self.is_v5() {
                let code = |&code| {
                    mqttbytes::qos(code)
                        .map_or(v4::SubscribeReasonCode::Failure, v4::SubscribeReasonCode::Success)
                };
                return v4::SubAck::new(id, codes.iter().map(code).collect()).write(packet);
            }
            let code = |&code: &u8| code.try_into().unwrap_or(v5::SubscribeReasonCode::Unspecified);
            let properties = Some(v5::SubAckProperties { reason_string, user_properties: Vec::new() });
            v5::SubAck { pkid: id, return_codes: codes.iter().map(code).collect(), properties }.write(packet)
        });
    }

    pub(crate) fn unsuback(self, out: &mut Vec<u8>, id: u16, reasons: &[v5::UnsubAckReason]) {
        self.fit(out, None, |packet, _| match self.version {
            Version::V5 => {
                v5::UnsubAck { pkid: id, reasons: reasons.to_vec(), properties: None }.write(packet)
            }
            _ => v4::UnsubAck::new(id).write(packet),
        });
    }
}

/// The detail may quote names that other protocols' clients chose.
fn reason_string(detail: &str) -> String {
    detail.chars().filter(|&c| crossmq_core::text::is_legal_char(c)).take(256).collect()
}

/// Room for a length that is known only once what follows it has been written.
pub(crate) struct Length {
    start: usize,
    end: usize,
}

impl Length {
    /// A good guess saves moving what follows.
    #[inline]
    pub(crate) fn reserve(out: &mut Vec<u8>, guess: usize) -> Self {
        let start = out.len();
        varint(out, guess);
        Self { start, end: out.len() }
    }

    /// Counts all that was written since, and `to_come` more bytes.
    #[inline(always)]
    pub(crate) fn fill(self, out: &mut Vec<u8>, to_come: usize) {
        let len = out.len() - self.end + to_come;
        match (&mut out[self.start..self.end], len) {
            ([only], ..0x80) => *only = len as u8,
            ([low, high], 0x80..0x4000) => [*low, *high] = [len as u8 | 0x80, (len >> 7) as u8],
            _ => self.replace(out, len),
        }
    }

    fn replace(self, out: &mut Vec<u8>, len: usize) {
        let mut encoded = Vec::new();
        varint(&mut encoded, len);
        out.splice(self.start..self.end, encoded);
    }
}

#[inline]
pub(crate) fn varint(out: &mut Vec<u8>, value: usize) {
    let mut rest = value.min(MAX_VARINT as usize);
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

/// The caller sees to it that the bytes fit a field.
#[inline]
pub(crate) fn binary(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(&(bytes.len() as u16).to_be_bytes());
    out.extend_from_slice(bytes);
}

/// Writes a string in place. False if it was too long and had to be cut at a character.
#[inline(always)]
pub(crate) fn text_with(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> bool {
    out.extend_from_slice(&[0, 0]);
    let start = out.len();
    write(out);
    let whole = out.len() - start <= MAX_FIELD_BYTES;
    if !whole {
        let is_boundary = |&at: &usize| out[at] & 0xC0 != 0x80;
        let end = (start..=start + MAX_FIELD_BYTES).rfind(is_boundary);
        out.truncate(end.unwrap_or(start));
    }
    let len = (out.len() - start) as u16;
    out[start - 2..start].copy_from_slice(&len.to_be_bytes());
    whole
}
