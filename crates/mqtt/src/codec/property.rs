//! MQTT 5 properties: their identifiers, which packet may hold which, and a checked list of them.

use super::Fault;
use super::field::Fields;

pub(crate) const PAYLOAD_FORMAT: u8 = 1;
pub(crate) const MESSAGE_EXPIRY: u8 = 2;
pub(crate) const CONTENT_TYPE: u8 = 3;
pub(crate) const RESPONSE_TOPIC: u8 = 8;
pub(crate) const CORRELATION_DATA: u8 = 9;
pub(crate) const SUBSCRIPTION_ID: u8 = 11;
pub(crate) const SESSION_EXPIRY: u8 = 17;
pub(crate) const AUTHENTICATION_METHOD: u8 = 21;
pub(crate) const AUTHENTICATION_DATA: u8 = 22;
pub(crate) const REQUEST_PROBLEM_INFORMATION: u8 = 23;
pub(crate) const WILL_DELAY: u8 = 24;
pub(crate) const REQUEST_RESPONSE_INFORMATION: u8 = 25;
pub(crate) const SERVER_REFERENCE: u8 = 28;
pub(crate) const REASON_STRING: u8 = 31;
pub(crate) const RECEIVE_MAXIMUM: u8 = 33;
pub(crate) const TOPIC_ALIAS_MAXIMUM: u8 = 34;
pub(crate) const TOPIC_ALIAS: u8 = 35;
pub(crate) const USER_PROPERTY: u8 = 38;
pub(crate) const MAXIMUM_PACKET_SIZE: u8 = 39;

/// The properties that one kind of packet may hold, a bit for each.
#[derive(Clone, Copy)]
pub(super) struct Allowed(u64);

impl Allowed {
    const MESSAGE: Self =
        Self::ANYWHERE.and(&[PAYLOAD_FORMAT, MESSAGE_EXPIRY, CONTENT_TYPE, RESPONSE_TOPIC, CORRELATION_DATA]);
    pub(super) const ANYWHERE: Self = Self(1 << USER_PROPERTY);
    pub(super) const PUBLISH: Self = Self::MESSAGE.and(&[TOPIC_ALIAS, SUBSCRIPTION_ID]);
    pub(super) const WILL: Self = Self::MESSAGE.and(&[WILL_DELAY]);
    pub(super) const ACK: Self = Self::ANYWHERE.and(&[REASON_STRING]);
    pub(super) const SUBSCRIBE: Self = Self::ANYWHERE.and(&[SUBSCRIPTION_ID]);
    pub(super) const DISCONNECT: Self = Self::ACK.and(&[SESSION_EXPIRY, SERVER_REFERENCE]);
    pub(super) const CONNECT: Self = Self::ANYWHERE.and(&[
        SESSION_EXPIRY,
        AUTHENTICATION_METHOD,
        AUTHENTICATION_DATA,
        REQUEST_PROBLEM_INFORMATION,
        REQUEST_RESPONSE_INFORMATION,
        RECEIVE_MAXIMUM,
        TOPIC_ALIAS_MAXIMUM,
        MAXIMUM_PACKET_SIZE,
    ]);

    const fn and(self, ids: &[u8]) -> Self {
        match ids {
            [] => self,
            [id, rest @ ..] => Self(self.0 | 1 << *id).and(rest),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Content<'a> {
    Number(u32),
    Bytes(&'a [u8]),
    Pair(&'a [u8], &'a [u8]),
}

/// Properties that are known to be well formed, still encoded.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct List<'a> {
    fields: Fields<'a>,
    present: u64,
}

impl<'a> List<'a> {
    #[inline]
    pub(super) fn read(fields: &mut Fields<'a>, allowed: Allowed) -> Result<Self, Fault> {
        match fields.varint()? {
            0 => Ok(Self::default()),
            len => Self::check(Fields(fields.take(len as usize)?), allowed),
        }
    }

    fn check(fields: Fields<'a>, allowed: Allowed) -> Result<Self, Fault> {
        let (mut rest, mut present) = (fields, 0);
        while !rest.is_empty() {
            let id = rest.u8()?;
            let bit = 1u64.checked_shl(id.into()).unwrap_or(0) & allowed.0;
            Fault::malformed("a property is unknown or does not belong in this packet").unless(bit != 0)?;
            check_content(id, read_content(id, &mut rest)?)?;
            Fault::protocol("a property is given twice").unless(present & bit == 0 || id == USER_PROPERTY)?;
            present |= bit;
        }
        Ok(Self { fields, present })
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.present == 0
    }

    #[inline]
    pub(crate) fn has(self, id: u8) -> bool {
        self.present & 1 << id != 0
    }

    pub(crate) fn encoded_len(self) -> usize {
        self.fields.0.len()
    }

    #[inline]
    pub(crate) fn iter(mut self) -> impl Iterator<Item = (u8, Content<'a>)> {
        std::iter::from_fn(move || {
            let id = self.fields.u8().ok()?;
            Some((id, read_content(id, &mut self.fields).ok()?))
        })
    }

    #[inline]
    pub(crate) fn number(self, id: u8) -> Option<u32> {
        if !self.has(id) {
            return None;
        }
        self.iter().find_map(|property| match property {
            (other, Content::Number(number)) if other == id => Some(number),
            _ => None,
        })
    }

    pub(crate) fn user_properties(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        self.iter().filter_map(|(_, content)| match content {
            Content::Pair(name, value) => Some((name, value)),
            _ => None,
        })
    }
}

#[inline(always)]
fn read_content<'a>(id: u8, fields: &mut Fields<'a>) -> Result<Content<'a>, Fault> {
    Ok(match id {
        PAYLOAD_FORMAT | REQUEST_PROBLEM_INFORMATION | REQUEST_RESPONSE_INFORMATION => {
            Content::Number(fields.u8()?.into())
        }
        RECEIVE_MAXIMUM | TOPIC_ALIAS_MAXIMUM | TOPIC_ALIAS => Content::Number(fields.u16()?.into()),
        MESSAGE_EXPIRY | SESSION_EXPIRY | WILL_DELAY | MAXIMUM_PACKET_SIZE => Content::Number(fields.u32()?),
        SUBSCRIPTION_ID => Content::Number(fields.varint()?),
        USER_PROPERTY => Content::Pair(fields.binary()?, fields.binary()?),
        _ => Content::Bytes(fields.binary()?),
    })
}

#[inline(always)]
fn check_content(id: u8, content: Content<'_>) -> Result<(), Fault> {
    let text = |bytes| {
        Fault::malformed("a property holds a control character or is not UTF-8")
            .unless(crossmq_core::text::is_legal(bytes))
    };
    match (id, content) {
        (
            PAYLOAD_FORMAT | REQUEST_PROBLEM_INFORMATION | REQUEST_RESPONSE_INFORMATION,
            Content::Number(2..),
        ) => Err(Fault::protocol("a property that must be 0 or 1 is neither")),
        (RECEIVE_MAXIMUM | MAXIMUM_PACKET_SIZE | SUBSCRIPTION_ID, Content::Number(0)) => {
            Err(Fault::protocol("a property that must not be 0 is 0"))
        }
        (_, Content::Number(_)) | (CORRELATION_DATA | AUTHENTICATION_DATA, _) => Ok(()),
        (RESPONSE_TOPIC, Content::Bytes(topic)) => text(topic).and(
            Fault::protocol("the response topic is empty or holds a wildcard")
                .unless(!topic.is_empty() && !topic.iter().any(|byte| matches!(byte, b'+' | b'#'))),
        ),
        (_, Content::Bytes(bytes)) => text(bytes),
        (_, Content::Pair(name, value)) => text(name).and(text(value)),
    }
}
