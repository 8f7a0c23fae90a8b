//! What a lasting session keeps in the notes of its queue. Names and values are part of the data format.
//!
//! A name is a kind byte and perhaps a key. A value is a table, so a later release can add fields.

use std::time::Duration;

use crossmq_core::{Client, Message, Qos, QueueHandle, Table, TableBuf, Timestamp, Value};

use crate::filter::Request;
use crate::will::Will;

const TERMS: u8 = b't';
const WILL: u8 = b'w';
const RECEIVED: u8 = b'r';
const FILTER: u8 = b'f';

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Terms {
    pub(crate) expiry_seconds: u32,
    /// `None` while the client is connected.
    pub(crate) left_at: Option<Timestamp>,
}

/// All notes of one session.
#[derive(Default)]
pub(crate) struct Saved {
    pub(crate) terms: Terms,
    pub(crate) will: Option<Will>,
    /// When the token expires that allowed the will, if one did.
    pub(crate) token_expires_at: Option<Timestamp>,
    /// The ids of the client's QoS 2 messages that have been published and not yet released.
    pub(crate) received: Vec<u16>,
    /// The subscriptions that are more than a binding, with their labels.
    pub(crate) filters: Vec<(u32, Request)>,
}

impl Saved {
    pub(crate) fn read(queue: &QueueHandle) -> Self {
        let mut saved = Self::default();
        for (name, value) in queue.notes() {
            if saved.read_note(&name, Table::from_encoded(&value)).is_none() {
                tracing::error!(session = ?queue.name(), note = %name.escape_ascii(), "a stored note makes no sense");
            }
        }
        saved
    }

    fn read_note(&mut self, name: &[u8], table: Table<'_>) -> Option<()> {
        let number = |name| u32::try_from(table.get(name)?.as_integer()?).ok();
        let bytes = |name| table.get(name)?.as_bytes();
        let time = |name| Some(Timestamp(table.get(name)?.as_integer()? as u64));
        match name.split_first()? {
            (&TERMS, []) => {
                self.terms = Terms { expiry_seconds: number("expiry")?, left_at: time("left-at") }
            }
            (&WILL, []) => {
                self.token_expires_at = time("token-expires-at");
                self.will = Some(Will {
                    message: Message::decode(bytes("message")?)?,
                    delay_seconds: number("delay")?,
                });
            }
            (&RECEIVED, &[high, low]) => self.received.push(u16::from_be_bytes([high, low])),
            (&FILTER, filter) => {
                let request = Request {
                    filter: str::from_utf8(filter).ok()?.into(),
                    qos: Qos::from_level(number("qos")? as u8)?,
                    keep_retain: table.get("keep-retain")?.as_bool()?,
                    id: number("id")?,
                    arguments: Table::from_encoded(bytes("arguments")?).to_buf(),
                    group_suffix: table.get("group-suffix")?.as_str()?.into(),
                };
                self.filters.push((number("label")?, request));
            }
            _ => return None,
        }
        Some(())
    }

    pub(crate) fn expires_at(&self) -> Timestamp {
        match self.terms.expiry_seconds {
            u32::MAX => Timestamp::NEVER,
            seconds => self.after_leaving(seconds),
        }
    }

    /// [MQTT-3.1.2-8]: after its delay or with the session, whichever comes first.
    pub(crate) fn will_at(&self) -> Timestamp {
        let due_at = |will: &Will| self.after_leaving(will.delay_seconds).min(self.expires_at());
        self.will.as_ref().map_or(Timestamp::NEVER, due_at)
    }

    pub(crate) fn due_at(&self) -> Timestamp {
        self.will_at().min(self.expires_at())
    }

    fn after_leaving(&self, seconds: u32) -> Timestamp {
        self.terms.left_at.unwrap_or(Timestamp::NEVER) + Duration::from_secs(seconds.into())
    }
}

/// Writes the notes of one session. On a queue that is not durable it does nothing.
pub(crate) struct Notes<'a>(pub(crate) &'a mut Client, pub(crate) &'a QueueHandle);

impl Notes<'_> {
    pub(crate) fn set_terms(self, terms: Terms) {
        let left_at = time_value(terms.left_at);
        self.set(&[TERMS], Some(&[("expiry", Value::U32(terms.expiry_seconds)), ("left-at", left_at)]));
    }

    pub(crate) fn set_will(self, will: Option<&Will>) {
        let Some(will) = will else { return self.set(&[WILL], None) };
        let mut message = Vec::new();
        will.message.encode(&mut message);
        let token_expires_at =
            self.0.user().map(|user| user.expires_at()).filter(|at| *at != Timestamp::NEVER);
        let fields = [
            ("delay", Value::U32(will.delay_seconds)),
            ("message", Value::Bytes(&message)),
            ("token-expires-at", time_value(token_expires_at)),
        ];
        self.set(&[WILL], Some(&fields));
    }

    pub(crate) fn set_received(self, id: u16, received: bool) {
        let [high, low] = id.to_be_bytes();
        self.set(&[RECEIVED, high, low], received.then_some(&[]));
    }

    pub(crate) fn set_filter(self, label: u32, request: &Request) {
        let fields = [
            ("label", Value::U32(label)),
            ("qos", Value::U8(request.qos as u8)),
            ("keep-retain", Value::Bool(request.keep_retain)),
            ("id", Value::U32(request.id)),
            ("group-suffix", Value::text(&request.group_suffix)),
            ("arguments", Value::Bytes(request.arguments.as_table().as_encoded())),
        ];
        self.set(&[&[FILTER], request.filter.as_bytes()].concat(), Some(&fields));
    }

    pub(crate) fn remove_filter(self, filter: &str) {
        self.set(&[&[FILTER], filter.as_bytes()].concat(), None);
    }

    fn set(self, name: &[u8], fields: Option<&[(&str, Value<'_>)]>) {
        let table = fields.map(|fields| fields.iter().copied().collect::<TableBuf>());
        self.0.set_note(self.1, name, table.as_ref().map(|table| table.as_table().as_encoded()));
    }
}

fn time_value(time: Option<Timestamp>) -> Value<'static> {
    time.map_or(Value::Null, |at| Value::I64(at.0 as i64))
}
