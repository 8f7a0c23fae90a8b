//! The contract between a protocol adapter, which does no I/O, and the driver that owns its socket.

use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Waker;

use crate::Timestamp;

/// A session adds no further delivery to an output of this many bytes.
pub const OUTPUT_BATCH_BYTES: usize = 256 * 1024;

/// Makes the sessions of one protocol.
pub trait Adapter: Send + Sync + 'static {
    type Session: Session;

    /// `waker` asks the driver for a turn. It stays valid for the life of the connection.
    fn accept(&self, peer: Peer, waker: Waker, now: Timestamp) -> Self::Session;
}

/// One connection's protocol state.
pub trait Session: Send + 'static {
    /// Handles every whole frame of the input, then writes whatever is due: acknowledgements,
    /// deliveries, heartbeats.
    ///
    /// The driver gives a turn when bytes arrive, when the waker is woken, at the deadline, and when a
    /// full output has drained. It does so even while the peer is not reading. Spare turns are harmless.
    fn advance(&mut self, turn: Turn<'_>) -> Status;

    /// The daemon is stopping: tell the peer. Only [`Session::end`] follows.
    fn shut_down(&mut self, output: &mut Vec<u8>, now: Timestamp);

    /// The last call, made as soon as the session has asked to close or the peer has gone. When the peer
    /// goes first, the session still gets turns until it has used every whole frame that arrived.
    fn end(self, now: Timestamp);
}

/// What a session works with during one turn.
pub struct Turn<'a> {
    /// Everything received and not yet consumed.
    pub input: &'a [u8],
    /// Whether any byte arrived since the last turn, even of a frame that is not whole yet.
    pub heard: bool,
    /// Bytes not yet sent. A session only appends.
    pub output: &'a mut Vec<u8>,
    pub now: Timestamp,
}

/// What a session wants after a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// How many bytes at the front of the input it has dealt with.
    pub consumed: usize,
    pub flow: Flow,
    /// When it needs a turn at the latest; [`Timestamp::NEVER`] for no timer.
    pub deadline: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Ready for more input.
    Read,
    /// Waiting for a login, a sync or room in the broker: read nothing until a later turn says so. The
    /// waker will be woken. A session that holds does not time its peer out.
    Hold,
    /// Send the output and close.
    Close,
}

/// What the transport knows about the other end.
#[derive(Clone, Debug)]
pub struct Peer {
    pub address: SocketAddr,
    /// The user that its verified client certificate names.
    pub certificate_name: Option<Arc<str>>,
    /// It is a web page from another origin, or came by a rebound host name. That bars guest and anonymous use.
    pub foreign_origin: bool,
}

impl Peer {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, certificate_name: None, foreign_origin: false }
    }
}
