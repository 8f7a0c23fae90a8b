//! Connections, of all protocols.

use std::borrow::Cow;

use crossmq_core::inspect::{ConnectionView, VhostView};
use serde_json::{Value as Json, json};

use super::in_each;
use super::queues::stats_json;
use crate::call::{Answer, Call, done};
use crate::failure::{Failure, Result};
use crate::fields::{joined, table_json};
use crate::listing::Row;
use crate::tag::Tag;

/// Such as `127.0.0.1:49668 -> mqtt-17`. The number at the end is enough to find it.
pub(super) fn name(connection: &ConnectionView) -> String {
    let peer = connection.peer().map(|peer| peer.to_string()).unwrap_or_default();
    format!("{peer} -> {}-{}", connection.info().protocol.id(), connection.id())
}

/// How another object points at a connection.
pub(super) fn reference(connection: &ConnectionView) -> Json {
    let peer = connection.peer();
    json!({
        "name": name(connection),
        "peer_host": peer.map(|peer| peer.ip().to_canonical()), "peer_port": peer.map(|peer| peer.port()),
    })
}

pub(super) fn identity(call: &Call, vhost: &VhostView, connection: &ConnectionView) -> Json {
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

pub(super) fn find(call: &Call, wanted: &str) -> Result<(VhostView, ConnectionView)> {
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
