//! From the protocol header to `connection.open-ok`.

use std::fmt::Display;
use std::mem;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use amq_protocol::protocol::connection::{AMQPMethod, StartOk, TuneOk};
use amq_protocol::types::{AMQPValue, FieldTable};
use crossmq_core::session::Flow;
use crossmq_core::{ClientInfo, ConnectionDetails, Error, Heartbeat, Login, Protocol, Timestamp, User};

use super::{Origin, sasl};
use crate::Settings;
use crate::connection::{Connection, Terms};
use crate::exception::{Exception, Hard, Result, Soft};
use crate::wire::frame::{LEAST_FRAME_MAX, PROTOCOL_HEADER};
use crate::wire::method::{method, write_control};
use crate::wire::table;

/// AMQP 0-9's header, which some 0-9-1 clients send.
const OLDER_HEADER: &[u8; 8] = b"AMQP\x01\x01\0\x09";

const CAPABILITIES: [&str; 9] = [
    "authentication_failure_close",
    "basic.nack",
    "connection.blocked",
    "consumer_cancel_notify",
    "consumer_priorities",
    "direct_reply_to",
    "exchange_exchange_bindings",
    "per_consumer_qos",
    "publisher_confirms",
];

fn greet(origin: &Origin, out: &mut Vec<u8>) {
    let settings = &origin.server.settings;
    let mut capabilities = FieldTable::default();
    for name in CAPABILITIES {
        capabilities.insert(name.into(), AMQPValue::Boolean(true));
    }
    let mut server_properties = FieldTable::default();
    server_properties.insert("capabilities".into(), AMQPValue::FieldTable(capabilities));
    for (name, text) in [
        ("product", settings.product.as_str()),
        ("version", &settings.version),
        ("cluster_name", "crossmq"),
        ("platform", "Rust"),
        ("information", concat!("CrossMQ ", env!("CARGO_PKG_VERSION"))),
    ] {
        server_properties.insert(name.into(), AMQPValue::LongString(text.into()));
    }
    let (mechanisms, locales) = (sasl::mechanisms(&origin.peer).into(), "en_US".into());
    let start = method!(
        Connection,
        connection::Start { version_major: 0, version_minor: 9, server_properties, mechanisms, locales }
    );
    write_control(out, 0, &start);
}

#[derive(Default)]
pub(super) struct Handshake {
    awaited: Awaited,
    terms: Terms,
    name: Option<Arc<str>>,
    details: ConnectionDetails,
    mechanism: String,
    /// Whether the client can take a `connection.close` in answer to its password.
    hears_refusal: bool,
}

#[derive(Default)]
enum Awaited {
    #[default]
    ProtocolHeader,
    StartOk,
    Login(Login),
    TuneOk(Arc<User>),
    Open(Arc<User>),
}

impl Handshake {
    /// Takes the steps that need no frame. Gives a flow if it is not ready for the next frame.
    pub(super) fn prepare(
        &mut self,
        origin: &Origin,
        input: &mut &[u8],
        out: &mut Vec<u8>,
    ) -> Result<Option<Flow>> {
        match &mut self.awaited {
            Awaited::ProtocolHeader => {
                let start = &input[..input.len().min(PROTOCOL_HEADER.len())];
                if !PROTOCOL_HEADER.starts_with(start) && !OLDER_HEADER.starts_with(start) {
                    out.extend_from_slice(PROTOCOL_HEADER);
                    let detail = format_args!("\"{}\" is not AMQP 0-9-1's header", start.escape_ascii());
                    return Err(Exception::hard(Hard::FRAMEERROR, detail));
                }
                if input.split_off(..PROTOCOL_HEADER.len()).is_none() {
                    return Ok(Some(Flow::Read));
                }
                greet(origin, out);
                self.awaited = Awaited::StartOk;
            }
            Awaited::Login(login) => {
                let Poll::Ready(answer) = login.poll(&origin.waker) else { return Ok(Some(Flow::Hold)) };
                self.awaited = Awaited::TuneOk(answer.map_err(|_| self.refusal())?);
                let Settings { channel_max, frame_max, heartbeat, .. } = origin.server.settings;
                write_control(
                    out,
                    0,
                    &method!(Connection, connection::Tune { channel_max, frame_max, heartbeat }),
                );
            }
            _ => {}
        }
        Ok(None)
    }

    /// Gives the connection once it is open.
    pub(super) fn call(
        &mut self,
        origin: &Origin,
        method: AMQPMethod,
        heartbeat: &mut Heartbeat,
        out: &mut Vec<u8>,
        now: Timestamp,
    ) -> Result<Option<Connection>> {
        match (&self.awaited, method) {
            (Awaited::StartOk, AMQPMethod::StartOk(start)) => self.log_in(origin, &start)?,
            (Awaited::TuneOk(user), AMQPMethod::TuneOk(tune)) => {
                self.awaited = Awaited::Open(user.clone());
                self.tune(&origin.server.settings, &tune)?;
                // Two intervals of silence (section 4.2.7), since some clients send only once in each.
                let timeout = Duration::from_secs(tune.heartbeat.into());
                *heartbeat = Heartbeat::new(timeout / 2, timeout * 2, now);
                self.details.heartbeat_seconds = tune.heartbeat.into();
            }
            (Awaited::Open(user), AMQPMethod::Open(open)) => {
                let (name, peer) = (self.name.take(), Some(origin.peer.address));
                let info = ClientInfo { protocol: Protocol::Amqp, name, peer, ordered: false };
                let vhost = open.virtual_host.as_str();
                let client =
                    match origin.server.broker.connect(user.clone(), vhost, info, origin.waker.clone()) {
                        Ok(client) => client,
                        Err(error @ Error::NoVhost(_)) => return Err(error.into()),
                        Err(error) => return Err(Exception::hard(Hard::NOTALLOWED, error)),
                    };
                client.describe(ConnectionDetails { protocol: "AMQP 0-9-1", ..mem::take(&mut self.details) });
                write_control(out, 0, &method!(Connection, connection::OpenOk {}));
                return Ok(Some(Connection::new(client, self.terms)));
            }
            _ => return Err(Exception::hard(Hard::CHANNELERROR, "unexpected method during the handshake")),
        }
        Ok(None)
    }

    /// Whether a `connection.close` would mean anything to the client.
    pub(super) fn may_be_told(&self, exception: &Exception) -> bool {
        !matches!(self.awaited, Awaited::ProtocolHeader) && (self.hears_refusal || !exception.is_soft())
    }

    fn log_in(&mut self, origin: &Origin, start: &StartOk) -> Result {
        let property = |name: &str| start.client_properties.inner().get(name);
        let text = |name| str::from_utf8(property(name)?.as_long_string()?.as_bytes()).ok();
        let capabilities = property("capabilities").and_then(AMQPValue::as_field_table);
        let can =
            |name: &str| capabilities.and_then(|table| table.inner().get(name)?.as_bool()) == Some(true);
        self.name = text("connection_name").map(Arc::from);
        let max_depth = origin.server.broker.settings().limits.header_depth;
        self.details.properties = table::from_arguments(&start.client_properties, max_depth).ok();
        self.mechanism = start.mechanism.to_string();
        self.hears_refusal = can("authentication_failure_close");
        self.terms.hears_cancel = can("consumer_cancel_notify");
        self.terms.hears_blocked = can("connection.blocked");
        self.terms.qos_reaches_live_consumers = text("product") == Some("py-amqp");
        let credentials =
            sasl::credentials(&self.mechanism, start.response.as_bytes())?.ok_or_else(|| self.refusal())?;
        self.awaited = Awaited::Login(origin.log_in(credentials));
        Ok(())
    }

    fn refusal(&self) -> Exception {
        let detail = format_args!(
            "Login was refused using authentication mechanism {}. For details see the broker logfile.",
            self.mechanism
        );
        Exception::soft(Soft::ACCESSREFUSED, detail)
    }

    fn tune(&mut self, ours: &Settings, theirs: &TuneOk) -> Result {
        self.terms.frame_max = negotiate("frame_max", theirs.frame_max, LEAST_FRAME_MAX, ours.frame_max)?;
        self.terms.channel_max = negotiate("channel_max", theirs.channel_max, 1, ours.channel_max)?;
        Ok(())
    }
}

/// Zero asks for no limit, and gets ours.
fn negotiate<N: Copy + Default + Ord + Display>(name: &str, asked: N, least: N, most: N) -> Result<N> {
    let (relation, limit) = match asked {
        _ if asked == N::default() => return Ok(most),
        _ if asked < least => ("lower than the minimum", least),
        _ if asked > most => ("higher than the maximum", most),
        _ => return Ok(asked),
    };
    let detail = format_args!("negotiated {name} = {asked} is {relation} allowed value ({limit})");
    Err(Exception::hard(Hard::NOTALLOWED, detail))
}
