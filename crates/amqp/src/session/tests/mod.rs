//! Scenarios on bytes and a made-up clock, against a broker in memory.

mod channels;
mod consuming;
mod handshake;
mod publishing;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};

use amq_protocol::frame::{AMQPContentHeader, AMQPFrame};
use amq_protocol::protocol::{AMQPClass, BasicProperties, basic, channel, connection, queue};
use amq_protocol::types::{AMQPValue, FieldTable};
use crossmq_core::session::{Adapter, Flow, Peer, Session as _, Status, Turn};
use crossmq_core::storage::MemoryStorage;
use crossmq_core::{Broker, Timestamp};

use crate::testing::{decode, encode, table};
use crate::wire::frame::PROTOCOL_HEADER;
use crate::wire::method::method;
use crate::{Amqp, Session, Settings};

struct World {
    amqp: Amqp,
    broker: Broker,
    storage: Arc<MemoryStorage>,
}

impl World {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(change: impl FnOnce(&mut crossmq_core::Settings)) -> Self {
        let mut settings = crossmq_core::Settings::default();
        change(&mut settings);
        let (broker, storage) = Broker::in_memory(settings);
        Self { amqp: Amqp::new(broker.clone(), Settings::default()), broker, storage }
    }

    fn accept(&self) -> Wire {
        self.accept_from(Peer::new(([127, 0, 0, 1], 1).into()))
    }

    fn accept_from(&self, peer: Peer) -> Wire {
        let (woken, now) = (Arc::new(Woken::default()), Timestamp(0));
        let session = self.amqp.accept(peer, Waker::from(woken.clone()), now);
        let status = Status { consumed: 0, flow: Flow::Read, deadline: Timestamp::NEVER };
        Wire { session, woken, input: Vec::new(), output: Vec::new(), now, status }
    }

    /// A client that has logged in, and has channels 1 and 2 open.
    fn connect(&self) -> Wire {
        self.connect_as("test", connection::TuneOk::default())
    }

    fn connect_as(&self, product: &str, tune: connection::TuneOk) -> Wire {
        let mut wire = self.accept();
        wire.send(&[PROTOCOL_HEADER.to_vec(), start_ok(product, "PLAIN", b"\0guest\0guest")]);
        let tune = on(0, AMQPClass::Connection(connection::AMQPMethod::TuneOk(tune)));
        wire.send(&[tune, open("/"), open_channel(1), open_channel(2)]);
        assert_eq!(wire.heard(), ["0 Start", "0 Tune", "0 OpenOk", "1 OpenOk", "2 OpenOk"]);
        wire
    }

    /// The same, after declaring the durable queue `q`.
    fn connect_with_queue(&self) -> Wire {
        let mut wire = self.connect();
        wire.send(&[declare(1, "q", FieldTable::default())]);
        wire.heard();
        wire
    }
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Plays the driver, and gives turns only when the driver would.
struct Wire {
    session: Session,
    woken: Arc<Woken>,
    input: Vec<u8>,
    output: Vec<u8>,
    now: Timestamp,
    status: Status,
}

impl Wire {
    fn turn(&mut self, heard: bool) {
        let turn = Turn { input: &self.input, heard, output: &mut self.output, now: self.now };
        self.status = self.session.advance(turn);
        self.input.drain(..self.status.consumed);
    }

    fn send(&mut self, pieces: &[Vec<u8>]) {
        self.input.extend(pieces.concat());
        self.turn(true);
    }

    fn wait_until(&mut self, ms: u64) {
        while self.status.deadline <= Timestamp(ms) && self.status.flow != Flow::Close {
            self.now = self.status.deadline;
            self.turn(false);
        }
        self.now = Timestamp(ms);
    }

    fn frames(&mut self) -> Vec<AMQPFrame> {
        while self.woken.0.swap(false, Ordering::Relaxed) && self.status.flow != Flow::Close {
            self.turn(false);
        }
        decode(&std::mem::take(&mut self.output))
    }

    /// A line for each method, body and heartbeat.
    fn heard(&mut self) -> Vec<String> {
        self.frames().iter().filter_map(describe).collect()
    }

    fn ask(&mut self, pieces: &[Vec<u8>]) -> Vec<String> {
        self.send(pieces);
        self.heard()
    }
}

const NOTHING: [&str; 0] = [];

fn describe(frame: &AMQPFrame) -> Option<String> {
    use basic::AMQPMethod as Basic;
    let (channel, method) = match frame {
        AMQPFrame::Method(channel, method) => (channel, method),
        AMQPFrame::Body(_, body) => return Some(String::from_utf8_lossy(body).into()),
        AMQPFrame::Heartbeat => return Some("heartbeat".into()),
        _ => return None,
    };
    let mark = |flag, word| if flag { word } else { "" };
    let detail = match method {
        AMQPClass::Connection(connection::AMQPMethod::Close(close)) => format!(" {}", close.reply_code),
        AMQPClass::Channel(channel::AMQPMethod::Close(close)) => format!(" {}", close.reply_code),
        AMQPClass::Queue(queue::AMQPMethod::DeclareOk(ok)) => format!(" {}", ok.message_count),
        AMQPClass::Basic(Basic::Ack(ack)) => format!(" {}{}", mark(ack.multiple, ".."), ack.delivery_tag),
        AMQPClass::Basic(Basic::Nack(nack)) => format!(" {}{}", mark(nack.multiple, ".."), nack.delivery_tag),
        AMQPClass::Basic(Basic::Deliver(it)) => {
            format!(" {} {}{}", it.consumer_tag, it.delivery_tag, mark(it.redelivered, " again"))
        }
        _ => String::new(),
    };
    Some(format!("{channel} {}{detail}", format!("{method:?}").split('(').nth(1)?))
}

fn on(channel: u16, method: AMQPClass) -> Vec<u8> {
    encode(&AMQPFrame::Method(channel, method))
}

fn start_ok(product: &str, mechanism: &str, response: &[u8]) -> Vec<u8> {
    let capabilities = ["authentication_failure_close", "connection.blocked", "consumer_cancel_notify"];
    let capabilities = match product {
        "bare" => FieldTable::default(),
        _ => table(capabilities.map(|name| (name, AMQPValue::Boolean(true)))),
    };
    let client_properties = table([
        ("product", AMQPValue::LongString(product.into())),
        ("capabilities", AMQPValue::FieldTable(capabilities)),
    ]);
    let (mechanism, response, locale) = (mechanism.into(), response.into(), "en_US".into());
    on(0, method!(Connection, connection::StartOk { client_properties, mechanism, response, locale }))
}

fn open(vhost: &str) -> Vec<u8> {
    on(0, method!(Connection, connection::Open { virtual_host: vhost.into() }))
}

fn open_channel(channel: u16) -> Vec<u8> {
    on(channel, method!(Channel, channel::Open {}))
}

fn close_channel(channel: u16) -> Vec<u8> {
    on(channel, method!(Channel, channel::Close { ..Default::default() }))
}

fn declare(channel: u16, queue: &str, arguments: FieldTable) -> Vec<u8> {
    on(
        channel,
        method!(
            Queue,
            queue::Declare { queue: queue.into(), durable: true, arguments, ..Default::default() }
        ),
    )
}

fn count(channel: u16, queue: &str) -> Vec<u8> {
    on(channel, method!(Queue, queue::Declare { queue: queue.into(), passive: true, ..Default::default() }))
}

fn consume(channel: u16, queue: &str, tag: &str, no_ack: bool) -> Vec<u8> {
    on(
        channel,
        method!(
            Basic,
            basic::Consume { queue: queue.into(), consumer_tag: tag.into(), no_ack, ..Default::default() }
        ),
    )
}

fn ack(channel: u16, delivery_tag: u64) -> Vec<u8> {
    on(channel, method!(Basic, basic::Ack { delivery_tag, multiple: false }))
}

fn publish_method(channel: u16, queue: &str) -> Vec<u8> {
    on(
        channel,
        method!(Basic, basic::Publish { routing_key: queue.into(), mandatory: true, ..Default::default() }),
    )
}

fn header(channel: u16, body_size: u64, properties: BasicProperties) -> Vec<u8> {
    encode(&AMQPFrame::Header(channel, AMQPContentHeader { class_id: 60, body_size, properties }))
}

fn body(channel: u16, text: &str) -> Vec<u8> {
    encode(&AMQPFrame::Body(channel, text.into()))
}

fn publish_with(channel: u16, queue: &str, text: &str, properties: BasicProperties) -> Vec<u8> {
    [publish_method(channel, queue), header(channel, text.len() as u64, properties), body(channel, text)]
        .concat()
}

fn publish(channel: u16, queue: &str, text: &str) -> Vec<u8> {
    publish_with(channel, queue, text, BasicProperties::default())
}

fn publish_persistent(channel: u16, queue: &str, text: &str) -> Vec<u8> {
    publish_with(channel, queue, text, BasicProperties::default().with_delivery_mode(2))
}
