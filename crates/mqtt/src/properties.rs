//! A PUBLISH's properties to the core's and back. Order and duplicates are kept.

use std::mem::discriminant;
use std::time::Duration;

use crossmq_core::{Message, PropertiesBuf, Property, Protocol, TOPIC_REPLY_PREFIX, Timestamp, Value, text};
use smallvec::SmallVec;

use crate::address;
use crate::codec::property::{self as id, Content, List};
use crate::codec::{MAX_FIELD_BYTES, write};

/// Where programs written for RabbitMQ put the routing key of a topic to reply to.
const REPLY_TOPIC_HEADER: &[u8] = b"x-reply-to-topic";

/// Converts what `login` published, and gives its time to live.
pub(crate) fn read(list: List<'_>, login: &[u8], out: &mut PropertiesBuf) -> Option<Duration> {
    let mut ttl = None;
    let mut taken = SmallVec::<[_; 8]>::new();
    for property in list.iter() {
        match property {
            (id::MESSAGE_EXPIRY, Content::Number(seconds)) => ttl = Some(Duration::from_secs(seconds.into())),
            (id::PAYLOAD_FORMAT, Content::Number(format)) => out.push(Property::TextBody(format == 1)),
            (id::CONTENT_TYPE, Content::Bytes(text)) => out.push(Property::ContentType(text)),
            (id::CORRELATION_DATA, Content::Bytes(data)) => {
                out.push(Property::CorrelationId(&text::armour(data)))
            }
            (id::RESPONSE_TOPIC, Content::Bytes(topic)) => read_response_topic(topic, out),
            (_, Content::Pair(name, value)) => {
                let property = Property::from_text_header(name, value);
                // Other protocols have one place for each property, so a second value stays a header.
                let stays_header = matches!(property, Property::Header(..))
                    || matches!(property, Property::UserId(user) if user != login)
                    || taken.contains(&discriminant(&property));
                if stays_header {
                    out.push(Property::Header(name, Value::Untyped(value)));
                } else {
                    taken.push(discriminant(&property));
                    out.push(property);
                }
            }
            _ => {}
        }
    }
    ttl
}

fn read_response_topic(topic: &[u8], out: &mut PropertiesBuf) {
    let address = address::reply_address(topic);
    // Without a prefix the conversion is a swap, which comes back by itself.
    if topic.starts_with(b"$") {
        out.push(Property::ReplyAsWritten(topic));
    }
    out.push(Property::ReplyTo(&address));
}

/// Appends a message's properties, and tells how many of them MQTT cannot hold at all.
#[inline]
pub(crate) fn write(out: &mut Vec<u8>, message: &Message, now: Timestamp) -> u32 {
    if message.ttl().is_some() {
        let seconds = message.expires_at().since(now).as_millis().div_ceil(1000);
        out.push(id::MESSAGE_EXPIRY);
        out.extend_from_slice(&u32::try_from(seconds).unwrap_or(u32::MAX).to_be_bytes());
    }
    if message.properties().is_empty() { 0 } else { write_list(out, message) }
}

fn write_list(out: &mut Vec<u8>, message: &Message) -> u32 {
    let native = message.origin() == Protocol::Mqtt;
    let (mut written, mut left_out) = (0u64, 0);
    // Only user properties may repeat.
    let mut once = |out: &mut Vec<u8>, id: u8, write: &dyn Fn(&mut Vec<u8>) -> bool| {
        let first = written & 1 << id == 0;
        written |= 1 << id;
        !first || whole_or_nothing(out, id, write)
    };
    let mut reply_key = None;
    for property in message.properties().iter() {
        let held = match property {
            Property::TextBody(flag) => once(out, id::PAYLOAD_FORMAT, &|out| {
                out.push(flag.into());
                true
            }),
            Property::ContentType(text) => once(out, id::CONTENT_TYPE, &|out| text_field(out, text)),
            Property::CorrelationId(text) => {
                once(out, id::CORRELATION_DATA, &|out| field(out, &text::unarmour(text)))
            }
            Property::ReplyAsWritten(topic) if native => {
                once(out, id::RESPONSE_TOPIC, &|out| field(out, topic))
            }
            Property::ReplyTo(address @ [_, ..]) => {
                once(out, id::RESPONSE_TOPIC, &|out| response_topic(out, address))
            }
            Property::Header(REPLY_TOPIC_HEADER, Value::Text(key) | Value::Untyped(key)) if !native => {
                reply_key = Some(key);
                true
            }
            Property::Header(b"x-retain", _) if !native => true,
            _ => property.as_text_header().is_none_or(|(name, value)| user_property(out, name, value)),
        };
        left_out += u32::from(!held);
    }
    if let Some(key) = reply_key {
        let address = [TOPIC_REPLY_PREFIX, key].concat();
        left_out += u32::from(!once(out, id::RESPONSE_TOPIC, &|out| response_topic(out, &address)));
    }
    left_out
}

#[inline(always)]
fn user_property(out: &mut Vec<u8>, name: &[u8], value: Value<'_>) -> bool {
    whole_or_nothing(out, id::USER_PROPERTY, |out| {
        text::is_legal(name)
            && field(out, name)
            && match value.as_bytes() {
                Some(bytes) => text_field(out, bytes),
                None => text_field(out, value.to_text().as_bytes()),
            }
    })
}

fn response_topic(out: &mut Vec<u8>, address: &[u8]) -> bool {
    write::text_with(out, |out| address::push_response_topic(out, address))
}

#[inline(always)]
fn whole_or_nothing(out: &mut Vec<u8>, id: u8, write: impl FnOnce(&mut Vec<u8>) -> bool) -> bool {
    let start = out.len();
    out.push(id);
    let whole = write(out);
    if !whole {
        out.truncate(start);
    }
    whole
}

#[inline(always)]
fn field(out: &mut Vec<u8>, bytes: &[u8]) -> bool {
    (bytes.len() <= MAX_FIELD_BYTES).then(|| write::binary(out, bytes)).is_some()
}

/// In base64, unless MQTT can hold it as it is.
#[inline(always)]
fn text_field(out: &mut Vec<u8>, bytes: &[u8]) -> bool {
    if text::is_legal(bytes) { field(out, bytes) } else { field(out, text::to_base64(bytes).as_bytes()) }
}
