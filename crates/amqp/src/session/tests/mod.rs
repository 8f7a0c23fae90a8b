//! Scenarios on bytes and a made-up clock, against a broker in memory.

mod channels;
mod consuming;
mod handshake;
mod publishing;

use std::rc::Rc;
use std::sync::Arc;

use amq_protocol::frame::{AMQPContentHeader, AMQPFrame};
use amq_protocol::protocol::{AMQPClass, BasicProperties, basic, channel, connection, queue};
use amq_protocol::types::{AMQPValue, FieldTable};
use crossmq_core::session::{Flow, Peer};
use crossmq_core::storage::MemoryStorage;
use crossmq_core::{Broker, Loopback, Timestamp};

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
        Wire { link: Loopback::new(&self.amqp, peer, Rc::default()) }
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

/// The client's end of a connection, with a clock of its own.
struct Wire {
    link: Loopback<Session>,
}

impl Wire {
    fn send(&mut self, pieces: &[Vec<u8>]) {
        self.link.turn(&pieces.concat());
    }

    fn flow(&self) -> Flow {
        self.link.status.flow
    }

    fn wait_until(&mut self, ms: u64) {
        while self.link.status.deadline <= Timestamp(ms) && !self.link.is_closed() {
            self.link.clock.set(self.link.status.deadline);
            self.link.turn(b"");
        }
        self.link.clock.set(Timestamp(ms));
    }

    fn frames(&mut self) -> Vec<AMQPFrame> {
        while self.link.turn_if_due() {}
        decode(&self.link.read())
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
