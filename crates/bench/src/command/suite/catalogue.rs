//! The named loads of `suite`.

/// What is measured under a load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Job {
    /// Deliveries a second.
    Rate,
    /// Bystanders connected and subscribed a second.
    Storm,
    /// Retained messages a second that a new wildcard subscription gets.
    Scan,
    /// Latency on a fixed schedule, at half the best peer's top rate.
    Paced,
    /// The latency of the quiet pair.
    Quiet,
    /// Memory for each bystander.
    Idle,
    /// Memory some seconds after the load.
    Burst,
}

pub(super) struct Entry {
    pub(super) name: String,
    /// The heading of the table that shows it.
    pub(super) part: &'static str,
    pub(super) job: Job,
    /// The schemes at which it publishes and subscribes.
    pub(super) ends: (&'static str, &'static str),
    /// As they would be given to `run`.
    pub(super) options: String,
}

impl Entry {
    pub(super) fn is_among(&self, prefixes: &[String]) -> bool {
        prefixes.iter().any(|prefix| self.name.starts_with(prefix))
    }
}

/// A name; a scheme, or one for the publishers and one for the subscribers; and options.
type Line = (&'static str, &'static str, &'static str);

#[rustfmt::skip]
const STANDARD: &[Line] = &[
    ("amqp-16b",           "amqp",       "--size 16 --publishers 10 --window 500"),
    ("amqp-1k",            "amqp",       "--size 1024 --publishers 10 --window 200"),
    ("amqp-64k",           "amqp",       "--size 65536 --window 32"),
    ("amqp-confirms",      "amqp",       "--size 256 --window 1000 --confirm --ack cumulative"),
    ("amqp-durable",       "amqp",       "--size 256 --window 1000 --confirm --ack cumulative --persistent --durable"),
    ("amqp-fanout-50",     "amqp",       "--size 64 --window 500 --subscribers 50"),
    ("amqp-bindings-10k",  "amqp",       "--size 64 --publishers 20 --window 50 --bystanders 100 --other-bindings 10000"),
    ("amqp-one-at-a-time", "amqp",       "--size 16 --window 1"),
    ("mqtt-16b",           "mqtt",       "--size 16 --publishers 10 --window 500"),
    ("mqtt-topics-1m",     "mqtt",       "--size 64 --publishers 10 --window 500 --topics 1000000"),
    ("mqtt-1k",            "mqtt",       "--size 1024 --publishers 10 --window 200"),
    ("mqtt-qos1",          "mqtt",       "--size 256 --publishers 10 --window 100 --qos 1"),
    ("mqtt-fanout-50",     "mqtt",       "--size 64 --window 500 --subscribers 50"),
    ("mqtt-devices-1k",    "mqtt",       "--size 64 --publishers 1000 --window 1"),
    ("mqtt-one-at-a-time", "mqtt",       "--size 16 --window 1"),
    ("stomp-256b",         "stomp",      "--size 256 --window 1000"),
    ("stomp-receipts",     "stomp",      "--size 256 --window 500 --confirm --ack cumulative"),
    ("bridge-mqtt-amqp",   "mqtt amqp",  "--size 64 --window 5000"),
    ("bridge-mqtt-durable",   "mqtt amqp",  "--size 256 --publishers 200 --window 5 --qos 1 --ack cumulative --durable"),
    ("bridge-amqp-mqtt",   "amqp mqtt",  "--size 64 --window 200"),
    ("bridge-mqtt-stomp",  "mqtt stomp", "--size 64 --window 1000"),
];

/// Each runs with `N` at a tenth of the given size, and at that size.
#[rustfmt::skip]
const WIDE: &[(Job, u32, Line)] = &[
    (Job::Rate,       1000, ("amqp-competing",      "amqp",       "--size 64 --window 5000 --subscribers N --shared --ack cumulative")),
    (Job::Rate,       5000, ("amqp-fanout",         "amqp",       "--size 64 --window 20 --subscribers N")),
    (Job::Rate,         10, ("amqp-prefetch-one",   "amqp",       "--size 64 --subscribers N --shared --prefetch 1 --ack each")),
    (Job::Rate,     10_000, ("amqp-ack-each",       "amqp",       "--size 64 --window N --prefetch N --ack each")),
    (Job::Rate,    100_000, ("amqp-ack-reversed",   "amqp",       "--size 64 --prefetch 0 --ack reversed --ack-after N --messages 300000 --time-limit 20")),
    (Job::Rate,         50, ("amqp-properties",     "amqp",       "--size 64 --headers N")),
    (Job::Rate,     10_000, ("amqp-headers",        "amqp",       "--size 64 --window 100 --route headers --bystanders 100 --other-bindings N")),
    (Job::Rate,    100_000, ("amqp-bindings",       "amqp",       "--size 64 --window 1000 --bystanders 100 --other-bindings N --churn 100")),
    (Job::Rate, 16_777_216, ("amqp-body",           "amqp",       "--size N --window 2")),
    (Job::Rate,     50_000, ("amqp-ttl",            "amqp",       "--size 64 --window N --ack cumulative --queue-arg x-message-ttl=60000")),
    (Job::Rate,       5000, ("amqp-priorities",     "amqp",       "--size 64 --publishers 10 --window N --ack cumulative --priority 9 --queue-arg x-max-priority=9")),
    (Job::Rate,     10_000, ("amqp-dead-rejected",  "amqp",       "--size 64 --window N --prefetch N --detour reject")),
    (Job::Rate,     50_000, ("amqp-dead-expired",   "amqp",       "--size 64 --window N --detour expire")),
    (Job::Rate,    100_000, ("amqp-delayed",        "amqp",       "--size 64 --window N --detour delay")),
    (Job::Rate,       1000, ("amqp-transactions",   "amqp",       "--size 64 --window 2000 --transaction N")),
    (Job::Rate,       1000, ("amqp-tls",            "amqps",      "--size N --publishers 10 --window 200")),
    (Job::Storm,      3000, ("amqp-storm",          "amqp",       "--bystanders N --connect-at-once 1000 --time-limit 30")),
    (Job::Rate,       5000, ("mqtt-fanout",         "mqtt",       "--size 64 --window 50 --subscribers N")),
    (Job::Rate,    100_000, ("mqtt-filters",        "mqtt",       "--size 64 --publishers 10 --window 500 --bystanders 1000 --other-bindings N --churn 1000")),
    (Job::Rate,       1000, ("mqtt-qos2",           "mqtt",       "--size 256 --publishers 10 --window N --qos 2")),
    (Job::Rate,        100, ("mqtt-shared",         "mqtt",       "--size 64 --publishers 10 --window 500 --subscribers N --shared")),
    (Job::Rate,         50, ("mqtt-properties",     "mqtt",       "--size 64 --publishers 10 --window 100 --mqtt-version 5 --headers N")),
    (Job::Rate, 16_777_216, ("mqtt-body",           "mqtt",       "--size N --window 2")),
    (Job::Rate,       1000, ("mqtt-tls",            "mqtts",      "--size N --publishers 10 --window 200")),
    (Job::Rate,       1000, ("mqtt-websocket",      "mqtt+ws",    "--size N --publishers 10 --window 200")),
    (Job::Storm,    10_000, ("mqtt-storm",          "mqtt",       "--bystanders N --connect-at-once 1000")),
    (Job::Scan,  1_000_000, ("mqtt-retained",       "mqtt",       "--size 64 --topics N --time-limit 40")),
    (Job::Rate,       5000, ("stomp-ack-each",      "stomp",      "--size 256 --window N --prefetch N --confirm --ack each")),
    (Job::Rate,         50, ("stomp-properties",    "stomp",      "--size 64 --headers N")),
    (Job::Rate, 16_777_216, ("stomp-body",          "stomp",      "--size N --window 2")),
    (Job::Rate,       1000, ("stomp-transactions",  "stomp",      "--size 64 --window 2000 --transaction N")),
    (Job::Rate,       1000, ("stomp-tls",           "stomps",     "--size N")),
    (Job::Rate,       1000, ("stomp-websocket",     "stomp+ws",   "--size N")),
    (Job::Rate,         50, ("bridge-mqtt-amqp-properties",  "mqtt amqp",  "--size 64 --mqtt-version 5 --headers N")),
    (Job::Rate,         50, ("bridge-amqp-mqtt-properties",  "amqp mqtt",  "--size 64 --window 200 --mqtt-version 5 --headers N")),
    (Job::Rate,         50, ("bridge-amqp-stomp-properties", "amqp stomp", "--size 64 --headers N")),
];

#[rustfmt::skip]
const PACED: &[Line] = &[
    ("latency-amqp-16b",       "amqp",  "--size 16 --publishers 10 --window 500"),
    ("latency-amqp-durable",   "amqp",  "--size 256 --window 1000 --confirm --ack cumulative --persistent --durable"),
    ("latency-mqtt-16b",       "mqtt",  "--size 16 --publishers 10 --window 500"),
    ("latency-mqtt-1k",        "mqtt",  "--size 1024 --publishers 10 --window 200"),
    ("latency-mqtt-qos1",      "mqtt",  "--size 256 --publishers 10 --window 100 --qos 1"),
    ("latency-stomp-256b",     "stomp", "--size 256 --window 1000"),
    ("latency-stomp-receipts", "stomp", "--size 256 --window 500 --confirm --ack cumulative"),
];

#[rustfmt::skip]
const QUIET: &[Line] = &[
    ("quiet-amqp",            "amqp",  "--size 16 --window 50000 --quiet 1000"),
    ("quiet-amqp-compaction", "amqp",  "--size 4096 --confirm --ack cumulative --persistent --durable --hoard 2000 --quiet 1000"),
    ("quiet-mqtt",            "mqtt",  "--size 16 --window 50000 --quiet 1000"),
    ("quiet-mqtt-fanout",     "mqtt",  "--size 64 --window 1000 --subscribers 50 --quiet 1000"),
    ("quiet-stomp",           "stomp", "--size 16 --window 20000 --quiet 1000"),
];

#[rustfmt::skip]
const CORES: &[Line] = &[
    ("cores-amqp-1-flow",        "amqp", "--size 16 --window 5000"),
    ("cores-amqp-2-flows",       "amqp", "--size 16 --window 5000 --flows 2"),
    ("cores-amqp-8-flows",       "amqp", "--size 16 --window 5000 --flows 8"),
    ("cores-mqtt-1-flow",        "mqtt", "--size 16 --window 5000"),
    ("cores-mqtt-2-flows",       "mqtt", "--size 16 --window 5000 --flows 2"),
    ("cores-mqtt-8-flows",       "mqtt", "--size 16 --window 5000 --flows 8"),
    ("cores-mqtt-10-publishers", "mqtt", "--size 16 --publishers 10 --window 500"),
    ("cores-mqtt-one-at-a-time", "mqtt", "--size 16 --window 1"),
];

#[rustfmt::skip]
const IDLE: &[Line] = &[
    ("memory-idle-amqp",  "amqp",  "--bystanders 3000 --time-limit 45"),
    ("memory-idle-mqtt",  "mqtt",  "--bystanders 10000 --time-limit 45"),
    ("memory-idle-stomp", "stomp", "--bystanders 3000 --time-limit 45"),
];

#[rustfmt::skip]
const BURST: &[Line] = &[
    ("memory-burst-amqp", "amqp", "--size 1024 --messages 200000 --window 200000 --burst --ack cumulative --time-limit 30"),
    ("memory-burst-mqtt", "mqtt", "--size 1024 --messages 200000 --window 200000 --burst --time-limit 30"),
];

pub(super) const STANDARD_PART: &str = "Deliveries a second";

pub(super) fn entries() -> Vec<Entry> {
    let part = |part, job, lines: &'static [Line]| lines.iter().map(move |line| entry(part, job, *line));
    let wide = WIDE.iter().flat_map(|&(job, size, line)| {
        [size / 10, size].map(|size| Entry {
            name: format!("wide-{}-{}", line.0, short(size)),
            options: line.2.replace('N', &size.to_string()),
            ..entry("Deliveries or connections a second, at two sizes", job, line)
        })
    });
    part(STANDARD_PART, Job::Rate, STANDARD)
        .chain(wide)
        .chain(part("Latency at half the best peer's top rate: p50 / p99, µs", Job::Paced, PACED))
        .chain(part("Latency of a quiet client beside a flood: p50 / p99, µs", Job::Quiet, QUIET))
        .chain(part("Deliveries a second of independent flows", Job::Rate, CORES))
        .chain(part("KiB for each idle, subscribed connection", Job::Idle, IDLE))
        .chain(part("Resident MiB when empty, at the peak of a burst, and 5 s later", Job::Burst, BURST))
        .collect()
}

fn entry(part: &'static str, job: Job, (name, schemes, options): Line) -> Entry {
    let ends = schemes.split_once(' ').unwrap_or((schemes, schemes));
    Entry { name: name.to_owned(), part, job, ends, options: options.to_owned() }
}

fn short(size: u32) -> String {
    match size {
        ..1000 => size.to_string(),
        1000..1_000_000 => format!("{}k", size / 1000),
        1_000_000..10_000_000 => format!("{}m", f64::from(size / 100_000) / 10.0),
        _ => format!("{}m", size / 1_000_000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::address::Address;
    use crate::load::Load;

    #[test]
    fn every_load_is_valid_for_its_protocols() {
        let protocol = |scheme| format!("{scheme}://localhost").parse::<Address>().unwrap().protocol;
        for Entry { name, ends: (from, to), options, .. } in entries() {
            let checked =
                Load::preset(&options, &[]).and_then(|load| load.check(protocol(from), protocol(to)));
            assert!(checked.is_ok(), "{name}: {checked:?}");
        }
    }

    #[test]
    fn wide_load_comes_at_a_tenth_and_at_its_size() {
        let pair = entries().into_iter().filter(|entry| entry.name.starts_with("wide-amqp-body"));
        assert_eq!(
            pair.map(|entry| format!("{} {}", entry.name, entry.options)).collect::<Vec<_>>(),
            [
                "wide-amqp-body-1.6m --size 1677721 --window 2",
                "wide-amqp-body-16m --size 16777216 --window 2"
            ]
        );
    }
}
