//! AMQP's exceptions, in RabbitMQ's codes and words.

use std::fmt;

use amq_protocol::protocol::AMQPErrorKind;
pub(crate) use amq_protocol::protocol::{AMQPHardError as Hard, AMQPSoftError as Soft};

pub(crate) type Result<T = (), E = Exception> = std::result::Result<T, E>;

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

    pub(crate) fn is_soft(&self) -> bool {
        matches!(self.0.0, AMQPErrorKind::Soft(_))
    }

    pub(crate) fn code(&self) -> u16 {
        self.0.0.get_id()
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
