//! Starts or resumes a session for a client that holds its lease, and answers the CONNECT.

use std::sync::Arc;

use crossmq_core::{ChannelId, Client, ConnectionDetails, QueueHandle, Timestamp};
use mqttbytes::v5::ConnAckProperties;

use super::gate::Gate;
use super::greeting::Applicant;
use super::in_flight::InFlight;
use super::online::Online;
use crate::adapter::Shared;
use crate::codec::write::Dialect;
use crate::codec::{Connect, MAX_FIELD_BYTES, Reason, property};
use crate::failure::Failure;
use crate::leases::Lease;
use crate::notes::{Notes, Saved, Terms};
use crate::{alias, topic};

/// What a client that asks for Response Information is told to put before its response topics, with its id.
const RESPONSE_PREFIX: &[u8] = b"replies/";

pub(super) struct Admission<'a> {
    pub(super) shared: Arc<Shared>,
    pub(super) lease: Lease,
    pub(super) connect: &'a Connect<'a>,
    pub(super) dialect: Dialect,
    pub(super) now: Timestamp,
}

impl Admission<'_> {
    pub(super) fn open(self, mut applicant: Applicant, output: &mut Vec<u8>) -> Result<Online, Failure> {
        applicant.client.begin_turn(self.now);
        let earlier = self.earlier_session(&mut applicant)?;
        let mut connack = Vec::new();
        if !self.dialect.accept(&mut connack, earlier.is_some(), self.connack_properties()) {
            return Err(Failure::new(
                Reason::PacketTooLarge,
                "the client's Maximum Packet Size is too small for a CONNACK",
            ));
        }
        let mut online = self.into_online(applicant);
        if earlier.is_some() || online.expiry_seconds > 0 {
            online.durable = true;
            let queue = online.inbox()?.queue;
            // The terms differ from those of an absent client, so the CONNACK also waits for all that an
            // earlier connection wrote.
            Notes(&mut online.client, &queue)
                .set_terms(Terms { expiry_seconds: online.expiry_seconds, left_at: None });
            Notes(&mut online.client, &queue).set_will(online.will.as_ref());
        }
        if let Some((_, saved)) = earlier {
            online.resume(saved);
        }
        online.client.describe(ConnectionDetails {
            protocol: online.dialect.version.name(),
            heartbeat_seconds: online.keep_alive_seconds.into(),
            properties: None,
        });
        online.lease.due_at = Timestamp::NEVER;
        online.gate.guard(output.len());
        output.extend_from_slice(&connack);
        Ok(online)
    }

    /// The session to resume, if there is one and the client wants it.
    fn earlier_session(&self, applicant: &mut Applicant) -> Result<Option<(QueueHandle, Saved)>, Failure> {
        let Applicant { client, session, took_over, .. } = applicant;
        match self.shared.catch_up(client, session, self.now)? {
            Some((queue, saved)) if self.connect.clean_start => {
                // A takeover that ends the session sends its will [MQTT 5, 3.1.4]. A client that comes back
                // within the delay does not [MQTT-3.1.3-9].
                saved.will.iter().filter(|_| *took_over).for_each(|will| will.publish(client, session));
                self.shared.discard(client, &queue, saved.filters.iter().map(|(_, request)| request))?;
                Ok(None)
            }
            earlier => Ok(earlier),
        }
    }

    fn asked_expiry_seconds(&self) -> u32 {
        let implied = if self.dialect.is_v5() || self.connect.clean_start { 0 } else { u32::MAX };
        self.connect.properties.number(property::SESSION_EXPIRY).unwrap_or(implied)
    }

    /// The keep-alive that replaces the client's.
    fn server_keep_alive(&self) -> Option<u16> {
        let most = self.shared.settings.max_keep_alive_seconds.filter(|_| self.dialect.is_v5())?.get();
        (!(1..=most).contains(&self.connect.keep_alive_seconds)).then_some(most)
    }

    fn connack_properties(&self) -> ConnAckProperties {
        let (settings, client_id) = (&self.shared.settings, &self.lease.session().client_id);
        let asked_expiry = self.asked_expiry_seconds();
        let wants_response_topic =
            self.connect.properties.number(property::REQUEST_RESPONSE_INFORMATION) == Some(1);
        let response_topic = wants_response_topic.then(|| {
            let mut prefix = RESPONSE_PREFIX.to_vec();
            topic::push_level(&mut prefix, client_id.as_bytes());
            String::from_utf8_lossy(&prefix).into_owned()
        });
        ConnAckProperties {
            session_expiry_interval: Some(settings.session_expiry(asked_expiry))
                .filter(|given| *given != asked_expiry),
            receive_max: Some(settings.receive_maximum.get()),
            max_packet_size: Some(self.shared.max_packet_bytes as u32),
            assigned_client_identifier: self.connect.client_id.is_empty().then(|| client_id.to_string()),
            topic_alias_max: Some(settings.topic_alias_maximum),
            server_keep_alive: self.server_keep_alive(),
            response_information: response_topic.filter(|topic| topic.len() <= MAX_FIELD_BYTES),
            ..ConnAckProperties::new()
        }
    }

    fn open_channel(&self, client: &mut Client) -> ChannelId {
        let asked = self.connect.properties.number(property::RECEIVE_MAXIMUM).unwrap_or(u32::MAX);
        let channel = client.open_channel();
        client.set_channel_prefetch(channel, asked.min(self.shared.settings.send_maximum.get().into()));
        channel
    }

    fn into_online(self, applicant: Applicant) -> Online {
        let Applicant { mut client, will, .. } = applicant;
        let settings = &self.shared.settings;
        let asked_aliases = self.connect.properties.number(property::TOPIC_ALIAS_MAXIMUM).unwrap_or(0);
        let aliases = settings.topic_alias_maximum.min(asked_aliases as u16);
        Online {
            channel: self.open_channel(&mut client),
            client,
            dialect: self.dialect,
            bridge: self.connect.bridge,
            keep_alive_seconds: self.server_keep_alive().unwrap_or(self.connect.keep_alive_seconds),
            heard_at: self.now,
            expiry_seconds: settings.session_expiry(self.asked_expiry_seconds()),
            may_set_expiry: self.asked_expiry_seconds() > 0,
            durable: false,
            resuming: false,
            skips_own_messages: false,
            holding: false,
            closing: false,
            will,
            inbox: None,
            subscriptions: None,
            publishing: None,
            aliases: (aliases > 0).then(|| Box::new(alias::Outbound::new(aliases))),
            in_flight: InFlight::default(),
            gate: Gate::default(),
            shared: self.shared,
            lease: self.lease,
        }
    }
}

impl Online {
    fn resume(&mut self, saved: Saved) {
        self.resuming = true;
        if !saved.received.is_empty() {
            self.publishing.get_or_insert_default().received.extend(saved.received);
        }
        for (label, request) in saved.filters {
            self.subscriptions.get_or_insert_default().insert(label, request);
        }
    }
}
