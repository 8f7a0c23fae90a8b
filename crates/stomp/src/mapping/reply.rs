//! Reply addresses: a destination here, and a queue's name or a topic in the core.

use crossmq_core::{PropertiesBuf, Property, TOPIC_EXCHANGE, TOPIC_REPLY_PREFIX};

use crate::codec::Writer;
use crate::destination::{Destination, escape};

/// `address` is a `reply-to` header that names no temporary queue.
pub(super) fn to_core(address: &[u8], properties: &mut PropertiesBuf) {
    properties.push(Property::ReplyAsWritten(address));
    let destination = Destination::parse(address).ok();
    match destination.as_ref().and_then(|destination| destination.route(TOPIC_EXCHANGE)) {
        Some((b"", queue)) => properties.push(Property::ReplyTo(queue)),
        // For `amq.topic` this is the core's form of a topic. For the rest it is Spring AMQP's habit.
        Some((exchange, key)) => properties.push(Property::ReplyTo(&[exchange, key].join(&b'/'))),
        None => properties.push(Property::ReplyTo(address)),
    }
}

pub(super) fn write(address: &[u8], writer: &mut Writer<'_>) {
    // `/topic/` needs a key. Without one, the default exchange passes the address on.
    match address.strip_prefix(TOPIC_REPLY_PREFIX).filter(|key| !key.is_empty()) {
        Some(key) => writer.raw("reply-to:/topic/").address(&escape(key, false)),
        None => writer.raw("reply-to:/reply-queue/").address(address),
    }
    .raw("\n");
}
