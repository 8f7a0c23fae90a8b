//! Tells applications who comes and goes, through `connection.created` and `connection.closed` events.

use super::{Client, Mailbox};
use crate::exchange::EVENT_EXCHANGE;
use crate::vhost::{Publisher, Work};
use crate::{Draft, Error, Message, PropertiesBuf, Property, Value};

/// Why a connection ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    Clean,
    Lost,
    /// It was silent for longer than its keep-alive or its heartbeats allow.
    Silent,
    TakenOver,
    /// It broke the protocol, or asked for something whose refusal ends a connection.
    ProtocolError,
    Administrator,
    AccessRevoked,
    ServerError,
    Shutdown,
}

impl Departure {
    fn word(self) -> &'static str {
        match self {
            Self::Clean => "clean_disconnect",
            Self::Lost => "connection_lost",
            Self::Silent => "keep_alive_timeout",
            Self::TakenOver => "taken_over",
            Self::ProtocolError => "protocol_error",
            Self::Administrator => "closed_by_administrator",
            Self::AccessRevoked => "access_revoked",
            Self::ServerError => "server_error",
            Self::Shutdown => "shutdown",
        }
    }
}

impl From<&Error> for Departure {
    fn from(error: &Error) -> Self {
        match error {
            Error::Disconnected(_) => Self::Administrator,
            Error::Storage(_) => Self::ServerError,
            _ => Self::ProtocolError,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Presence {
    is_announced: bool,
    departure: Option<Departure>,
}

impl Mailbox {
    pub(super) fn depart(&self, departure: Departure) {
        self.profile.lock().presence.departure.get_or_insert(departure);
    }
}

impl Client {
    /// Says why the connection is about to end. The first reason stands; with none, it was lost.
    pub fn depart(&self, departure: Departure) {
        self.mailbox.depart(departure);
    }

    pub(super) fn announce_arrival(&self) {
        self.mailbox.profile.lock().presence.is_announced = true;
        self.publish_event("connection.created", None);
    }

    pub(super) fn announce_departure(&self) {
        let Presence { is_announced, departure } = self.mailbox.profile.lock().presence;
        if is_announced {
            self.publish_event("connection.closed", Some(departure.unwrap_or(Departure::Lost)));
        }
    }

    fn is_watched(&self) -> bool {
        let topology = self.vhost.topology();
        !topology.taps.is_empty()
            || topology.exchange(EVENT_EXCHANGE).is_some_and(|exchange| !exchange.outbound.is_empty())
    }

    fn publish_event(&self, key: &str, departure: Option<Departure>) {
        if !self.is_watched() {
            return;
        }
        let Mailbox { id, info, profile, .. } = &*self.mailbox;
        let now = self.now.max(profile.connected_at);
        let peer = info.peer;
        let host = peer.map(|peer| peer.ip().to_canonical().to_string());
        let version = profile.lock().protocol;
        let headers = [
            ("connection_id", Some(Value::I64(*id as i64))),
            ("protocol", Some(Value::text(info.protocol.id()))),
            ("protocol_version", Some(Value::text(version))),
            ("client_id", info.name.as_deref().map(Value::text)),
            ("user", Some(Value::text(self.login()))),
            ("vhost", Some(Value::text(&self.vhost.name))),
            ("peer_host", host.as_deref().map(Value::text)),
            ("peer_port", peer.map(|peer| Value::I32(peer.port().into()))),
            ("timestamp_in_ms", Some(Value::I64(now.0 as i64))),
            ("reason", departure.map(|departure| Value::text(departure.word()))),
        ];
        let properties: PropertiesBuf = headers
            .into_iter()
            .filter_map(|(name, value)| Some(Property::Header(name.as_bytes(), value?)))
            .collect();
        let draft = Draft {
            exchange: EVENT_EXCHANGE.as_bytes(),
            routing_key: key.as_bytes(),
            properties: properties.as_properties(),
            persistent: true,
            ..Draft::default()
        };
        let event = vec![Message::new(&draft, now)];
        Work::run(&self.vhost, now, |work| work.publish(event, Publisher::Monitoring));
    }
}
