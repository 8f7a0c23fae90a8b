//! Messages to and from JSON, with AMQP's names for their properties.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use crossmq_core::text::to_text;
use crossmq_core::{Draft, Message, PropertiesBuf, Property, Value};
use serde_json::{Map, Value as Json, json};

use crate::failure::{Failure, Result};
use crate::fields::{Fields, joined};

const RETAIN_HEADER: &[u8] = b"x-retain";
const PERSISTENT: u8 = 2;

/// What a publish call's `properties` say.
#[derive(Default)]
pub(crate) struct Envelope {
    properties: PropertiesBuf,
    persistent: bool,
    retain: bool,
    ttl: Option<Duration>,
}

impl Envelope {
    pub(crate) fn parse(fields: &Fields) -> Result<Self> {
        let mut envelope = Self::default();
        for (name, _) in fields.0.iter().filter(|(_, value)| !value.is_null()) {
            envelope.read(fields, name).map_err(|failure| failure.within("properties"))?;
        }
        Ok(envelope)
    }

    fn read(&mut self, fields: &Fields, name: &str) -> Result<()> {
        let text = || fields.required(name).map(str::as_bytes);
        let property = match name {
            "content_type" => Some(Property::ContentType(text()?)),
            "content_encoding" => Some(Property::ContentEncoding(text()?)),
            "correlation_id" => Some(Property::CorrelationId(text()?)),
            "reply_to" => Some(Property::ReplyTo(text()?)),
            "message_id" => Some(Property::MessageId(text()?)),
            "type" => Some(Property::Type(text()?)),
            "user_id" => Some(Property::UserId(text()?)),
            "app_id" => Some(Property::AppId(text()?)),
            "cluster_id" => Some(Property::ClusterId(text()?)),
            "priority" => fields.number(name)?.map(Property::Priority),
            "timestamp" => fields.number(name)?.map(Property::Timestamp),
            "delivery_mode" => {
                let mode = fields.number(name)?;
                self.persistent = mode == Some(PERSISTENT);
                mode.filter(|_| !self.persistent).map(Property::DeliveryMode)
            }
            "expiration" => {
                self.ttl = fields.number(name)?.map(Duration::from_millis);
                None
            }
            "headers" => {
                for (name, value) in fields.table(name)?.as_table().iter() {
                    match (name, value) {
                        (RETAIN_HEADER, Value::Bool(true)) => self.retain = true,
                        _ => self.properties.push(Property::Header(name, value)),
                    }
                }
                None
            }
            _ => {
                return Err(Failure::bad(format!("there is no property {name:?}; put it among the headers")));
            }
        };
        property.into_iter().for_each(|property| self.properties.push(property));
        Ok(())
    }

    pub(crate) fn draft(&self) -> Draft<'_> {
        let Self { persistent, retain, ttl, .. } = *self;
        Draft { properties: self.properties.as_properties(), persistent, retain, ttl, ..Draft::default() }
    }
}

fn properties_json(message: &Message) -> Json {
    let (mut properties, mut headers) = (Map::new(), Map::new());
    for property in message.properties().iter() {
        let (name, value) = match property {
            Property::Header(name, value) => {
                headers.entry(to_text(name)).or_insert(json!(value));
                continue;
            }
            Property::ContentType(text) => ("content_type", Value::Text(text)),
            Property::ContentEncoding(text) => ("content_encoding", Value::Text(text)),
            Property::CorrelationId(text) => ("correlation_id", Value::Text(text)),
            Property::ReplyTo(text) => ("reply_to", Value::Text(text)),
            Property::MessageId(text) => ("message_id", Value::Text(text)),
            Property::Type(text) => ("type", Value::Text(text)),
            Property::UserId(text) => ("user_id", Value::Text(text)),
            Property::AppId(text) => ("app_id", Value::Text(text)),
            Property::ClusterId(text) => ("cluster_id", Value::Text(text)),
            Property::Timestamp(seconds) => ("timestamp", Value::Timestamp(seconds)),
            Property::Priority(priority) => ("priority", Value::U8(priority)),
            Property::DeliveryMode(mode) => ("delivery_mode", Value::U8(mode)),
            _ => continue,
        };
        properties.insert(name.into(), json!(value));
    }
    let more = [
        ("headers", (!headers.is_empty()).then(|| headers.into())),
        ("delivery_mode", message.is_persistent().then(|| PERSISTENT.into())),
        ("expiration", message.ttl().map(|ttl| ttl.as_millis().to_string().into())),
    ];
    properties.extend(more.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
    properties.into()
}

/// As RabbitMQ's get shows it. A text body that is cut stays text.
pub(crate) fn brief_json(message: &Message, truncate: usize, as_base64: bool) -> Json {
    let body = message.body();
    let cut = &body[..truncate.min(body.len())];
    let text = match str::from_utf8(cut) {
        Err(error) if cut.len() < body.len() && error.error_len().is_none() => {
            str::from_utf8(&cut[..error.valid_up_to()]).ok()
        }
        text => text.ok(),
    };
    let (payload, encoding) = match text.filter(|_| !as_base64) {
        Some(text) => (text.to_owned(), "string"),
        None => (BASE64_STANDARD.encode(cut), "base64"),
    };
    json!({
        "exchange": to_text(message.exchange()), "routing_key": to_text(message.routing_key()),
        "properties": properties_json(message),
        "payload": payload, "payload_encoding": encoding, "payload_bytes": body.len(),
    })
}

pub(crate) fn full_json(message: &Message, truncate: usize) -> Json {
    let more = json!({
        "protocol": message.origin().id(), "published_at": message.published_at().0,
        "qos": message.qos() as u8, "retain": message.is_retain(),
    });
    joined(brief_json(message, truncate, false), more)
}
