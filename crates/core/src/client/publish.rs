//! Checks and gathers what a client publishes.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::acceptance::Awaited;
use super::brakes::Brakes;
use super::{Client, Pending, QueueHandle};
use crate::access::Names;
use crate::exchange::check_levels;
use crate::message::Notable;
use crate::{Draft, Error, Message, Property, TOPIC_REPLY_PREFIX, Value};

const MAX_KEY_BYTES: usize = 3 * 65_535;
const STAMPS: [&str; 2] = ["x-publisher-login", "x-publisher-client-id"];

#[derive(Default)]
pub(super) struct Publishing {
    pub(super) last_batch_len: u32,
    /// Exchanges that it may publish to and with which keys, as of the vhost's `epoch`.
    open_exchanges: SmallVec<[(Arc<str>, Names); 1]>,
    epoch: u64,
    pub(super) transaction_bytes: usize,
    pub(super) brakes: Brakes,
}

impl Client {
    /// Refuses at once what can never be routed, such as a message for a missing exchange. With a `token`,
    /// an [`Event::Accepted`](super::Event) later tells what became of the message.
    #[inline(always)]
    pub fn publish(&mut self, draft: &Draft<'_>, token: Option<u64>) -> Result<(), Error> {
        let message = self.prepare(draft)?;
        self.stage(message, token);
        Ok(())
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
        self.count_against_brakes(&message);
        let last_batch_len = self.publishing.get().last_batch_len;
        let Pending { staged, awaited, .. } = self.pending.get();
        if staged.is_empty() {
            staged.reserve(last_batch_len as usize);
        }
        if let Some(token) = token {
            awaited.push((token, Awaited::Publish(staged.len() as u32)));
        }
        staged.push(message);
    }

    #[inline(always)]
    pub(super) fn prepare(&mut self, draft: &Draft<'_>) -> Result<Message, Error> {
        if draft.exchange.is_empty() && draft.routing_key.starts_with(TOPIC_REPLY_PREFIX) {
            return self.prepare_topic_reply(*draft);
        }
        self.prepare_on_exchange(draft)
    }

    #[inline(never)]
    fn prepare_topic_reply(&mut self, draft: Draft<'_>) -> Result<Message, Error> {
        let exchange = self.settings().topic_exchange.clone();
        self.prepare_on_exchange(&topic_reply(&draft, &exchange).unwrap_or(draft))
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
}

/// The default exchange passes a message on to the topic that its key names, if it names one.
pub(super) fn topic_reply<'a>(draft: &Draft<'a>, topic_exchange: &'a str) -> Option<Draft<'a>> {
    let routing_key =
        draft.routing_key.strip_prefix(TOPIC_REPLY_PREFIX).filter(|_| draft.exchange.is_empty())?;
    Some(Draft { exchange: topic_exchange.as_bytes(), routing_key, ..*draft })
}
