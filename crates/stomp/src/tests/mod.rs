//! Scenarios of whole sessions: byte strings in and out, a fake clock, and a storage without a disk.

mod acknowledge;
mod connect;
mod destinations;
mod durable;
mod receipts;
mod transactions;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;

use crossmq_core::session::Flow;
use crossmq_core::storage::MemoryStorage;
use crossmq_core::{Broker, Client, DEFAULT_VHOST, Limits, Loopback, Timestamp};

use crate::codec::Version;
use crate::testing::{Parsed, parse_frames};
use crate::{Session, Settings, Stomp};

const START: Timestamp = Timestamp(1_000_000);

struct Rig {
    broker: Broker,
    storage: Arc<MemoryStorage>,
    stomp: Stomp,
    clock: Rc<Cell<Timestamp>>,
}

impl Rig {
    fn new() -> Self {
        Self::with_limits(Limits::default())
    }

    fn with_limits(limits: Limits) -> Self {
        Self::with_core(crossmq_core::Settings { limits, ..Default::default() })
    }

    fn with_core(settings: crossmq_core::Settings) -> Self {
        let (broker, storage) = Broker::in_memory(settings);
        Self::around(broker, storage)
    }

    fn around(broker: Broker, storage: Arc<MemoryStorage>) -> Self {
        Self {
            stomp: Stomp::new(broker.clone(), Settings::default()),
            broker,
            storage,
            clock: Rc::new(START.into()),
        }
    }

    fn restarted(&self) -> Self {
        let (storage, recovered) = self.storage.reopen();
        let storage = Arc::new(storage);
        Self::around(Broker::new(Default::default(), storage.clone(), recovered, START).unwrap(), storage)
    }

    fn pass(&self, ms: u64) {
        self.clock.set(Timestamp(self.clock.get().0 + ms));
        self.broker.tick(self.clock.get(), Waker::noop());
    }

    fn core(&self) -> Client {
        let mut client = self.broker.connect_internally(DEFAULT_VHOST).unwrap();
        client.begin_turn(self.clock.get());
        client
    }

    /// The messages that wait in a queue, or `None` if there is no such queue.
    fn waiting(&self, queue: &str) -> Option<u64> {
        Some(self.core().queue(queue).ok()?.counts().ready)
    }

    fn socket(&self, version: Version) -> Peer {
        let peer = crossmq_core::session::Peer::new("127.0.0.1:1".parse().unwrap());
        Peer { link: Loopback::new(&self.stomp, peer, self.clock.clone()), version }
    }

    fn connect_as(&self, version: Version, headers: &str) -> Peer {
        let mut peer = self.socket(version);
        let answer = peer.say(&format!("CONNECT accept-version:{} {headers}", version.name()));
        assert_eq!(summary(&answer), "CONNECTED");
        peer
    }

    fn connect(&self) -> Peer {
        self.connect_as(Version::V1_2, "")
    }

    /// The ERROR with which a new connection's frames are answered.
    #[track_caller]
    fn refusal(&self, script: &str) -> String {
        self.connect().refusal(script)
    }
}

struct Peer {
    link: Loopback<Session>,
    version: Version,
}

impl Peer {
    fn turn(&mut self, bytes: &[u8]) -> Vec<u8> {
        assert!(!self.link.is_closed(), "the connection is closed");
        self.link.turn(bytes);
        self.link.read()
    }

    fn flow(&self) -> Flow {
        self.link.status.flow
    }

    fn write(&mut self, bytes: &[u8]) -> Vec<Parsed> {
        parse_frames(&self.turn(bytes), self.version)
    }

    /// Sends frames that are written as `COMMAND name:value name:value | body; COMMAND ...`.
    fn say(&mut self, script: &str) -> Vec<Parsed> {
        let frame = |frame: &str| {
            let (head, body) = frame.split_once(" | ").unwrap_or((frame, ""));
            format!("{}\n\n{body}\0", head.split_whitespace().collect::<Vec<_>>().join("\n"))
        };
        self.write(script.split(';').map(frame).collect::<String>().as_bytes())
    }

    fn poll(&mut self) -> Vec<Parsed> {
        self.write(b"")
    }

    #[track_caller]
    fn expect(&mut self, script: &str, answer: &str) -> Vec<Parsed> {
        let frames = if script.is_empty() { self.poll() } else { self.say(script) };
        assert_eq!(summary(&frames), answer, "{:?}", frames.iter().map(Parsed::lines).collect::<Vec<_>>());
        frames
    }

    #[track_caller]
    fn refusal(&mut self, script: &str) -> String {
        let last = if script.is_empty() { self.poll() } else { self.say(script) }.pop().expect("no answer");
        assert_eq!((&*last.command, self.flow()), ("ERROR", Flow::Close));
        last.get("message").unwrap().into()
    }

    fn hang_up(self) {
        drop(self);
    }
}

/// A word for each frame: a MESSAGE's body, or else the command with any `receipt-id`.
fn summary(frames: &[Parsed]) -> String {
    let word = |frame: &Parsed| match frame.get("receipt-id") {
        _ if frame.command == "MESSAGE" => String::from_utf8_lossy(&frame.body).into_owned(),
        Some(id) => format!("{}:{id}", frame.command),
        None => frame.command.clone(),
    };
    frames.iter().map(word).collect::<Vec<_>>().join(" ")
}

fn id(message: &Parsed) -> &str {
    message.get("message-id").unwrap()
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}
