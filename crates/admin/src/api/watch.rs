//! Looking without touching: where a message would go, what is going by, and what is retained.

use std::borrow::Cow;
use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use crossmq_core::text::to_text;
use crossmq_core::{Client, Draft, Event, Message, PropertiesBuf, Property, Tap, Timestamp, Value};
use serde_json::{Value as Json, json};

use super::{exchanges, queues};
use crate::call::{Answer, Call, Tag, deleted};
use crate::failure::{Failure, Result};
use crate::fields::missing;
use crate::listing::Row;
use crate::message::full_json;

const DEFAULT_TRUNCATE: usize = 4096;
const TAP_PERIOD: Duration = Duration::from_millis(50);
const PERIODS_PER_KEEP_ALIVE: u32 = 100;

pub(super) fn explain(call: &Call) -> Answer {
    let (vhost, fields, admin) = (call.vhost()?, call.fields()?, &call.admin);
    let named = (fields.text("mqtt_topic")?, fields.text("stomp_destination")?, fields.text("exchange")?);
    let (exchange, routing_key) = match named {
        (Some(topic), None, None) => admin.mqtt_topics.route(topic).map_err(Failure::bad)?,
        (None, Some(destination), None) => {
            admin.stomp_destinations.route(destination).map_err(Failure::bad)?
        }
        (None, None, Some(exchange)) => {
            (exchanges::real_name(exchange).into(), fields.text("routing_key")?.unwrap_or_default().into())
        }
        _ => return Err(Failure::bad("give one of mqtt_topic, stomp_destination and exchange")),
    };
    let mut properties = PropertiesBuf::default();
    for (name, value) in fields.table("headers")?.as_table().iter() {
        // MQTT and STOMP have only text, which equals the number or boolean that it spells.
        let text = value.to_text();
        let value = if named.2.is_some() { value } else { Value::Untyped(text.as_bytes()) };
        properties.push(Property::Header(name, value));
    }
    let properties = properties.as_properties();
    let draft = Draft { exchange: &exchange, routing_key: &routing_key, properties, ..Draft::default() };
    let found = call.client()?.explain(&draft)?;
    let address = json!({"exchange": to_text(&found.exchange), "routing_key": to_text(&found.routing_key)});
    let queues = found.queues.iter().map(|queue| json!({"name": queue.name(), "kind": queues::kind(queue)}));
    call.show(json!({
        "exchange": address["exchange"], "routing_key": address["routing_key"],
        "bindings": found.bindings.into_iter().map(|binding| (&vhost, binding).json(call)).collect::<Json>(),
        "queues": queues.collect::<Json>(),
        "names": {
            "amqp": address,
            "mqtt": admin.mqtt_topics.name(&found.exchange, &found.routing_key),
            "stomp": admin.stomp_destinations.name(&found.exchange, &found.routing_key),
        },
    }))
}

fn exchange(call: &Call) -> &str {
    call.parameter("exchange").map_or(&call.broker().settings().topic_exchange, exchanges::real_name)
}

fn pattern(call: &Call) -> &[u8] {
    call.parameter("pattern").unwrap_or("#").as_bytes()
}

fn truncate(call: &Call) -> Result<usize> {
    let truncate = call.parameter("truncate").map_or(Ok(DEFAULT_TRUNCATE), str::parse);
    truncate.map_err(|_| Failure::bad("truncate must be a number of bytes"))
}

struct Viewer {
    client: Client,
    tap: Tap,
    truncate: usize,
}

impl Viewer {
    /// A blank line if nothing has come for a while. `None` once the user may no longer watch.
    async fn next_lines(&mut self) -> Option<String> {
        for _ in 0..PERIODS_PER_KEEP_ALIVE {
            tokio::time::sleep(TAP_PERIOD).await;
            self.client.begin_turn(Timestamp::now());
            let has_tag = self.client.user().is_some_and(|user| Tag::Management.check(user).is_ok());
            if !has_tag || matches!(self.client.next_event(), Some(Event::Closed(_))) {
                return None;
            }
            let (messages, skipped) = self.client.read_tap(&self.tap).ok()?;
            let lines = messages.iter().map(|message| full_json(message, self.truncate));
            let lines = lines.chain((skipped > 0).then(|| json!({"skipped": skipped})));
            let lines: String = lines.map(|line| format!("{line}\n")).collect();
            if !lines.is_empty() {
                return Some(lines);
            }
        }
        Some("\n".into())
    }
}

/// It is watching by the time that the answer's head arrives.
pub(super) fn tap(call: &Call) -> Answer {
    let mut client = call.client()?;
    let viewer =
        Viewer { tap: client.tap(exchange(call), pattern(call))?, client, truncate: truncate(call)? };
    let lines = futures::stream::unfold((viewer, true), async |(mut viewer, is_first)| {
        let lines = if is_first { "\n".into() } else { viewer.next_lines().await? };
        Some((Ok::<_, Infallible>(lines), (viewer, false)))
    });
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}

struct Retained {
    message: Message,
    truncate: usize,
}

impl Row for Retained {
    fn name(&self) -> Cow<'_, str> {
        to_text(self.message.routing_key())
    }

    fn vhost(&self) -> &str {
        ""
    }

    fn json(&self, _: &Call) -> Json {
        full_json(&self.message, self.truncate)
    }

    fn quick_field(&self, field: &str) -> Option<Json> {
        Some(match field {
            "routing_key" => Json::Null,
            "published_at" => self.message.published_at().0.into(),
            "payload_bytes" => self.message.body().len().into(),
            _ => return None,
        })
    }
}

pub(super) fn list_retained(call: &Call) -> Answer {
    let (truncate, messages) = (truncate(call)?, call.client()?.retained(exchange(call), pattern(call))?);
    call.list(messages.into_iter().map(|message| Retained { message, truncate }))
}

pub(super) fn clear_retained(call: &Call) -> Answer {
    let key = call.parameter("routing_key").ok_or_else(|| missing("routing_key"))?;
    deleted(call.act(|client| Ok(client.clear_retained(exchange(call), key.as_bytes())?))?)
}
