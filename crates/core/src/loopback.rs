//! A driver without a socket, on a made-up clock, for the adapters' tests.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Wake;

use crate::Timestamp;
use crate::session::{Adapter, Flow, OUTPUT_BATCH_BYTES, Peer, Session, Status, Turn};

/// One connection. Dropping it is the peer's going away.
pub struct Loopback<S: Session> {
    /// `None` once it has ended.
    session: Option<S>,
    woken: Arc<Woken>,
    input: Vec<u8>,
    /// What the peer has not read yet.
    pub output: Vec<u8>,
    /// Of the last turn.
    pub status: Status,
    pub clock: Rc<Cell<Timestamp>>,
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl<S: Session> Loopback<S> {
    pub fn new(adapter: &impl Adapter<Session = S>, peer: Peer, clock: Rc<Cell<Timestamp>>) -> Self {
        let woken = Arc::new(Woken(true.into()));
        let session = Some(adapter.accept(peer, woken.clone().into(), clock.get()));
        let status = Status { consumed: 0, flow: Flow::Read, deadline: Timestamp::NEVER };
        Self { session, woken, input: Vec::new(), output: Vec::new(), status, clock }
    }

    /// Gives the session one turn, in which `bytes` arrive.
    pub fn turn(&mut self, bytes: &[u8]) {
        let Some(session) = &mut self.session else { return };
        self.input.extend_from_slice(bytes);
        let (heard, now) = (!bytes.is_empty(), self.clock.get());
        self.status = session.advance(Turn { input: &self.input, heard, output: &mut self.output, now });
        self.input.drain(..self.status.consumed);
        if self.status.flow == Flow::Close {
            self.end();
        }
    }

    /// Gives a turn only if a real driver would now, and tells whether it did.
    pub fn turn_if_due(&mut self) -> bool {
        let is_woken = self.woken.0.swap(false, Ordering::Relaxed);
        let is_due = !self.is_closed() && (is_woken || self.status.deadline <= self.clock.get());
        if is_due {
            self.turn(b"");
        }
        is_due
    }

    /// Takes the output, as a peer that reads does.
    pub fn read(&mut self) -> Vec<u8> {
        self.woken.0.fetch_or(self.output.len() >= OUTPUT_BATCH_BYTES, Ordering::Relaxed);
        std::mem::take(&mut self.output)
    }

    pub fn shut_down(&mut self) {
        if let Some(session) = &mut self.session {
            session.shut_down(&mut self.output, self.clock.get());
        }
        self.end();
    }

    pub fn is_closed(&self) -> bool {
        self.session.is_none()
    }

    fn end(&mut self) {
        if let Some(session) = self.session.take() {
            session.end(self.clock.get());
        }
    }
}

impl<S: Session> Drop for Loopback<S> {
    fn drop(&mut self) {
        self.end();
    }
}
