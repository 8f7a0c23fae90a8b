//! Publishing and getting messages, and the aliveness test that does both.

use std::task::Poll;

use base64::prelude::{BASE64_STANDARD, Engine};
use crossmq_core::{
    AckMode, ChannelId, Client, Draft, Event, Message, Outcome, QueueHandle, Selection, Verdict,
};
use serde_json::{Value as Json, json};

use super::{exchanges, queues};
use crate::blocking::poll_until;
use crate::call::{Answer, Call};
use crate::failure::{Failure, Result};
use crate::fields::{joined, missing};
use crate::message::{Envelope, brief_json};

/// A get stops early once it holds this much.
const MOST_GOT_BYTES: usize = 64 << 20;

/// Tells whether any queue took it, once it is on disk. An alarm could hold it for ever, so it is refused then.
fn send(call: &Call, client: &mut Client, draft: &Draft<'_>) -> Result<bool> {
    if let Some(alarm) = call.admin.raised_alarms().first() {
        return Err(Failure::unavailable(format!("the {alarm} alarm is in effect")));
    }
    // RabbitMQ answers 400 here even for want of a permission.
    client.publish(draft, Some(0)).map_err(|error| Failure::bad(error.to_string()))?;
    poll_until(|| {
        Poll::Ready(match client.next_event() {
            Some(Event::Accepted { outcome, .. }) => match outcome {
                Outcome::Routed => Ok(true),
                Outcome::Unroutable(_) => Ok(false),
                Outcome::Refused => Err(Failure::bad("Unable to publish message. Check queue limits.")),
                Outcome::Failed(error) => Err((*error).into()),
            },
            Some(Event::Closed(error)) => Err(error.into()),
            Some(_) => {
                Err(Failure::unavailable("an alarm began, so the message was routed but is not confirmed"))
            }
            None => return Poll::Pending,
        })
    })
}

/// With whether it is a redelivery, and the number left behind it. It stays unsettled.
fn fetch(
    client: &mut Client,
    channel: ChannelId,
    queue: &QueueHandle,
) -> Result<Option<(Message, bool, u64)>> {
    let got = poll_until(|| {
        client
            .get(channel, queue, AckMode::Always)
            .map_ok(|got| got.map(|(delivery, left)| (delivery.message.clone(), delivery.redelivered, left)))
    });
    Ok(got?)
}

pub(super) fn publish(call: &Call) -> Answer {
    let ((_, exchange), fields) = (exchanges::in_path(call)?, call.fields()?);
    let (routing_key, payload) = (fields.required("routing_key")?.as_bytes(), fields.required("payload")?);
    let body = match fields.text("payload_encoding")? {
        None | Some("string") => payload.into(),
        Some("base64") => BASE64_STANDARD
            .decode(payload)
            .map_err(|error| Failure::bad(format!("the payload is not base64: {error}")))?,
        Some(other) => {
            return Err(Failure::bad(format!("payload_encoding must be string or base64, not {other:?}")));
        }
    };
    let envelope = Envelope::parse(&fields.object("properties")?)?;
    let draft = Draft { exchange: exchange.name.as_bytes(), routing_key, body: &body, ..envelope.draft() };
    call.show(json!({"routed": call.act(|client| send(call, client, &draft))?}))
}

pub(super) fn get(call: &Call) -> Answer {
    let (_, fields) = (queues::in_path(call)?, call.fields()?);
    let count: usize = fields.number("count")?.ok_or_else(|| missing("count"))?;
    let truncate = fields.number("truncate")?.unwrap_or(usize::MAX);
    let verdict = match fields.required("ackmode")? {
        "ack_requeue_true" | "reject_requeue_true" => Verdict::Requeue,
        "ack_requeue_false" => Verdict::Ack,
        "reject_requeue_false" => Verdict::Reject,
        other => {
            let modes = "ack_requeue_true, ack_requeue_false, reject_requeue_true or reject_requeue_false";
            return Err(Failure::bad(format!("ackmode must be {modes}, not {other:?}")));
        }
    };
    let as_base64 = match fields.text("encoding")? {
        None | Some("auto") => false,
        Some("base64") => true,
        Some(other) => return Err(Failure::bad(format!("encoding must be auto or base64, not {other:?}"))),
    };
    let messages = call.act(|client| {
        let (queue, channel) = (client.queue(call.name("queue"))?, client.open_channel());
        let (mut messages, mut bytes) = (Vec::new(), 0);
        while messages.len() < count
            && bytes < MOST_GOT_BYTES
            && let Some((message, redelivered, left)) = fetch(client, channel, &queue)?
        {
            // A small message takes far more room as JSON.
            bytes += message.size() + 1024;
            let delivery = json!({"redelivered": redelivered, "message_count": left});
            messages.push(joined(brief_json(&message, truncate, as_base64), delivery));
        }
        client.settle(channel, Selection::All, verdict)?;
        Ok(Json::from(messages))
    });
    call.show(messages?)
}

/// Sends a message through a queue of its own, which goes with the client.
pub(super) fn aliveness(call: &Call) -> Answer {
    let client = &mut call.client()?;
    let (queue, channel) = (client.declare_reply_queue("amq.aliveness-")?, client.open_channel());
    send(call, client, &Draft { routing_key: queue.name().as_bytes(), body: b"alive", ..Draft::default() })?;
    fetch(client, channel, &queue)?.ok_or_else(|| Failure::unavailable("the test message did not arrive"))?;
    match call.admin.fault() {
        None => call.show(json!({"status": "ok"})),
        Some(fault) => Err(Failure::unavailable(fault)),
    }
}
