//! Says where a message would go, and publishes nothing.

use crossmq_core::text::to_text;
use crossmq_core::{Draft, PropertiesBuf, Property, Value};
use serde_json::{Value as Json, json};

use super::{exchanges, queues};
use crate::call::{Answer, Call};
use crate::failure::Failure;
use crate::listing::Row;

/// STOMP makes the queue of `/queue/NAME` or a bare name on first use, if a client may choose that name.
fn declares(destination: &str, queue: &[u8]) -> bool {
    let is_for_clients = !queue.starts_with(b"amq.") && queue.len() <= u8::MAX.into();
    is_for_clients && (destination.starts_with("/queue/") || !destination.starts_with('/'))
}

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
    let mut queues: Vec<_> = queues.collect();
    if queues.is_empty() && named.1.is_some_and(|destination| declares(destination, &routing_key)) {
        queues.push(json!({"name": to_text(&routing_key), "kind": "new"}));
    }
    call.show(json!({
        "exchange": address["exchange"], "routing_key": address["routing_key"],
        "bindings": found.bindings.into_iter().map(|binding| (&vhost, binding).json(call)).collect::<Json>(),
        "queues": queues,
        "names": {
            "amqp": address,
            "mqtt": admin.mqtt_topics.name(&found.exchange, &found.routing_key),
            "stomp": admin.stomp_destinations.name(&found.exchange, &found.routing_key),
        },
    }))
}
