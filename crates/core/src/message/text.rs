//! Values and properties as text, for the protocols whose headers have no other type.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Serialize, Serializer};

use super::{Property, Value};

const BASE64_PREFIX: &str = "base64:";

/// `base64:…`, the form of bytes that a protocol cannot hold as text.
pub fn to_base64(bytes: &[u8]) -> String {
    let mut text = BASE64_PREFIX.to_owned();
    BASE64_STANDARD.encode_string(bytes, &mut text);
    text
}

/// The bytes as they are if they are UTF-8, or else as [`to_base64`] writes them.
pub fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| to_base64(bytes).into(), Cow::Borrowed)
}

/// Whether it is all printable ASCII, as nearly all names and values are. Takes eight bytes at a time.
#[inline]
pub fn is_printable(bytes: &[u8]) -> bool {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    // Sets a byte's top bit if it is above `~`, or below a space. Only such a byte carries into the next.
    let unprintable = |word: &[u8; 8]| {
        let word = u64::from_le_bytes(*word);
        word | word.wrapping_add(EACH) | word.wrapping_sub(0x20 * EACH)
    };
    let Some(last) = bytes.last_chunk() else { return bytes.iter().all(|byte| matches!(byte, b' '..=b'~')) };
    bytes.as_chunks().0.iter().fold(unprintable(last), |found, word| found | unprintable(word))
        & (0x80 * EACH)
        == 0
}

/// Neither a control character nor a noncharacter, on which common MQTT clients hang up.
pub fn is_legal_char(c: char) -> bool {
    !(c.is_control() || matches!(c, '\u{FDD0}'..='\u{FDEF}') || c as u32 & 0xFFFE == 0xFFFE)
}

/// Whether every protocol can hold it as a string.
#[inline]
pub fn is_legal(bytes: &[u8]) -> bool {
    #[cold]
    fn is_legal_unicode(bytes: &[u8]) -> bool {
        str::from_utf8(bytes).is_ok_and(|text| text.chars().all(is_legal_char))
    }
    is_printable(bytes) || is_legal_unicode(bytes)
}

/// Any bytes as text that every protocol can hold, from which [`unarmour`] gets the same bytes back.
/// Plain text stays as it is, unless it would be taken for armour.
pub fn armour(bytes: &[u8]) -> Cow<'_, [u8]> {
    if needs_armour(bytes) { to_base64(bytes).into_bytes().into() } else { bytes.into() }
}

/// Undoes [`armour`], and leaves alone what it could not have written.
pub fn unarmour(text: &[u8]) -> Cow<'_, [u8]> {
    from_base64(text).filter(|bytes| needs_armour(bytes)).map_or(text.into(), Cow::Owned)
}

fn from_base64(text: &[u8]) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.strip_prefix(BASE64_PREFIX.as_bytes())?).ok()
}

fn needs_armour(bytes: &[u8]) -> bool {
    !is_legal(bytes) || from_base64(bytes).is_some_and(|inner| needs_armour(&inner))
}

impl<'a> Value<'a> {
    /// Numbers and booleans plainly, tables and arrays as JSON.
    pub fn to_text(self) -> Cow<'a, str> {
        match self {
            Self::Null => "".into(),
            Self::Text(bytes) | Self::Untyped(bytes) | Self::Bytes(bytes) => to_text(bytes),
            Self::F32(n) => n.to_string().into(),
            Self::F64(n) => n.to_string().into(),
            Self::Decimal { scale, digits } => decimal_text(scale.into(), digits).into(),
            _ => serde_json::to_string(&self).unwrap_or_default().into(),
        }
    }
}

fn decimal_text(scale: usize, digits: i32) -> String {
    let sign = if digits < 0 { "-" } else { "" };
    let padded = format!("{:0width$}", digits.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = padded.split_at(padded.len() - scale);
    format!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" })
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Null => json.serialize_unit(),
            Self::Bool(flag) => json.serialize_bool(flag),
            Self::Timestamp(seconds) => json.serialize_u64(seconds),
            Self::F32(n) => json.serialize_f32(n),
            Self::F64(_) | Self::Decimal { .. } => self.as_float().serialize(json),
            Self::Text(bytes) | Self::Untyped(bytes) | Self::Bytes(bytes) => {
                json.serialize_str(&to_text(bytes))
            }
            Self::Array(array) => json.collect_seq(array.iter()),
            Self::Table(table) => json.collect_map(table.iter().map(|(name, value)| (to_text(name), value))),
            _ => self.as_integer().serialize(json),
        }
    }
}

impl<'a> Property<'a> {
    /// The name and value under which a header, or a property that has no place of its own in a text
    /// protocol, travels there. The content type, correlation and reply address are each adapter's to write.
    #[inline(always)]
    pub fn as_text_header(self) -> Option<(&'a [u8], Value<'a>)> {
        Some(match self {
            Self::Header(name, value) => (name, value),
            Self::Priority(priority) => (b"priority", Value::U8(priority)),
            Self::MessageId(text) => (b"amqp-message-id", Value::Text(text)),
            Self::Timestamp(seconds) => (b"timestamp", Value::Timestamp(seconds)),
            Self::Type(text) => (b"type", Value::Text(text)),
            Self::AppId(text) => (b"app-id", Value::Text(text)),
            Self::UserId(text) => (b"user-id", Value::Text(text)),
            Self::ContentEncoding(text) => (b"content-encoding", Value::Text(text)),
            _ => return None,
        })
    }

    /// Undoes [`Property::as_text_header`]. A number that would not be written the same way again stays a header.
    #[inline(always)]
    pub fn from_text_header(name: &'a [u8], text: &'a [u8]) -> Self {
        fn number<N: std::str::FromStr + itoa::Integer>(text: &[u8]) -> Option<N> {
            let number: N = str::from_utf8(text).ok()?.parse().ok()?;
            (itoa::Buffer::new().format(number).as_bytes() == text).then_some(number)
        }
        let property = match name {
            b"priority" => number(text).map(Self::Priority),
            b"amqp-message-id" => Some(Self::MessageId(text)),
            b"timestamp" => number(text).map(Self::Timestamp),
            b"type" => Some(Self::Type(text)),
            b"app-id" => Some(Self::AppId(text)),
            b"user-id" => Some(Self::UserId(text)),
            b"content-encoding" => Some(Self::ContentEncoding(text)),
            _ => None,
        };
        property.unwrap_or(Self::Header(name, Value::Untyped(text)))
    }
}
