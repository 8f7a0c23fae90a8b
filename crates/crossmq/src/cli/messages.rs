//! Publishes a message, or explains where one would go.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{ArgGroup, Args};
use serde_json::{Value as Json, json};

use super::api::{Api, in_path};
use super::failure::Exit;
use super::list::BINDING;
use super::output::{Column, facts, items, print_json, table};
use super::pairs::{Pair, object, pair, text_pair};

const NAMES: &[Column] = &[
    ("Exchange", "/exchange"),
    ("Routing key", "/routing_key"),
    ("MQTT topic", "/names/mqtt"),
    ("STOMP destination", "/names/stomp"),
];
const QUEUE: &[Column] = &[("queue", "/name"), ("kind", "/kind")];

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
        api.show(&found, explanation)?;
        match items(&found["queues"]) {
            [] => Err(Exit::Unroutable.because("no queue would get it; see `crossmq list bindings`")),
            _ => Ok(()),
        }
    }
}

fn explanation(found: &Json) -> String {
    let lists = [(BINDING, items(&found["bindings"])), (QUEUE, items(&found["queues"]))];
    let tables =
        lists.iter().filter(|(_, rows)| !rows.is_empty()).map(|(columns, rows)| table(columns, rows));
    [facts(NAMES, found)].into_iter().chain(tables).collect::<Vec<_>>().join("\n\n")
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
        let delivery_mode = if self.transient { 1 } else { 2 };
        let mut properties =
            json!({"delivery_mode": delivery_mode, "headers": object(&self.address.headers)});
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
