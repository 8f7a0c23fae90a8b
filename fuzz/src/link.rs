//! One connection of any protocol, between its client and its session.

use std::cell::Cell;
use std::rc::Rc;
use std::task::Waker;

use crossmq_core::session::{Adapter, Flow, OUTPUT_BATCH_BYTES, Peer, Session, Status, Turn};
use crossmq_core::{Loopback, Timestamp};

use crate::client::Client;

pub(crate) struct Link {
    pub(crate) client: Box<dyn Client>,
    /// `None` once the client has gone.
    wire: Option<Loopback<Box<dyn AnySession>>>,
    /// What the client has sent while the session was holding its input.
    in_socket: Vec<u8>,
    /// A client that does not read is played by a full batch of padding at the front of the output.
    padding: usize,
}

impl Link {
    pub(crate) fn new(adapter: &AnyAdapter, client: Box<dyn Client>, clock: Rc<Cell<Timestamp>>) -> Self {
        let wire = Loopback::new(adapter, Peer::new(([127, 0, 0, 1], 1).into()), clock);
        Self { client, wire: Some(wire), in_socket: Vec::new(), padding: 0 }
    }

    pub(crate) fn flow(&self) -> Flow {
        self.wire.as_ref().filter(|wire| !wire.is_closed()).map_or(Flow::Close, |wire| wire.status.flow)
    }

    /// The bytes arrive in reads of `piece_bytes`, or in larger ones if that would take very many.
    pub(crate) fn send(&mut self, bytes: &[u8], piece_bytes: usize) {
        for piece in bytes.chunks(piece_bytes.max(1 + bytes.len() / 64)) {
            self.in_socket.extend_from_slice(piece);
            self.turn_if_due();
        }
    }

    pub(crate) fn set_reading(&mut self, is_reading: bool) {
        let Some(wire) = &mut self.wire else { return };
        wire.read();
        self.padding = if is_reading { 0 } else { OUTPUT_BATCH_BYTES };
        wire.output = vec![0; self.padding];
    }

    pub(crate) fn turn_if_due(&mut self) -> bool {
        let arrives = self.flow() == Flow::Read && !self.in_socket.is_empty();
        let Some(wire) = &mut self.wire else { return false };
        if arrives {
            wire.turn(&std::mem::take(&mut self.in_socket));
        }
        let was_due = arrives || wire.turn_if_due();
        self.listen();
        was_due
    }

    /// Gives a turn that nothing has asked for. If that gets work done, a wake-up was lost.
    pub(crate) fn assert_idle(&mut self) {
        let Some(wire) = self.wire.as_mut().filter(|wire| !wire.is_closed()) else { return };
        let flow = wire.status.flow;
        wire.turn(b"");
        assert_eq!((wire.status.consumed, wire.status.flow), (0, flow), "a session waited for a spare turn");
        let written = self.listen();
        assert!(written.is_empty(), "`{}` waited for a spare turn", written.escape_ascii());
    }

    pub(crate) fn shut_down(&mut self) {
        self.wire.iter_mut().for_each(Loopback::shut_down);
        self.listen();
    }

    pub(crate) fn hang_up(&mut self) {
        self.wire = None;
    }

    /// Has the client check what is new in the output, and gives that.
    fn listen(&mut self) -> Vec<u8> {
        let Some(wire) = &mut self.wire else { return Vec::new() };
        let written = if self.padding == 0 { wire.read() } else { wire.output.split_off(self.padding) };
        self.client.hear(&written);
        written
    }
}

type Accept = dyn Fn(Peer, Waker, Timestamp) -> Box<dyn AnySession> + Send + Sync;

/// With [`AnySession`], it lets connections of all protocols stand in one list.
pub(crate) struct AnyAdapter(Box<Accept>);

impl AnyAdapter {
    pub(crate) fn new(adapter: impl Adapter) -> Self {
        Self(Box::new(move |peer, waker, now| Box::new(adapter.accept(peer, waker, now))))
    }
}

impl Adapter for AnyAdapter {
    type Session = Box<dyn AnySession>;

    fn accept(&self, peer: Peer, waker: Waker, now: Timestamp) -> Self::Session {
        self.0(peer, waker, now)
    }
}

pub(crate) trait AnySession: Send {
    fn take_turn(&mut self, turn: Turn<'_>) -> Status;
    fn say_goodbye(&mut self, output: &mut Vec<u8>, now: Timestamp);
    fn finish(self: Box<Self>, now: Timestamp);
}

impl<S: Session> AnySession for S {
    fn take_turn(&mut self, turn: Turn<'_>) -> Status {
        self.advance(turn)
    }

    fn say_goodbye(&mut self, output: &mut Vec<u8>, now: Timestamp) {
        self.shut_down(output, now);
    }

    fn finish(self: Box<Self>, now: Timestamp) {
        (*self).end(now);
    }
}

impl Session for Box<dyn AnySession> {
    fn advance(&mut self, turn: Turn<'_>) -> Status {
        (**self).take_turn(turn)
    }

    fn shut_down(&mut self, output: &mut Vec<u8>, now: Timestamp) {
        (**self).say_goodbye(output, now);
    }

    fn end(self, now: Timestamp) {
        <dyn AnySession>::finish(self, now);
    }
}
