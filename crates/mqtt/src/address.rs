//! What a topic or a filter names: a topic, or through a `$` prefix another part of the broker.

use std::borrow::Cow;

use crossmq_core::TOPIC_REPLY_PREFIX;
use percent_encoding::percent_decode;

use crate::codec::Reason;
use crate::failure::Failure;
use crate::topic;

pub(crate) const EXCHANGE_PREFIX: &[u8] = b"$exchange/";
pub(crate) const QUEUE_PREFIX: &[u8] = b"$queue/";

#[derive(Debug, PartialEq)]
pub(crate) enum Address<'a> {
    Topic,
    System,
    /// `key` is still in MQTT's spelling.
    Exchange {
        name: Cow<'a, [u8]>,
        key: Option<&'a [u8]>,
    },
    Queue(Cow<'a, [u8]>),
    /// A prefix with a wildcard where the name should be, or with levels behind a queue's name.
    Invalid,
}

impl<'a> Address<'a> {
    #[inline]
    pub(crate) fn of(topic: &'a [u8]) -> Self {
        if topic.first() == Some(&b'$') { Self::of_reserved(topic) } else { Self::Topic }
    }

    fn of_reserved(topic: &'a [u8]) -> Self {
        let mut levels = topic.splitn(3, |&byte| byte == b'/');
        match (levels.next().unwrap_or_default(), levels.next(), levels.next()) {
            (b"$SYS", ..) => Self::System,
            (b"$exchange" | b"$queue", Some(b"+" | b"#"), _) | (b"$queue", _, Some(_)) => Self::Invalid,
            (b"$exchange", Some(name), key) => Self::Exchange { name: percent_decode(name).into(), key },
            (b"$queue", Some(name), None) => Self::Queue(percent_decode(name).into()),
            _ => Self::Topic,
        }
    }
}

pub(crate) fn invalid() -> Failure {
    Failure::new(Reason::TopicNameInvalid, "a name must be one level: write / + # % in it as %2F %2B %23 %25")
}

/// Splits `$share/NAME/FILTER` into its name and filter.
pub(crate) fn shared(filter: &str) -> Option<(&str, &str)> {
    filter.strip_prefix("$share/")?.split_once('/')
}

/// The core's form of a response topic. Another exchange is written `exchange/key`, as Spring AMQP reads it.
pub(crate) fn reply_address(response_topic: &[u8]) -> Vec<u8> {
    match Address::of(response_topic) {
        Address::Queue(name) => name.into_owned(),
        Address::Exchange { name, key } => {
            [&name[..], b"/", &topic::pattern(key.unwrap_or_default())].concat()
        }
        _ => [TOPIC_REPLY_PREFIX, &topic::pattern(response_topic)].concat(),
    }
}

/// Appends the topic under which a responder reaches a reply address.
pub(crate) fn push_response_topic(out: &mut Vec<u8>, reply_address: &[u8]) {
    let Some(key) = reply_address.strip_prefix(TOPIC_REPLY_PREFIX) else {
        out.extend_from_slice(QUEUE_PREFIX);
        return topic::push_level(out, reply_address);
    };
    let start = out.len();
    topic::push_topic(out, key);
    if key.is_empty() || Address::of(&out[start..]) != Address::Topic {
        out.splice(start..start, EXCHANGE_PREFIX.iter().chain(TOPIC_REPLY_PREFIX).copied());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_name_exchanges_and_queues() {
        let exchange = |name: &'static [u8], key| Address::Exchange { name: name.into(), key };
        for (topic, expected) in [
            ("a/$queue/b", Address::Topic),
            ("$queue", Address::Topic),
            ("$SYSTEM/a", Address::Topic),
            ("$SYS/#", Address::System),
            ("$queue/a.b%2Fc%25", Address::Queue(b"a.b/c%".into())),
            ("$queue/a/b", Address::Invalid),
            ("$exchange/+/a", Address::Invalid),
            ("$exchange/amq.fanout", exchange(b"amq.fanout", None)),
            ("$exchange/e/a/#", exchange(b"e", Some(b"a/#"))),
        ] {
            assert_eq!(Address::of(topic.as_bytes()), expected, "{topic}");
        }
    }

    #[test]
    fn reply_addresses_convert_both_ways() {
        for (topic, address) in [
            ("a/b", "amq.topic/a.b"),
            ("$queue/amq.gen-1", "amq.gen-1"),
            ("$queue/a%2Fb%2B", "a/b+"),
            ("$exchange/amq.topic/$queue/q", "amq.topic/$queue.q"),
            ("$exchange/amq.topic/", "amq.topic/"),
        ] {
            assert_eq!(reply_address(topic.as_bytes()), address.as_bytes());
            let mut written = Vec::new();
            push_response_topic(&mut written, address.as_bytes());
            assert_eq!(written, topic.as_bytes());
        }
    }
}
