//! The named loads of `suite`.

use crate::address::Protocol::{self, Amqp, Mqtt, Stomp};

pub(super) struct Entry {
    pub(super) name: &'static str,
    pub(super) from: Protocol,
    pub(super) to: Protocol,
    /// As they would be given to `run`.
    pub(super) options: &'static str,
}

const fn load(name: &'static str, from: Protocol, to: Protocol, options: &'static str) -> Entry {
    Entry { name, from, to, options }
}

/// The loads that run unless others are asked for.
#[rustfmt::skip]
pub(super) const STANDARD: &[Entry] = &[
    load("amqp-16b",              Amqp,  Amqp,  "--size 16 --publishers 10 --window 500"),
    load("amqp-1k",               Amqp,  Amqp,  "--size 1024 --publishers 10 --window 200"),
    load("amqp-64k",              Amqp,  Amqp,  "--size 65536 --window 32"),
    load("amqp-confirms",         Amqp,  Amqp,  "--size 256 --window 1000 --confirm --ack cumulative"),
    load("amqp-durable",          Amqp,  Amqp,  "--size 256 --window 1000 --confirm --ack cumulative --persistent --durable"),
    load("amqp-fanout-50",        Amqp,  Amqp,  "--size 64 --window 500 --subscribers 50"),
    load("amqp-bindings-10k",     Amqp,  Amqp,  "--size 64 --publishers 20 --window 50 --other-bindings 10000"),
    load("amqp-one-at-a-time",    Amqp,  Amqp,  "--size 16 --window 1"),
    load("mqtt-16b",              Mqtt,  Mqtt,  "--size 16 --publishers 10 --window 500"),
    load("mqtt-topics-1m",        Mqtt,  Mqtt,  "--size 64 --publishers 10 --window 500 --topics 1000000"),
    load("mqtt-1k",               Mqtt,  Mqtt,  "--size 1024 --publishers 10 --window 200"),
    load("mqtt-qos1",             Mqtt,  Mqtt,  "--size 256 --publishers 10 --window 100 --qos 1"),
    load("mqtt-fanout-50",        Mqtt,  Mqtt,  "--size 64 --window 500 --subscribers 50"),
    load("mqtt-devices-1k",       Mqtt,  Mqtt,  "--size 64 --publishers 1000 --window 1"),
    load("mqtt-one-at-a-time",    Mqtt,  Mqtt,  "--size 16 --window 1"),
    load("stomp-256b",            Stomp, Stomp, "--size 256 --window 1000"),
    load("stomp-receipts",        Stomp, Stomp, "--size 256 --window 500 --confirm --ack cumulative"),
    load("bridge-mqtt-amqp",      Mqtt,  Amqp,  "--size 64 --window 5000"),
    load("bridge-mqtt-durable",   Mqtt,  Amqp,  "--size 256 --publishers 200 --window 5 --qos 1 --ack cumulative --durable"),
    load("bridge-amqp-mqtt",      Amqp,  Mqtt,  "--size 64 --window 200"),
    load("bridge-mqtt-stomp",     Mqtt,  Stomp, "--size 64 --window 1000"),
];

/// Loads that stretch one dimension or use one feature.
#[rustfmt::skip]
pub(super) const WIDE: &[Entry] = &[
    load("wide-amqp-competing-1k",  Amqp,  Amqp,  "--size 64 --window 5000 --subscribers 1000 --shared --ack cumulative"),
    load("wide-amqp-prefetch-1",    Amqp,  Amqp,  "--size 64 --window 100 --prefetch 1 --ack each"),
    load("wide-amqp-ack-each",      Amqp,  Amqp,  "--size 64 --ack each"),
    load("wide-amqp-ack-reversed",  Amqp,  Amqp,  "--size 64 --prefetch 0 --ack reversed --ack-after 100000"),
    load("wide-amqp-properties",    Amqp,  Amqp,  "--size 64 --headers 20"),
    load("wide-amqp-headers-10k",   Amqp,  Amqp,  "--size 64 --window 100 --route headers --other-bindings 10000"),
    load("wide-amqp-16m",           Amqp,  Amqp,  "--size 16777216 --window 2"),
    load("wide-amqp-ttl",           Amqp,  Amqp,  "--size 64 --ack cumulative --queue-arg x-message-ttl=60000"),
    load("wide-amqp-priority",      Amqp,  Amqp,  "--size 64 --ack cumulative --priority 5 --queue-arg x-max-priority=10"),
    load("wide-amqp-transactions",  Amqp,  Amqp,  "--size 64 --transaction 100"),
    load("wide-mqtt-fanout-5k",     Mqtt,  Mqtt,  "--size 64 --window 50 --subscribers 5000"),
    load("wide-mqtt-filters-100k",  Mqtt,  Mqtt,  "--size 64 --publishers 10 --window 500 --other-bindings 100000"),
    load("wide-mqtt-qos2",          Mqtt,  Mqtt,  "--size 256 --publishers 10 --window 100 --qos 2"),
    load("wide-mqtt-shared",        Mqtt,  Mqtt,  "--size 64 --publishers 10 --window 100 --subscribers 10 --shared"),
    load("wide-mqtt-properties",    Mqtt,  Mqtt,  "--size 64 --mqtt-version 5 --headers 20"),
    load("wide-stomp-ack-each",     Stomp, Stomp, "--size 256 --window 500 --confirm --ack each"),
    load("wide-stomp-transactions", Stomp, Stomp, "--size 64 --transaction 100"),
    load("wide-bridge-properties",  Mqtt,  Amqp,  "--size 64 --mqtt-version 5 --headers 20"),
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load::Load;

    #[test]
    fn every_load_is_valid_for_its_protocols() {
        for entry in STANDARD.iter().chain(WIDE) {
            let checked = Load::preset(entry.options, &[]).and_then(|load| load.check(entry.from, entry.to));
            assert!(checked.is_ok(), "{}: {checked:?}", entry.name);
        }
    }
}
