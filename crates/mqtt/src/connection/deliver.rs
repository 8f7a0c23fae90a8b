//! Sends the client its messages and follows them to their acknowledgement.
//!
//! In a durable session each delivery's packet id and phase are a memo on its queue entry. At QoS 2 the
//! PUBLISH and the PUBREL wait until their memo is synced, or a crash could send the message as a new one.

use crossmq_core::session::OUTPUT_BATCH_BYTES;
use crossmq_core::{ConsumerId, Counter, Delivery, DeliveryTag, Qos, Selection, Timestamp, Verdict};

use super::in_flight::Flight;
use super::online::Online;
use super::subscriptions::{LABEL_BIT, Subscriptions};
use crate::address::EXCHANGE_PREFIX;
use crate::codec::{Ack, Fault};
use crate::failure::Failure;
use crate::outgoing::{Outgoing, Written};
use crate::topic;

// A memo is the packet id and these. They are part of the data format.
const RELEASED: u32 = 1 << 16;
const RETAIN: u32 = 1 << 17;

/// What is left to do for a delivery once it has been written.
struct Sent {
    flight: Flight,
    /// Where it begins in the output.
    offset: usize,
    /// `None` if it has one from an earlier connection.
    memo: Option<u32>,
    /// The consumer, unless it came from the session's own queue.
    foreign: Option<ConsumerId>,
}

impl Online {
    pub(super) fn deliver(&mut self, output: &mut Vec<u8>, now: Timestamp) -> Result<(), Failure> {
        let Some(own) = self.inbox.as_ref().map(|inbox| inbox.consumer) else { return Ok(()) };
        let (limit, mut saw_fresh) = (OUTPUT_BATCH_BYTES.saturating_sub(self.gate.bytes()), false);
        let (mut subscription_ids, mut prefix) = (Vec::new(), Vec::new());
        while output.len() < limit
            && let Some(delivery) = self.client.next_delivery()
        {
            let Delivery { message, consumer, tag, awaits_ack, qos, memo, .. } = delivery;
            let offset = output.len();
            let known = memo != 0 && awaits_ack && self.in_flight.reclaim(memo as u16);
            let id = match (awaits_ack, known) {
                (false, _) => 0,
                (true, true) => memo as u16,
                (true, false) => self.in_flight.next_id(),
            };
            saw_fresh |= awaits_ack && !known;
            if known && memo & RELEASED != 0 {
                self.in_flight.insert(Flight { tag, id, awaited: Ack::Complete });
                self.dialect.ack(output, Ack::Release, id, 0);
                continue;
            }
            subscription_ids.clear();
            let mut outgoing = Outgoing {
                message,
                prefix: b"",
                key: message.routing_key(),
                qos,
                retain: delivery.retain,
                dup: known || (awaits_ack && delivery.redelivered && consumer == own),
                id,
                subscription_ids: &[],
            };
            if self.subscriptions.is_some() || delivery.named || outgoing.key.is_empty() {
                address(
                    &mut outgoing,
                    &delivery,
                    self.subscriptions.as_deref(),
                    &mut subscription_ids,
                    &mut prefix,
                );
            } else if self.dialect.is_v5() {
                subscription_ids.extend(delivery.labels().filter(|label| label & LABEL_BIT == 0));
            }
            outgoing.subscription_ids = &subscription_ids;
            outgoing.retain = if known { memo & RETAIN != 0 } else { outgoing.retain };
            let memo = (!known).then_some(u32::from(id) | (u32::from(outgoing.retain) * RETAIN));
            match outgoing.write(output, self.dialect, self.aliases.as_deref_mut(), now) {
                Written::Sent { headers_left_out: 0 } => {}
                Written::Sent { headers_left_out } => {
                    self.client.count(Counter::HeaderLeftOut, headers_left_out.into())
                }
                Written::TooLarge => {
                    self.pass_over(awaits_ack.then_some(tag))?;
                    continue;
                }
            }
            if awaits_ack {
                let awaited = if qos == Qos::ExactlyOnce { Ack::Received } else { Ack::Accepted };
                let foreign = (consumer != own).then_some(consumer);
                self.follow(Sent { flight: Flight { tag, id, awaited }, offset, memo, foreign }, own)?;
            }
        }
        if self.resuming && (saw_fresh || self.has_everything_back()) {
            self.resuming = false;
            self.start_consumers();
        }
        Ok(())
    }

    fn has_everything_back(&self) -> bool {
        let counts = self.inbox.as_ref().map(|inbox| inbox.queue.counts()).unwrap_or_default();
        counts.ready == 0 && counts.unacknowledged == self.in_flight.len() as u64
    }

    /// [MQTT-3.1.2-25]. A queue that has a dead-letter exchange sends the message there.
    #[cold]
    fn pass_over(&mut self, tag: Option<DeliveryTag>) -> Result<(), Failure> {
        self.client.count(Counter::TooLargeToDeliver, 1);
        Ok(tag.map_or(Ok(()), |tag| {
            self.client.settle(self.channel, Selection::One(tag), Verdict::Undeliverable)
        })?)
    }

    #[inline]
    fn follow(&mut self, sent: Sent, own: ConsumerId) -> Result<(), Failure> {
        let Sent { flight, offset, memo, foreign } = sent;
        self.in_flight.insert(flight);
        let exactly_once = flight.awaited == Ack::Received;
        match (memo, foreign) {
            (Some(memo), None) if self.durable => _ = self.client.set_memo(self.channel, flight.tag, memo),
            (Some(memo), Some(consumer)) if exactly_once => {
                // No other member may get it now [MQTT-4.8.2-5]. A `$queue` would rather have it back than
                // lose it with a clean session.
                let subscription = self.subscriptions.as_ref().and_then(|all| all.by_consumer(consumer));
                let Some(subscription) = subscription.filter(|found| self.durable || found.is_in_group)
                else {
                    return Ok(());
                };
                self.client.adopt(own, flight.tag, subscription.label, memo)?;
            }
            _ => return Ok(()),
        }
        if exactly_once {
            self.gate.guard(offset);
        }
        Ok(())
    }

    /// A PUBACK, PUBREC or PUBCOMP.
    #[inline]
    pub(super) fn acknowledged(
        &mut self,
        kind: Ack,
        id: u16,
        failed: bool,
        output: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        let wants_release = kind == Ack::Received && !failed;
        let Some(flight) = self.in_flight.get_mut(id) else {
            // While its PUBLISH may still be sent again, the client must not forget the id.
            if wants_release && !self.resuming {
                self.dialect.ack(output, Ack::Release, id, 0);
            }
            return Ok(());
        };
        Fault::protocol("the acknowledgement is of the wrong kind for its packet")
            .unless(kind == flight.awaited || (kind, flight.awaited) == (Ack::Received, Ack::Complete))?;
        let tag = flight.tag;
        if wants_release {
            flight.awaited = Ack::Complete;
            if self.durable && self.client.set_memo(self.channel, tag, u32::from(id) | RELEASED) {
                self.gate.guard(output.len());
            }
            self.dialect.ack(output, Ack::Release, id, 0);
            return Ok(());
        }
        self.in_flight.remove(id);
        let verdict = if failed && kind != Ack::Complete { Verdict::Reject } else { Verdict::Ack };
        Ok(self.client.settle(self.channel, Selection::One(tag), verdict)?)
    }
}

/// Sets what depends on a subscription through `$exchange`, `$queue` or `$share`.
fn address<'a>(
    outgoing: &mut Outgoing<'a>,
    delivery: &Delivery<'_>,
    subscriptions: Option<&'a Subscriptions>,
    ids: &mut Vec<u32>,
    prefix: &'a mut Vec<u8>,
) {
    let mut first = subscriptions.and_then(|all| all.by_consumer(delivery.consumer));
    if let Some(subscription) = first {
        // The labels, if any, are those of the queue's own bindings.
        ids.push(subscription.request.id);
        outgoing.retain &= subscription.request.keep_retain;
    } else {
        for label in delivery.labels() {
            let found = subscriptions.and_then(|all| all.by_label(label));
            first = first.or(found);
            ids.push(found.map_or(label, |found| found.request.id));
        }
    }
    ids.retain(|id| *id != 0 && *id & LABEL_BIT == 0);
    if let Some(naming) = first.and_then(|subscription| subscription.naming.as_ref()) {
        (outgoing.prefix, outgoing.key) = naming.name(outgoing.key);
    } else if delivery.named || outgoing.key.is_empty() {
        // Its subscription has gone while it waited.
        prefix.clear();
        prefix.extend_from_slice(EXCHANGE_PREFIX);
        topic::push_level(prefix, outgoing.message.exchange());
        prefix.extend(outgoing.key.first().map(|_| b'/'));
        outgoing.prefix = prefix;
    }
}
