//! The one message model: immutable, shared, and a single allocation.

mod properties;
mod shared;
#[cfg(test)]
mod tests;
pub mod text;
mod value;

use std::fmt;
use std::time::Duration;

pub(crate) use properties::Notable;
pub use properties::{Properties, PropertiesBuf, Property};
pub(crate) use shared::Copies;
use shared::Shared;
pub(crate) use value::take;
pub use value::{Array, ArrayBuf, Table, TableBuf, Value};

use crate::Timestamp;
use crate::time::millis;

/// A reply address that starts with this names a topic, and the default exchange passes such a key on.
pub const TOPIC_REPLY_PREFIX: &[u8] = b"amq.topic/";

/// Where a message or a client came from. The core only carries it; the numbers are part of the data format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Protocol {
    /// The broker itself, and its management interface.
    #[default]
    Internal = 0,
    Amqp = 1,
    Mqtt = 2,
    Stomp = 3,
}

impl Protocol {
    pub const ALL: [Self; 4] = [Self::Internal, Self::Amqp, Self::Mqtt, Self::Stomp];

    /// Its name in the API, in metrics and in events.
    pub fn id(self) -> &'static str {
        ["internal", "amqp", "mqtt", "stomp"][self as usize]
    }
}

/// How hard delivery is tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Qos {
    AtMostOnce = 0,
    #[default]
    AtLeastOnce = 1,
    ExactlyOnce = 2,
}

impl Qos {
    #[inline]
    pub fn from_level(level: u8) -> Option<Self> {
        [Self::AtMostOnce, Self::AtLeastOnce, Self::ExactlyOnce].get(usize::from(level)).copied()
    }
}

/// The parts of a message, borrowed: what an adapter publishes, and what it reads to deliver one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Draft<'a> {
    pub origin: Protocol,
    pub exchange: &'a [u8],
    pub routing_key: &'a [u8],
    pub properties: Properties<'a>,
    pub body: &'a [u8],
    pub qos: Qos,
    /// Survives a restart in a durable queue.
    pub persistent: bool,
    /// Replaces the retained message of its exchange and key, or clears it if the body is empty.
    pub retain: bool,
    /// How long after its publication it expires.
    pub ttl: Option<Duration>,
}

#[derive(Clone, Copy)]
struct Head {
    published_at: Timestamp,
    /// `NO_TTL` if it never expires.
    ttl_ms: u64,
    key_start: u32,
    properties_start: u32,
    body_start: u32,
    origin: Protocol,
    qos: Qos,
    notable: Notable,
    flags: u8,
}

const NO_TTL: u64 = u64::MAX;
const PERSISTENT: u8 = 1;
const RETAIN: u8 = 2;
const ENCODED_HEAD_BYTES: usize = 32;

#[derive(Clone)]
pub struct Message(Shared<Head>);

impl Message {
    /// The broker's limits keep all that comes before the body far below 4 GiB.
    #[inline]
    pub fn new(draft: &Draft<'_>, published_at: Timestamp) -> Self {
        let key_start = draft.exchange.len();
        let properties_start = key_start + draft.routing_key.len();
        let head = Head {
            published_at,
            ttl_ms: draft.ttl.map_or(NO_TTL, millis),
            key_start: key_start as u32,
            properties_start: properties_start as u32,
            body_start: (properties_start + draft.properties.bytes.len()) as u32,
            origin: draft.origin,
            qos: draft.qos,
            notable: draft.properties.notable,
            flags: (u8::from(draft.persistent) * PERSISTENT) | (u8::from(draft.retain) * RETAIN),
        };
        Self(Shared::new(head, [draft.exchange, draft.routing_key, draft.properties.bytes, draft.body]))
    }

    #[inline]
    pub fn draft(&self) -> Draft<'_> {
        Draft {
            origin: self.origin(),
            exchange: self.exchange(),
            routing_key: self.routing_key(),
            properties: self.properties(),
            body: self.body(),
            qos: self.qos(),
            persistent: self.is_persistent(),
            retain: self.is_retain(),
            ttl: self.ttl(),
        }
    }

    #[inline]
    pub fn origin(&self) -> Protocol {
        self.0.head().origin
    }

    #[inline]
    pub fn exchange(&self) -> &[u8] {
        &self.0.bytes()[..self.0.head().key_start as usize]
    }

    #[inline]
    pub fn routing_key(&self) -> &[u8] {
        let head = self.0.head();
        &self.0.bytes()[head.key_start as usize..head.properties_start as usize]
    }

    #[inline]
    pub fn properties(&self) -> Properties<'_> {
        let head = self.0.head();
        let bytes = &self.0.bytes()[head.properties_start as usize..head.body_start as usize];
        Properties { bytes, notable: head.notable }
    }

    #[inline]
    pub fn body(&self) -> &[u8] {
        &self.0.bytes()[self.0.head().body_start as usize..]
    }

    #[inline]
    pub(crate) fn body_len(&self) -> usize {
        self.0.bytes().len() - self.0.head().body_start as usize
    }

    /// Equal for messages with the same QoS, persistence and retain flag.
    #[inline]
    pub(crate) fn class(&self) -> u8 {
        self.0.head().flags << 2 | self.qos() as u8
    }

    #[inline]
    pub fn qos(&self) -> Qos {
        self.0.head().qos
    }

    #[inline]
    pub fn is_persistent(&self) -> bool {
        self.0.head().flags & PERSISTENT != 0
    }

    /// Whether the publisher asked for it to be retained.
    #[inline]
    pub fn is_retain(&self) -> bool {
        self.0.head().flags & RETAIN != 0
    }

    #[inline]
    pub fn published_at(&self) -> Timestamp {
        self.0.head().published_at
    }

    #[inline]
    pub fn ttl(&self) -> Option<Duration> {
        let ttl_ms = self.0.head().ttl_ms;
        (ttl_ms != NO_TTL).then(|| Duration::from_millis(ttl_ms))
    }

    /// [`Timestamp::NEVER`] if it has no time to live.
    #[inline]
    pub fn expires_at(&self) -> Timestamp {
        Timestamp(self.published_at().0.saturating_add(self.0.head().ttl_ms))
    }

    /// The length of [`Message::encode`]'s output, which is also close to the memory it takes.
    #[inline]
    pub fn size(&self) -> usize {
        ENCODED_HEAD_BYTES + self.0.bytes().len()
    }

    /// The same for all clones of one message, and for no other while this one lives.
    #[inline]
    pub fn identity(&self) -> usize {
        std::ptr::from_ref(self.0.head()).addr()
    }

    /// The exchange and the key, cut after `key_bytes`, in a form that is quick to compare.
    #[inline]
    pub(crate) fn address(&self, key_bytes: usize) -> (u32, &[u8]) {
        let Head { key_start, properties_start, .. } = *self.0.head();
        let end = (key_start as usize).saturating_add(key_bytes).min(properties_start as usize);
        (key_start, &self.0.bytes()[..end])
    }

    /// Appends the form in which it is stored.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let head = self.0.head();
        out.reserve(self.size());
        out.extend_from_slice(&[head.origin as u8, head.qos as u8, head.notable.0, head.flags]);
        for offset in [head.key_start, head.properties_start, head.body_start] {
            out.extend_from_slice(&offset.to_le_bytes());
        }
        out.extend_from_slice(&head.published_at.0.to_le_bytes());
        out.extend_from_slice(&head.ttl_ms.to_le_bytes());
        out.extend_from_slice(self.0.bytes());
    }

    /// Reads exactly what [`Message::encode`] wrote.
    pub fn decode(mut bytes: &[u8]) -> Option<Self> {
        let input = &mut bytes;
        let [origin, qos, notable, flags] = take(input)?;
        let head = Head {
            origin: *Protocol::ALL.get(usize::from(origin))?,
            qos: Qos::from_level(qos)?,
            notable: Notable(notable),
            flags,
            key_start: u32::from_le_bytes(take(input)?),
            properties_start: u32::from_le_bytes(take(input)?),
            body_start: u32::from_le_bytes(take(input)?),
            published_at: Timestamp(u64::from_le_bytes(take(input)?)),
            ttl_ms: u64::from_le_bytes(take(input)?),
        };
        let len = u32::try_from(bytes.len()).ok()?;
        [head.key_start, head.properties_start, head.body_start, len]
            .is_sorted()
            .then(|| Self(Shared::new(head, [bytes])))
    }
}

impl PartialEq for Message {
    fn eq(&self, other: &Self) -> bool {
        self.published_at() == other.published_at() && self.draft() == other.draft()
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.draft().fmt(f)
    }
}
