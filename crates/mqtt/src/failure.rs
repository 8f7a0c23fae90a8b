//! Why a packet is refused or a connection ends, and the one mapping of the core's errors to reason codes.

use std::borrow::Cow;

use crossmq_core::Error;
use mqttbytes::v5::ConnectReturnCode;

use crate::codec::{Fault, Reason};

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) reason: Reason,
    pub(crate) detail: Cow<'static, str>,
    /// Whether the detail is for the client too, and not only for the log.
    shared: bool,
}

impl Failure {
    pub(crate) fn new(reason: Reason, detail: impl Into<Cow<'static, str>>) -> Self {
        Self { reason, detail: detail.into(), shared: true }
    }

    pub(crate) fn reason_string(&self) -> Option<&str> {
        self.shared.then_some(&self.detail)
    }

    /// Whether a PUBACK or PUBREC can say it.
    pub(crate) fn fits_an_ack(&self) -> bool {
        use Reason::*;
        matches!(self.reason, NotAuthorized | TopicNameInvalid | QuotaExceeded | ImplementationSpecificError)
    }

    pub(crate) fn suback_code(&self) -> u8 {
        match self.reason {
            Reason::TopicNameInvalid | Reason::PacketTooLarge => Reason::TopicFilterInvalid as u8,
            reason => reason as u8,
        }
    }

    pub(crate) fn connack_code(&self) -> ConnectReturnCode {
        match self.reason {
            Reason::NotAuthorized => ConnectReturnCode::NotAuthorized,
            Reason::TopicNameInvalid => ConnectReturnCode::TopicNameInvalid,
            Reason::PacketTooLarge => ConnectReturnCode::PacketTooLarge,
            Reason::QuotaExceeded => ConnectReturnCode::QuotaExceeded,
            _ => ConnectReturnCode::ServerUnavailable,
        }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self { reason: fault.reason, detail: fault.cause.into(), shared: false }
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        let reason = match error {
            Error::LoginRefused | Error::NoVhost(_) | Error::AccessRefused(_) | Error::Locked(_) => {
                Reason::NotAuthorized
            }
            Error::NotFound(_) => Reason::TopicNameInvalid,
            Error::TooLarge { .. } => Reason::PacketTooLarge,
            Error::TooMany { .. } => Reason::QuotaExceeded,
            Error::Disconnected(_) => Reason::AdministrativeAction,
            Error::Storage(_) => Reason::UnspecifiedError,
            _ => Reason::ImplementationSpecificError,
        };
        Self { reason, detail: error.to_string().into(), shared: true }
    }
}
