//! A message's properties and headers: one ordered list, encoded until something reads it.
//!
//! Each item is a kind byte and a [`Value`], with a header's name in between. The kinds are part of the
//! data format.

use std::fmt;

use super::value::{Value, take, take_sized, write_sized};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Property<'a> {
    Header(&'a [u8], Value<'a>),
    /// The publisher sent a table of headers with nothing in it, which differs from sending none.
    EmptyHeaders,
    ContentType(&'a [u8]),
    ContentEncoding(&'a [u8]),
    /// Text, as a rule: binary data is kept as [`armour`](super::text::armour) writes it.
    CorrelationId(&'a [u8]),
    /// A queue's name, or a topic's routing key behind [`TOPIC_REPLY_PREFIX`](super::TOPIC_REPLY_PREFIX).
    ReplyTo(&'a [u8]),
    /// The reply address in the words of the message's own protocol, where `ReplyTo` would not give them back.
    ReplyAsWritten(&'a [u8]),
    MessageId(&'a [u8]),
    /// Seconds since the Unix epoch.
    Timestamp(u64),
    Type(&'a [u8]),
    /// The broker refuses one that is not the publisher's login.
    UserId(&'a [u8]),
    AppId(&'a [u8]),
    ClusterId(&'a [u8]),
    Priority(u8),
    /// A delivery mode that the publisher spelt out on a message that is not persistent.
    DeliveryMode(u8),
    /// Whether the publisher declared the body to be UTF-8.
    TextBody(bool),
    /// Set by the broker: the label of a further binding that matched. See [`Delivery::labels`](crate::Delivery).
    Label(u32),
}

impl<'a> Property<'a> {
    #[inline(always)]
    fn write(self, out: &mut Vec<u8>) {
        let (kind, value) = match self {
            Self::Header(name, value) => {
                out.push(0);
                write_sized(out, name);
                return value.write(out);
            }
            Self::EmptyHeaders => (1, Value::Null),
            Self::ContentType(text) => (2, Value::Text(text)),
            Self::ContentEncoding(text) => (3, Value::Text(text)),
            Self::CorrelationId(text) => (4, Value::Text(text)),
            Self::ReplyTo(text) => (5, Value::Text(text)),
            Self::ReplyAsWritten(text) => (6, Value::Text(text)),
            Self::MessageId(text) => (7, Value::Text(text)),
            Self::Timestamp(seconds) => (8, Value::Timestamp(seconds)),
            Self::Type(text) => (9, Value::Text(text)),
            Self::UserId(text) => (10, Value::Text(text)),
            Self::AppId(text) => (11, Value::Text(text)),
            Self::ClusterId(text) => (12, Value::Text(text)),
            Self::Priority(priority) => (13, Value::U8(priority)),
            Self::DeliveryMode(mode) => (14, Value::U8(mode)),
            Self::TextBody(flag) => (15, Value::Bool(flag)),
            Self::Label(label) => (16, Value::U32(label)),
        };
        out.push(kind);
        value.write(out);
    }

    #[inline(always)]
    fn read(input: &mut &'a [u8]) -> Option<Self> {
        let [kind] = take(input)?;
        if kind == 0 {
            return Some(Self::Header(take_sized(input)?, Value::read(input)?));
        }
        Some(match (kind, Value::read(input)?) {
            (1, Value::Null) => Self::EmptyHeaders,
            (2, Value::Text(text)) => Self::ContentType(text),
            (3, Value::Text(text)) => Self::ContentEncoding(text),
            (4, Value::Text(text)) => Self::CorrelationId(text),
            (5, Value::Text(text)) => Self::ReplyTo(text),
            (6, Value::Text(text)) => Self::ReplyAsWritten(text),
            (7, Value::Text(text)) => Self::MessageId(text),
            (8, Value::Timestamp(seconds)) => Self::Timestamp(seconds),
            (9, Value::Text(text)) => Self::Type(text),
            (10, Value::Text(text)) => Self::UserId(text),
            (11, Value::Text(text)) => Self::AppId(text),
            (12, Value::Text(text)) => Self::ClusterId(text),
            (13, Value::U8(priority)) => Self::Priority(priority),
            (14, Value::U8(mode)) => Self::DeliveryMode(mode),
            (15, Value::Bool(flag)) => Self::TextBody(flag),
            (16, Value::U32(label)) => Self::Label(label),
            _ => return None,
        })
    }
}

/// Which of the properties that the broker acts on are present, so that it need not search for them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Notable(pub(super) u8);

impl Notable {
    /// A `CC` or `BCC` header that lists further routing keys.
    pub(crate) const COPIES: Self = Self(1);
    pub(crate) const USER_ID: Self = Self(2);
    pub(crate) const LABELS: Self = Self(4);

    #[inline]
    fn of(property: Property<'_>) -> Self {
        match property {
            Property::Header(b"CC" | b"BCC", value) if !matches!(value, Value::Untyped(_)) => Self::COPIES,
            Property::UserId(_) => Self::USER_ID,
            Property::Label(_) => Self::LABELS,
            _ => Self(0),
        }
    }
}

/// Properties in the order in which the publisher gave them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Properties<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) notable: Notable,
}

impl<'a> Properties<'a> {
    #[inline]
    pub fn is_empty(self) -> bool {
        self.bytes.is_empty()
    }

    #[inline]
    pub fn encoded_len(self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Property<'a>> + Clone {
        Unread(self.bytes)
    }

    #[inline]
    pub fn headers(self) -> impl Iterator<Item = (&'a [u8], Value<'a>)> + Clone {
        self.iter().filter_map(|property| match property {
            Property::Header(name, value) => Some((name, value)),
            _ => None,
        })
    }

    /// The first header of that name.
    pub fn header(self, name: impl AsRef<[u8]>) -> Option<Value<'a>> {
        self.headers().find_map(|(key, value)| (key == name.as_ref()).then_some(value))
    }

    /// A copy that lacks the named headers, to which new values for them can be pushed.
    pub(crate) fn without_headers(self, names: &[&str]) -> PropertiesBuf {
        let named = |name: &[u8]| names.iter().any(|other| other.as_bytes() == name);
        self.iter().filter(|property| !matches!(property, Property::Header(name, _) if named(name))).collect()
    }

    #[inline]
    pub(crate) fn has(self, notable: Notable) -> bool {
        self.notable.0 & notable.0 != 0
    }
}

#[derive(Clone)]
struct Unread<'a>(&'a [u8]);

impl<'a> Iterator for Unread<'a> {
    type Item = Property<'a>;

    /// Inlined, the caller's match joins the decoder's and no property passes through memory.
    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        Property::read(&mut self.0)
    }
}

impl fmt::Debug for Properties<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// Owned [`Properties`]. Keep one for a whole turn and clear it between messages.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PropertiesBuf {
    bytes: Vec<u8>,
    notable: Notable,
}

impl PropertiesBuf {
    #[inline(always)]
    pub fn push(&mut self, property: Property<'_>) {
        self.notable.0 |= Notable::of(property).0;
        property.write(&mut self.bytes);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.notable = Notable::default();
    }

    #[inline]
    pub fn as_properties(&self) -> Properties<'_> {
        Properties { bytes: &self.bytes, notable: self.notable }
    }
}

impl<'a> FromIterator<Property<'a>> for PropertiesBuf {
    fn from_iter<I: IntoIterator<Item = Property<'a>>>(items: I) -> Self {
        let mut properties = Self::default();
        items.into_iter().for_each(|property| properties.push(property));
        properties
    }
}
