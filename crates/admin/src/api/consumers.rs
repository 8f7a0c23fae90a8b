//! Consumers, of all protocols.

use std::borrow::Cow;
use std::sync::Arc;

use crossmq_core::AckMode;
use crossmq_core::inspect::{ConsumerView, QueueView, VhostView};
use serde_json::{Value as Json, json};

use super::channels;
use super::connections::{self, reference};
use crate::call::{Answer, Call};
use crate::fields::joined;
use crate::listing::Row;
use crate::tag::Tag;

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

    pub(super) fn of_vhost(call: &Call, vhost: &'v VhostView) -> impl Iterator<Item = Self> {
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
            "name": channels::name(connection, view.channel), "number": view.channel,
            "connection_name": connections::name(connection), "user": connection.user(), "node": call.admin.node_name,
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

pub(super) fn list(call: &Call) -> Answer {
    call.list(call.vhosts(Some(Tag::Monitoring))?.iter().flat_map(|vhost| Consumer::of_vhost(call, vhost)))
}
