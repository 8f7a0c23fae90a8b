//! Retained messages, chosen by the same parameters as a tap's.

use std::borrow::Cow;

use crossmq_core::Message;
use crossmq_core::text::to_text;
use serde_json::Value as Json;

use super::tap::{exchange, pattern, truncate};
use crate::call::{Answer, Call, deleted};
use crate::fields::missing;
use crate::listing::Row;
use crate::message::full_json;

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

pub(super) fn list(call: &Call) -> Answer {
    let (truncate, messages) = (truncate(call)?, call.client()?.retained(exchange(call), pattern(call))?);
    call.list(messages.into_iter().map(|message| Retained { message, truncate }))
}

pub(super) fn clear(call: &Call) -> Answer {
    let key = call.parameter("routing_key").ok_or_else(|| missing("routing_key"))?;
    deleted(call.act(|client| Ok(client.clear_retained(exchange(call), key.as_bytes())?))?)
}
