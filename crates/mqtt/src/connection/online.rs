//! A connected client's turns, and the end of its connection.

use std::sync::Arc;
use std::time::Duration;

use crossmq_core::session::{Flow, OUTPUT_BATCH_BYTES, Status, Turn};
use crossmq_core::{
    AckMode, ChannelId, Client, ConsumeOptions, ConsumerId, Departure, Error, Event, Qos, QueueHandle,
    QueueOptions, Selection, SubscriptionOptions, Timestamp, Verdict,
};

use super::gate::Gate;
use super::in_flight::InFlight;
use super::publish::Publishing;
use super::subscriptions::Subscriptions;
use crate::adapter::Shared;
use crate::alias;
use crate::codec::write::{Dialect, PING_RESPONSE};
use crate::codec::{Ack, Fault, Frame, Packet, Reason};
use crate::failure::Failure;
use crate::incoming::Parts;
use crate::leases::Lease;
use crate::notes::{Notes, Saved, Terms};
use crate::will::Will;

/// With this much waiting for the disk, no more packets are read, since each may add an answer.
const MAX_WITHHELD_BYTES: usize = 2 * OUTPUT_BATCH_BYTES;

/// What few clients need is boxed, so that an idle connection stays small.
pub(super) struct Online {
    pub(super) shared: Arc<Shared>,
    pub(super) client: Client,
    /// Dropped after the client, so that a successor finds all its deliveries requeued, and is announced
    /// after this connection's end.
    pub(super) lease: Lease,
    pub(super) channel: ChannelId,
    pub(super) dialect: Dialect,
    pub(super) bridge: bool,
    pub(super) keep_alive_seconds: u16,
    pub(super) heard_at: Timestamp,
    pub(super) expiry_seconds: u32,
    pub(super) may_set_expiry: bool,
    /// Whether the session is on disk.
    pub(super) durable: bool,
    /// Whether deliveries of an earlier connection may still come back and want their packet ids.
    pub(super) resuming: bool,
    /// Whether it has subscribed with No Local.
    pub(super) skips_own_messages: bool,
    /// Whether the last turn left input unread.
    pub(super) holding: bool,
    /// Whether nothing is left but to send what waits at the gate.
    pub(super) closing: bool,
    pub(super) will: Option<Will>,
    pub(super) inbox: Option<Inbox>,
    pub(super) subscriptions: Option<Box<Subscriptions>>,
    pub(super) publishing: Option<Box<Publishing>>,
    pub(super) aliases: Option<Box<alias::Outbound>>,
    pub(super) in_flight: InFlight,
    pub(super) gate: Gate,
}

/// The session's own queue. A clean session has none until it subscribes.
#[derive(Clone)]
pub(super) struct Inbox {
    pub(super) queue: QueueHandle,
    pub(super) consumer: ConsumerId,
}

impl Online {
    pub(super) fn advance(&mut self, turn: Turn<'_>) -> Status {
        let Turn { mut input, heard, output, now } = turn;
        let len = input.len();
        self.client.begin_turn(now);
        if heard || self.holding {
            self.heard_at = now;
        }
        let served = self.gate.release(&mut self.client, output).map_err(Failure::from);
        if let Err(failure) = served.and_then(|()| self.serve(&mut input, output, now)) {
            self.close(&failure, output);
        }
        if let Err(error) = self.gate.withhold(&mut self.client, output) {
            self.close(&error.into(), output);
        }
        self.in_flight.release_if_empty();
        self.publishing.take_if(|publishing| publishing.is_idle());
        let deadline = self.client.end_turn();
        let (flow, deadline) = match (self.closing, self.holding) {
            (true, _) if self.gate.bytes() == 0 => (Flow::Close, Timestamp::NEVER),
            (true, _) => (Flow::Hold, Timestamp::NEVER),
            (_, true) => (Flow::Hold, deadline),
            _ => (Flow::Read, deadline.min(self.silent_at())),
        };
        Status { consumed: len - input.len(), flow, deadline }
    }

    fn serve(&mut self, input: &mut &[u8], output: &mut Vec<u8>, now: Timestamp) -> Result<(), Failure> {
        if self.closing {
            // Nothing more is answered, but an event that stays would ask for turn after turn.
            while self.client.next_event().is_some() {}
            return Ok(());
        }
        let read = self.read(input, output);
        // What came before a bad packet is still answered.
        self.handle_events(output).and(read)?;
        if self.closing {
            return Ok(());
        }
        Fault { reason: Reason::SessionTakenOver, cause: "a newer connection has the same client id" }
            .unless(!self.lease.is_evicted())?;
        Fault { reason: Reason::KeepAliveTimeout, cause: "the client was silent for too long" }
            .unless(now < self.silent_at())?;
        self.deliver(output, now)
    }

    fn read(&mut self, input: &mut &[u8], output: &mut Vec<u8>) -> Result<(), Failure> {
        let mut parts = Parts::default();
        self.holding = self.gate.bytes() > MAX_WITHHELD_BYTES;
        while !(self.holding || self.closing)
            && let Some(frame) = Frame::read(input, self.shared.max_packet_bytes)?
        {
            match Packet::read(frame, self.dialect.version)? {
                Packet::Publish(_) if self.client.must_hold_publishes() => {
                    self.holding = true;
                    break;
                }
                Packet::Publish(publish) => self.publish(&publish, &mut parts)?,
                Packet::Ack { kind: Ack::Release, id, .. } => self.release(id, output),
                Packet::Ack { kind, id, failed } => self.acknowledged(kind, id, failed, output)?,
                Packet::Subscribe(subscribe) => {
                    self.handle_events(output)?;
                    self.subscribe(&subscribe, output);
                }
                Packet::Unsubscribe { id, filters } => {
                    self.handle_events(output)?;
                    self.unsubscribe(id, filters, output);
                }
                Packet::Ping => {
                    self.handle_events(output)?;
                    output.extend_from_slice(&PING_RESPONSE);
                }
                Packet::Disconnect { with_will, session_expiry_seconds } => {
                    self.disconnect(with_will, session_expiry_seconds)?;
                }
            }
            *input = &input[frame.len..];
        }
        Ok(())
    }

    #[inline]
    fn handle_events(&mut self, output: &mut Vec<u8>) -> Result<(), Failure> {
        while let Some(event) = self.client.next_event() {
            match event {
                Event::Accepted { token, outcome } => self.answer(token, outcome, output)?,
                // MQTT has no other way to say that a subscription has ended.
                Event::Cancelled(_) => {
                    return Err(Failure::new(
                        Reason::AdministrativeAction,
                        "a queue that the client subscribed to was deleted",
                    ));
                }
                Event::TimedOut { after, .. } => {
                    let detail = format!("a delivery was not acknowledged within {after:?}");
                    return Err(Failure::new(Reason::ImplementationSpecificError, detail));
                }
                Event::Closed(error) => return Err(error.into()),
                Event::Blocked(_) | Event::Unblocked => {}
            }
        }
        Ok(())
    }

    /// [MQTT-3.1.2-22]
    fn silent_at(&self) -> Timestamp {
        match self.keep_alive_seconds {
            0 => Timestamp::NEVER,
            seconds => self.heard_at + Duration::from_millis(1500 * u64::from(seconds)),
        }
    }

    pub(super) fn inbox(&mut self) -> Result<Inbox, Error> {
        if let Some(inbox) = &self.inbox {
            return Ok(inbox.clone());
        }
        let queue =
            QueueOptions { durable: self.durable, exclusive: !self.durable, ..QueueOptions::default() };
        let options = SubscriptionOptions { queue, shared: false };
        let (queue, _) = self.client.open_subscription(&self.lease.session().queue_name(), options)?;
        self.client.own_subscription(&queue);
        let consumer = self.consume(&queue, Qos::ExactlyOnce)?;
        Ok(self.inbox.insert(Inbox { queue, consumer }).clone())
    }

    pub(super) fn consume(&mut self, queue: &QueueHandle, qos: Qos) -> Result<ConsumerId, Error> {
        self.client.consume(
            self.channel,
            queue,
            ConsumeOptions { ack: AckMode::ByQos(qos), ..ConsumeOptions::default() },
        )
    }

    /// Changes the notes of a session that is on disk.
    #[inline]
    pub(super) fn note(&mut self, change: impl FnOnce(Notes<'_>)) {
        if let (true, Some(inbox)) = (self.durable, &self.inbox) {
            change(Notes(&mut self.client, &inbox.queue));
        }
    }

    fn disconnect(&mut self, with_will: bool, session_expiry_seconds: Option<u32>) -> Result<(), Fault> {
        if let Some(seconds) = session_expiry_seconds {
            // [MQTT 5, 3.14.2.2.2]
            Fault::protocol("DISCONNECT gives an expiry to a session that had none")
                .unless(seconds == 0 || self.may_set_expiry)?;
            self.expiry_seconds = self.shared.settings.session_expiry(seconds);
        }
        self.will.take_if(|_| !with_will);
        self.client.depart(Departure::Clean);
        self.closing = true;
        Ok(())
    }

    fn close(&mut self, failure: &Failure, output: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.closing, true) {
            let (client_id, peer) = (&self.lease.session().client_id, self.client.info().peer);
            tracing::info!(?client_id, ?peer, cause = ?failure.detail, "closing an MQTT connection");
            self.client.depart(match failure.reason {
                Reason::SessionTakenOver if self.lease.is_condemned() => Departure::Administrator,
                Reason::SessionTakenOver => Departure::TakenOver,
                Reason::KeepAliveTimeout => Departure::Silent,
                Reason::AdministrativeAction => Departure::Administrator,
                Reason::UnspecifiedError => Departure::ServerError,
                _ => Departure::ProtocolError,
            });
            self.say_goodbye(failure.reason, failure.reason_string(), output);
        }
    }

    fn say_goodbye(&mut self, reason: Reason, detail: Option<&str>, output: &mut Vec<u8>) {
        // What the gate has swallowed may include the CONNACK, which must come first [MQTT-3.14.0-1].
        if !self.gate.has_failed() {
            Dialect { wants_reason_strings: true, ..self.dialect }.disconnect(output, reason, detail);
        }
    }

    pub(super) fn shut_down(&mut self, output: &mut Vec<u8>) {
        self.client.depart(Departure::Shutdown);
        if !self.closing && self.gate.bytes() == 0 {
            // rumqttc passes over a DISCONNECT that has a reason code and nothing more.
            self.say_goodbye(Reason::ServerShuttingDown, Some("the broker is shutting down"), output);
        }
    }

    pub(super) fn end(mut self, now: Timestamp) {
        self.client.begin_turn(now);
        let lasts = self.expiry_seconds > 0;
        if !lasts {
            // The client has these, and the session that knows so is ending.
            for flight in self.in_flight.iter().filter(|flight| flight.awaited == Ack::Complete) {
                _ = self.client.settle(self.channel, Selection::One(flight.tag), Verdict::Ack);
            }
        }
        self.client.close_channel(self.channel);
        if let Some(will) = self.will.take_if(|will| !lasts || will.delay_seconds == 0) {
            will.publish(&mut self.client, self.lease.session());
        }
        let terms = Terms { expiry_seconds: self.expiry_seconds, left_at: Some(now) };
        let saved = Saved { terms, will: self.will.take(), ..Saved::default() };
        self.note(|notes| notes.set_will(saved.will.as_ref()));
        self.note(|notes| notes.set_terms(terms));
        if lasts {
            self.lease.due_at = saved.due_at();
        } else if let Some(inbox) = &self.inbox {
            let filters = self.subscriptions.iter().flat_map(|subscriptions| subscriptions.requests());
            let discarded = self.shared.discard(&mut self.client, &inbox.queue, filters);
            self.lease.session().report("cannot end an MQTT session", discarded);
        }
    }
}
