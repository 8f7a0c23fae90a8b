//! From the core's message to frames. This never fails: what has no place in AMQP is moved, rewritten
//! as text, or at worst left out and counted.

use std::borrow::Cow;

use crossmq_core::{Draft, Property, Protocol, TOPIC_REPLY_PREFIX, Value, text};
use foldhash::{HashSet, HashSetExt};

use super::inbound::is_binary;
use super::{OVERFLOW_HEADERS, REPLY_TOPIC_HEADER, RETAIN_HEADER, ROUTING_KEY_HEADER};
use crate::wire::content::{self, Field, Fields, HEADER_OVERHEAD_BYTES};
use crate::wire::method::Envelope;
use crate::wire::{SHORT_STRING_MAX_BYTES, table, write_short_string, write_sized};

const USUAL_HEADERS: usize = 28;

/// Writes messages as one connection can take them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Writer {
    pub(crate) frame_max: u32,
    /// The client has sent binary correlation ids, so it expects them back without armour.
    pub(crate) binary_correlation: bool,
}

impl Writer {
    /// Returns how many headers were left out.
    #[inline(always)]
    pub(crate) fn write(
        self,
        out: &mut Vec<u8>,
        channel: u16,
        envelope: Envelope<'_>,
        message: &Draft<'_>,
    ) -> u32 {
        let key = message.routing_key;
        let key_is_legal = message.origin == Protocol::Amqp || is_text(key);
        if key_is_legal {
            envelope.write(out, channel, message.exchange, key);
        } else {
            write_with_lossy_key(out, channel, envelope, message);
        }
        let mut layout = Layout::new(message, key_is_legal && key.len() <= SHORT_STRING_MAX_BYTES);
        let correlation;
        if !message.properties.is_empty() {
            layout.place_properties();
            if self.binary_correlation && message.origin != Protocol::Amqp {
                correlation = text::unarmour(layout.texts[Field::CorrelationId as usize]);
                layout.restore_correlation(&correlation);
            }
        }
        let mut left_out = 0;
        content::write_header(out, channel, message.body.len(), layout.fields, |out| {
            for field in layout.fields.iter() {
                left_out += layout.write_field(out, field, self.frame_max);
            }
        });
        content::write_body(out, channel, message.body, self.frame_max);
        left_out
    }
}

#[inline]
fn is_text(bytes: &[u8]) -> bool {
    text::is_printable(bytes) || str::from_utf8(bytes).is_ok()
}

#[inline(always)]
fn as_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    if is_text(bytes) { bytes.into() } else { text::to_base64(bytes).into_bytes().into() }
}

/// Many clients drop the connection on a short string that is not UTF-8.
#[cold]
fn write_with_lossy_key(out: &mut Vec<u8>, channel: u16, envelope: Envelope<'_>, message: &Draft<'_>) {
    envelope.write(out, channel, message.exchange, String::from_utf8_lossy(message.routing_key).as_bytes());
}

/// Where each part of a message goes in a content header.
struct Layout<'a> {
    message: &'a Draft<'a>,
    key_is_whole: bool,
    fields: Fields,
    /// Fields whose values are too long, and go into headers.
    overflowing: Fields,
    /// Fields whose values are written as `base64:…`.
    armoured: Fields,
    /// The values of the string fields, by [`Field`].
    texts: [&'a [u8]; Field::ALL.len()],
    delivery_mode: u8,
    priority: u8,
    timestamp: u64,
}

impl<'a> Layout<'a> {
    #[inline(always)]
    fn new(message: &'a Draft<'a>, key_is_whole: bool) -> Self {
        let mut fields = Fields::default();
        // An MQTT message always says how it is kept, by its QoS.
        if message.persistent || message.origin == Protocol::Mqtt {
            fields.insert(Field::DeliveryMode);
        }
        if message.ttl.is_some() {
            fields.insert(Field::Expiration);
        }
        if !key_is_whole || (message.retain && message.origin != Protocol::Amqp) {
            fields.insert(Field::Headers);
        }
        Self {
            message,
            key_is_whole,
            fields,
            overflowing: Fields::default(),
            armoured: Fields::default(),
            texts: [&[]; Field::ALL.len()],
            delivery_mode: if message.persistent { 2 } else { 1 },
            priority: 0,
            timestamp: 0,
        }
    }

    #[inline]
    fn is_bridged(&self) -> bool {
        self.message.origin != Protocol::Amqp
    }

    fn place_properties(&mut self) {
        for property in self.message.properties.iter() {
            match property {
                Property::Header(..) | Property::EmptyHeaders => self.fields.insert(Field::Headers),
                Property::ContentType(text) => self.place(Field::ContentType, text),
                Property::ContentEncoding(text) => self.place(Field::ContentEncoding, text),
                Property::CorrelationId(text) => self.place(Field::CorrelationId, text),
                Property::ReplyTo(text) => self.place(Field::ReplyTo, text),
                Property::MessageId(text) => self.place(Field::MessageId, text),
                Property::Type(text) => self.place(Field::Type, text),
                Property::UserId(text) => self.place(Field::UserId, text),
                Property::AppId(text) => self.place(Field::AppId, text),
                Property::ClusterId(text) => self.place(Field::ClusterId, text),
                Property::DeliveryMode(mode) => {
                    self.fields.insert(Field::DeliveryMode);
                    self.delivery_mode = mode;
                }
                Property::Priority(priority) if !self.fields.has(Field::Priority) => {
                    self.fields.insert(Field::Priority);
                    self.priority = priority;
                }
                Property::Timestamp(seconds) if !self.fields.has(Field::Timestamp) => {
                    self.fields.insert(Field::Timestamp);
                    self.timestamp = seconds;
                }
                // The publisher gave the address in a header only.
                Property::ReplyAsWritten(_) if !self.is_bridged() => self.fields.remove(Field::ReplyTo),
                _ => {}
            }
        }
        if self.reply_topic().is_some() {
            self.fields.insert(Field::Headers);
        }
    }

    /// The first value of a field counts.
    #[inline]
    fn place(&mut self, field: Field, text: &'a [u8]) {
        if self.fields.has(field) || self.overflowing.has(field) {
            return;
        }
        self.texts[field as usize] = text;
        if self.is_bridged() && !is_text(text) {
            self.armoured.insert(field);
        }
        if self.text(field).len() <= SHORT_STRING_MAX_BYTES {
            self.fields.insert(field);
        } else {
            self.overflowing.insert(field);
            self.fields.insert(Field::Headers);
        }
    }

    fn restore_correlation(&mut self, id: &'a [u8]) {
        if is_binary(id) && id.len() <= SHORT_STRING_MAX_BYTES {
            self.texts[Field::CorrelationId as usize] = id;
            self.fields.insert(Field::CorrelationId);
            self.overflowing.remove(Field::CorrelationId);
            self.armoured.remove(Field::CorrelationId);
        }
    }

    #[inline]
    fn text(&self, field: Field) -> Cow<'a, [u8]> {
        let bytes = self.texts[field as usize];
        if self.armoured.has(field) { text::to_base64(bytes).into_bytes().into() } else { bytes.into() }
    }

    fn reply_topic(&self) -> Option<&'a [u8]> {
        self.texts[Field::ReplyTo as usize].strip_prefix(TOPIC_REPLY_PREFIX).filter(|_| self.is_bridged())
    }

    /// Returns how many headers were left out.
    #[inline]
    fn write_field(&self, out: &mut Vec<u8>, field: Field, frame_max: u32) -> u32 {
        match field {
            Field::Headers => return self.write_headers(out, frame_max),
            Field::DeliveryMode => out.push(self.delivery_mode),
            Field::Priority => out.push(self.priority),
            Field::Timestamp => out.extend_from_slice(&self.timestamp.to_be_bytes()),
            Field::Expiration => {
                let ms = self.message.ttl.unwrap_or_default().as_millis() as u64;
                write_short_string(out, itoa::Buffer::new().format(ms).as_bytes());
            }
            _ => write_short_string(out, &self.text(field)),
        }
        0
    }

    /// A content header cannot span frames, so the headers get what room the other fields leave.
    /// Those fields always fit in the smallest frame.
    fn room_for_headers(&self, frame_max: u32) -> usize {
        let size = |field| match field {
            Field::Headers => 4,
            Field::DeliveryMode | Field::Priority => 1,
            Field::Timestamp => 8,
            Field::Expiration => 1 + <u64 as itoa::Integer>::MAX_STR_LEN,
            _ => 1 + self.text(field).len(),
        };
        (frame_max as usize)
            .saturating_sub(HEADER_OVERHEAD_BYTES + self.fields.iter().map(size).sum::<usize>())
    }

    fn write_headers(&self, out: &mut Vec<u8>, frame_max: u32) -> u32 {
        let mut left_out = 0;
        write_sized(out, |out| {
            let end = out.len() + self.room_for_headers(frame_max);
            let mut headers = Headers { out, end, left_out: &mut left_out };
            if self.is_bridged() { self.write_bridged(&mut headers) } else { self.write_native(&mut headers) }
        });
        left_out
    }

    /// An AMQP publisher's overlong values came from headers, which are still there.
    fn write_native(&self, headers: &mut Headers<'_>) {
        self.message.properties.headers().for_each(|(name, value)| headers.write(name, value));
        if !self.key_is_whole && self.message.properties.header(ROUTING_KEY_HEADER).is_none() {
            headers.write(ROUTING_KEY_HEADER, self.whole_key());
        }
    }

    /// The bridge's own headers go first, so that they are neither crowded out nor forged.
    fn write_bridged(&self, headers: &mut Headers<'_>) {
        // No name may repeat.
        let mut names = HashSet::with_capacity(USUAL_HEADERS);
        let mut write = |name: &'a [u8], value: Value<'_>| match names.insert(name) {
            true => headers.write_as_text(name, value),
            false => *headers.left_out += 1,
        };
        if !self.key_is_whole {
            write(ROUTING_KEY_HEADER, self.whole_key());
        }
        if self.message.retain {
            write(RETAIN_HEADER, Value::Bool(true));
        }
        if let Some(topic) = self.reply_topic() {
            write(REPLY_TOPIC_HEADER, Value::Text(topic));
        }
        for (field, name) in OVERFLOW_HEADERS.into_iter().filter(|&(field, _)| self.overflowing.has(field)) {
            write(name, Value::Text(self.texts[field as usize]));
        }
        self.message.properties.headers().for_each(|(name, value)| write(name, value));
    }

    fn whole_key(&self) -> Value<'a> {
        let key = self.message.routing_key;
        if is_text(key) { Value::Text(key) } else { Value::Bytes(key) }
    }
}

/// A table being written, which must not pass `end`.
struct Headers<'a> {
    out: &'a mut Vec<u8>,
    end: usize,
    left_out: &'a mut u32,
}

impl Headers<'_> {
    #[inline(always)]
    fn write(&mut self, name: &[u8], value: Value<'_>) {
        let start = self.out.len();
        table::write_entry(self.out, name, value);
        if name.len() > SHORT_STRING_MAX_BYTES || self.out.len() > self.end {
            self.out.truncate(start);
            *self.left_out += 1;
        }
    }

    #[inline]
    fn write_as_text(&mut self, name: &[u8], value: Value<'_>) {
        let name = as_text(name);
        match value {
            Value::Text(bytes) | Value::Untyped(bytes) => self.write(&name, Value::Text(&as_text(bytes))),
            _ => self.write(&name, value),
        }
    }
}
