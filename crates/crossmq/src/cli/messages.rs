//! Publishes a message, explains where one would go, and watches them go by.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::num::NonZeroU64;
use std::os::unix::ffi::OsStringExt;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{ArgGroup, Args};
use serde_json::{Value as Json, json};

use super::api::Api;
use super::failure::Exit;
use super::list::BINDING;
use super::output::{Column, cell, facts, items, print, print_json, table};
use super::topology::{Pair, in_path, object, pair, text_pair};

const NAMES: &[Column] = &[
    ("Exchange", "/exchange"),
    ("Routing key", "/routing_key"),
    ("MQTT topic", "/names/mqtt"),
    ("STOMP destination", "/names/stomp"),
];

#[derive(Args)]
#[command(group = ArgGroup::new("target").required(true))]
pub(super) struct Address {
    /// An MQTT topic.
    #[arg(short, long, group = "target")]
    topic: Option<String>,
    /// A STOMP destination.
    #[arg(short, long, group = "target")]
    destination: Option<String>,
    /// A queue, through the default exchange.
    #[arg(short, long, group = "target")]
    queue: Option<String>,
    /// An exchange, with --key.
    #[arg(short, long, group = "target")]
    exchange: Option<String>,
    /// The routing key for --exchange.
    #[arg(short, long, conflicts_with_all = ["topic", "destination", "queue"])]
    key: Option<String>,
    /// May be repeated.
    #[arg(short = 'H', long = "header", value_name = "NAME=VALUE", value_parser = pair)]
    headers: Vec<Pair>,
}

impl Address {
    fn ask(&self, api: &Api) -> Result<Json> {
        let mut question = match self {
            Self { topic: Some(topic), .. } => json!({"mqtt_topic": topic}),
            Self { destination: Some(destination), .. } => json!({"stomp_destination": destination}),
            Self { queue: Some(queue), .. } => json!({"exchange": "", "routing_key": queue}),
            Self { exchange, key, .. } => {
                json!({"exchange": exchange, "routing_key": key.as_deref().unwrap_or_default()})
            }
        };
        question["headers"] = object(&self.headers);
        api.post(&["explain", api.vhost()], &question)
    }

    pub(super) fn explain(self, api: &Api) -> Result<()> {
        let found = self.ask(api)?;
        if api.wants_json() {
            print_json(&found)?;
        } else {
            print(facts(NAMES, &found))?;
            for (columns, rows) in
                [(BINDING, "bindings"), (&[("queue", "/name"), ("kind", "/kind")], "queues")]
            {
                if let rows @ [_, ..] = items(&found[rows]) {
                    print(format_args!("\n{}", table(columns, rows)))?;
                }
            }
        }
        match items(&found["queues"]) {
            [] => Err(Exit::Unroutable.because("no queue would get it; see `crossmq list bindings`")),
            _ => Ok(()),
        }
    }
}

#[derive(Args)]
pub(super) struct Publish {
    #[command(flatten)]
    address: Address,
    /// Without it, the standard input is the body.
    body: Option<OsString>,
    /// Such as content_type=text/plain. May be repeated.
    #[arg(short, long = "property", value_name = "NAME=VALUE", value_parser = text_pair)]
    properties: Vec<(String, String)>,
    /// Keep it for later subscribers.
    #[arg(short, long)]
    retain: bool,
    /// Do not keep it across a restart.
    #[arg(long)]
    transient: bool,
}

impl Publish {
    pub(super) fn run(self, api: &Api) -> Result<()> {
        let route = self.address.ask(api)?;
        let mut body = self.body.clone().unwrap_or_default().into_vec();
        if self.body.is_none() {
            io::stdin().read_to_end(&mut body).context("cannot read the body")?;
        }
        let mut properties = json!({"delivery_mode": if self.transient { 1 } else { 2 }, "headers": object(&self.address.headers)});
        if self.retain {
            properties["headers"]["x-retain"] = true.into();
        }
        self.properties.into_iter().for_each(|(name, value)| properties[name] = value.into());
        let message = json!({
            "routing_key": route["routing_key"], "properties": properties,
            "payload": BASE64_STANDARD.encode(body), "payload_encoding": "base64",
        });
        let exchange = in_path(route["exchange"].as_str().unwrap_or_default());
        let answer = api.post(&["exchanges", api.vhost(), exchange, "publish"], &message)?;
        if api.wants_json() {
            print_json(&answer)?;
        }
        match answer["routed"] == true || self.retain {
            true => Ok(()),
            false => Err(Exit::Unroutable.because("no queue got the message; see `crossmq list bindings`")),
        }
    }
}

#[derive(Args)]
pub(super) struct Tap {
    /// For the routing key: `*` is one word, and `#` any number.
    #[arg(default_value = "#")]
    pattern: String,
    /// [default: the topic exchange]
    #[arg(short, long)]
    exchange: Option<String>,
    /// Stop after this many messages.
    #[arg(short = 'n', long)]
    count: Option<NonZeroU64>,
    /// Show at most this many bytes of a body.
    #[arg(long, value_name = "BYTES", default_value_t = 4096)]
    truncate: usize,
}

impl Tap {
    pub(super) fn run(self, api: &Api) -> Result<()> {
        let truncate = self.truncate.to_string();
        let mut query = vec![("pattern", &*self.pattern), ("truncate", &truncate)];
        query.extend(self.exchange.as_deref().map(|exchange| ("exchange", in_path(exchange))));
        let (lines, mut seen) = (api.stream(&["tap", api.vhost()], &query)?, 0);
        _ = writeln!(io::stderr(), "watching {:?}; Ctrl-C stops", self.pattern);
        for line in lines {
            let line = line?;
            if api.wants_json() {
                print_json(&line)?
            } else {
                print(summary(&line))?
            }
            seen += u64::from(line.get("skipped").is_none());
            if NonZeroU64::new(seen).is_some_and(|seen| Some(seen) == self.count) {
                return Ok(());
            }
        }
        Err(Exit::Failed
            .because("the broker ended the tap: the exchange or the permission to read it has gone"))
    }
}

fn summary(message: &Json) -> String {
    if let Some(skipped) = message.get("skipped") {
        return format!("({} messages went by too fast to show)", cell(skipped));
    }
    let time = UNIX_EPOCH + Duration::from_millis(message["published_at"].as_u64().unwrap_or_default());
    let [protocol, key, bytes, body] =
        ["protocol", "routing_key", "payload_bytes", "payload"].map(|name| cell(&message[name]));
    let headers = Some(cell(&message["properties"]["headers"])).filter(|headers| !headers.is_empty());
    let headers = headers.map(|headers| format!("[{headers}]  ")).unwrap_or_default();
    let encoding = if message["payload_encoding"] == "base64" { "base64:" } else { "" };
    format!(
        "{}  {protocol}  {key}  {bytes} B  {headers}{encoding}{body}",
        humantime::format_rfc3339_millis(time)
    )
}
