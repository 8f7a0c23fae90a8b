//! From any message to a MESSAGE's headers. This never fails: what has no place is left out and counted.

use std::cell::LazyCell;

use crossmq_core::{Message, Property, Protocol, TOPIC_REPLY_PREFIX, Value};

use super::field::{Field, Fields};
use super::inbound::is_deadline;
use super::{correlation, reply};
use crate::codec::Writer;

/// Where programs written for RabbitMQ look for the topic that an MQTT requester listens on.
const REPLY_TOPIC_HEADER: &str = "x-reply-to-topic";

/// Returns how many headers were left out.
#[inline]
pub(crate) fn write_properties(message: &Message, writer: &mut Writer<'_>) -> u32 {
    if message.is_persistent() {
        writer.raw("persistent:true\n");
    }
    if message.is_retain() {
        writer.raw("retain:true\n");
    }
    if let Some(ttl) = message.ttl().filter(|_| !tells_its_own_expiry(message)) {
        writer.raw("expiration:").number(ttl.as_millis() as u64).raw("\n");
    }
    if message.properties().is_empty() { 0 } else { write_list(message, writer) }
}

fn tells_its_own_expiry(message: &Message) -> bool {
    message.origin() == Protocol::Stomp
        && message.properties().header("expires").and_then(Value::as_bytes).is_some_and(is_deadline)
}

fn write_list(message: &Message, writer: &mut Writer<'_>) -> u32 {
    let native = message.origin() == Protocol::Stomp;
    let reserved = LazyCell::new(|| reserved_fields(message));
    let (mut has_reply_to, mut left_out) = (false, 0);
    for property in message.properties().iter() {
        match property {
            Property::ContentType(text) => _ = writer.header("content-type", text),
            Property::CorrelationId(text) => {
                writer.header("correlation-id", &correlation::from_core(text, writer.version()));
            }
            Property::ReplyAsWritten(address) if native => {
                has_reply_to = true;
                writer.header("reply-to", address);
            }
            Property::ReplyTo(address @ [_, ..]) if !has_reply_to => write_reply_to(message, address, writer),
            Property::DeliveryMode(_) if !message.is_persistent() => _ = writer.raw("persistent:false\n"),
            Property::Header(b"x-retain", _) if !native => {}
            Property::Header(name, _) if Field::named(name).is_some_and(|field| reserved.has(field)) => {
                left_out += 1;
            }
            _ => {
                if let Some((name, value)) = property.as_text_header() {
                    left_out += u32::from(!write_header(name, value, writer));
                }
            }
        }
    }
    left_out
}

/// The names under which a plain header would pass for something that it is not. A STOMP publisher's
/// repeats are safe, since they stay behind the header that counts.
fn reserved_fields(message: &Message) -> Fields {
    let mut fields = Fields::default();
    let mut reserve = |field| _ = fields.insert(field);
    [Field::Destination, Field::Transport, Field::Delivery, Field::UserId].into_iter().for_each(&mut reserve);
    if message.origin() != Protocol::Stomp {
        [Field::Persistent, Field::Retain, Field::Expiration].into_iter().for_each(&mut reserve);
        message.properties().iter().filter_map(Field::of).for_each(reserve);
    }
    fields
}

fn write_reply_to(message: &Message, address: &[u8], writer: &mut Writer<'_>) {
    reply::write(address, writer);
    if let (Protocol::Mqtt, Some(key)) = (message.origin(), address.strip_prefix(TOPIC_REPLY_PREFIX))
        && message.properties().header(REPLY_TOPIC_HEADER).is_none()
    {
        writer.header(REPLY_TOPIC_HEADER, key);
    }
}

#[inline]
fn write_header(name: &[u8], value: Value<'_>, writer: &mut Writer<'_>) -> bool {
    if !writer.try_name(name) {
        return false;
    }
    match (value, value.as_bytes()) {
        (_, Some(bytes)) => writer.value(bytes),
        (Value::Bool(flag), _) => writer.raw(if flag { "true" } else { "false" }),
        (Value::Timestamp(seconds), _) => writer.number(seconds),
        _ => match value.as_integer() {
            Some(number) => writer.number(number),
            None => writer.value(value.to_text().as_bytes()),
        },
    }
    .raw("\n");
    true
}
