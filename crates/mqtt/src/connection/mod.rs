//! One network connection, from its first byte to its end.

mod deliver;
mod gate;
mod greeting;
mod in_flight;
mod online;
mod open;
mod publish;
mod subscribe;
mod subscriptions;

use std::sync::Arc;
use std::task::Waker;

use crossmq_core::Timestamp;
use crossmq_core::session::{Peer, Session, Status, Turn};

use self::greeting::{Greeted, Greeting};
use self::online::Online;
use crate::adapter::Shared;

pub struct Connection(Stage);

#[expect(clippy::large_enum_variant, reason = "a connection spends its life in the large one")]
enum Stage {
    Greeting(Box<Greeting>),
    Online(Online),
}

impl Connection {
    pub(crate) fn new(shared: Arc<Shared>, peer: Peer, waker: Waker, now: Timestamp) -> Self {
        Self(Stage::Greeting(Box::new(Greeting::new(shared, peer, waker, now))))
    }
}

impl Session for Connection {
    fn advance(&mut self, turn: Turn<'_>) -> Status {
        let Turn { input, heard, output, now } = turn;
        match &mut self.0 {
            Stage::Online(online) => online.advance(Turn { input, heard, output, now }),
            Stage::Greeting(greeting) => match greeting.advance(input, output, now) {
                Greeted::Not(status) => status,
                Greeted::Online { online, consumed } => {
                    self.0 = Stage::Online(*online);
                    let status = self.advance(Turn { input: &input[consumed..], heard: true, output, now });
                    Status { consumed: consumed + status.consumed, ..status }
                }
            },
        }
    }

    fn shut_down(&mut self, output: &mut Vec<u8>, _: Timestamp) {
        if let Stage::Online(online) = &mut self.0 {
            online.shut_down(output);
        }
    }

    fn end(self, now: Timestamp) {
        if let Stage::Online(online) = self.0 {
            online.end(now);
        }
    }
}
