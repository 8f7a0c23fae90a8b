//! A connection until its CONNECT is answered. That packet stays in the input while it waits.

use std::sync::Arc;
use std::task::{Poll, Waker};

use crossmq_core::session::{Flow, Peer, Status};
use crossmq_core::{
    Client, ClientInfo, Credentials, DEFAULT_VHOST, Login, LoginRequest, Protocol, Timestamp, random_name,
};
use mqttbytes::v5::ConnectReturnCode as Code;

use super::online::Online;
use super::open::Admission;
use crate::adapter::Shared;
use crate::codec::write::Dialect;
use crate::codec::{Connect, Fault, Frame, Hello, Version, property};
use crate::failure::Failure;
use crate::session_id::SessionId;
use crate::will::Will;

/// Room for every field at its longest, and for properties.
const MAX_CONNECT_BYTES: usize = 512 << 10;

pub(super) struct Greeting {
    shared: Arc<Shared>,
    peer: Peer,
    waker: Waker,
    deadline: Timestamp,
    step: Step,
}

enum Step {
    Listening,
    LoggingIn(Login, SessionId),
    Claiming(Box<Applicant>),
}

/// A client that has logged in and asks for its session.
pub(super) struct Applicant {
    pub(super) client: Client,
    pub(super) session: SessionId,
    pub(super) will: Option<Will>,
    /// Whether it has had to wait for another holder of the session to leave.
    pub(super) took_over: bool,
}

pub(super) enum Greeted {
    Not(Status),
    Online { online: Box<Online>, consumed: usize },
}

struct Refusal {
    code: Code,
    failure: Failure,
}

impl<F: Into<Failure>> From<F> for Refusal {
    fn from(failure: F) -> Self {
        let failure = failure.into();
        Self { code: failure.connack_code(), failure }
    }
}

impl Refusal {
    fn new(code: Code, cause: &'static str) -> Self {
        Self { code, failure: Fault::protocol(cause).into() }
    }
}

impl Greeting {
    pub(super) fn new(shared: Arc<Shared>, peer: Peer, waker: Waker, now: Timestamp) -> Self {
        let deadline = now + shared.broker.settings().limits.login_timeout;
        Self { shared, peer, waker, deadline, step: Step::Listening }
    }

    pub(super) fn advance(&mut self, input: &[u8], output: &mut Vec<u8>, now: Timestamp) -> Greeted {
        let wait = |flow, deadline| Greeted::Not(Status { consumed: 0, flow, deadline });
        let (connect, consumed) = match read(input) {
            Ok(Some((Hello::Connect(connect), len))) => (connect, len),
            Ok(Some((Hello::UnknownVersion, _))) => {
                // [MQTT-3.1.2-2], in the form that every version can read.
                Dialect::new(Version::V311).refuse(output, Code::UnsupportedProtocolVersion, None);
                return self.close("the protocol version is not 3.1, 3.1.1 or 5");
            }
            Ok(None) if now < self.deadline => return wait(Flow::Read, self.deadline),
            Ok(None) => return self.close("no CONNECT came in time"),
            Err(fault) => return self.close(fault.cause),
        };
        let dialect = Dialect::asked_in(&connect);
        match self.admit(&connect, dialect, output, now) {
            Ok(Some(online)) => Greeted::Online { online: Box::new(online), consumed },
            Ok(None) => wait(Flow::Hold, Timestamp::NEVER),
            Err(Refusal { code, failure }) => {
                Dialect { wants_reason_strings: true, ..dialect }.refuse(
                    output,
                    code,
                    failure.reason_string(),
                );
                self.close(&failure.detail)
            }
        }
    }

    fn close(&self, cause: &str) -> Greeted {
        tracing::info!(peer = %self.peer.address, ?cause, "refused an MQTT connection");
        Greeted::Not(Status { consumed: 0, flow: Flow::Close, deadline: Timestamp::NEVER })
    }

    /// `None` while it waits for the login or for the session.
    fn admit(
        &mut self,
        connect: &Connect<'_>,
        dialect: Dialect,
        output: &mut Vec<u8>,
        now: Timestamp,
    ) -> Result<Option<Online>, Refusal> {
        loop {
            self.step = match std::mem::replace(&mut self.step, Step::Listening) {
                Step::Listening => self.log_in(connect)?,
                Step::LoggingIn(mut login, session) => match login.poll(&self.waker) {
                    Poll::Pending => {
                        self.step = Step::LoggingIn(login, session);
                        return Ok(None);
                    }
                    Poll::Ready(Ok(user)) => {
                        let info = ClientInfo { peer: Some(self.peer.address), ..session.client_info() };
                        let client =
                            self.shared.broker.connect(user, &session.vhost, info, self.waker.clone())?;
                        Step::Claiming(Box::new(self.apply(client, session, connect, now)?))
                    }
                    Poll::Ready(Err(error)) if is_anonymous(connect) => return Err(error.into()),
                    Poll::Ready(Err(error)) => {
                        return Err(Refusal { code: Code::BadUserNamePassword, failure: error.into() });
                    }
                },
                Step::Claiming(mut applicant) => {
                    let claim =
                        self.shared.leases.claim(&applicant.session, applicant.client.login(), &self.waker);
                    let Poll::Ready(lease) = claim else {
                        applicant.took_over = true;
                        self.step = Step::Claiming(applicant);
                        return Ok(None);
                    };
                    let admission =
                        Admission { shared: self.shared.clone(), lease: lease?, connect, dialect, now };
                    return Ok(Some(admission.open(*applicant, output)?));
                }
            };
        }
    }

    fn log_in(&self, connect: &Connect<'_>) -> Result<Step, Refusal> {
        if connect.properties.has(property::AUTHENTICATION_METHOD) {
            return Err(Refusal::new(
                Code::BadAuthenticationMethod,
                "enhanced authentication is not offered",
            ));
        }
        let client_id = match (connect.client_id, connect.version, connect.clean_start) {
            // [MQTT-3.1.3-8] of 3.1.1
            ("", Version::V31, _) | ("", Version::V311, false) => {
                return Err(Refusal::new(Code::ClientIdentifierNotValid, "the client id is empty"));
            }
            ("", ..) => random_name("auto-").into(),
            (client_id, ..) => client_id.into(),
        };
        let broker = &self.shared.broker;
        let names_vhost =
            |(vhost, _): &(&str, &str)| broker.has_vhost(vhost) && broker.user(connect.user).is_none();
        let (vhost, user) =
            connect.user.rsplit_once(':').filter(names_vhost).unwrap_or((DEFAULT_VHOST, connect.user));
        let credentials = match is_anonymous(connect) {
            true => Credentials::Anonymous,
            false => Credentials::Password { user: user.to_owned(), password: connect.password.to_vec() },
        };
        let login =
            broker.login(LoginRequest { protocol: Protocol::Mqtt, peer: self.peer.clone(), credentials });
        Ok(Step::LoggingIn(login, SessionId { vhost: vhost.into(), client_id }))
    }

    /// Makes the checks that must pass before an older connection is disturbed.
    fn apply(
        &self,
        mut client: Client,
        session: SessionId,
        connect: &Connect<'_>,
        now: Timestamp,
    ) -> Result<Applicant, Failure> {
        client.begin_turn(now);
        client.find_subscription(&session.queue_name())?;
        let will = Will::of(connect, &mut client, now)?;
        let session = SessionId { vhost: client.vhost().clone(), ..session };
        Ok(Applicant { client, session, will, took_over: false })
    }
}

fn read(input: &[u8]) -> Result<Option<(Hello<'_>, usize)>, Fault> {
    Hello::check_start(input)?;
    Frame::read(input, MAX_CONNECT_BYTES)?.map(|frame| Ok((Hello::read(frame)?, frame.len))).transpose()
}

fn is_anonymous(connect: &Connect<'_>) -> bool {
    connect.user.is_empty() && connect.password.is_empty()
}
