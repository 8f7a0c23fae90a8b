//! A broker without sockets, and devices that get a turn only when a real driver would give one.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;

use crossmq_core::session::Peer;
use crossmq_core::storage::{MemoryStorage, Recovered};
use crossmq_core::{
    AckMode, BindTarget, Broker, Client, ClientInfo, Draft, Loopback, Message, Protocol, QueueHandle,
    QueueOptions, Retained, Table, TableBuf, Timestamp,
};

use super::{packet, sized, text};
use crate::codec::Frame;
use crate::{Connection, Mqtt, Settings};

pub(super) const NOTHING: [&str; 0] = [];
/// The CONNECT property of a session that lasts for a minute.
pub(super) const LASTING: &str = "11 0000003C";

pub(super) struct World {
    pub(super) broker: Broker,
    pub(super) storage: Arc<MemoryStorage>,
    pub(super) mqtt: Mqtt,
    now: Rc<Cell<Timestamp>>,
}

impl World {
    pub(super) fn new() -> Self {
        Self::with(Settings::default(), crossmq_core::Settings::default())
    }

    pub(super) fn with(settings: Settings, core: crossmq_core::Settings) -> Self {
        Self::start(settings, core, Default::default(), Timestamp(1_000_000))
    }

    fn start(
        settings: Settings,
        core: crossmq_core::Settings,
        disk: (MemoryStorage, Recovered),
        now: Timestamp,
    ) -> Self {
        let storage = Arc::new(disk.0);
        let broker = Broker::new(core, storage.clone(), disk.1, now).unwrap();
        Self { mqtt: Mqtt::new(broker.clone(), settings, now), broker, storage, now: Rc::new(Cell::new(now)) }
    }

    /// The broker that starts after a crash at this moment.
    pub(super) fn crash(&self) -> Self {
        self.restart_from(self.storage.reopen())
    }

    pub(super) fn restart_from(&self, disk: (MemoryStorage, Recovered)) -> Self {
        Self::start(Settings::default(), Default::default(), disk, self.now.get())
    }

    pub(super) fn now(&self) -> Timestamp {
        self.now.get()
    }

    pub(super) fn pass(&self, milliseconds: u64) {
        self.now.set(Timestamp(self.now.get().0 + milliseconds));
        self.broker.tick(self.now.get(), Waker::noop());
        self.mqtt.tick(self.now.get());
    }

    pub(super) fn socket(&self) -> Device {
        let link = Loopback::new(&self.mqtt, Peer::new(([127, 0, 0, 1], 50_000).into()), self.now.clone());
        Device { link, received: Vec::new(), storage: self.storage.clone(), connack: Vec::new() }
    }

    /// Sends a CONNECT that must be accepted.
    #[track_caller]
    pub(super) fn connect(&self, connect: &str) -> Device {
        let mut device = self.socket();
        device.send(connect);
        device.accepted();
        device
    }

    pub(super) fn v4(&self, id: &str) -> Device {
        self.connect(&connect_v4(id, 0x02, ""))
    }

    pub(super) fn v5(&self, id: &str) -> Device {
        self.connect(&connect_v5(id, 0x02, "", ""))
    }

    /// MQTT 5 without Clean Start.
    pub(super) fn lasting(&self, id: &str) -> Device {
        self.connect(&connect_v5(id, 0, LASTING, ""))
    }

    /// Publishes from an MQTT 5 client of its own.
    pub(super) fn publish(&self, first: &str, topic: &str, body: &str) {
        let id = if matches!(first, "30" | "31") { "" } else { "0001" };
        self.v5("passer-by").send(&format!("{first} {} {id} 00 '{body}'", text(topic)));
    }

    /// A client of another protocol.
    pub(super) fn other(&self) -> Other {
        let info = ClientInfo { protocol: Protocol::Amqp, ..ClientInfo::default() };
        let mut client = self
            .broker
            .connect(self.broker.user("guest").unwrap(), "/", info, Waker::noop().clone())
            .unwrap();
        client.begin_turn(self.now.get());
        Other(client)
    }

    pub(super) fn subscription_count(&self) -> usize {
        self.broker.subscriptions("amq.mqtt.").len()
    }
}

/// With a keep-alive of ten seconds.
pub(super) fn connect_v4(id: &str, flags: u8, rest: &str) -> String {
    format!("10 0004 'MQTT' 04 {flags:02X} 000A {} {rest}", text(id))
}

/// Without a keep-alive.
pub(super) fn connect_v5(id: &str, flags: u8, properties: &str, rest: &str) -> String {
    format!("10 0004 'MQTT' 05 {flags:02X} 0000 {} {} {rest}", sized(properties), text(id))
}

/// Dropping it breaks the connection.
pub(super) struct Device {
    pub(super) link: Loopback<Connection>,
    /// Read, and not yet looked at.
    received: Vec<u8>,
    storage: Arc<MemoryStorage>,
    pub(super) connack: Vec<u8>,
}

impl Device {
    pub(super) fn send(&mut self, notation: &str) -> &mut Self {
        self.send_bytes(&packet(notation))
    }

    pub(super) fn send_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.link.turn(bytes);
        self.received.extend(self.link.read());
        self
    }

    /// Takes the turns that are due.
    pub(super) fn run(&mut self) {
        loop {
            self.received.extend(self.link.read());
            self.storage.finish_reads();
            if !self.link.turn_if_due() {
                return;
            }
        }
    }

    pub(super) fn next(&mut self) -> Option<Vec<u8>> {
        self.run();
        let len = Frame::read(&self.received, usize::MAX).unwrap()?.len;
        Some(self.received.drain(..len).collect())
    }

    /// These packets have come, and no others.
    #[track_caller]
    pub(super) fn expect<const N: usize>(&mut self, notations: [&str; N]) -> &mut Self {
        let shown = |packet: Vec<u8>| packet.escape_ascii().to_string();
        let got: Vec<_> = std::iter::from_fn(|| self.next()).map(shown).collect();
        assert_eq!(got, notations.map(packet).map(shown));
        self
    }

    #[track_caller]
    pub(super) fn expect_end<const N: usize>(&mut self, notations: [&str; N]) {
        self.expect(notations);
        assert!(self.is_closed(), "the connection is still open");
    }

    /// Takes a CONNACK that accepts, and tells whether it says that the session is present.
    #[track_caller]
    pub(super) fn accepted(&mut self) -> bool {
        self.connack = self.next().expect("no CONNACK has come");
        assert_eq!((self.connack[0], self.connack[3]), (0x20, 0));
        self.is_resumed()
    }

    pub(super) fn is_resumed(&self) -> bool {
        self.connack[2] == 1
    }

    pub(super) fn is_closed(&mut self) -> bool {
        self.run();
        self.link.is_closed()
    }

    /// In MQTT 5. Takes the SUBACK and leaves what follows it.
    #[track_caller]
    pub(super) fn subscribe(&mut self, filter: &str, options: u8) -> &mut Self {
        self.subscribe_with("", filter, options)
    }

    #[track_caller]
    pub(super) fn subscribe_with(&mut self, properties: &str, filter: &str, options: u8) -> &mut Self {
        self.send(&format!("82 0001 {} {} {options:02X}", sized(properties), text(filter)));
        assert_eq!(self.next(), Some(packet(&format!("90 0001 00 {:02X}", options & 3))));
        self
    }

    pub(super) fn shut_down(&mut self) -> &mut Self {
        self.link.shut_down();
        self
    }
}

pub(super) struct Other(pub(super) Client);

impl Other {
    pub(super) fn declare(&mut self, name: &str, arguments: TableBuf) -> QueueHandle {
        self.0
            .declare_queue(name, QueueOptions { durable: true, arguments, ..QueueOptions::default() })
            .unwrap()
    }

    pub(super) fn bound(&mut self, exchange: &str, key: &str) -> QueueHandle {
        let queue = self.declare("bound", TableBuf::default());
        let target = BindTarget::Queue(&queue);
        self.0
            .bind(exchange, target, key.as_bytes(), Table::EMPTY, Default::default(), Retained::Never)
            .unwrap();
        queue
    }

    pub(super) fn publish(&mut self, exchange: &str, key: &str, body: &str) {
        let (exchange, routing_key, body) = (exchange.as_bytes(), key.as_bytes(), body.as_bytes());
        self.publish_draft(Draft { exchange, routing_key, body, ..Draft::default() });
    }

    pub(super) fn publish_draft(&mut self, draft: Draft<'_>) {
        self.0.publish(&Draft { origin: Protocol::Amqp, persistent: true, ..draft }, None).unwrap();
        self.0.flush();
    }

    pub(super) fn get(&mut self, queue: &QueueHandle) -> Option<Message> {
        let channel = self.0.open_channel();
        let std::task::Poll::Ready(got) = self.0.get(channel, queue, AckMode::Never) else {
            panic!("it is on disk")
        };
        got.unwrap().map(|(delivery, _)| delivery.message.clone())
    }
}
