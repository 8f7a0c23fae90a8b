//! AMQP's exceptions, in RabbitMQ's codes and words.

use std::fmt;

use amq_protocol::protocol::AMQPErrorKind;
pub(crate) use amq_protocol::protocol::{AMQPHardError as Hard, AMQPSoftError as Soft};
use amq_protocol::types::ShortString;
use crossmq_core::Error;

use crate::wire::method::{MethodId, method, write_control};

pub(crate) type Result<T = (), E = Exception> = std::result::Result<T, E>;

const LOCKED_HINT: &str = "It could be originally declared on another connection or the exclusive property \
                           value does not match that of the original declaration.";

/// Why a channel (a soft error) or the whole connection (a hard one) is closed.
///
/// Boxed, so that results stay small on the path of a message.
#[derive(Debug, PartialEq)]
pub(crate) struct Exception(Box<(AMQPErrorKind, String)>);

impl Exception {
    #[cold]
    pub(crate) fn soft(code: Soft, detail: impl fmt::Display) -> Self {
        Self(Box::new((AMQPErrorKind::Soft(code), detail.to_string())))
    }

    #[cold]
    pub(crate) fn hard(code: Hard, detail: impl fmt::Display) -> Self {
        Self(Box::new((AMQPErrorKind::Hard(code), detail.to_string())))
    }

    #[cold]
    pub(crate) fn precondition(detail: impl fmt::Display) -> Self {
        Self::soft(Soft::PRECONDITIONFAILED, detail)
    }

    pub(crate) fn during(self, cause: MethodId) -> Failure {
        Failure { exception: self, cause }
    }

    pub(crate) fn is_soft(&self) -> bool {
        matches!(self.0.0, AMQPErrorKind::Soft(_))
    }

    pub(crate) fn code(&self) -> u16 {
        self.0.0.get_id()
    }

    /// Writes `channel.close`, or on channel 0 `connection.close`. `cause` is the method that failed, if any.
    pub(crate) fn write(&self, out: &mut Vec<u8>, channel: u16, cause: MethodId) {
        let (reply_code, MethodId(class_id, method_id)) = (self.code(), cause);
        let reply_text = ShortString::truncated(self.to_string().replace('\0', "\\0"));
        let close = match channel {
            0 => method!(Connection, connection::Close { reply_code, reply_text, class_id, method_id }),
            _ => method!(Channel, channel::Close { reply_code, reply_text, class_id, method_id }),
        };
        write_control(out, channel, &close);
    }
}

impl From<Error> for Exception {
    #[cold]
    fn from(error: Error) -> Self {
        match error {
            Error::LoginRefused | Error::AccessRefused(_) => Self::soft(Soft::ACCESSREFUSED, error),
            Error::NotFound(_) => Self::soft(Soft::NOTFOUND, error),
            Error::Locked(_) => Self::soft(Soft::RESOURCELOCKED, format_args!("{error}. {LOCKED_HINT}")),
            Error::Precondition(_)
            | Error::UnknownExchangeType(_)
            | Error::UnknownTag(_)
            | Error::TooLarge { .. }
            | Error::TooMany { .. } => Self::precondition(error),
            Error::NoVhost(vhost) => Self::hard(Hard::NOTALLOWED, format_args!("vhost {vhost} not found")),
            Error::Storage(_) => Self::hard(Hard::INTERNALERROR, error),
            Error::Disconnected(_) => Self::hard(Hard::CONNECTIONFORCED, error),
        }
    }
}

/// The reply text: `NOT_FOUND - no queue 'q' in vhost '/'`.
impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, detail) = &*self.0;
        let name = match kind {
            AMQPErrorKind::Soft(code) => code.to_string(),
            AMQPErrorKind::Hard(code) => code.to_string(),
        };
        write!(f, "{} - {detail}", name.replace('-', "_"))
    }
}

/// An exception that ends the connection, and the method that caused it, if one did.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) exception: Exception,
    pub(crate) cause: MethodId,
}

impl From<Exception> for Failure {
    fn from(exception: Exception) -> Self {
        exception.during(MethodId::default())
    }
}
