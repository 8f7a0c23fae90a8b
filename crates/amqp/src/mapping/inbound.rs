//! From a published message to the core's.

use std::time::Duration;

use crossmq_core::{Draft, Limits, PropertiesBuf, Property, Protocol, Qos, TOPIC_REPLY_PREFIX, Value, text};
use nom::number::complete::{be_u8, be_u64};

use super::{OVERFLOW_HEADERS, REPLY_TOPIC_HEADER, RETAIN_HEADER};
use crate::exception::{Exception, Result};
use crate::wire::content::{Content, Field, Fields, Header, malformed_header};
use crate::wire::{Parsed, SHORT_STRING_MAX_BYTES, long_string, short_string, table};

/// The pseudo-queue of direct reply-to.
pub(crate) const DIRECT_REPLY_TO: &str = "amq.rabbitmq.reply-to";

const PERSISTENT: u8 = 2;

/// Ten years, as in RabbitMQ.
const MAX_EXPIRATION_MS: u64 = 315_360_000_000;

/// Reads the messages of one turn into one buffer.
pub(crate) struct Reader {
    max_depth: usize,
    properties: PropertiesBuf,
    /// Whether a correlation id went by that other protocols carry in armour.
    pub(crate) saw_binary_correlation: bool,
}

impl Reader {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            max_depth: limits.header_depth,
            properties: PropertiesBuf::default(),
            saw_binary_correlation: false,
        }
    }

    /// `direct_reply` is the queue that [`DIRECT_REPLY_TO`] stands for on the message's channel.
    #[inline(always)]
    pub(crate) fn read<'a>(
        &'a mut self,
        content: &Content<'a>,
        direct_reply: Option<&str>,
    ) -> Result<Draft<'a>> {
        let mut draft = Draft {
            origin: Protocol::Amqp,
            exchange: content.publish.exchange,
            routing_key: content.publish.routing_key,
            body: content.body,
            qos: Qos::AtLeastOnce,
            ..Draft::default()
        };
        self.properties.clear();
        let Header { fields, mut values, .. } = content.header;
        for field in fields.iter() {
            self.read_field(field, fields, &mut values, &mut draft, direct_reply)?;
        }
        if !values.is_empty() {
            return Err(malformed_header());
        }
        draft.properties = self.properties.as_properties();
        Ok(draft)
    }

    #[inline]
    fn read_field(
        &mut self,
        field: Field,
        fields: Fields,
        input: &mut &[u8],
        draft: &mut Draft<'_>,
        direct_reply: Option<&str>,
    ) -> Result {
        let property = match field {
            Field::ContentType => Property::ContentType(take(input, short_string)?),
            Field::ContentEncoding => Property::ContentEncoding(take(input, short_string)?),
            Field::Headers => match take(input, long_string)? {
                [] => Property::EmptyHeaders,
                entries => return self.read_headers(entries, fields, draft),
            },
            Field::DeliveryMode => match take(input, be_u8)? {
                PERSISTENT => {
                    draft.persistent = true;
                    return Ok(());
                }
                mode => Property::DeliveryMode(mode),
            },
            Field::Priority => Property::Priority(take(input, be_u8)?),
            Field::CorrelationId => {
                let id = take(input, short_string)?;
                self.saw_binary_correlation |= is_binary(id);
                Property::CorrelationId(id)
            }
            Field::ReplyTo => Property::ReplyTo(reply_address(take(input, short_string)?, direct_reply)?),
            Field::Expiration => {
                draft.ttl = Some(expiration(take(input, short_string)?)?);
                return Ok(());
            }
            Field::MessageId => Property::MessageId(take(input, short_string)?),
            Field::Timestamp => Property::Timestamp(take(input, be_u64)?),
            Field::Type => Property::Type(take(input, short_string)?),
            Field::UserId => Property::UserId(take(input, short_string)?),
            Field::AppId => Property::AppId(take(input, short_string)?),
            Field::ClusterId => Property::ClusterId(take(input, short_string)?),
        };
        self.properties.push(property);
        Ok(())
    }

    /// Headers that speak to the bridge also stay headers, so AMQP consumers get what was sent.
    fn read_headers(&mut self, entries: &[u8], mut fields: Fields, draft: &mut Draft<'_>) -> Result {
        let mut retain = Some(false);
        table::read(entries, self.max_depth, |name, value| {
            self.properties.push(Property::Header(name, value));
            if name == RETAIN_HEADER {
                retain = flag(value);
            } else if let (true, Some(text)) = (name.starts_with(b"x-"), value.as_bytes()) {
                self.adopt(name, text, &mut fields);
            }
        })?;
        draft.retain = retain
            .ok_or_else(|| Exception::precondition("invalid header 'x-retain': expected true or false"))?;
        Ok(())
    }

    /// Takes a missing reply address or correlation id from a header that can stand for it.
    fn adopt(&mut self, name: &[u8], text: &[u8], fields: &mut Fields) {
        let overflows =
            |field| text.len() > SHORT_STRING_MAX_BYTES && OVERFLOW_HEADERS.contains(&(field, name));
        if name == REPLY_TOPIC_HEADER && !fields.has(Field::ReplyTo) {
            fields.insert(Field::ReplyTo);
            self.properties.push(Property::ReplyTo(&[TOPIC_REPLY_PREFIX, text].concat()));
            self.properties.push(Property::ReplyAsWritten(b""));
        } else if overflows(Field::CorrelationId) && !fields.has(Field::CorrelationId) {
            fields.insert(Field::CorrelationId);
            self.properties.push(Property::CorrelationId(text));
        }
    }
}

#[inline]
fn take<'a, T>(input: &mut &'a [u8], parser: impl FnOnce(&'a [u8]) -> Parsed<'a, T>) -> Result<T> {
    let value;
    (*input, value) = parser(input).map_err(|_| malformed_header())?;
    Ok(value)
}

/// Printable ASCII is never binary, not even armour that a responder is sending back.
#[inline]
pub(super) fn is_binary(id: &[u8]) -> bool {
    !text::is_printable(id) && *text::armour(id) != *id
}

fn reply_address<'a>(address: &'a [u8], direct_reply: Option<&'a str>) -> Result<&'a [u8]> {
    if address != DIRECT_REPLY_TO.as_bytes() {
        return Ok(address);
    }
    direct_reply
        .map(str::as_bytes)
        .ok_or_else(|| Exception::precondition("fast reply consumer does not exist"))
}

fn expiration(text: &[u8]) -> Result<Duration> {
    let ms =
        str::from_utf8(text).ok().and_then(|text| text.parse().ok()).filter(|&ms| ms <= MAX_EXPIRATION_MS);
    ms.map(Duration::from_millis).ok_or_else(|| {
        let text = String::from_utf8_lossy(text);
        Exception::precondition(format_args!(
            "invalid expiration '{text}': expected milliseconds from 0 to {MAX_EXPIRATION_MS}"
        ))
    })
}

/// A boolean, or what clients without one write in its place.
fn flag(value: Value<'_>) -> Option<bool> {
    let spelt = || Value::Untyped(value.as_bytes()?).as_bool();
    value.as_bool().or_else(spelt).or_else(|| Some(value.as_integer()? != 0))
}
