//! The life of a connection: handshake, frames, heartbeats and closing. Channel 0 is handled here.

mod handshake;
mod sasl;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use amq_protocol::protocol::AMQPClass;
use amq_protocol::protocol::connection::AMQPMethod;
use amq_protocol::protocol::constants::FRAME_END;
use crossmq_core::session::{Flow, Peer, Status, Turn};
use crossmq_core::{Credentials, Departure, Heartbeat, Login, LoginRequest, Protocol, Timestamp};

use self::handshake::Handshake;
use crate::Server;
use crate::connection::{Connection, Stop};
use crate::exception::{Exception, Failure, Hard, Result};
use crate::wire::frame::{self, Frame};
use crate::wire::method::{MethodId, method, read_control, write_control};

/// How long a client has to answer our `connection.close`.
const CLOSING_TIME: Duration = Duration::from_secs(3);

/// A frame of that type, on channel 0 and without a payload.
const HEARTBEAT: [u8; frame::OVERHEAD_BYTES] = [frame::HEARTBEAT, 0, 0, 0, 0, 0, 0, FRAME_END];

pub struct Session {
    origin: Origin,
    phase: Phase,
    heartbeat: Heartbeat,
    /// The end of the time to log in, or to close.
    deadline: Timestamp,
}

/// Who is connected to what.
struct Origin {
    server: Arc<Server>,
    peer: Peer,
    waker: Waker,
}

enum Phase {
    Handshake(Box<Handshake>),
    /// With the check of a new secret, while one is under way.
    Open(Box<Connection>, Option<Login>),
    /// We have sent `connection.close`.
    Closing,
}

impl Origin {
    fn log_in(&self, credentials: Credentials) -> Login {
        self.server.broker.login(LoginRequest {
            protocol: Protocol::Amqp,
            peer: self.peer.clone(),
            credentials,
        })
    }
}

impl Session {
    pub(crate) fn new(server: Arc<Server>, peer: Peer, waker: Waker, now: Timestamp) -> Self {
        Self {
            deadline: now + server.broker.settings().limits.login_timeout,
            origin: Origin { server, peer, waker },
            phase: Phase::Handshake(Box::default()),
            heartbeat: Heartbeat::default(),
        }
    }

    /// Handles as much of the input as it can, and writes what is due.
    fn serve(&mut self, input: &mut &[u8], out: &mut Vec<u8>, now: Timestamp) -> Result<Flow, Failure> {
        let flow = loop {
            let stop = match &mut self.phase {
                Phase::Handshake(handshake) => handshake.prepare(&self.origin, input, out)?,
                Phase::Open(connection, renewal) => {
                    connection.client.begin_turn(now);
                    match renew(connection, renewal, out)? {
                        Some(flow) => Some(flow),
                        None => match connection.read(input, out)? {
                            Stop::Input => Some(Flow::Read),
                            Stop::Hold => Some(Flow::Hold),
                            Stop::ChannelZero => None,
                        },
                    }
                }
                Phase::Closing => None,
            };
            if let Some(flow) = stop {
                break flow;
            }
            let Some(frame) = Frame::take(input, self.origin.server.settings.frame_max)? else {
                break Flow::Read;
            };
            if self.handle(frame, out, now).map_err(|exception| exception.during(frame.method_id()))?
                == Flow::Close
            {
                return Ok(Flow::Close);
            }
        };
        if let Phase::Open(connection, _) = &mut self.phase {
            connection.write(out)?;
        }
        Ok(flow)
    }

    /// A frame on channel 0, or any frame while the connection is not open.
    fn handle(&mut self, frame: Frame<'_>, out: &mut Vec<u8>, now: Timestamp) -> Result<Flow> {
        match (&mut self.phase, frame.channel, frame.kind, frame.method_id()) {
            (phase, 0, _, MethodId::CLOSE) => {
                if let Phase::Open(connection, _) = phase {
                    connection.client.depart(Departure::Clean);
                    connection.answer(out)?;
                }
                write_control(out, 0, &method!(Connection, connection::CloseOk {}));
                return Ok(Flow::Close);
            }
            (Phase::Closing, 0, _, MethodId::CLOSE_OK) => return Ok(Flow::Close),
            (Phase::Closing, ..) | (_, 0, frame::HEARTBEAT, _) => {}
            (_, 0, frame::METHOD, _) => self.call(read_control(frame.payload)?, out, now)?,
            _ => return Err(frame.out_of_place()),
        }
        Ok(Flow::Read)
    }

    fn call(&mut self, method: AMQPClass, out: &mut Vec<u8>, now: Timestamp) -> Result {
        match (&mut self.phase, method) {
            (Phase::Handshake(handshake), AMQPClass::Connection(method)) => {
                if let Some(connection) =
                    handshake.call(&self.origin, method, &mut self.heartbeat, out, now)?
                {
                    (self.phase, self.deadline) = (Phase::Open(Box::new(connection), None), Timestamp::NEVER);
                }
            }
            (Phase::Open(connection, renewal), AMQPClass::Connection(AMQPMethod::UpdateSecret(update))) => {
                let (user, password) =
                    (connection.client.login().into(), update.new_secret.as_bytes().into());
                *renewal = Some(self.origin.log_in(Credentials::Password { user, password }));
            }
            _ => return Err(Exception::hard(Hard::CHANNELERROR, "unexpected method on channel 0")),
        }
        Ok(())
    }

    /// Ends the client's part in the broker, tells it why, and gives it time to answer.
    fn fail(&mut self, failure: &Failure, out: &mut Vec<u8>, now: Timestamp) -> Flow {
        let is_ours = failure.exception.code() == Hard::INTERNALERROR.get_id();
        self.depart(if is_ours { Departure::ServerError } else { Departure::ProtocolError });
        match &mut self.phase {
            Phase::Closing => return Flow::Close,
            Phase::Handshake(handshake) if !handshake.may_be_told(&failure.exception) => return Flow::Close,
            Phase::Handshake(_) => {}
            // What was accepted before the failure is still confirmed. A second failure adds nothing.
            Phase::Open(connection, _) => _ = connection.answer(out),
        }
        failure.exception.write(out, 0, failure.cause);
        (self.phase, self.deadline) = (Phase::Closing, now + CLOSING_TIME);
        Flow::Read
    }

    fn depart(&self, departure: Departure) {
        if let Phase::Open(connection, _) = &self.phase {
            connection.client.depart(departure);
        }
    }

    fn log_end(&self, reason: &str) {
        tracing::info!(peer = %self.origin.peer.address, reason, "closing an AMQP connection");
    }

    /// Why the client has run out of time, if it has.
    fn timeout(&self, now: Timestamp) -> Option<&'static str> {
        match self.phase {
            Phase::Handshake(_) if now >= self.deadline => Some("it did not log in in time"),
            Phase::Closing if now >= self.deadline => Some("it did not answer connection.close"),
            _ => self.heartbeat.silence(now).map(|_| "it missed its heartbeats"),
        }
    }
}

/// Completes `connection.update-secret`, or holds the input until it can.
///
/// As in RabbitMQ, a token that is refused ends the connection, but a login that does not expire lives on.
fn renew(
    connection: &mut Connection,
    renewal: &mut Option<Login>,
    out: &mut Vec<u8>,
) -> Result<Option<Flow>> {
    let Some(login) = renewal else { return Ok(None) };
    let Poll::Ready(answer) = login.poll(connection.client.waker()) else {
        return Ok(Some(Flow::Hold));
    };
    *renewal = None;
    let expires = connection.client.user().is_some_and(|user| user.expires_at() != Timestamp::NEVER);
    match answer {
        Err(_) if !expires => {}
        Err(_) => return Err(Exception::hard(Hard::NOTALLOWED, "the new secret was refused")),
        Ok(user) => {
            connection.client.renew(user).map_err(|error| Exception::hard(Hard::NOTALLOWED, error))?
        }
    }
    write_control(out, 0, &method!(Connection, connection::UpdateSecretOk {}));
    Ok(None)
}

impl crossmq_core::session::Session for Session {
    fn advance(&mut self, turn: Turn<'_>) -> Status {
        let Turn { mut input, heard, output, now } = turn;
        let input_len = input.len();
        let mut flow = loop {
            let failure = match self.serve(&mut input, output, now) {
                Ok(flow) => break flow,
                Err(failure) => failure,
            };
            if !matches!(self.phase, Phase::Closing) {
                self.log_end(&failure.exception.to_string());
            }
            // The rest of the input may hold the answer to our close.
            if self.fail(&failure, output, now) == Flow::Close {
                break Flow::Close;
            }
        };
        self.heartbeat.listen(heard, flow == Flow::Hold, now);
        self.heartbeat.send(&HEARTBEAT, output, now);
        if flow != Flow::Close
            && let Some(reason) = self.timeout(now)
        {
            self.log_end(reason);
            self.depart(Departure::Silent);
            flow = Flow::Close;
        }
        let mut deadline = self.deadline.min(self.heartbeat.deadline());
        if let Phase::Open(connection, _) = &mut self.phase {
            deadline = deadline.min(connection.client.end_turn());
        }
        Status { consumed: input_len - input.len(), flow, deadline }
    }

    fn shut_down(&mut self, output: &mut Vec<u8>, now: Timestamp) {
        let reason = "broker forced connection closure with reason 'shutdown'";
        self.depart(Departure::Shutdown);
        self.fail(&Exception::hard(Hard::CONNECTIONFORCED, reason).into(), output, now);
    }

    fn end(mut self, now: Timestamp) {
        if let Phase::Open(connection, _) = &mut self.phase {
            connection.client.begin_turn(now);
        }
    }
}
