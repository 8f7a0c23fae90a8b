//! What a filter subscribes to, and under which topic its messages then arrive.

use crossmq_core::{Client, Error, Pattern, Qos, SYSTEM_EXCHANGE, TableBuf, Value, text};

use crate::address::{self, Address};
use crate::codec::property::List;
use crate::failure::Failure;
use crate::groups::GROUP_PREFIX;
use crate::topic;

/// One filter of a SUBSCRIBE, as far as it matters after the binding is made.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) filter: Box<str>,
    pub(crate) qos: Qos,
    pub(crate) keep_retain: bool,
    /// The subscription identifier, or zero.
    pub(crate) id: u32,
    /// For a headers exchange.
    pub(crate) arguments: TableBuf,
    /// Keeps members with different permissions in different groups.
    pub(crate) group_suffix: Box<str>,
}

pub(crate) enum Source {
    Queue(String),
    Binding(Binding),
}

pub(crate) struct Binding {
    pub(crate) exchange: String,
    pub(crate) key: Vec<u8>,
    pub(crate) arguments: TableBuf,
    /// Whether it came through `$exchange`.
    pub(crate) named: bool,
}

/// The filter behind a share name, or else all of it.
fn unshared(filter: &str) -> &[u8] {
    address::shared(filter).map_or(filter, |(_, filter)| filter).as_bytes()
}

/// Whether the core's binding says all that there is to know about a subscription.
pub(crate) fn is_plain(filter: &str) -> bool {
    address::shared(filter).is_none()
        && matches!(Address::of(filter.as_bytes()), Address::Topic | Address::System)
}

/// SUBSCRIBE's user properties, if the filter's exchange may route by them. Each such filter gets a copy,
/// so `copied_bytes` limits their sum over one packet.
pub(crate) fn arguments(
    client: &Client,
    filter: &str,
    properties: List<'_>,
    copied_bytes: &mut usize,
) -> Result<TableBuf, Error> {
    let Address::Exchange { name, .. } = Address::of(unshared(filter)) else {
        return Ok(TableBuf::default());
    };
    Ok(match client.exchange_type(&String::from_utf8_lossy(&name))?.as_str() {
        "headers" | "x-delayed-message" => {
            *copied_bytes += properties.encoded_len();
            let (size, limit) = (*copied_bytes, client.settings().limits.header_bytes);
            if size > limit {
                return Err(Error::TooLarge { what: "size of the conditions of one SUBSCRIBE", size, limit });
            }
            properties.user_properties().map(|(name, value)| (name, Value::Untyped(value))).collect()
        }
        _ => TableBuf::default(),
    })
}

impl Source {
    pub(crate) fn of(filter: &str, arguments: &TableBuf, topic_exchange: &str) -> Result<Self, Failure> {
        let filter = unshared(filter);
        let name_of = |name: &[u8]| String::from_utf8_lossy(name).into_owned();
        let plain = |exchange: &str| {
            let (exchange, key) = (exchange.to_owned(), topic::pattern(filter));
            Self::Binding(Binding { exchange, key, arguments: TableBuf::default(), named: false })
        };
        Ok(match Address::of(filter) {
            Address::Topic => plain(topic_exchange),
            Address::System => plain(SYSTEM_EXCHANGE),
            Address::Queue(name) => Self::Queue(name_of(&name)),
            Address::Exchange { name, key } => {
                // Keeps the binding apart from that of another filter with the same exchange and key.
                let mut arguments = arguments.clone();
                if arguments.as_table().is_empty() {
                    arguments.push("x-mqtt-filter", Value::Text(filter));
                }
                let key = topic::pattern(key.unwrap_or_default());
                Self::Binding(Binding { exchange: name_of(&name), key, arguments, named: true })
            }
            Address::Invalid => return Err(address::invalid()),
        })
    }
}

impl Request {
    /// The name of its shared subscription's queue. A `$queue` is shared as it is, and needs none.
    pub(crate) fn group(&self) -> Option<String> {
        let (share, filter) = address::shared(&self.filter)?;
        let mut name = format!("{GROUP_PREFIX}{share}/{filter}");
        if !self.arguments.as_table().is_empty() {
            // No filter goes on after a `#`.
            name = name + "#" + &text::to_base64(self.arguments.as_table().as_encoded());
        }
        (!matches!(Address::of(filter.as_bytes()), Address::Queue(_))).then(|| name + &self.group_suffix)
    }
}

/// Gives every message of a subscription a topic that its filter matches.
pub(crate) struct Naming {
    /// What stands before the key, and the pattern that the key must match for that.
    keyed: Option<(Vec<u8>, Pattern)>,
    /// For any other key, such as a fanout or headers exchange lets through.
    otherwise: Box<[u8]>,
}

impl Naming {
    /// `None` if the topic is that of the routing key.
    pub(crate) fn of(filter: &str) -> Option<Self> {
        let filter = unshared(filter);
        let key = match Address::of(filter) {
            Address::Topic | Address::System => return None,
            Address::Exchange { key, .. } => key,
            _ => None,
        };
        // The filter has been bound, so it is within the limit on levels.
        let pattern = |key| Pattern::new(&topic::pattern(key), usize::MAX).ok();
        let keyed = key.and_then(|key| Some((filter[..filter.len() - key.len()].into(), pattern(key)?)));
        let otherwise =
            filter.strip_suffix(b"/#").unwrap_or(filter).iter().copied().filter(|&byte| byte != b'+');
        Some(Self { keyed, otherwise: otherwise.collect() })
    }

    /// The start of the topic, and the key whose topic completes it.
    pub(crate) fn name<'a>(&'a self, key: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        match &self.keyed {
            Some((prefix, pattern)) if !key.is_empty() && pattern.matches(key) => (prefix, key),
            _ => (&self.otherwise, b""),
        }
    }
}
