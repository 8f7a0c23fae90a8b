//! Exchanges: each type's way from a message to the bindings that match it.

mod consistent_hash;
mod delayed;
mod direct;
mod headers;
mod pattern;
mod retained;
mod topic;

use std::sync::Arc;

use foldhash::HashSet;
use parking_lot::Mutex;

use self::consistent_hash::ConsistentHash;
pub(crate) use self::delayed::Delayed;
use self::direct::Direct;
use self::headers::Headers;
pub use self::pattern::Pattern;
use self::retained::RetainedMessages;
use self::topic::Trie;
pub(crate) use self::topic::check_levels;
use crate::access::Names;
use crate::definition::Binding;
use crate::numbered::Numbered;
use crate::vhost::Inbound;
use crate::{BindingOptions, Error, ExchangeOptions, Message, Properties, Timestamp};

pub const TOPIC_EXCHANGE: &str = "amq.topic";
/// The internal topic exchange of the broker's own `$SYS` topics.
pub const SYSTEM_EXCHANGE: &str = "amq.sys";
pub(crate) const EVENT_EXCHANGE: &str = "amq.rabbitmq.event";

/// The name, type and internal flag of the exchanges that every vhost has.
pub(crate) const BUILT_IN: [(&str, &str, bool); 8] = [
    ("", "direct", false),
    ("amq.direct", "direct", false),
    ("amq.fanout", "fanout", false),
    ("amq.headers", "headers", false),
    ("amq.match", "headers", false),
    (TOPIC_EXCHANGE, "topic", false),
    (EVENT_EXCHANGE, "topic", true),
    (SYSTEM_EXCHANGE, "topic", true),
];

/// Whether only the broker may put messages into that exchange, by whatever way.
pub(crate) fn is_brokers_own(name: &str) -> bool {
    BUILT_IN.iter().any(|(own, _, internal)| *internal && *own == name)
}

/// The arguments in which two declarations of one exchange must agree.
pub(crate) const ARGUMENTS: [&str; 4] =
    ["alternate-exchange", "x-delayed-type", "hash-header", "hash-property"];

/// A binding as the hot path needs it.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) target: Target,
    pub(crate) options: BindingOptions,
    starts_with_wildcard: bool,
    guard: Option<Arc<Names>>,
}

/// A slot in the vhost's topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    Queue(u32),
    Exchange(u32),
}

impl Route {
    pub(crate) fn new(binding: &Binding, target: Target) -> Self {
        let starts_with_wildcard = matches!(topic::split_word(&binding.key).0, b"*" | b"#");
        Self { target, options: binding.options, starts_with_wildcard, guard: binding.guard.clone() }
    }

    /// [MQTT-4.7.2-1]
    #[inline]
    fn admits(&self, key: &[u8]) -> bool {
        !self.options.plain_filter
            || key.first().is_some_and(|&first| first != b'$' || !self.starts_with_wildcard)
    }
}

/// By binding id.
type Routes = Numbered<Route>;

enum Router {
    Direct(Direct),
    Fanout(Routes),
    Topic(Trie),
    Headers(Headers),
    ConsistentHash(ConsistentHash),
}

impl Router {
    fn new(options: &ExchangeOptions) -> Result<Self, Error> {
        let arguments = options.arguments.as_table();
        let of_kind = |kind: &str| match kind {
            "direct" => Ok(Self::Direct(Direct::default())),
            "fanout" => Ok(Self::Fanout(Routes::default())),
            "topic" => Ok(Self::Topic(Trie::default())),
            "headers" => Ok(Self::Headers(Headers::default())),
            "x-consistent-hash" => ConsistentHash::new(arguments).map(Self::ConsistentHash),
            _ => Err(Error::UnknownExchangeType(kind.to_owned())),
        };
        if options.kind != delayed::KIND {
            return of_kind(&options.kind);
        }
        let inner = arguments.get("x-delayed-type").and_then(|kind| kind.as_str()).unwrap_or_default();
        of_kind(inner).map_err(|_| {
            Error::Precondition("invalid argument: 'x-delayed-type' must be an existing exchange type".into())
        })
    }

    fn add(&mut self, binding: &Binding, route: Route) -> Result<(), Error> {
        match self {
            Self::Direct(direct) => direct.add(binding, route),
            Self::Fanout(routes) => _ = routes.push(binding.id, route),
            Self::Topic(trie) => trie.add(&binding.key, binding.id, route),
            Self::Headers(headers) => headers.add(binding, route)?,
            Self::ConsistentHash(ring) => ring.add(binding, route)?,
        }
        Ok(())
    }

    fn remove(&mut self, binding: &Binding) {
        match self {
            Self::Direct(direct) => direct.remove(binding),
            Self::Fanout(routes) => drop(routes.remove(binding.id)),
            Self::Topic(trie) => trie.remove(&binding.key, binding.id),
            Self::Headers(headers) => headers.remove(binding),
            Self::ConsistentHash(ring) => ring.remove(binding),
        }
    }

    #[inline]
    fn route(&self, key: &[u8], properties: Properties<'_>, matched: &mut impl FnMut(&Route)) -> Basis {
        let mut is_guarded = false;
        let mut admit = |route: &Route| {
            is_guarded |= route.guard.is_some();
            if route.admits(key) && route.guard.as_ref().is_none_or(|guard| guard.contains(key)) {
                matched(route);
            }
        };
        let basis = match self {
            Self::Direct(direct) => {
                direct.routes(key).for_each(admit);
                Basis::Key
            }
            Self::Fanout(routes) => {
                routes.values().for_each(admit);
                Basis::KeyStart(0)
            }
            Self::Topic(trie) => trie
                .route(key, &mut admit)
                .map_or(Basis::Key, |unread| Basis::KeyStart(key.len() - unread.len())),
            Self::Headers(headers) => {
                headers.route(properties, &mut admit);
                Basis::Properties
            }
            Self::ConsistentHash(ring) => {
                ring.route(key, properties).into_iter().for_each(admit);
                Basis::Properties
            }
        };
        // `Route::admits` reads the first byte.
        basis.max(if is_guarded || key.is_empty() { Basis::Key } else { Basis::KeyStart(1) })
    }
}

/// What decided a message's way, from least to most. Another message that agrees in that goes the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Basis {
    /// This many bytes at the start of its key.
    KeyStart(usize),
    Key,
    Properties,
}

pub(crate) struct Exchange {
    pub(crate) id: u64,
    pub(crate) name: Arc<str>,
    pub(crate) options: ExchangeOptions,
    /// Takes what none of this exchange's bindings matches.
    pub(crate) alternate: Option<Box<str>>,
    pub(crate) outbound: HashSet<Arc<Binding>>,
    pub(crate) inbound: Inbound,
    pub(crate) retained: Mutex<RetainedMessages>,
    pub(crate) delayed: Option<Arc<Delayed>>,
    router: Router,
}

impl Exchange {
    pub(crate) fn new(id: u64, name: Arc<str>, options: ExchangeOptions) -> Result<Self, Error> {
        let alternate = options.arguments.as_table().get("alternate-exchange").map(|value| {
            let not_a_name =
                || Error::Precondition("invalid arg 'alternate-exchange': it must be a string".into());
            value.as_str().map(Box::from).ok_or_else(not_a_name)
        });
        Ok(Self {
            router: Router::new(&options)?,
            alternate: alternate.transpose()?,
            outbound: HashSet::default(),
            inbound: Inbound::default(),
            retained: Mutex::default(),
            delayed: (options.kind == delayed::KIND).then(|| Delayed::new(id, name.clone(), options.durable)),
            id,
            name,
            options,
        })
    }

    pub(crate) fn bind(&mut self, binding: Arc<Binding>, target: Target) -> Result<(), Error> {
        self.router.add(&binding, Route::new(&binding, target))?;
        self.outbound.insert(binding);
        Ok(())
    }

    pub(crate) fn unbind(&mut self, binding: &Binding) {
        self.router.remove(binding);
        self.outbound.remove(binding);
    }

    /// A binding may be reported more than once.
    #[inline]
    pub(crate) fn route(
        &self,
        key: &[u8],
        properties: Properties<'_>,
        matched: &mut impl FnMut(&Route),
    ) -> Basis {
        self.router.route(key, properties, matched)
    }

    pub(crate) fn is_topic(&self) -> bool {
        matches!(self.router, Router::Topic(_))
    }

    /// Whether its bindings match a message whatever its key.
    pub(crate) fn ignores_keys(&self) -> bool {
        !matches!(self.router, Router::Topic(_) | Router::Direct(_))
    }

    /// Tells whether `binding` would match a key and properties if it were the only one.
    pub(crate) fn matcher(&self, binding: &Binding) -> Result<impl Fn(&[u8], Properties<'_>) -> bool, Error> {
        let mut alone = Router::new(&self.options)?;
        alone.add(binding, Route::new(binding, Target::Queue(0)))?;
        Ok(move |key: &[u8], properties: Properties<'_>| {
            let mut matches = false;
            alone.route(key, properties, &mut |_| matches = true);
            matches
        })
    }

    /// The retained messages that `binding` matches, in the order of their keys.
    pub(crate) fn retained_for(&self, binding: &Binding, now: Timestamp) -> Result<Vec<Message>, Error> {
        let matches = self.matcher(binding)?;
        let pattern = if self.ignores_keys() { &b"#"[..] } else { &binding.key };
        Ok(self.retained_where(pattern, now, |message| matches(message.routing_key(), message.properties())))
    }

    /// `pattern` only narrows the search.
    fn retained_where(
        &self,
        pattern: &[u8],
        now: Timestamp,
        wanted: impl Fn(&Message) -> bool,
    ) -> Vec<Message> {
        let mut found = Vec::new();
        self.retained.lock().candidates(pattern, &mut |message| {
            if wanted(message) && message.expires_at() > now {
                found.push(message.clone());
            }
        });
        found
    }
}
