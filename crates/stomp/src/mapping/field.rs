//! The header names that mean something to the broker.

use crossmq_core::Property;

/// A header of which only the first counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Destination,
    /// `receipt`, `transaction` and `content-length`, which concern one frame and do not travel.
    Transport,
    /// What only the broker may say in a MESSAGE.
    Delivery,
    ContentType,
    CorrelationId,
    ReplyTo,
    Expiration,
    Expires,
    Persistent,
    Retain,
    Priority,
    MessageId,
    Timestamp,
    Type,
    AppId,
    UserId,
    ContentEncoding,
}

impl Field {
    #[inline]
    pub(super) fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"destination" => Self::Destination,
            b"receipt" | b"transaction" | b"content-length" => Self::Transport,
            b"subscription" | b"message-id" | b"ack" | b"redelivered" => Self::Delivery,
            b"content-type" => Self::ContentType,
            b"correlation-id" => Self::CorrelationId,
            b"reply-to" => Self::ReplyTo,
            b"expiration" => Self::Expiration,
            b"expires" => Self::Expires,
            b"persistent" => Self::Persistent,
            b"retain" => Self::Retain,
            b"priority" => Self::Priority,
            b"amqp-message-id" => Self::MessageId,
            b"timestamp" => Self::Timestamp,
            b"type" => Self::Type,
            b"app-id" => Self::AppId,
            b"user-id" => Self::UserId,
            b"content-encoding" => Self::ContentEncoding,
            _ => return None,
        })
    }

    /// The header that a property other than [`Property::Header`] is written as.
    pub(super) fn of(property: Property<'_>) -> Option<Self> {
        match property {
            Property::Header(..) => None,
            Property::ContentType(_) => Some(Self::ContentType),
            Property::CorrelationId(_) => Some(Self::CorrelationId),
            Property::ReplyTo(_) => Some(Self::ReplyTo),
            _ => Self::named(property.as_text_header()?.0),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fields(u32);

impl Fields {
    #[inline]
    pub(super) fn has(self, field: Field) -> bool {
        self.0 & (1 << field as u32) != 0
    }

    /// Says whether the field is new.
    #[inline]
    pub(super) fn insert(&mut self, field: Field) -> bool {
        let new = !self.has(field);
        self.0 |= 1 << field as u32;
        new
    }
}
