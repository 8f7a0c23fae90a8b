//! Channels.

use std::borrow::Cow;

use crossmq_core::inspect::{ChannelView, ConnectionView, VhostView};
use serde_json::{Value as Json, json};

use super::connections::{self, find, identity, reference};
use super::consumers::Consumer;
use super::in_each;
use crate::call::{Answer, Call};
use crate::failure::Failure;
use crate::fields::joined;
use crate::listing::Row;
use crate::tag::Tag;

pub(super) fn name(connection: &ConnectionView, number: u16) -> String {
    format!("{} ({number})", connections::name(connection))
}

impl Row for (&VhostView, (ConnectionView, ChannelView)) {
    fn name(&self) -> Cow<'_, str> {
        name(&self.1.0, self.1.1.details.number).into()
    }

    fn vhost(&self) -> &str {
        self.0.name()
    }

    fn json(&self, call: &Call) -> Json {
        let (connection, channel) = &self.1;
        let state = json!({
            "name": self.name(), "number": channel.details.number, "connection_details": reference(connection),
            "confirm": channel.details.confirms, "transactional": channel.details.transactional,
            "prefetch_count": channel.details.prefetch, "global_prefetch_count": channel.shared_prefetch,
            "consumer_count": channel.consumers, "messages_unacknowledged": channel.unacknowledged,
        });
        joined(identity(call, self.0, connection), state)
    }
}

fn channels(connection: ConnectionView) -> impl Iterator<Item = (ConnectionView, ChannelView)> {
    connection.channels().into_iter().map(move |channel| (connection.clone(), channel))
}

pub(super) fn list(call: &Call) -> Answer {
    if let Some(name) = call.optional("connection") {
        let (vhost, connection) = find(call, name)?;
        return call.list(channels(connection).map(|channel| (&vhost, channel)));
    }
    let of_vhost =
        |vhost: &VhostView| call.connections(vhost).into_iter().flat_map(channels).collect::<Vec<_>>();
    call.list(in_each(&call.vhosts(Some(Tag::Monitoring))?, of_vhost))
}

pub(super) fn get(call: &Call) -> Answer {
    let (name, _) = call.name("channel").rsplit_once(" (").ok_or_else(Failure::not_found)?;
    let (vhost, connection) = find(call, name)?;
    let found =
        channels(connection).map(|channel| (&vhost, channel)).find(|row| row.name() == call.name("channel"));
    let row @ (_, (connection, channel)) = &found.ok_or_else(Failure::not_found)?;
    let consumers = Consumer::of_vhost(call, &vhost).filter(|consumer| {
        (consumer.view.connection.id(), consumer.view.channel) == (connection.id(), channel.details.number)
    });
    let consumers: Json = consumers.map(|consumer| consumer.json(call)).collect();
    call.show(joined(row.json(call), json!({"consumer_details": consumers})))
}
