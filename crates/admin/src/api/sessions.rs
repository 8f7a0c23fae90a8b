//! MQTT sessions, online and offline.

use std::borrow::Cow;
use std::sync::Arc;

use crossmq_core::inspect::{QueueView, VhostView};
use serde_json::{Value as Json, json};

use super::connections::check_owner;
use super::queues::{count_field, counts_json};
use crate::Session;
use crate::blocking::wait;
use crate::call::{Answer, Call, done};
use crate::failure::{Failure, Result};
use crate::fields::joined;
use crate::listing::Row;
use crate::tag::Tag;

impl Row for (&VhostView, (Arc<str>, Option<QueueView>)) {
    fn name(&self) -> Cow<'_, str> {
        (*self.1.0).into()
    }

    fn vhost(&self) -> &str {
        self.0.name()
    }

    fn json(&self, call: &Call) -> Json {
        let (vhost, (client_id, _)) = self;
        // It may have ended since the list was made.
        let Some(session) = visible(call, vhost, client_id) else {
            return json!({"vhost": vhost.name(), "client_id": client_id, "online": false, "subscriptions": []});
        };
        let counts = session.queue.as_ref().and_then(|name| vhost.queue(name)).map(|queue| queue.counts());
        let subscriptions =
            session.subscriptions.iter().map(|(filter, qos)| json!({"filter": filter, "qos": *qos as u8}));
        let state = json!({
            "vhost": vhost.name(), "client_id": client_id, "user": session.user, "online": session.online,
            "queue": session.queue, "expiry_interval": session.expiry_seconds,
            "subscriptions": subscriptions.collect::<Json>(),
        });
        joined(state, counts_json(counts.unwrap_or_default()))
    }

    fn quick_field(&self, field: &str) -> Option<Json> {
        let counts = || self.1.1.as_ref().map(QueueView::counts).unwrap_or_default();
        match field {
            "client_id" => Some(Json::Null),
            _ => count_field(field, counts),
        }
    }
}

fn visible(call: &Call, vhost: &VhostView, client_id: &str) -> Option<Session> {
    call.admin.mqtt_sessions.get(vhost.name(), client_id).filter(|session| call.sees(&session.user))
}

fn in_path(call: &Call) -> Result<(VhostView, Session)> {
    let vhost = call.vhosts(Some(Tag::Monitoring))?.pop().ok_or_else(Failure::not_found)?;
    let session = visible(call, &vhost, call.name("client_id")).ok_or_else(Failure::not_found)?;
    Ok((vhost, session))
}

pub(super) fn list(call: &Call) -> Answer {
    call.list(super::in_each(&call.vhosts(Some(Tag::Monitoring))?, |vhost| {
        let mut sessions = call.admin.mqtt_sessions.list(vhost.name());
        if !call.is(Tag::Monitoring) {
            sessions.retain(|(client_id, _)| visible(call, vhost, client_id).is_some());
        }
        sessions
    }))
}

pub(super) fn get(call: &Call) -> Answer {
    call.show((&in_path(call)?.0, (Arc::<str>::from(call.name("client_id")), None)).json(call))
}

pub(super) fn delete(call: &Call) -> Answer {
    check_owner(call, &in_path(call)?.1.user)?;
    let (vhost, client_id) = (call.name("vhost"), call.name("client_id"));
    wait(std::future::poll_fn(|context| {
        call.admin.mqtt_sessions.poll_delete(vhost, client_id, context.waker())
    }))?;
    wait(call.broker().synced())?;
    done()
}
