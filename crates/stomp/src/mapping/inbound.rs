//! From a SEND's headers to the core's properties, in the order in which they came.

use std::time::Duration;

use crossmq_core::{Draft, PropertiesBuf, Property, Protocol, Timestamp, Value};

use super::field::{Field, Fields};
use super::{correlation, reply};
use crate::codec::{Frame, Version, parse_bool, parse_number};
use crate::error::Error;
use crate::unsupported;

/// What a SEND says besides its destination, body and properties.
#[derive(Debug, Default)]
pub(crate) struct Sent<'a> {
    persistent: bool,
    retain: bool,
    ttl: Option<Duration>,
    /// The time in its `expires` header.
    pub(crate) deadline: Option<Timestamp>,
    /// A `reply-to` that names a temporary queue, whose real name the caller adds to the properties.
    pub(crate) temp_queue: Option<&'a [u8]>,
}

impl Sent<'_> {
    #[inline]
    pub(crate) fn draft<'a>(
        &self,
        (exchange, routing_key): (&'a [u8], &'a [u8]),
        properties: &'a PropertiesBuf,
        body: &'a [u8],
    ) -> Draft<'a> {
        Draft {
            origin: Protocol::Stomp,
            exchange,
            routing_key,
            properties: properties.as_properties(),
            body,
            persistent: self.persistent,
            retain: self.retain,
            ttl: self.ttl,
            ..Draft::default()
        }
    }

    fn expire_after(&mut self, ttl: Duration) {
        self.ttl = Some(self.ttl.map_or(ttl, |other| other.min(ttl)));
    }
}

#[inline]
pub(crate) fn read_send<'a>(
    frame: &'a Frame<'_>,
    version: Version,
    now: Timestamp,
    properties: &mut PropertiesBuf,
) -> Result<Sent<'a>, Error> {
    let (mut sent, mut seen) = (Sent::default(), Fields::default());
    properties.clear();
    for (name, value) in frame.headers() {
        let header = Property::Header(name, Value::Untyped(value));
        match Field::named(name) {
            Some(Field::Destination | Field::Transport) => {}
            Some(field) if seen.insert(field) => match field {
                Field::ContentType => properties.push(Property::ContentType(value)),
                Field::CorrelationId => {
                    properties.push(Property::CorrelationId(&correlation::to_core(value, version)));
                }
                Field::ReplyTo if value.starts_with(b"/temp-queue/") => sent.temp_queue = Some(value),
                Field::ReplyTo => reply::to_core(value, properties),
                Field::Priority => properties.push(Property::Priority(parse_number("priority", value)?)),
                Field::Persistent if parse_bool("persistent", value)? => sent.persistent = true,
                Field::Persistent => properties.push(Property::DeliveryMode(1)),
                Field::Retain if parse_bool("retain", value)? => sent.retain = true,
                Field::Expiration => {
                    sent.expire_after(Duration::from_millis(parse_number("expiration", value)?));
                    if frame.get("expires").is_some_and(is_deadline) {
                        // The time to live no longer tells STOMP consumers what this header said.
                        properties.push(header);
                    }
                }
                Field::Expires => {
                    if let deadline @ 1.. = parse_number("expires", value)? {
                        sent.deadline = Some(Timestamp(deadline));
                        sent.expire_after(Timestamp(deadline).since(now).max(Duration::from_millis(1)));
                    }
                    properties.push(header);
                }
                _ => properties.push(Property::from_text_header(name, value)),
            },
            _ => {
                unsupported::check_send_header(name, value)?;
                properties.push(header);
            }
        }
    }
    Ok(sent)
}

/// Whether an `expires` header says anything but "never".
pub(super) fn is_deadline(expires: &[u8]) -> bool {
    matches!(parse_number::<u64>("expires", expires), Ok(1..))
}
