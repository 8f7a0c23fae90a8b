//! From the first byte to CONNECTED: the version, the heart-beats, the login and the vhost.

use std::sync::Arc;
use std::task::{Poll, Waker, ready};

use crossmq_core::session::{Flow, Peer};
use crossmq_core::{ClientInfo, ConnectionDetails, Credentials, Login, LoginRequest, Protocol, Timestamp};

use crate::Shared;
use crate::codec::{Command, Decoder, Frame, FrameLimits, Version, Writer};
use crate::connection::Connection;
use crate::error::Error;
use crate::heartbeat::Intervals;

/// Room for a long token. A stranger gets no more of our memory than this.
const CONNECT_BYTES: usize = 64 << 10;

pub(crate) struct Handshake {
    shared: Arc<Shared>,
    peer: Peer,
    waker: Waker,
    deadline: Timestamp,
    decoder: Decoder,
    request: Option<Request>,
}

/// A CONNECT whose login is being checked.
struct Request {
    login: Login,
    version: Version,
    heartbeat: Intervals,
    host: Option<String>,
    client_id: Option<Arc<str>>,
}

impl Handshake {
    pub(crate) fn new(shared: Arc<Shared>, peer: Peer, waker: Waker, now: Timestamp) -> Self {
        let deadline = now + shared.broker.settings().limits.login_timeout;
        Self { shared, peer, waker, deadline, decoder: Decoder::default(), request: None }
    }

    /// Ends with a connection, or with an ERROR in the output.
    pub(crate) fn advance(
        &mut self,
        input: &mut &[u8],
        output: &mut Vec<u8>,
        now: Timestamp,
    ) -> Poll<Option<Box<Connection>>> {
        let mut frame = Frame::default();
        let mut writer = Writer::new(output, Version::V1_0);
        let error = match self.poll(input, &mut frame, &mut writer, now) {
            Poll::Ready(Ok(connection)) => return Poll::Ready(Some(connection)),
            Poll::Ready(Err(error)) => error,
            Poll::Pending if now < self.deadline => return Poll::Pending,
            Poll::Pending => {
                Error::LoginTimeout(self.shared.broker.settings().limits.login_timeout.as_millis())
            }
        };
        tracing::info!(peer = %self.peer.address, reason = ?error.to_string(), "refused a STOMP client");
        // Before a version is agreed nothing is unescaped, so the receipt is still in wire form.
        error.write(frame.get("receipt").filter(|receipt| Version::V1_0.relays(receipt)), &mut writer);
        Poll::Ready(None)
    }

    /// What follows CONNECT stays unread until the login has succeeded.
    pub(crate) fn wants(&self) -> (Flow, Timestamp) {
        (if self.request.is_some() { Flow::Hold } else { Flow::Read }, self.deadline)
    }

    fn poll<'a>(
        &mut self,
        input: &mut &'a [u8],
        frame: &mut Frame<'a>,
        writer: &mut Writer<'_>,
        now: Timestamp,
    ) -> Poll<Result<Box<Connection>, Error>> {
        let Shared { broker, settings, .. } = &*self.shared;
        let limits = FrameLimits {
            head_bytes: CONNECT_BYTES,
            headers: settings.max_headers,
            body_bytes: CONNECT_BYTES,
        };
        if self.request.is_none() && self.decoder.decode(input, &limits, frame)? {
            self.request = Some(self.read_connect(frame)?);
        }
        let Some(request) = &mut self.request else { return Poll::Pending };
        let user = ready!(request.login.poll(&self.waker))?;
        let vhost =
            request.host.as_ref().filter(|host| broker.has_vhost(host)).unwrap_or(&settings.default_vhost);
        let info = ClientInfo {
            protocol: Protocol::Stomp,
            name: request.client_id.take(),
            peer: Some(self.peer.address),
            ordered: true,
        };
        let client = broker.connect(user, vhost, info, self.waker.clone())?;
        let Request { version, heartbeat, .. } = *request;
        client.describe(ConnectionDetails {
            protocol: version.title(),
            heartbeat_seconds: heartbeat.expect_every_ms.div_ceil(1000).try_into().unwrap_or(u32::MAX),
            properties: None,
        });
        writer
            .raw(concat!("CONNECTED\nserver:CrossMQ/", env!("CARGO_PKG_VERSION"), "\n"))
            .header("session", self.shared.unique_name().as_bytes())
            .header(
                "heart-beat",
                format!("{},{}", heartbeat.send_every_ms, heartbeat.expect_every_ms).as_bytes(),
            )
            .header("version", version.name().as_bytes())
            .end();
        Poll::Ready(Ok(Box::new(Connection::new(self.shared.clone(), client, version, heartbeat.start(now)))))
    }

    fn read_connect(&self, frame: &Frame<'_>) -> Result<Request, Error> {
        if !matches!(frame.command, Command::Connect | Command::Stomp) {
            return Err(Error::NotConnected);
        }
        let version = frame.get("accept-version").map_or(Some(Version::V1_0), Version::negotiate);
        let version = version.ok_or(Error::NoCommonVersion)?;
        // 1.0's examples pad their values. An empty one says nothing.
        let padding = |c: char| c == ' ' && version == Version::V1_0;
        let text = |name| -> Result<_, Error> {
            Ok(frame.text(name)?.map(|text| text.trim_start_matches(padding)).filter(|text| !text.is_empty()))
        };
        let passcode = frame.get("passcode").unwrap_or_default().iter().copied();
        let credentials = match text("login")? {
            Some(user) => Credentials::Password {
                user: user.into(),
                password: passcode.skip_while(|&byte| padding(byte.into())).collect(),
            },
            None => Credentials::Anonymous,
        };
        Ok(Request {
            version,
            heartbeat: Intervals::negotiate(frame.get("heart-beat"))?,
            host: text("host")?.map(Into::into),
            client_id: text("client-id")?.map(Into::into),
            login: self.shared.broker.login(LoginRequest {
                protocol: Protocol::Stomp,
                peer: self.peer.clone(),
                credentials,
            }),
        })
    }
}
