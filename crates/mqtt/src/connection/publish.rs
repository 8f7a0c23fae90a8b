//! Takes the client's messages, and answers them in order once the core has accepted them.
//!
//! A QoS 2 message is routed on arrival. Its packet id is noted in the same append, so after a crash either
//! both are there or neither. The PUBCOMP waits until the note is gone, because the id may then be used again.

use std::collections::VecDeque;

use crossmq_core::{Counter, Outcome, Qos, SYSTEM_EXCHANGE, Scope};
use foldhash::HashSet;

use super::online::Online;
use crate::alias;
use crate::codec::write::NO_MATCHING_SUBSCRIBERS;
use crate::codec::{Ack, Fault, Publish, Reason, property};
use crate::failure::Failure;
use crate::incoming::Parts;

#[derive(Default)]
pub(super) struct Publishing {
    /// QoS 2 messages that have been routed and not yet released.
    pub(super) received: HashSet<u16>,
    /// How many of them came on this connection, and so count against our Receive Maximum.
    unreleased: u16,
    /// Why the messages whose tokens say [`REFUSED`] were, oldest first.
    refusals: VecDeque<Failure>,
    aliases: alias::Inbound,
}

impl Publishing {
    pub(super) fn is_idle(&self) -> bool {
        self.received.is_empty() && self.refusals.is_empty() && self.aliases.is_empty()
    }
}

// A token is the packet id and these.
const EXACTLY_ONCE: u64 = 1 << 16;
const TELL_IF_UNROUTABLE: u64 = 1 << 17;
const REFUSED: u64 = 1 << 18;

impl Online {
    #[inline(always)]
    pub(super) fn publish(&mut self, publish: &Publish<'_>, parts: &mut Parts) -> Result<(), Failure> {
        let exactly_once = publish.qos == Qos::ExactlyOnce;
        let token = u64::from(publish.id) | (u64::from(exactly_once) * EXACTLY_ONCE);
        let is_repeat = exactly_once && self.is_repeat(publish.id)?;
        let topic = match publish.properties.number(property::TOPIC_ALIAS) {
            None => publish.topic,
            Some(alias) => {
                let aliases = &mut self.publishing.get_or_insert_default().aliases;
                aliases.resolve(publish.topic, alias, self.shared.settings.topic_alias_maximum)?
            }
        };
        // "No matching subscribers" is optional [MQTT 5, 3.4.2.1]. It would be untrue of a message that only No
        // Local kept back, and on a plain topic clients are used to a bare PUBREC.
        let tell = topic.first() == Some(&b'$') || !(exactly_once || self.skips_own_messages);
        let topic_exchange = &self.shared.broker.settings().topic_exchange;
        let draft = match parts.draft(publish, topic, topic_exchange, self.client.login()) {
            Ok(draft) => draft,
            Err(failure) => return self.refuse(token, failure, false),
        };
        if is_repeat {
            self.client.barrier(token, Scope::Everything);
            return Ok(());
        }
        let asked =
            (publish.qos != Qos::AtMostOnce).then_some(token | (u64::from(tell) * TELL_IF_UNROUTABLE));
        if let Err(error) = self.client.publish(&draft, asked) {
            let to_system = draft.exchange == SYSTEM_EXCHANGE.as_bytes();
            return self.refuse(token, error.into(), to_system);
        }
        if exactly_once {
            self.remember(publish.id);
        }
        Ok(())
    }

    fn is_repeat(&self, id: u16) -> Result<bool, Fault> {
        let Some(publishing) = &self.publishing else { return Ok(false) };
        let is_repeat = publishing.received.contains(&id);
        let has_room = publishing.unreleased < self.shared.settings.receive_maximum.get();
        Fault { reason: Reason::ReceiveMaximumExceeded, cause: "too many QoS 2 messages are not released" }
            .unless(is_repeat || has_room || !self.dialect.is_v5())
            .map(|()| is_repeat)
    }

    fn remember(&mut self, id: u16) {
        let publishing = self.publishing.get_or_insert_default();
        publishing.received.insert(id);
        publishing.unreleased += 1;
        self.note(|notes| notes.set_received(id, true));
    }

    fn forget(&mut self, id: u16) {
        if let Some(publishing) = &mut self.publishing
            && publishing.received.remove(&id)
        {
            publishing.unreleased = publishing.unreleased.saturating_sub(1);
            self.note(|notes| notes.set_received(id, false));
        }
    }

    /// A client that cannot be told in an acknowledgement is disconnected. Writing to `$SYS` is the exception,
    /// as Mosquitto's bridges do it on every connection: that is dropped and counted.
    #[cold]
    fn refuse(&mut self, token: u64, failure: Failure, to_system: bool) -> Result<(), Failure> {
        let awaits_answer = token as u16 != 0;
        if awaits_answer && self.dialect.is_v5() && failure.fits_an_ack() {
            self.publishing.get_or_insert_default().refusals.push_back(failure);
            self.client.barrier(token | REFUSED, Scope::Definitions);
            return Ok(());
        }
        if !to_system {
            return Err(failure);
        }
        self.client.count(Counter::Unroutable, 1);
        if awaits_answer {
            self.client.barrier(token, Scope::Definitions);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn answer(
        &mut self,
        token: u64,
        outcome: Outcome,
        output: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        let (id, kind) =
            (token as u16, if token & EXACTLY_ONCE == 0 { Ack::Accepted } else { Ack::Received });
        let code = match outcome {
            Outcome::Failed(error) => return Err((*error).into()),
            Outcome::Refused => return self.queue_was_full(kind, id, output),
            Outcome::Unroutable(_) if token & TELL_IF_UNROUTABLE != 0 => NO_MATCHING_SUBSCRIBERS,
            Outcome::Routed | Outcome::Unroutable(_) => 0,
        };
        if token & REFUSED == 0 {
            self.dialect.ack(output, kind, id, code);
        } else if let Some(failure) =
            self.publishing.as_mut().and_then(|publishing| publishing.refusals.pop_front())
        {
            self.dialect.nack(output, kind, id, failure.reason, &failure.detail);
        }
        Ok(())
    }

    #[cold]
    fn queue_was_full(&mut self, kind: Ack, id: u16, output: &mut Vec<u8>) -> Result<(), Failure> {
        const DETAIL: &str = "a queue that the message is for is full";
        if kind == Ack::Received {
            self.forget(id);
            self.gate.guard(output.len());
        }
        if !self.dialect.is_v5() {
            return Err(Failure::new(Reason::QuotaExceeded, DETAIL));
        }
        self.dialect.nack(output, kind, id, Reason::QuotaExceeded, DETAIL);
        Ok(())
    }

    /// An unknown id is no error: the PUBCOMP may have been lost with an earlier connection.
    pub(super) fn release(&mut self, id: u16, output: &mut Vec<u8>) {
        self.forget(id);
        self.gate.guard(output.len());
        self.dialect.ack(output, Ack::Complete, id, 0);
    }
}
