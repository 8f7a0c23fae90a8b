//! Queues.

use std::borrow::Cow;

use crossmq_core::inspect::{QueueRole, QueueView, VhostView};
use crossmq_core::{QueueCounts, QueueOptions, Traffic};
use serde_json::{Value as Json, json};

use super::connections;
use super::consumers::Consumer;
use super::policies::governance_json;
use crate::call::{Answer, Call, done, put};
use crate::failure::{Failure, Result};
use crate::fields::{Fields, joined, table_json};
use crate::listing::Row;

pub(super) fn in_path(call: &Call) -> Result<(VhostView, QueueView)> {
    let vhost = call.vhost()?;
    let queue = vhost.queue(call.name("queue")).ok_or_else(Failure::not_found)?;
    Ok((vhost, queue))
}

pub(crate) fn definition(vhost: &VhostView, queue: &QueueView) -> Json {
    json!({
        "name": queue.name(), "vhost": vhost.name(), "durable": queue.is_durable(),
        "auto_delete": queue.options().auto_delete, "arguments": table_json(queue.options().arguments.as_table()),
    })
}

pub(crate) fn options(fields: &Fields) -> Result<QueueOptions> {
    if fields.flag("exclusive")? {
        return Err(Failure::bad("only a connection can own an exclusive queue"));
    }
    let (durable, auto_delete) = (fields.flag("durable")?, fields.flag("auto_delete")?);
    Ok(QueueOptions { durable, auto_delete, exclusive: false, arguments: fields.table("arguments")? })
}

pub(super) fn kind(queue: &QueueView) -> &'static str {
    match queue.role() {
        QueueRole::Named => "named",
        QueueRole::Reply => "reply",
        QueueRole::Subscription => "subscription",
    }
}

fn queue_type(queue: &QueueView) -> &'static str {
    if queue.is_quorum() { "quorum" } else { "classic" }
}

pub(super) fn totals(queues: &[QueueView]) -> QueueCounts {
    queues.iter().map(QueueView::counts).sum()
}

pub(super) fn counts_json(QueueCounts { ready, unacknowledged, .. }: QueueCounts) -> Json {
    json!({"messages": ready + unacknowledged, "messages_ready": ready, "messages_unacknowledged": unacknowledged})
}

/// One count by its name in JSON, for sorting.
pub(super) fn count_field(field: &str, counts: impl FnOnce() -> QueueCounts) -> Option<Json> {
    let pick: fn(QueueCounts) -> u64 = match field {
        "messages" => |counts| counts.ready + counts.unacknowledged,
        "messages_ready" => |counts| counts.ready,
        "messages_unacknowledged" => |counts| counts.unacknowledged,
        "message_bytes_ready" => |counts| counts.ready_bytes,
        "consumers" => |counts| counts.consumers as u64,
        _ => return None,
    };
    Some(pick(counts()).into())
}

pub(super) fn stats_json(traffic: Traffic) -> Json {
    json!({"publish": traffic.published, "deliver_get": traffic.delivered, "ack": traffic.acknowledged})
}

impl Row for (&VhostView, QueueView) {
    fn name(&self) -> Cow<'_, str> {
        (**self.1.name()).into()
    }

    fn vhost(&self) -> &str {
        self.0.name()
    }

    fn json(&self, call: &Call) -> Json {
        let (vhost, queue, counts) = (self.0, &self.1, self.1.counts());
        let state = json!({
            "type": queue_type(queue), "kind": kind(queue), "exclusive": queue.owner().is_some(),
            "node": call.admin.node_name, "state": "running", "consumers": counts.consumers,
            "message_bytes_ready": counts.ready_bytes, "message_stats": stats_json(queue.traffic()),
        });
        let more = [state, counts_json(counts), governance_json(&vhost.queue_governance(queue))];
        more.into_iter().fold(definition(vhost, queue), joined)
    }

    fn quick_field(&self, field: &str) -> Option<Json> {
        let queue = &self.1;
        Some(match field {
            "message_stats.publish" => queue.traffic().published.into(),
            "message_stats.deliver_get" => queue.traffic().delivered.into(),
            "message_stats.ack" => queue.traffic().acknowledged.into(),
            "type" => queue_type(queue).into(),
            "kind" => kind(queue).into(),
            "durable" => queue.is_durable().into(),
            "state" | "node" => Json::Null,
            "auto_delete" => queue.options().auto_delete.into(),
            "exclusive" => queue.owner().is_some().into(),
            "policy" => json!(self.0.queue_governance(queue).policy.as_ref().map(|policy| &policy.name)),
            _ => return count_field(field, || queue.counts()),
        })
    }
}

pub(super) fn list(call: &Call) -> Answer {
    call.list(super::in_each(&call.vhosts(None)?, VhostView::queues))
}

pub(super) fn get(call: &Call) -> Answer {
    let (vhost, queue) = in_path(call)?;
    let owner = queue.owner().and_then(|id| vhost.connection(id)).filter(|owner| call.sees(owner.user()));
    let consumers = Consumer::of_queue(call, &vhost, &queue).map(|consumer| consumer.json(call));
    let details = json!({
        "consumer_details": consumers.collect::<Json>(),
        "owner_pid_details": owner.as_ref().map(connections::reference),
    });
    call.show(joined((&vhost, queue).json(call), details))
}

pub(super) fn declare(call: &Call) -> Answer {
    let (existed, options) = (in_path(call).is_ok(), options(&call.fields()?)?);
    if call.name("queue").is_empty() {
        return Err(Failure::bad("the queue needs a name"));
    }
    call.act(|client| Ok(client.declare_queue(call.name("queue"), options)?))?;
    put(existed)
}

pub(super) fn delete(call: &Call) -> Answer {
    in_path(call)?;
    call.act(|client| {
        let queue = client.queue(call.name("queue"))?;
        Ok(client.delete_queue(&queue, call.flag("if-unused")?, call.flag("if-empty")?)?)
    })?;
    done()
}

pub(super) fn purge(call: &Call) -> Answer {
    in_path(call)?;
    call.act(|client| {
        let queue = client.queue(call.name("queue"))?;
        Ok(client.purge(&queue)?)
    })?;
    done()
}
