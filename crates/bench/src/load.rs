//! The options that describe a load, and which of them go together.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, ValueEnum, value_parser};

use crate::address::Protocol;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Route {
    /// Through amq.topic, with a wildcard subscription
    Topic,
    /// Straight into one queue, whose subscribers compete
    Queue,
    /// Through amq.headers (AMQP only)
    Headers,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Ack {
    /// No acknowledgements
    Auto,
    /// One for all that a read brought
    Cumulative,
    /// One per message
    Each,
    /// One per message, newest first (AMQP only)
    Reversed,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Detour {
    /// Be rejected by a consumer of a first queue, and be dead-lettered
    Reject,
    /// Expire in a first queue, and be dead-lettered
    Expire,
    /// Wait in an x-delayed-message exchange
    Delay,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum MqttVersion {
    #[value(name = "3.1.1")]
    V311,
    #[value(name = "5")]
    V5,
}

#[derive(Clone, Parser)]
#[command(name = "load options", no_binary_name = true, args_override_self = true)]
pub(crate) struct Load {
    /// Bytes per body; the first 16 hold publisher, sequence and time
    #[arg(long, default_value_t = 16, value_parser = value_parser!(u32).range(16..=128 << 20))]
    pub(crate) size: u32,
    /// Publishing connections
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(..=1_000_000))]
    pub(crate) publishers: u32,
    /// Messages that each publisher may have unconfirmed or short of its slowest subscriber
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u64).range(1..=1 << 32))]
    pub(crate) window: u64,
    /// Publish this many messages a second in all, with no window; latency counts from the schedule
    #[arg(long, value_parser = value_parser!(u64).range(1..=1_000_000_000))]
    pub(crate) rate: Option<u64>,
    /// Subscribing connections, each of which gets every message unless --shared is set
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(..=1_000_000))]
    pub(crate) subscribers: u32,
    /// Subscribers compete: one AMQP queue, or an MQTT shared subscription
    #[arg(long)]
    pub(crate) shared: bool,
    /// Subscribers read nothing until all of --messages are sent
    #[arg(long, requires = "messages", conflicts_with = "rate")]
    pub(crate) burst: bool,
    /// Copies of these publishers and subscribers, each with a thread, topics and queues of its own
    #[arg(long, default_value_t = 1, conflicts_with = "messages", value_parser = value_parser!(u32).range(1..=256))]
    pub(crate) flows: u32,

    /// Further connections, each subscribed to a quiet topic; they share out --other-bindings
    #[arg(long, default_value_t = 0, value_parser = value_parser!(u32).range(..=1_000_000))]
    pub(crate) bystanders: u32,
    /// Meanwhile this many devices a second connect, subscribe and leave
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    pub(crate) churn: Option<u32>,
    /// Meanwhile a quiet pair of clients sends this many messages a second, and is timed apart
    #[arg(long, value_parser = value_parser!(u64).range(1..=1_000_000))]
    pub(crate) quiet: Option<u64>,
    /// Meanwhile this many persistent messages a second go to a queue that is read only at the end (AMQP).
    /// Among messages that are consumed at once, they force a log to be compacted
    #[arg(long, value_parser = value_parser!(u64).range(1..=1_000_000))]
    pub(crate) hoard: Option<u64>,
    /// CrossMQ's data folder, in which to count the segments that are compacted during --hoard
    #[arg(long)]
    pub(crate) data_dir: Option<PathBuf>,

    /// Seconds to measure
    #[arg(long, default_value = "2", value_parser = seconds)]
    pub(crate) duration: Duration,
    /// Seconds of traffic before measuring
    #[arg(long, default_value = "0.5", value_parser = seconds)]
    pub(crate) warmup: Duration,
    /// Send this many messages and time them all, instead of --warmup and --duration
    #[arg(long, value_parser = value_parser!(u64).range(1..1 << 40))]
    pub(crate) messages: Option<u64>,
    /// Fail after this many seconds without progress
    #[arg(long, default_value = "10", value_parser = seconds)]
    pub(crate) stall_timeout: Duration,
    /// Fail after this many seconds in all, setting up and closing included
    #[arg(long, default_value = "3600", value_parser = seconds)]
    pub(crate) time_limit: Duration,

    /// How messages reach subscribers
    #[arg(long, value_enum, default_value_t = Route::Topic)]
    pub(crate) route: Route,
    /// Topics that each publisher rotates through [default: one of its own]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    pub(crate) topics: Option<u32>,
    /// Further bindings or subscriptions, which match nothing
    #[arg(long, default_value_t = 0)]
    pub(crate) other_bindings: u32,
    /// Generated headers or user properties per message
    #[arg(long, default_value_t = 0)]
    pub(crate) headers: u16,
    /// Priority of the first publisher's messages; each next one's is one lower (AMQP, STOMP)
    #[arg(long)]
    pub(crate) priority: Option<u8>,
    /// Seconds after which every message expires
    #[arg(long)]
    pub(crate) expiry: Option<u32>,
    /// What happens to every message on its way (AMQP)
    #[arg(long, value_enum)]
    pub(crate) detour: Option<Detour>,
    /// Milliseconds until a message on a detour expires, or its delay ends
    #[arg(long, default_value_t = 1, requires = "detour")]
    pub(crate) detour_ms: u32,

    /// QoS of MQTT publishers and subscribers
    #[arg(long, default_value_t = 0, value_parser = value_parser!(u8).range(..=2))]
    pub(crate) qos: u8,
    /// Publishers ask for confirms (AMQP) or receipts (STOMP)
    #[arg(long)]
    pub(crate) confirm: bool,
    /// Publish in transactions of this many messages (AMQP, STOMP)
    #[arg(long, conflicts_with = "confirm", value_parser = value_parser!(u64).range(1..))]
    pub(crate) transaction: Option<u64>,
    /// How AMQP and STOMP subscribers acknowledge
    #[arg(long, value_enum, default_value_t = Ack::Auto)]
    pub(crate) ack: Ack,
    /// Withhold acknowledgements until this many are outstanding (AMQP)
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u64).range(1..))]
    pub(crate) ack_after: u64,
    /// Prefetch, or MQTT 5's Receive Maximum; 0 for no limit
    #[arg(long, default_value_t = 1000)]
    pub(crate) prefetch: u16,
    /// Mark messages persistent (AMQP, STOMP; in MQTT, QoS 1 and 2 are)
    #[arg(long)]
    pub(crate) persistent: bool,
    /// Durable queues, STOMP subscriptions or MQTT sessions
    #[arg(long)]
    pub(crate) durable: bool,
    /// Queue argument such as x-message-ttl=60000 (AMQP, STOMP); may be repeated
    #[arg(long = "queue-arg", value_name = "NAME=VALUE", value_parser = pair)]
    pub(crate) queue_args: Vec<(String, String)>,

    /// Prefix of all topics, queues and client ids [default: new for each run]
    #[arg(long, default_value_t = fresh_name(), hide_default_value = true, value_parser = name)]
    pub(crate) name: String,
    /// MQTT protocol version
    #[arg(long, value_enum, default_value_t = MqttVersion::V311)]
    pub(crate) mqtt_version: MqttVersion,
    /// The STOMP wildcard for any number of words; ActiveMQ's is '>'
    #[arg(long, default_value = "#", value_parser = ["#", ">"])]
    pub(crate) stomp_wildcard: String,
    /// PEM file of the certificate authorities to trust, for TLS
    #[arg(long)]
    pub(crate) ca_file: Option<PathBuf>,
    /// Connections that may be opening at one time
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    pub(crate) connect_at_once: u32,

    /// MQTT messages are retained, and so come back in no particular order.
    #[arg(skip)]
    pub(crate) retain: bool,
    /// Durable queues and sessions outlive the run.
    #[arg(skip)]
    pub(crate) keep: bool,
    /// When --time-limit began to count.
    #[arg(skip = Instant::now())]
    pub(crate) began: Instant,
}

impl Load {
    /// Reads `preset` as a command line, and `overrides` after it.
    pub(crate) fn preset(preset: &str, overrides: &[String]) -> Result<Self> {
        // clap works out a default once per process, and each load needs a name of its own.
        let preset = format!("--name {} {preset}", fresh_name());
        Ok(Self::try_parse_from(preset.split_whitespace().chain(overrides.iter().map(String::as_str)))?)
    }

    /// A load of `options` alone, whose clients connect as this one's do and end when they must.
    pub(crate) fn companion(&self, suffix: &str, options: &str) -> Result<Self> {
        let version = if self.mqtt_version == MqttVersion::V5 { "--mqtt-version 5" } else { "" };
        Ok(Self {
            name: format!("{}{suffix}", self.name),
            stall_timeout: self.stall_timeout,
            time_limit: self.time_limit,
            began: self.began,
            stomp_wildcard: self.stomp_wildcard.clone(),
            ca_file: self.ca_file.clone(),
            connect_at_once: self.connect_at_once,
            ..Self::preset(&format!("{version} {options}"), &[])?
        })
    }

    pub(crate) fn competing(&self) -> bool {
        self.shared || self.route == Route::Queue
    }

    /// Refuses options that the two protocols could only ignore.
    pub(crate) fn check(&self, from: Protocol, to: Protocol) -> Result<()> {
        use Protocol::{Amqp, Mqtt, Stomp};
        let v311 = self.mqtt_version == MqttVersion::V311;
        let acks = self.ack != Ack::Auto;
        let unlike_mqtt = self.confirm || self.transaction.is_some() || self.priority.is_some();
        let prefetch = u64::from(self.prefetch);
        #[rustfmt::skip]
        let refusals = [
            (self.qos > 0 && from != Mqtt && to != Mqtt, "--qos needs MQTT at one end"),
            (from == Mqtt && unlike_mqtt, "MQTT has no --confirm (use --qos), --transaction or --priority"),
            (from == Mqtt && self.persistent && self.qos == 0, "--persistent over MQTT needs --qos 1 or 2"),
            (from == Mqtt && v311 && (self.headers > 0 || self.expiry.is_some()),
                "--headers and --expiry need --mqtt-version 5"),
            (to == Mqtt && (acks || !self.queue_args.is_empty()), "MQTT has no --ack (use --qos) or --queue-arg"),
            (to != Amqp && (self.ack == Ack::Reversed || self.ack_after > 1),
                "--ack reversed and --ack-after need AMQP subscribers"),
            (self.ack_after > 1 && (!acks || (prefetch > 0 && prefetch < self.ack_after)),
                "--ack-after needs --ack, and a --prefetch that is 0 or no smaller"),
            (to == Stomp && self.shared && self.route != Route::Queue, "STOMP subscribers compete with --route queue"),
            (self.route == Route::Headers && (from, to) != (Amqp, Amqp), "--route headers needs AMQP at both ends"),
            (self.route != Route::Topic && self.topics.is_some(), "--topics needs --route topic"),
            (self.route == Route::Queue && self.other_bindings > 0, "--route queue has no --other-bindings"),
            (self.route == Route::Queue && (self.bystanders > 0 || self.churn.is_some()),
                "--route queue has no --bystanders or --churn"),
            (self.route != Route::Topic && self.detour.is_some(), "--detour needs --route topic"),
            ((self.detour.is_some() || self.hoard.is_some()) && (from, to) != (Amqp, Amqp),
                "--detour and --hoard need AMQP at both ends"),
            (self.detour.is_some() && (self.shared || self.durable), "--detour has no --shared or --durable"),
            (self.detour == Some(Detour::Reject) && acks, "--detour reject has no --ack"),
            (self.burst && self.messages > Some(self.window), "with --burst, --messages must fit in --window"),
            (self.rate.is_none() && self.transaction > Some(self.window), "--transaction must fit in --window"),
            (u64::from(self.publishers) * u64::from(self.subscribers) > 50_000_000,
                "--publishers times --subscribers may be at most 50 million"),
        ];
        match refusals.into_iter().find(|(refused, _)| *refused) {
            Some((_, reason)) => bail!(reason),
            None => Ok(()),
        }
    }

    /// The generated headers of every message.
    pub(crate) fn header_pairs(&self) -> impl Iterator<Item = (String, String)> {
        (0..self.headers).map(|n| (format!("header-{n}"), format!("value-{n}")))
    }
}

pub(crate) fn seconds(text: &str) -> Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?)?;
    ensure!(duration <= Duration::from_secs(86_400), "at most 86400 seconds");
    Ok(duration)
}

fn pair(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    ensure!(name.len() < 256, "the name may have at most 255 bytes");
    Ok((name.to_owned(), value.to_owned()))
}

fn name(text: &str) -> Result<String> {
    let plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    ensure!(plain && (1..=200).contains(&text.len()), "use 1 to 200 letters, digits, '-' or '_'");
    Ok(text.to_owned())
}

/// Keeps a run clear of what an interrupted one left behind.
fn fresh_name() -> String {
    let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    format!("b{:05x}", micros & 0xf_ffff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn option_that_the_protocol_lacks_is_refused() {
        for options in ["--confirm", "--ack each", "--headers 2", "--route headers", "--persistent"] {
            let load = Load::preset(options, &[]).unwrap();
            assert!(load.check(Protocol::Mqtt, Protocol::Mqtt).is_err(), "{options}");
            assert!(load.check(Protocol::Amqp, Protocol::Amqp).is_ok(), "{options}");
        }
    }

    #[test]
    fn override_wins_over_preset() {
        assert_eq!(Load::preset("--size 64", &["--size=99".to_owned()]).unwrap().size, 99);
    }
}
