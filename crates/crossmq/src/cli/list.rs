//! Lists: where the API has each kind, and the columns that people see of it.

use anyhow::Result;
use clap::ValueEnum;

use super::api::Api;
use super::output::{Column, items, table};

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Kind {
    Queues,
    Exchanges,
    Bindings,
    Connections,
    Channels,
    Consumers,
    Sessions,
    Retained,
    Policies,
    Vhosts,
    Users,
    Permissions,
    TopicPermissions,
}

const VHOST: Column = ("vhost", "/vhost");
const NAME: Column = ("name", "/name");
const USER: Column = ("user", "/user");
const PROTOCOL: Column = ("protocol", "/protocol_id");
const CLIENT_ID: Column = ("client id", "/client_id");
const DURABLE: Column = ("durable", "/durable");
const ARGUMENTS: Column = ("arguments", "/arguments");
const READY: Column = ("ready", "/messages_ready");
const UNACKED: Column = ("unacked", "/messages_unacknowledged");
const KEY: Column = ("key", "/routing_key");
const WRITE: Column = ("write", "/write");
const READ: Column = ("read", "/read");

pub(super) const BINDING: &[Column] = &[
    VHOST,
    ("source", "/source"),
    KEY,
    ("to", "/destination_type"),
    ("destination", "/destination"),
    ARGUMENTS,
];

impl Kind {
    pub(super) fn list(self, api: &Api) -> Result<()> {
        api.show(&api.get(&self.path(api), &[])?, |rows| table(self.columns(), items(rows)))
    }

    fn path(self, api: &Api) -> Vec<&str> {
        let vhost = api.chosen_vhost();
        let before_vhost = |names: &[&'static str]| names.iter().copied().chain(vhost).collect();
        let under_vhost = |name| vhost.map_or(vec![name], |vhost| vec!["vhosts", vhost, name]);
        match self {
            Self::Queues => before_vhost(&["queues"]),
            Self::Exchanges => before_vhost(&["exchanges"]),
            Self::Bindings => before_vhost(&["bindings"]),
            Self::Consumers => before_vhost(&["consumers"]),
            Self::Policies => before_vhost(&["policies"]),
            Self::Sessions => before_vhost(&["mqtt", "sessions"]),
            Self::Connections => under_vhost("connections"),
            Self::Channels => under_vhost("channels"),
            Self::Permissions => under_vhost("permissions"),
            Self::TopicPermissions => under_vhost("topic-permissions"),
            Self::Retained => vec!["retained", api.vhost()],
            Self::Vhosts => vec!["vhosts"],
            Self::Users => vec!["users"],
        }
    }

    #[rustfmt::skip]
    fn columns(self) -> &'static [Column] {
        match self {
            Self::Queues => &[VHOST, NAME, ("kind", "/kind"), DURABLE, READY, UNACKED, ("consumers", "/consumers"), ARGUMENTS],
            Self::Exchanges => &[VHOST, NAME, ("type", "/type"), DURABLE, ("internal", "/internal"), ARGUMENTS],
            Self::Bindings => BINDING,
            Self::Connections => &[VHOST, NAME, ("protocol", "/protocol"), USER, CLIENT_ID, ("state", "/state")],
            Self::Channels => &[VHOST, NAME, USER, ("consumers", "/consumer_count"), ("prefetch", "/prefetch_count"), UNACKED],
            Self::Consumers => &[("vhost", "/queue/vhost"), ("queue", "/queue/name"), PROTOCOL, ("tag", "/consumer_tag"), ("active", "/active")],
            Self::Sessions => &[VHOST, CLIENT_ID, USER, ("online", "/online"), READY, UNACKED, ("subscriptions", "/subscriptions")],
            Self::Retained => &[("exchange", "/exchange"), KEY, ("bytes", "/payload_bytes"), ("encoding", "/payload_encoding"), ("body", "/payload")],
            Self::Policies => &[VHOST, NAME, ("pattern", "/pattern"), ("applies to", "/apply-to"), ("priority", "/priority"), ("definition", "/definition")],
            Self::Vhosts => &[NAME, READY, UNACKED, ("description", "/description")],
            Self::Users => &[NAME, ("tags", "/tags"), ("limits", "/limits")],
            Self::Permissions => &[VHOST, USER, ("configure", "/configure"), WRITE, READ],
            Self::TopicPermissions => &[VHOST, USER, ("exchange", "/exchange"), WRITE, READ],
        }
    }
}
