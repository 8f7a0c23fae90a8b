//! Between AMQP's content and the core's message. What one AMQP client sends, another receives unchanged.

pub(crate) mod inbound;
pub(crate) mod outbound;
#[cfg(test)]
mod tests;

use crate::wire::content::Field;

/// Asks for a message to be retained, and marks one of another protocol that was.
const RETAIN_HEADER: &[u8] = b"x-retain";
/// Holds a routing key that the method could not carry whole.
const ROUTING_KEY_HEADER: &[u8] = b"x-routing-key";
/// Holds a topic reply address, as RabbitMQ's MQTT plug-in writes and reads it.
const REPLY_TOPIC_HEADER: &[u8] = b"x-reply-to-topic";

/// The headers that take values too long for their properties.
const OVERFLOW_HEADERS: [(Field, &[u8]); 8] = [
    (Field::ContentType, b"x-content-type"),
    (Field::ContentEncoding, b"x-content-encoding"),
    (Field::CorrelationId, b"x-correlation-id"),
    (Field::ReplyTo, b"x-reply-to"),
    (Field::MessageId, b"x-amqp-message-id"),
    (Field::Type, b"x-type"),
    (Field::UserId, b"x-user-id"),
    (Field::AppId, b"x-app-id"),
];
