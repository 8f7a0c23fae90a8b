//! Why the core refused something. Each adapter maps these to its own wire codes.

use std::fmt;
use std::sync::Arc;

use crate::storage::StorageError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Says nothing of whether the user exists; the log has the reason.
    #[error("login was refused: wrong user name or password")]
    LoginRefused,
    #[error("vhost '{0}' not found")]
    NoVhost(String),
    #[error("no {0}")]
    NotFound(Resource),
    #[error("{0}")]
    AccessRefused(String),
    /// It is exclusive to another connection, or the exclusive property differs.
    #[error("cannot obtain exclusive access to locked {0}")]
    Locked(Resource),
    /// A bad argument, a declaration that differs from what exists, or a condition that does not hold.
    #[error("{0}")]
    Precondition(String),
    #[error("unknown exchange type '{0}'")]
    UnknownExchangeType(String),
    #[error("unknown delivery tag {0}")]
    UnknownTag(u64),
    #[error("{what} {size} is larger than the limit of {limit}")]
    TooLarge { what: &'static str, size: usize, limit: usize },
    #[error("the limit of {limit} {what} is reached")]
    TooMany { what: &'static str, limit: usize },
    /// The cause may name the server's files, so it is for the log alone.
    #[error("storage failed; the broker's log has the cause")]
    Storage(#[from] StorageError),
    /// The broker ends the connection, for the reason given.
    #[error("{0}")]
    Disconnected(String),
}

impl Error {
    #[inline]
    pub(crate) fn check_size(what: &'static str, size: usize, limit: usize) -> Result<(), Self> {
        if size > limit { Err(Self::TooLarge { what, size, limit }) } else { Ok(()) }
    }

    /// Whether there is room for one more beside `count`.
    pub(crate) fn check_room(what: &'static str, count: usize, limit: usize) -> Result<(), Self> {
        if count >= limit { Err(Self::TooMany { what, limit }) } else { Ok(()) }
    }
}

/// An exchange or a queue, as an error names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub kind: &'static str,
    pub name: String,
    pub vhost: Arc<str>,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} '{}' in vhost '{}'", self.kind, self.name, self.vhost)
    }
}
