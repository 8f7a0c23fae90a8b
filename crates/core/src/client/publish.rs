//! Checks and gathers what a client publishes, and pauses a publisher that the broker cannot keep up with.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::acceptance::Awaited;
use super::{Client, Event, Pending, QueueHandle};
use crate::access::Names;
use crate::exchange::check_levels;
use crate::message::Notable;
use crate::queue::Queue;
use crate::vhost::Report;
use crate::{Draft, Error, MemoryLevel, Message, Property, TOPIC_REPLY_PREFIX, Value};

const MAX_KEY_BYTES: usize = 3 * 65_535;
const STAMPS: [&str; 2] = ["x-publisher-login", "x-publisher-client-id"];
/// A paused publisher is read for this many more bytes, since its socket may also carry acknowledgements.
const GRACE_BYTES: usize = 256 << 10;
/// No delivery times out this soon after a pause.
const TIME_TO_CATCH_UP: std::time::Duration = std::time::Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Publishing {
    last_batch_len: u32,
    /// Whether the storage has yet to catch up with what this client wrote.
    throttled: bool,
    /// Exchanges that it may publish to and with which keys, as of the vhost's `epoch`.
    open_exchanges: SmallVec<[(Arc<str>, Names); 1]>,
    epoch: u64,
    /// When all that it has published would have been due, at its rate limit.
    pub(super) paced_until_nanos: u64,
    pub(super) transaction_bytes: usize,
    pause: Option<Box<Pause>>,
}

struct Pause {
    cause: Cause,
    bytes_since: usize,
}

enum Cause {
    Disk,
    /// With the queue in which its messages piled up, if that is where they stayed.
    Memory(Option<Arc<Queue>>),
}

impl Client {
    /// Refuses at once what can never be routed, such as a message for a missing exchange. With a `token`,
    /// an [`Event::Accepted`] later tells what became of the message.
    #[inline(always)]
    pub fn publish(&mut self, draft: &Draft<'_>, token: Option<u64>) -> Result<(), Error> {
        let message = self.prepare(draft)?;
        self.stage(message, token);
        Ok(())
    }

    /// Whether the session must leave the next publish in its input and answer [`Flow::Hold`]. Other frames
    /// may still be handled. The client is given a turn when that changes.
    ///
    /// [`Flow::Hold`]: crate::session::Flow::Hold
    #[inline]
    pub fn must_hold_publishes(&mut self) -> bool {
        let Publishing { throttled, pause, .. } = self.publishing.get();
        if *throttled {
            *throttled = self.vhost.node.storage.poll_room(&self.mailbox.waker).is_pending();
        }
        *throttled
            || pause.as_ref().is_some_and(|pause| pause.bytes_since > GRACE_BYTES)
            || self.paced_until().is_some()
    }

    #[inline]
    pub(super) fn is_paused(&self) -> bool {
        self.publishing.peek().is_some_and(|publishing| publishing.pause.is_some())
    }

    pub(super) fn forget_exchanges(&mut self) {
        self.publishing.get().open_exchanges.clear();
    }

    /// Names the queue whose no-local bindings skip what this client publishes.
    pub fn own_subscription(&mut self, queue: &QueueHandle) {
        self.own_subscription = Some(queue.0.id);
    }

    /// Makes the checks of [`Client::publish`] alone, as for a will that is published later.
    pub fn check_publish(&mut self, draft: &Draft<'_>) -> Result<(), Error> {
        self.prepare(draft).map(drop)
    }

    #[inline(always)]
    pub(super) fn stage(&mut self, message: Message, token: Option<u64>) {
        self.pace();
        let Publishing { last_batch_len, pause, .. } = self.publishing.get();
        let Pending { staged, awaited, .. } = self.pending.get();
        if staged.is_empty() {
            staged.reserve(*last_batch_len as usize);
        }
        if let Some(token) = token {
            awaited.push((token, Awaited::Publish(staged.len() as u32)));
        }
        if let Some(pause) = pause {
            pause.bytes_since += message.size();
        }
        staged.push(message);
    }

    #[inline(always)]
    pub(super) fn prepare(&mut self, draft: &Draft<'_>) -> Result<Message, Error> {
        if draft.exchange.is_empty()
            && let Some(routing_key) = draft.routing_key.strip_prefix(TOPIC_REPLY_PREFIX)
        {
            return self.prepare_topic_reply(Draft { routing_key, ..*draft });
        }
        self.prepare_on_exchange(draft)
    }

    #[inline(never)]
    fn prepare_topic_reply(&mut self, draft: Draft<'_>) -> Result<Message, Error> {
        let exchange = self.settings().topic_exchange.clone();
        self.prepare_on_exchange(&Draft { exchange: exchange.as_bytes(), ..draft })
    }

    #[inline(always)]
    fn prepare_on_exchange(&mut self, draft: &Draft<'_>) -> Result<Message, Error> {
        let limits = &self.settings().limits;
        Error::check_size("message size", draft.body.len(), limits.message_bytes)?;
        Error::check_size("size of the headers", draft.properties.encoded_len(), limits.header_bytes)?;
        Error::check_size("length of the routing key", draft.routing_key.len(), MAX_KEY_BYTES)?;
        check_levels(draft.routing_key, limits.topic_levels)?;
        self.check_exchange(draft)?;
        if draft.properties.has(Notable::USER_ID) || draft.properties.has(Notable::COPIES) {
            draft.properties.iter().try_for_each(|property| self.check_property(property))?;
        }
        if draft.retain && !draft.body.is_empty() {
            self.check_room_to_retain(draft)?;
        }
        Ok(if self.settings().stamp_publisher { self.stamped(draft) } else { Message::new(draft, self.now) })
    }

    #[inline]
    fn check_exchange(&mut self, draft: &Draft<'_>) -> Result<(), Error> {
        let epoch = self.vhost.epoch.load(Ordering::Acquire);
        if let Some(known) = self.publishing.peek().filter(|known| known.epoch == epoch)
            && let Some((_, keys)) =
                known.open_exchanges.iter().find(|(open, _)| open.as_bytes() == draft.exchange)
        {
            return self.authorize_keys(keys, draft);
        }
        let keys = self.open_exchange(&String::from_utf8_lossy(draft.exchange), epoch)?;
        self.authorize_keys(&keys, draft)
    }

    #[cold]
    fn open_exchange(&mut self, name: &str, epoch: u64) -> Result<Names, Error> {
        const MOST_REMEMBERED: usize = 16;
        let keys = self.writable_keys(name)?;
        let topology = self.vhost.topology();
        let exchange = topology.existing_exchange(name, &self.vhost)?;
        if exchange.options.internal && self.user.is_some() {
            let exchange = self.vhost.exchange_resource(name);
            return Err(Error::AccessRefused(format!("cannot publish to internal {exchange}")));
        }
        let publishing = self.publishing.get();
        if publishing.epoch != epoch || publishing.open_exchanges.len() == MOST_REMEMBERED {
            publishing.open_exchanges.clear();
        }
        self.mailbox.profile.note_exchange(&exchange.name);
        publishing.epoch = epoch;
        publishing.open_exchanges.push((exchange.name.clone(), keys.clone()));
        Ok(keys)
    }

    pub(super) fn check_property(&self, property: Property<'_>) -> Result<(), Error> {
        match property {
            Property::UserId(user)
                if user != self.login().as_bytes()
                    && self.user.as_ref().is_some_and(|own| !own.has_tag("impersonator")) =>
            {
                Err(Error::Precondition(format!(
                    "user_id property set to '{}' but authenticated user was '{}'",
                    String::from_utf8_lossy(user),
                    self.login()
                )))
            }
            Property::Header(b"CC" | b"BCC", Value::Untyped(_)) => Ok(()),
            Property::Header(b"CC" | b"BCC", Value::Array(keys)) => {
                let levels = self.settings().limits.topic_levels;
                keys.iter().filter_map(Value::as_bytes).try_for_each(|key| check_levels(key, levels))
            }
            Property::Header(name @ (b"CC" | b"BCC"), _) => Err(Error::Precondition(format!(
                "invalid message: the header {} must be an array of routing keys",
                String::from_utf8_lossy(name)
            ))),
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn staged(&self) -> &[Message] {
        self.pending.peek().map_or(&[], |pending| &pending.staged)
    }

    /// What is gathered counts too, so it is flushed when the limit is near.
    fn check_room_to_retain(&mut self, draft: &Draft<'_>) -> Result<(), Error> {
        let limit = self.settings().limits.retained_messages;
        let has_room = |client: &Self| {
            let topology = client.vhost.topology();
            let Some(exchange) = topology.exchanges.find(draft.exchange) else { return true };
            let retained = exchange.retained.lock();
            retained.len() + client.staged().len() < limit || retained.get(draft.routing_key).is_some()
        };
        if !has_room(self) {
            self.flush();
        }
        if has_room(self) { Ok(()) } else { Err(Error::TooMany { what: "retained messages", limit }) }
    }

    fn stamped(&self, draft: &Draft<'_>) -> Message {
        let mut properties = draft.properties.without_headers(&STAMPS);
        for (name, value) in STAMPS.into_iter().zip([Some(self.login()), self.info().name.as_deref()]) {
            value
                .into_iter()
                .for_each(|value| properties.push(Property::Header(name.as_bytes(), Value::text(value))));
        }
        Message::new(&Draft { properties: properties.as_properties(), ..*draft }, self.now)
    }

    /// Slows or pauses the client, if what became of its last messages calls for that.
    pub(super) fn review_batch(&mut self, report: &Report, chores_wrote: bool) {
        let (wrote, publishing) = (report.stored || chores_wrote, self.publishing.get());
        publishing.last_batch_len = report.messages.len().min(4096) as u32;
        publishing.throttled |= wrote;
        let pressure = self.vhost.node.pressure();
        let piled_up = report.kept || report.backlogged.is_some();
        let (cause, reason) = match pressure.memory {
            _ if publishing.pause.is_some() || self.user.is_none() => return,
            _ if pressure.disk_alarm && wrote => (Cause::Disk, "low on disk"),
            MemoryLevel::Alarm if piled_up => (Cause::Memory(report.backlogged.clone()), "low on memory"),
            _ => return,
        };
        publishing.pause = Some(Box::new(Pause { cause, bytes_since: 0 }));
        self.mailbox.profile.lock().blocked = true;
        self.pending.get().events.push_back(Event::Blocked(reason));
    }

    #[inline]
    pub(super) fn review_pause(&mut self) {
        let Some(pause) = self.publishing.peek().and_then(|publishing| publishing.pause.as_ref()) else {
            return;
        };
        // Its acknowledgements may be waiting unread behind its publishes.
        self.timeout_at = self.timeout_at.max(self.now + TIME_TO_CATCH_UP);
        let pressure = self.vhost.node.pressure();
        let lasts = match &pause.cause {
            Cause::Disk => pressure.disk_alarm,
            Cause::Memory(queue) => {
                pressure.memory == MemoryLevel::Alarm
                    && queue.as_ref().is_none_or(|queue| queue.is_backlogged())
            }
        };
        if !lasts {
            self.publishing.get().pause = None;
            self.mailbox.profile.lock().blocked = false;
            self.pending.get().events.push_back(Event::Unblocked);
            // The session may be holding input that it can now handle.
            self.mailbox.waker.wake_by_ref();
        }
    }
}
