//! Connections, channels and consumers, of all protocols.

use std::borrow::Cow;
use std::sync::Arc;

use crossmq_core::AckMode;
use crossmq_core::inspect::{ChannelView, ConnectionView, ConsumerView, QueueView, VhostView};
use serde_json::{Value as Json, json};

use super::in_each;
use super::queues::stats_json;
use crate::call::{Answer, Call, Tag, done};
use crate::failure::{Failure, Result};
use crate::fields::{joined, table_json};
use crate::listing::Row;

/// Such as `127.0.0.1:49668 -> mqtt-17`. The number at the end is enough to find it.
pub(super) fn name(connection: &ConnectionView) -> String {
    let peer = connection.peer().map(|peer| peer.to_string()).unwrap_or_default();
    format!("{peer} -> {}-{}", connection.info().protocol.id(), connection.id())
}

fn channel_name(connection: &ConnectionView, number: u16) -> String {
    format!("{} ({number})", name(connection))
}

/// How another object points at a connection.
pub(super) fn reference(connection: &ConnectionView) -> Json {
    let peer = connection.peer();
    json!({
        "name": name(connection),
        "peer_host": peer.map(|peer| peer.ip().to_canonical()), "peer_port": peer.map(|peer| peer.port()),
    })
}

fn identity(call: &Call, vhost: &VhostView, connection: &ConnectionView) -> Json {
    json!({
        "vhost": vhost.name(), "user": connection.user(), "node": call.admin.node_name,
        "protocol_id": connection.info().protocol.id(), "client_id": connection.info().name,
        "state": if connection.is_blocked() { "blocked" } else { "running" },
    })
}

impl Row for (&VhostView, ConnectionView) {
    fn name(&self) -> Cow<'_, str> {
        name(&self.1).into()
    }

    fn aliases(&self) -> [&str; 2] {
        [self.1.user(), self.1.info().name.as_deref().unwrap_or_default()]
    }

    fn vhost(&self) -> &str {
        self.0.name()
    }

    fn json(&self, call: &Call) -> Json {
        let (connection, details) = (&self.1, self.1.details());
        let state = json!({
            "type": "network", "protocol": details.protocol, "timeout": details.heartbeat_seconds,
            "client_properties": table_json(details.properties.unwrap_or_default().as_table()),
            "user_provided_name": connection.info().name, "connected_at": connection.connected_at().0,
            "channels": connection.channel_count(), "message_stats": stats_json(connection.traffic()),
        });
        joined(joined(reference(connection), identity(call, self.0, connection)), state)
    }

    fn quick_field(&self, field: &str) -> Option<Json> {
        let connection = &self.1;
        Some(match field {
            "user" => connection.user().into(),
            "client_id" => json!(connection.info().name),
            "protocol_id" => connection.info().protocol.id().into(),
            "connected_at" => connection.connected_at().0.into(),
            "message_stats.publish" => connection.traffic().published.into(),
            "message_stats.deliver_get" => connection.traffic().delivered.into(),
            _ => return None,
        })
    }
}

impl Row for (&VhostView, (ConnectionView, ChannelView)) {
    fn name(&self) -> Cow<'_, str> {
        channel_name(&self.1.0, self.1.1.details.number).into()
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

pub(super) struct Consumer<'v> {
    vhost: &'v VhostView,
    pub(super) queue: Arc<str>,
    pub(super) view: ConsumerView,
}

impl<'v> Consumer<'v> {
    /// Those that the user may see.
    pub(super) fn of_queue(
        call: &Call,
        vhost: &'v VhostView,
        queue: &QueueView,
    ) -> impl Iterator<Item = Self> + use<'v> {
        let (mut views, queue) = (queue.consumers(), queue.name().clone());
        views.retain(|view| call.sees(view.connection.user()));
        views.into_iter().map(move |view| Self { vhost, queue: queue.clone(), view })
    }

    fn of_vhost(call: &Call, vhost: &'v VhostView) -> impl Iterator<Item = Self> {
        vhost.queues().into_iter().flat_map(move |queue| Self::of_queue(call, vhost, &queue))
    }

    fn tag(&self) -> &str {
        self.view.tag.as_deref().or(self.view.connection.info().name.as_deref()).unwrap_or_default()
    }
}

impl Row for Consumer<'_> {
    fn name(&self) -> Cow<'_, str> {
        (*self.queue).into()
    }

    fn aliases(&self) -> [&str; 2] {
        [self.view.connection.user(), self.tag()]
    }

    fn vhost(&self) -> &str {
        self.vhost.name()
    }

    fn json(&self, call: &Call) -> Json {
        let (view, connection) = (&self.view, &self.view.connection);
        let channel = json!({
            "name": channel_name(connection, view.channel), "number": view.channel,
            "connection_name": name(connection), "user": connection.user(), "node": call.admin.node_name,
        });
        json!({
            "consumer_tag": self.tag(), "queue": {"name": self.queue, "vhost": self.vhost.name()},
            "channel_details": joined(reference(connection), channel),
            "protocol_id": connection.info().protocol.id(), "client_id": connection.info().name,
            "ack_required": view.ack != AckMode::Never, "prefetch_count": view.prefetch, "exclusive": view.exclusive,
            "active": view.active, "activity_status": if view.active { "up" } else { "waiting" },
            "arguments": Json::from_iter((view.priority != 0).then_some(("x-priority", view.priority))),
        })
    }
}

fn find(call: &Call, wanted: &str) -> Result<(VhostView, ConnectionView)> {
    let id = wanted.rsplit('-').next().and_then(|id| id.parse().ok()).ok_or_else(Failure::not_found)?;
    let found =
        call.broker().vhosts().into_iter().find_map(|vhost| vhost.connection(id).map(|found| (vhost, found)));
    let (vhost, connection) =
        found.filter(|(_, found)| name(found) == wanted).ok_or_else(Failure::not_found)?;
    if !call.sees(connection.user()) {
        return Err(Failure::forbidden("User not authorised to access object"));
    }
    Ok((vhost, connection))
}

/// Those that the user may see, and of the user in the path if there is one.
fn selected(call: &Call, vhost: &VhostView) -> Vec<ConnectionView> {
    let mut connections = call.connections(vhost);
    connections.retain(|connection| call.optional("user").is_none_or(|user| user == connection.user()));
    connections
}

pub(super) fn list(call: &Call) -> Answer {
    call.list(in_each(&call.vhosts(Some(Tag::Monitoring))?, |vhost| selected(call, vhost)))
}

pub(super) fn get(call: &Call) -> Answer {
    let (vhost, connection) = find(call, call.name("connection"))?;
    call.show((&vhost, connection).json(call))
}

/// Only an administrator may end what is another user's.
pub(super) fn check_owner(call: &Call, owner: &str) -> Result<()> {
    if *call.user.name == *owner { Ok(()) } else { Tag::Administrator.check(&call.user) }
}

fn dismiss(call: &Call, connection: &ConnectionView) {
    let reason = call.headers.get("x-reason").map(|reason| String::from_utf8_lossy(reason.as_bytes()));
    connection.close(&reason.unwrap_or("closed through the management API".into()));
}

pub(super) fn close(call: &Call) -> Answer {
    let (_, connection) = find(call, call.name("connection"))?;
    check_owner(call, connection.user())?;
    dismiss(call, &connection);
    done()
}

pub(super) fn close_all(call: &Call) -> Answer {
    check_owner(call, call.name("user"))?;
    call.broker()
        .vhosts()
        .iter()
        .flat_map(|vhost| selected(call, vhost))
        .for_each(|found| dismiss(call, &found));
    done()
}

fn channels(connection: ConnectionView) -> impl Iterator<Item = (ConnectionView, ChannelView)> {
    connection.channels().into_iter().map(move |channel| (connection.clone(), channel))
}

pub(super) fn list_channels(call: &Call) -> Answer {
    if let Some(name) = call.optional("connection") {
        let (vhost, connection) = find(call, name)?;
        return call.list(channels(connection).map(|channel| (&vhost, channel)));
    }
    let of_vhost =
        |vhost: &VhostView| call.connections(vhost).into_iter().flat_map(channels).collect::<Vec<_>>();
    call.list(in_each(&call.vhosts(Some(Tag::Monitoring))?, of_vhost))
}

pub(super) fn get_channel(call: &Call) -> Answer {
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

pub(super) fn list_consumers(call: &Call) -> Answer {
    call.list(call.vhosts(Some(Tag::Monitoring))?.iter().flat_map(|vhost| Consumer::of_vhost(call, vhost)))
}
