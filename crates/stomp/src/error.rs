//! Why a connection ends with an ERROR frame, in words for the person who reads it.

use std::borrow::Cow;
use std::fmt;

use crate::codec::{Version, Writer};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("unknown command {0}")]
    UnknownCommand(Quoted),
    #[error("malformed frame: {0}")]
    Malformed(&'static str),
    #[error("header line {0} is not a name, a colon and a value")]
    BadHeaderLine(Quoted),
    #[error("header line {0} has an undefined escape; write a backslash twice")]
    BadEscape(Quoted),
    #[error("the body is over the limit of {0} bytes")]
    BodyTooLarge(usize),
    #[error("the headers are over the limit of {0} bytes")]
    HeadTooLarge(usize),
    #[error("the frame has more than {0} headers, the limit that stomp.max_headers sets")]
    TooManyHeaders(usize),
    #[error("header '{0}' is missing")]
    MissingHeader(&'static str),
    #[error("header '{name}' is {value}, but must be {expected}")]
    BadHeader { name: &'static str, value: Quoted, expected: Cow<'static, str> },
    #[error("header {name} is not supported; {advice}")]
    Unsupported { name: Quoted, advice: &'static str },
    #[error(
        "destination {0} is not valid; use /queue/NAME, /topic/KEY, /exchange/NAME/KEY or /amq/queue/NAME"
    )]
    BadDestination(Quoted),
    #[error("no version in common; supported versions are {}", Version::SUPPORTED)]
    NoCommonVersion,
    #[error("no heart-beat or frame for {0} ms")]
    Silent(u128),
    #[error("log in with CONNECT first")]
    NotConnected,
    #[error("this connection has logged in already")]
    AlreadyConnected,
    #[error("no login within {0} ms")]
    LoginTimeout(u128),
    #[error("a temporary queue is no destination to send to; use the request's reply-to")]
    SendToTempQueue,
    #[error("{0} {1} exists already")]
    Duplicate(&'static str, Quoted),
    #[error("there is no {0} {1}")]
    Unknown(&'static str, Quoted),
    #[error("the queue of subscription {0} was deleted")]
    Cancelled(Quoted),
    #[error("a message was not acknowledged within {0} ms")]
    AckTimeout(u128),
    #[error("a full queue refused the message")]
    Refused,
    #[error("the broker is shutting down")]
    ShuttingDown,
    /// Boxed to keep the results of the hot path small.
    #[error(transparent)]
    Core(Box<crossmq_core::Error>),
}

impl From<crossmq_core::Error> for Error {
    #[cold]
    fn from(error: crossmq_core::Error) -> Self {
        Self::Core(Box::new(error))
    }
}

impl Error {
    /// Writes the ERROR frame. `receipt` is in wire form.
    pub(crate) fn write(&self, receipt: Option<&[u8]>, writer: &mut Writer<'_>) {
        let text = self.to_string();
        writer.raw("ERROR\nmessage:").address(text.as_bytes()).raw("\n");
        if let Some(receipt) = receipt {
            writer.raw("receipt-id:").raw(receipt).raw("\n");
        }
        if let Self::NoCommonVersion = self {
            writer.header("version", Version::SUPPORTED.as_bytes());
        }
        writer.raw("content-type:text/plain\n").body(text.as_bytes());
    }

    #[cold]
    pub(crate) fn bad_header(
        name: &'static str,
        value: &[u8],
        expected: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self::BadHeader { name, value: value.into(), expected: expected.into() }
    }
}

/// The start of something that a client wrote, safe to put in a header or a log.
#[derive(Debug)]
pub(crate) struct Quoted(Box<str>);

impl From<&[u8]> for Quoted {
    #[cold]
    fn from(bytes: &[u8]) -> Self {
        const MAX_BYTES: usize = 100;
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_BYTES)]);
        let more = if bytes.len() > MAX_BYTES { "..." } else { "" };
        Self(format!("'{}{more}'", text.escape_debug()).into())
    }
}

impl fmt::Display for Quoted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
