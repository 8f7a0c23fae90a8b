//! A line protocol that lets a test make its session do anything that a real one may.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crossmq_core::Timestamp;
use crossmq_core::session::{Adapter, Flow, OUTPUT_BATCH_BYTES, Peer, Session, Status, Turn};
use parking_lot::Mutex;

pub(super) const DELIVERY: [u8; 1024] = [b'd'; 1024];

/// What the sessions have seen, and what the test wants of them.
#[derive(Default)]
pub(super) struct State {
    pub(super) lines: usize,
    pub(super) ended: usize,
    pub(super) turns: usize,
    pub(super) largest_input: usize,
    pub(super) largest_output: usize,
    pub(super) hold: bool,
    /// How many deliveries are waiting.
    pub(super) waiting: usize,
    pub(super) wakers: Vec<Waker>,
}

#[derive(Default)]
pub(super) struct Fake(pub(super) Arc<Mutex<State>>);

impl Adapter for Fake {
    type Session = FakeSession;

    fn accept(&self, _: Peer, waker: Waker, _: Timestamp) -> FakeSession {
        self.0.lock().wakers.push(waker);
        FakeSession { state: Arc::clone(&self.0), alarm: Timestamp::NEVER, searched: 0 }
    }
}

pub(super) struct FakeSession {
    state: Arc<Mutex<State>>,
    alarm: Timestamp,
    /// How much of an unfinished line is known to hold no line end.
    searched: usize,
}

impl Session for FakeSession {
    fn advance(&mut self, Turn { input, output, now, .. }: Turn<'_>) -> Status {
        let mut state = self.state.lock();
        state.turns += 1;
        state.largest_input = state.largest_input.max(input.len());
        let mut consumed = 0;
        while !state.hold {
            let rest = &input[consumed..];
            let Some(end) = rest[self.searched..].iter().position(|&byte| byte == b'\n') else {
                self.searched = rest.len();
                break;
            };
            let line = &rest[..=self.searched + end];
            self.searched = 0;
            consumed += line.len();
            state.lines += 1;
            match line {
                b"quiet\n" => {}
                b"hold\n" => state.hold = true,
                b"soon\n" => self.alarm = now + Duration::from_millis(20),
                b"later\n" => self.alarm = now + Duration::from_millis(60),
                b"in years\n" => self.alarm = now + Duration::from_secs(u32::MAX.into()),
                b"panic\n" => {
                    output.extend(b"half a fra");
                    panic!("as the test asked");
                }
                b"close\n" => return Status { consumed, flow: Flow::Close, deadline: self.alarm },
                _ => output.extend(line),
            }
        }
        if now >= self.alarm {
            self.alarm = Timestamp::NEVER;
            output.extend(b"ring\n");
        }
        while state.waiting > 0 && output.len() < OUTPUT_BATCH_BYTES {
            state.waiting -= 1;
            output.extend(DELIVERY);
        }
        state.largest_output = state.largest_output.max(output.len());
        Status { consumed, flow: if state.hold { Flow::Hold } else { Flow::Read }, deadline: self.alarm }
    }

    fn shut_down(&mut self, output: &mut Vec<u8>, _: Timestamp) {
        output.extend(b"goodbye\n");
    }

    fn end(self, _: Timestamp) {
        self.state.lock().ended += 1;
    }
}
