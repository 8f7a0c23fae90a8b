//! One socket's life: the handshake, then the connection.

use std::sync::Arc;
use std::task::{Poll, Waker};

use crossmq_core::Timestamp;
use crossmq_core::session::{self, Flow, Peer, Status, Turn};

use crate::Shared;
use crate::codec::{Version, Writer};
use crate::connection::Connection;
use crate::error::Error;
use crate::handshake::Handshake;

pub struct Session(State);

enum State {
    Handshake(Box<Handshake>),
    Connected(Box<Connection>),
    Refused,
}

impl Session {
    pub(crate) fn new(shared: Arc<Shared>, peer: Peer, waker: Waker, now: Timestamp) -> Self {
        Self(State::Handshake(Box::new(Handshake::new(shared, peer, waker, now))))
    }
}

impl session::Session for Session {
    fn advance(&mut self, turn: Turn<'_>) -> Status {
        let Turn { input: received, heard, output, now } = turn;
        let mut input = received;
        let (flow, deadline) = loop {
            match &mut self.0 {
                State::Connected(connection) => break connection.advance(&mut input, heard, output, now),
                State::Refused => break (Flow::Close, Timestamp::NEVER),
                State::Handshake(handshake) => match handshake.advance(&mut input, output, now) {
                    Poll::Pending => break handshake.wants(),
                    Poll::Ready(Some(connection)) => self.0 = State::Connected(connection),
                    Poll::Ready(None) => self.0 = State::Refused,
                },
            }
        };
        Status { consumed: received.len() - input.len(), flow, deadline }
    }

    fn shut_down(&mut self, output: &mut Vec<u8>, now: Timestamp) {
        match &mut self.0 {
            State::Connected(connection) => connection.shut_down(output, now),
            State::Handshake(_) => Error::ShuttingDown.write(None, &mut Writer::new(output, Version::V1_0)),
            State::Refused => {}
        }
    }

    fn end(self, now: Timestamp) {
        if let State::Connected(connection) = self.0 {
            connection.end(now);
        }
    }
}
