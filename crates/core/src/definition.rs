//! Vhosts, exchanges, queues and bindings as values, and the records in which they are stored.
//!
//! A record's key is a kind byte, a big-endian id and perhaps a name. A definition's value is a
//! [`Table`], so a later release can add fields. All of it is part of the data format.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::access::{Author, Names};
use crate::message::take;
use crate::{Qos, Table, TableBuf, Value};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExchangeOptions {
    /// `direct`, `fanout`, `topic`, `headers`, `x-consistent-hash` or `x-delayed-message`.
    pub kind: String,
    pub durable: bool,
    pub auto_delete: bool,
    pub internal: bool,
    pub arguments: TableBuf,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QueueOptions {
    pub durable: bool,
    pub exclusive: bool,
    pub auto_delete: bool,
    pub arguments: TableBuf,
}

/// How a binding shapes what it delivers. The default changes nothing. When several bindings of one queue
/// match, it gets one copy with the highest QoS and all their labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BindingOptions {
    pub max_qos: Qos,
    /// Comes back in [`Delivery::labels`](crate::Delivery), unless it is zero.
    pub label: u32,
    /// Skips what is published by the client that [owns](crate::Client::own_subscription) the queue.
    pub no_local: bool,
    /// Passes the publisher's retain flag on to [`Delivery::retain`](crate::Delivery).
    pub keep_retain: bool,
    /// Never matches an empty key, nor a key that starts with `$` by a leading wildcard.
    pub plain_filter: bool,
    /// Delivers a copy of its own, marked [`Delivery::named`](crate::Delivery), whose exchange is the bound one.
    pub named: bool,
}

impl Default for BindingOptions {
    fn default() -> Self {
        Self {
            max_qos: Qos::ExactlyOnce,
            label: 0,
            no_local: false,
            keep_retain: false,
            plain_filter: false,
            named: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum QueueKind {
    /// Declared by name, and reached through the default exchange.
    Named,
    /// Takes the replies to one client's requests. Anybody who may write to the default exchange may send to it.
    Reply,
    /// Holds what a subscriber's bindings match, within a quota. No name reaches it, and only its keeper
    /// may open it, if it has one.
    Subscription { keeper: Option<Arc<str>> },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Destination {
    Queue(Arc<str>),
    Exchange(Arc<str>),
}

/// Two bindings are the same if they differ only in id, options, author and guard.
#[derive(Clone, Debug)]
pub(crate) struct Binding {
    pub(crate) id: u64,
    pub(crate) source: Arc<str>,
    pub(crate) destination: Destination,
    pub(crate) key: Box<[u8]>,
    /// Sorted by name.
    pub(crate) arguments: TableBuf,
    pub(crate) options: BindingOptions,
    /// `None` for the broker itself, and for a shared subscription.
    pub(crate) author: Option<Author>,
    /// Whether the author logged in with a token. Its rights are then known only while it is connected.
    pub(crate) by_token: bool,
    /// The only keys that it passes, if it may not pass all that it matches.
    pub(crate) guard: Option<Arc<Names>>,
}

impl Binding {
    fn identity(&self) -> (&str, &Destination, &[u8], &TableBuf) {
        (&self.source, &self.destination, &self.key, &self.arguments)
    }
}

impl PartialEq for Binding {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Binding {}

impl Hash for Binding {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Definition {
    Vhost { id: u64, name: Arc<str> },
    Exchange { id: u64, name: Arc<str>, options: ExchangeOptions },
    Queue { id: u64, name: Arc<str>, kind: QueueKind, options: QueueOptions, maker: Option<Arc<str>> },
    Binding(Binding),
}

impl Definition {
    pub(crate) fn id(&self) -> u64 {
        match self {
            Self::Vhost { id, .. } | Self::Exchange { id, .. } | Self::Queue { id, .. } => *id,
            Self::Binding(binding) => binding.id,
        }
    }

    /// Only what is durable is encoded, so that flag is implied.
    pub(crate) fn encode(&self, vhost: &str) -> Vec<u8> {
        let mut table = TableBuf::from_iter([("vhost", Value::text(vhost))]);
        let mut put = |fields: &[(&str, Value<'_>)]| {
            let said = fields.iter().filter(|(_, value)| !matches!(value, Value::Bool(false) | Value::Null));
            said.for_each(|(name, value)| table.push(name, *value));
        };
        match self {
            Self::Vhost { .. } => {}
            Self::Exchange { name, options, .. } => put(&[
                ("exchange", Value::text(name)),
                ("type", Value::text(&options.kind)),
                ("auto-delete", Value::Bool(options.auto_delete)),
                ("internal", Value::Bool(options.internal)),
                ("arguments", Value::Table(options.arguments.as_table())),
            ]),
            Self::Queue { name, kind, options, maker, .. } => {
                put(&[
                    ("queue", Value::text(name)),
                    ("maker", maker.as_deref().map_or(Value::Null, Value::text)),
                    ("auto-delete", Value::Bool(options.auto_delete)),
                    ("arguments", Value::Table(options.arguments.as_table())),
                ]);
                if let QueueKind::Subscription { keeper } = kind {
                    put(&[
                        ("subscription", Value::Bool(true)),
                        ("keeper", keeper.as_deref().map_or(Value::Null, Value::text)),
                    ]);
                }
            }
            Self::Binding(Binding {
                source,
                destination,
                key,
                arguments,
                options,
                author,
                by_token,
                guard,
                ..
            }) => put(&[
                ("source", Value::text(source)),
                match destination {
                    Destination::Queue(name) => ("to-queue", Value::text(name)),
                    Destination::Exchange(name) => ("to-exchange", Value::text(name)),
                },
                ("key", Value::Bytes(key)),
                ("arguments", Value::Table(arguments.as_table())),
                ("qos", Value::U8(options.max_qos as u8)),
                ("label", Value::U32(options.label)),
                ("no-local", Value::Bool(options.no_local)),
                ("keep-retain", Value::Bool(options.keep_retain)),
                ("plain-filter", Value::Bool(options.plain_filter)),
                ("named", Value::Bool(options.named)),
                ("author", author.as_ref().map_or(Value::Null, |author| Value::text(&author.user))),
                (
                    "client-id",
                    author.as_ref().and_then(|by| by.client_id.as_deref()).map_or(Value::Null, Value::text),
                ),
                ("by-token", Value::Bool(*by_token)),
                (
                    "guard",
                    guard.as_ref().map(|guard| guard.source()).as_deref().map_or(Value::Null, Value::text),
                ),
            ]),
        }
        table.as_table().as_encoded().to_vec()
    }

    /// Gives the vhost's name too.
    pub(crate) fn decode(id: u64, bytes: &[u8]) -> Option<(&str, Self)> {
        let table = Table::from_encoded(bytes);
        let text = |name| table.get(name)?.as_str();
        let flag = |name| table.get(name).is_some();
        let arguments = match table.get("arguments") {
            Some(Value::Table(arguments)) => arguments.to_buf(),
            _ => TableBuf::default(),
        };
        let (vhost, auto_delete) = (text("vhost")?, flag("auto-delete"));
        let definition = if let Some(name) = text("exchange") {
            let (kind, internal) = (text("type")?.to_owned(), flag("internal"));
            let options = ExchangeOptions { kind, durable: true, auto_delete, internal, arguments };
            Self::Exchange { id, name: name.into(), options }
        } else if let Some(name) = text("queue") {
            let keeper = text("keeper").map(Arc::from);
            let kind =
                if flag("subscription") { QueueKind::Subscription { keeper } } else { QueueKind::Named };
            let options = QueueOptions { durable: true, exclusive: false, auto_delete, arguments };
            Self::Queue { id, name: name.into(), kind, options, maker: text("maker").map(Arc::from) }
        } else if let Some(source) = text("source") {
            let destination = match text("to-queue") {
                Some(name) => Destination::Queue(name.into()),
                None => Destination::Exchange(text("to-exchange")?.into()),
            };
            let options = BindingOptions {
                max_qos: Qos::from_level(table.get("qos")?.as_integer()? as u8)?,
                label: table.get("label")?.as_integer()? as u32,
                no_local: flag("no-local"),
                keep_retain: flag("keep-retain"),
                plain_filter: flag("plain-filter"),
                named: flag("named"),
            };
            let key = table.get("key")?.as_bytes()?.into();
            let (client_id, by_token) = (text("client-id").map(Arc::from), flag("by-token"));
            let author = text("author").map(|user| Author { user: user.into(), client_id });
            let guard = text("guard").map(Names::parse).transpose().ok()?.map(Arc::new);
            Self::Binding(Binding {
                id,
                source: source.into(),
                destination,
                key,
                arguments,
                options,
                author,
                by_token,
                guard,
            })
        } else {
            Self::Vhost { id, name: vhost.into() }
        };
        Some((vhost, definition))
    }
}

/// What a stored record is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Key<'a> {
    /// The id of the newest definition ever stored, so that none is used twice.
    LastId,
    Definition(u64),
    Note {
        queue: u64,
        name: &'a [u8],
    },
    Retained {
        exchange: u64,
        routing_key: &'a [u8],
    },
    User(&'a [u8]),
    VhostLimits(&'a [u8]),
}

impl<'a> Key<'a> {
    pub(crate) fn encode(self) -> Vec<u8> {
        let (kind, id, name): (u8, u64, &[u8]) = match self {
            Self::LastId => (b'i', 0, &[]),
            Self::Definition(id) => (b'd', id, &[]),
            Self::Note { queue, name } => (b'n', queue, name),
            Self::Retained { exchange, routing_key } => (b'r', exchange, routing_key),
            Self::User(name) => (b'u', 0, name),
            Self::VhostLimits(name) => (b'l', 0, name),
        };
        [&[kind][..], &id.to_be_bytes(), name].concat()
    }

    pub(crate) fn decode(mut bytes: &'a [u8]) -> Option<Self> {
        let ([kind], id) = (take(&mut bytes)?, u64::from_be_bytes(take(&mut bytes)?));
        Some(match kind {
            b'i' => Self::LastId,
            b'd' => Self::Definition(id),
            b'n' => Self::Note { queue: id, name: bytes },
            b'r' => Self::Retained { exchange: id, routing_key: bytes },
            b'u' => Self::User(bytes),
            b'l' => Self::VhostLimits(bytes),
            _ => return None,
        })
    }
}
