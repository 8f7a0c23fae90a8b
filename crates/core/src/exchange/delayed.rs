//! The delayed-message exchange: a message waits here for its `x-delay`, and is routed when that has passed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::storage::{Change, Entry, ListId, Marks};
use crate::timers::{Timed, Timer};
use crate::vhost::{Vhost, Work, list_id};
use crate::{Draft, Message, Property, Timestamp, Value};

pub(super) const KIND: &str = "x-delayed-message";
const HEADER: &str = "x-delay";

pub(crate) struct Delayed {
    id: u64,
    exchange: Arc<str>,
    durable: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By due time and sequence number.
    waiting: BTreeMap<(Timestamp, u64), Message>,
    next_sequence: u64,
    timer: Timer,
}

impl Delayed {
    pub(super) fn new(id: u64, exchange: Arc<str>, durable: bool) -> Arc<Self> {
        Arc::new(Self { id, exchange, durable, state: Mutex::default() })
    }

    pub(crate) fn list(&self) -> ListId {
        list_id(self.id, 0)
    }

    /// The delay in milliseconds, if the message asks for one. Clients write it as any number, or as a string.
    pub(crate) fn delay_of(message: &Message) -> Option<u64> {
        let value = message.properties().header(HEADER)?;
        let value = value.as_bytes().map_or(value, Value::Untyped);
        let delay = value.as_integer().or_else(|| Some(value.as_float()? as i64))?;
        u64::try_from(delay).ok().filter(|delay| *delay > 0)
    }

    pub(crate) fn stores(&self, message: &Message) -> bool {
        self.durable && message.is_persistent()
    }

    /// The journal must be held if it [`stores`](Self::stores) the message.
    pub(crate) fn hold(self: &Arc<Self>, message: Message, work: &mut Work<'_>) {
        let mut state = self.state.lock();
        let entry = Entry { message, sequence: state.next_sequence, marks: Marks::default() };
        state.next_sequence += 1;
        if self.stores(&entry.message) {
            work.changes.store(self.list(), [entry.clone()]);
        }
        self.insert(&mut state, entry, work);
    }

    fn insert(self: &Arc<Self>, state: &mut State, entry: Entry, work: &Work<'_>) {
        let delay = Duration::from_millis(Self::delay_of(&entry.message).unwrap_or_default());
        let due = entry.message.published_at() + delay;
        state.waiting.insert((due, entry.sequence), entry.message);
        state.timer.set(due, self.id, self, work);
    }

    /// Reads the stored messages back, in the background.
    pub(crate) fn recover(self: Arc<Self>, range: Range<u64>, vhost: Arc<Vhost>, now: Timestamp) {
        self.state.lock().next_sequence = range.end;
        let (storage, list) = (vhost.node.storage.clone(), self.list());
        let done = move |entries: Result<Vec<Entry>, _>| match entries {
            Ok(entries) => Work::run(&vhost, now, |work| {
                let mut state = self.state.lock();
                entries.into_iter().for_each(|entry| self.insert(&mut state, entry, work));
            }),
            Err(error) => tracing::error!(exchange = ?self.exchange, "cannot read delayed messages: {error}"),
        };
        storage.read(list, range, usize::MAX, Box::new(done));
    }

    pub(crate) fn delete(&self, work: &mut Work<'_>) {
        let mut state = self.state.lock();
        state.waiting.clear();
        state.timer.clear(self.id, work);
        work.changes.push(Change::Drop { list: self.list() });
    }

    /// The negated header tells the consumer how long the message waited, and lets it pass this time.
    fn released(&self, message: &Message, now: Timestamp) -> Message {
        let waited = Self::delay_of(message).unwrap_or_default().cast_signed();
        let mut properties = message.properties().without_headers(&[HEADER]);
        properties.push(Property::Header(HEADER.as_bytes(), Value::I64(-waited)));
        let (exchange, properties) = (self.exchange.as_bytes(), properties.as_properties());
        Message::new(&Draft { exchange, properties, ..message.draft() }, now)
    }
}

impl Timed for Delayed {
    fn wake(self: Arc<Self>, work: &mut Work<'_>) {
        const MOST_AT_ONCE: usize = 4096;
        let mut state = self.state.lock();
        state.timer.clear(self.id, work);
        let mut released = Vec::new();
        for ((_, sequence), message) in
            state.waiting.extract_if(..=(work.now, u64::MAX), |_, _| true).take(MOST_AT_ONCE)
        {
            if self.stores(&message) {
                work.changes.remove(self.list(), sequence);
            }
            released.push(self.released(&message, work.now));
        }
        if let Some((&(due, _), _)) = state.waiting.first_key_value() {
            state.timer.set(due, self.id, &self, work);
        }
        drop(state);
        work.publish(released, crate::vhost::Publisher::Broker);
    }
}
