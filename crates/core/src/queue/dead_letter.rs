//! Messages that die in a queue, and the `x-death` history with which they are published again.

use std::sync::Arc;

use super::{Locked, Queue};
use crate::storage::Entry;
use crate::vhost::{Chore, Work};
use crate::{ArrayBuf, Counter, Draft, Message, Property, Table, TableBuf, Timestamp, Value};

#[derive(Clone, Copy)]
pub(crate) enum Reason {
    Rejected,
    Undeliverable,
    Expired,
    MaxLen,
    DeliveryLimit,
}

impl Reason {
    fn name(self) -> &'static str {
        match self {
            Self::Rejected => "rejected",
            Self::Undeliverable => "undeliverable",
            Self::Expired => "expired",
            Self::MaxLen => "maxlen",
            Self::DeliveryLimit => "delivery_limit",
        }
    }
}

pub(crate) struct Dead(Entry, Reason);

impl Locked<'_, '_, '_> {
    /// Takes an entry that has left the backlog for good, and not to a consumer.
    pub(super) fn bury(&mut self, entry: Entry, reason: Reason) {
        match self.work.chores.last_mut() {
            Some((queue, Chore::DeadLetter(dead))) if Arc::ptr_eq(queue, self.queue) => {
                dead.push(Dead(entry, reason))
            }
            _ => self.work.chores.push((self.queue.clone(), Chore::DeadLetter(vec![Dead(entry, reason)]))),
        }
    }
}

impl Queue {
    /// Records the removals, and gives the messages for the dead-letter exchange if there is one.
    pub(crate) fn dead_letters(&self, dead: Vec<Dead>, work: &mut Work<'_>) -> Vec<Message> {
        work.node().counters.add(Counter::Died, dead.len() as u64);
        dead.iter().for_each(|Dead(entry, _)| entry.forget(self.id, &mut work.changes));
        let rules = self.rules();
        let Some(exchange) = &rules.dead_letter_exchange else { return Vec::new() };
        let letter = |Dead(entry, reason): &Dead| {
            let death =
                Death { message: &entry.message, queue: &self.name, reason: reason.name(), at: work.now };
            death.letter(exchange, rules.dead_letter_key.as_deref())
        };
        dead.iter().map(letter).collect()
    }
}

struct Death<'a> {
    message: &'a Message,
    queue: &'a str,
    reason: &'static str,
    at: Timestamp,
}

impl Death<'_> {
    fn letter(&self, exchange: &str, routing_key: Option<&str>) -> Message {
        const FIRST: [&str; 3] = ["x-first-death-exchange", "x-first-death-queue", "x-first-death-reason"];
        const LAST: [&str; 3] = ["x-last-death-exchange", "x-last-death-queue", "x-last-death-reason"];
        let old = self.message.properties();
        // A new routing key replaces the copies too.
        let replaced = ["x-death", LAST[0], LAST[1], LAST[2], "CC"];
        let mut properties = old.without_headers(&replaced[..4 + usize::from(routing_key.is_some())]);
        properties.push(Property::Header(b"x-death", Value::Array(self.history().as_array())));
        let facts = [Value::Text(self.message.exchange()), Value::text(self.queue), Value::text(self.reason)];
        let first = FIRST.into_iter().zip(facts).filter(|(name, _)| old.header(name).is_none());
        for (name, value) in first.chain(LAST.into_iter().zip(facts)) {
            properties.push(Property::Header(name.as_bytes(), value));
        }
        let draft = Draft {
            exchange: exchange.as_bytes(),
            routing_key: routing_key.map_or(self.message.routing_key(), str::as_bytes),
            properties: properties.as_properties(),
            retain: false,
            ttl: None,
            ..self.message.draft()
        };
        Message::new(&draft, self.at)
    }

    /// Newest first, with one record for each queue and reason.
    fn history(&self) -> ArrayBuf {
        let is_same = |record: &Table<'_>| {
            field(*record, "queue") == Some(self.queue) && field(*record, "reason") == Some(self.reason)
        };
        let record = match deaths(self.message).find(is_same) {
            Some(earlier) => {
                let count =
                    earlier.get("count").and_then(Value::as_integer).unwrap_or_default().saturating_add(1);
                let others = earlier.iter().filter(|(name, _)| *name != b"count");
                [(&b"count"[..], Value::I64(count))].into_iter().chain(others).collect()
            }
            None => self.record(),
        };
        let others = deaths(self.message).filter(|record| !is_same(record));
        [record.as_table()].into_iter().chain(others).map(Value::Table).collect()
    }

    fn record(&self) -> TableBuf {
        let mut keys = ArrayBuf::from_iter([Value::Text(self.message.routing_key())]);
        if let Some(Value::Array(copies)) = self.message.properties().header("CC") {
            copies.iter().for_each(|key| keys.push(key));
        }
        let mut record = TableBuf::from_iter([
            ("count", Value::I64(1)),
            ("reason", Value::text(self.reason)),
            ("queue", Value::text(self.queue)),
            ("time", Value::Timestamp(self.at.0 / 1000)),
            ("exchange", Value::Text(self.message.exchange())),
            ("routing-keys", Value::Array(keys.as_array())),
        ]);
        if let Some(ttl) = self.message.ttl() {
            record.push("original-expiration", Value::text(&ttl.as_millis().to_string()));
        }
        record
    }
}

fn field<'a>(record: Table<'a>, name: &str) -> Option<&'a str> {
    record.get(name)?.as_str()
}

fn deaths(message: &Message) -> impl Iterator<Item = Table<'_>> {
    let history = match message.properties().header("x-death") {
        Some(Value::Array(history)) => history,
        _ => crate::Array::default(),
    };
    history.iter().filter_map(|record| if let Value::Table(record) = record { Some(record) } else { None })
}

/// Whether a dead letter has died in `queue` before, with no consumer's rejection since to break the loop.
pub(crate) fn would_cycle(letter: &Message, queue: &str) -> bool {
    let mut automatic = deaths(letter).take_while(|record| field(*record, "reason") != Some("rejected"));
    automatic.any(|record| field(record, "queue") == Some(queue))
}
