//! Declares, binds and deletes.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::{Value as Json, json};

use super::api::{Api, in_path};
use super::failure::Exit;
use super::output::items;
use super::pairs::{Pair, object, pair};

#[derive(Args)]
pub(super) struct Declaration {
    name: String,
    /// Do not keep it across a restart.
    #[arg(long)]
    transient: bool,
    /// Delete it once it is no longer used.
    #[arg(long)]
    auto_delete: bool,
    /// Such as x-max-length=1000. May be repeated.
    #[arg(short, long = "arg", value_name = "NAME=VALUE", value_parser = pair)]
    arguments: Vec<Pair>,
}

#[derive(Subcommand)]
pub(super) enum Declare {
    /// A virtual host.
    Vhost { name: String },
    /// An exchange, durable by default.
    Exchange {
        #[command(flatten)]
        declaration: Declaration,
        /// direct, fanout, topic, headers, x-consistent-hash or x-delayed-message.
        #[arg(short = 't', long = "type", value_name = "TYPE", default_value = "direct")]
        kind: String,
        /// Only other exchanges may send to it.
        #[arg(long)]
        internal: bool,
    },
    /// A queue, durable by default.
    Queue(Declaration),
    /// Arguments for all queues or exchanges whose names match a regular expression.
    Policy {
        name: String,
        pattern: String,
        /// Such as max-length=1000.
        #[arg(required = true, value_name = "NAME=VALUE", value_parser = pair)]
        definition: Vec<Pair>,
        /// queues, exchanges or all.
        #[arg(long, default_value = "all")]
        apply_to: String,
        #[arg(long, default_value_t = 0, allow_negative_numbers = true)]
        priority: i32,
    },
}

impl Declaration {
    fn json(&self) -> Json {
        json!({"durable": !self.transient, "auto_delete": self.auto_delete, "arguments": object(&self.arguments)})
    }
}

impl Declare {
    pub(super) fn run(self, api: &Api) -> Result<()> {
        match self {
            Self::Vhost { name } => api.put(&["vhosts", &name], &json!({})),
            Self::Exchange { declaration, kind, internal } => {
                let mut body = declaration.json();
                (body["type"], body["internal"]) = (kind.into(), internal.into());
                api.put(&["exchanges", api.vhost(), &declaration.name], &body)
            }
            Self::Queue(declaration) => api.put(&["queues", api.vhost(), &declaration.name], &declaration.json()),
            Self::Policy { name, pattern, definition, apply_to, priority } => api.put(
                &["policies", api.vhost(), &name],
                &json!({"pattern": pattern, "definition": object(&definition), "apply-to": apply_to, "priority": priority}),
            ),
        }
    }
}

#[derive(Args)]
pub(super) struct Binding {
    exchange: String,
    /// The queue that is to get the messages.
    destination: String,
    /// The routing key or pattern.
    #[arg(default_value = "")]
    key: String,
    /// The destination is an exchange.
    #[arg(long)]
    to_exchange: bool,
    /// Such as x-match=all. May be repeated.
    #[arg(short, long = "arg", value_name = "NAME=VALUE", value_parser = pair)]
    arguments: Vec<Pair>,
}

impl Binding {
    fn path<'a>(&'a self, api: &'a Api) -> Vec<&'a str> {
        let kind = if self.to_exchange { "e" } else { "q" };
        vec!["bindings", api.vhost(), "e", in_path(&self.exchange), kind, &self.destination]
    }

    pub(super) fn bind(self, api: &Api) -> Result<()> {
        api.post(&self.path(api), &json!({"routing_key": self.key, "arguments": object(&self.arguments)}))
            .map(drop)
    }

    pub(super) fn unbind(self, api: &Api) -> Result<()> {
        let (mut path, arguments) = (self.path(api), object(&self.arguments));
        let bindings = api.get(&path, &[])?;
        let found = items(&bindings)
            .iter()
            .find(|binding| binding["routing_key"] == self.key && binding["arguments"] == arguments)
            .and_then(|binding| binding["properties_key"].as_str());
        path.push(found.ok_or_else(|| {
            Exit::NotFound
                .because("no binding has these ends, key and arguments; see `crossmq list bindings`")
        })?);
        api.delete(&path, &[])
    }
}

#[derive(Subcommand)]
pub(super) enum Delete {
    /// A virtual host, with all that is in it.
    Vhost { name: String },
    /// An exchange, with its bindings.
    Exchange {
        name: String,
        /// Only if nothing is bound to it.
        #[arg(long)]
        if_unused: bool,
    },
    /// A queue, with its messages.
    Queue {
        name: String,
        /// Only if it has no consumer.
        #[arg(long)]
        if_unused: bool,
        /// Only if it has no message.
        #[arg(long)]
        if_empty: bool,
    },
    /// A policy.
    Policy { name: String },
    /// Close a connection, by the name that `list connections` shows.
    Connection { name: String },
    /// An MQTT session, with its subscriptions and messages.
    Session { client_id: String },
    /// A retained message of the topic exchange.
    Retained { key: String },
}

impl Delete {
    pub(super) fn run(self, api: &Api) -> Result<()> {
        let (vhost, word) = (api.vhost(), |flag| if flag { "true" } else { "false" });
        match self {
            Self::Vhost { name } => api.delete(&["vhosts", &name], &[]),
            Self::Exchange { name, if_unused } => {
                api.delete(&["exchanges", vhost, &name], &[("if-unused", word(if_unused))])
            }
            Self::Queue { name, if_unused, if_empty } => api.delete(
                &["queues", vhost, &name],
                &[("if-unused", word(if_unused)), ("if-empty", word(if_empty))],
            ),
            Self::Policy { name } => api.delete(&["policies", vhost, &name], &[]),
            Self::Connection { name } => api.delete(&["connections", &name], &[]),
            Self::Session { client_id } => api.delete(&["mqtt", "sessions", vhost, &client_id], &[]),
            Self::Retained { key } => api.delete(&["retained", vhost], &[("routing_key", &key)]),
        }
    }
}
