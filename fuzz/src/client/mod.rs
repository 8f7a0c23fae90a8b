//! Clients that say what the fuzzer chooses, and check all that they hear without the broker's codecs.

mod amqp;
mod mqtt;
mod stomp;

use crossmq_core::Protocol;

use crate::Choices;

pub(crate) const PROTOCOLS: [Protocol; 3] = [Protocol::Amqp, Protocol::Mqtt, Protocol::Stomp];

pub(crate) trait Client {
    fn log_in(&mut self, choices: &mut Choices<'_>) -> Vec<u8>;

    /// Appends a request that is well formed, but need not make sense.
    fn say(&mut self, choices: &mut Choices<'_>, out: &mut Vec<u8>);

    /// Takes the output of one turn, and panics unless that is whole, legal frames.
    fn hear(&mut self, output: &[u8]);

    /// Some client of that protocol has sent malformed bytes, which the broker may pass on to its like.
    fn expect_anything_from(&mut self, _: Protocol) {}

    /// Logs in without timers, and subscribes to all topics.
    fn stand_by(&self) -> Vec<u8>;

    /// Publishes to a topic, after [`Client::stand_by`].
    fn announce(&self, body: &str) -> Vec<u8>;

    /// Of the messages heard since the last call.
    fn take_bodies(&mut self) -> Vec<Vec<u8>>;
}

pub(crate) fn new(protocol: Protocol) -> Box<dyn Client> {
    match protocol {
        Protocol::Amqp => Box::<amqp::Amqp>::default(),
        Protocol::Mqtt => Box::<mqtt::Mqtt>::default(),
        _ => Box::<stomp::Stomp>::default(),
    }
}

const BODIES: &[&str] =
    &["m", "", "a body that is long enough for two of them to fill a small queue's memory"];
const TEXTS: &[&str] = &["1", "guest", "", "q", "a.b", "true", "base64:AA==", "é\n:\\", "amq.topic/a"];
const NUMBERS: &[&str] = &["1", "0", "2", "10", "1000", "-1", "4294967296", "9223372036854775807"];
const FLAGS: &[&str] = &["true", "false"];

/// Names, each with values that make sense for it.
type Fields = &'static [(&'static str, &'static [&'static str])];

/// Of queues, exchanges, bindings and consumers.
const ARGUMENTS: Fields = &[
    ("x-dead-letter-exchange", &["", "amq.topic", "x", "amq.fanout"]),
    ("x-message-ttl", NUMBERS),
    ("x-max-length", NUMBERS),
    ("x-dead-letter-routing-key", &["q", "r", "a"]),
    ("x-dead-letter-strategy", &["at-least-once"]),
    ("x-expires", NUMBERS),
    ("x-max-length-bytes", NUMBERS),
    ("x-overflow", &["reject-publish", "reject-publish-dlx", "drop-head"]),
    ("x-max-priority", NUMBERS),
    ("x-single-active-consumer", FLAGS),
    ("x-queue-type", &["quorum", "classic"]),
    ("x-delivery-limit", NUMBERS),
    ("x-queue-mode", &["lazy"]),
    ("x-consumer-timeout", NUMBERS),
    ("x-priority", NUMBERS),
    ("x-retained", FLAGS),
    ("x-match", &["any", "all", "any-with-x"]),
    ("x-delayed-type", &["topic", "direct", "fanout", "headers"]),
    ("alternate-exchange", &["x", "y", "amq.topic"]),
    ("hash-header", &["h"]),
    ("hash-property", &["message_id", "correlation_id", "timestamp"]),
    ("h", TEXTS),
];

/// Of messages.
const HEADERS: Fields = &[
    ("h", TEXTS),
    ("x-delay", NUMBERS),
    ("x-retain", FLAGS),
    ("priority", NUMBERS),
    ("timestamp", NUMBERS),
    ("expiration", NUMBERS),
    ("CC", TEXTS),
    ("BCC", TEXTS),
    ("x-death", TEXTS),
    ("x-delivery-count", NUMBERS),
    ("x-reply-to-topic", TEXTS),
    ("x-correlation-id", TEXTS),
    ("x-routing-key", TEXTS),
    ("x-publisher-login", TEXTS),
    ("user-id", TEXTS),
    ("type", TEXTS),
    ("content-length", NUMBERS),
    ("count", NUMBERS),
    ("queue", TEXTS),
    ("reason", &["expired", "rejected"]),
    ("", TEXTS),
];

/// A few names with their values.
fn some_of(fields: Fields, choices: &mut Choices<'_>) -> Vec<(Vec<u8>, Vec<u8>)> {
    let count = choices.pick(&[0, 0, 1, 1, 2, 4]);
    let field = |_| {
        let (name, values) = choices.pick(fields);
        (choices.word(&[name]), choices.word(values))
    };
    (0..count).map(field).collect()
}
