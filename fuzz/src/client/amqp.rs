//! An AMQP client. `amq-protocol` reads what it hears.

use amq_protocol::frame::{AMQPFrame, parse_frame};
use crossmq_core::Protocol;

use self::Field::*;
use super::{ARGUMENTS, BODIES, Client, Fields, HEADERS, NUMBERS, TEXTS, some_of};
use crate::Choices;

const HEARTBEAT: &[u8] = b"\x08\0\0\0\0\0\0\xCE";

#[derive(Clone, Copy)]
enum Field {
    Fixed(&'static [u8]),
    /// One of these bytes: flags, or the end of a number.
    Byte(&'static [u8]),
    Short(&'static [&'static str]),
    Table(Fields),
}

const TICKET: Field = Fixed(&[0, 0]);
const QUEUE: Field = Short(&["q", "r", "q", "s", "", "amq.rabbitmq.reply-to"]);
const EXCHANGE: Field = Short(&["amq.topic", "x", "y", "", "amq.fanout", "amq.headers", "amq.direct"]);
const KEY: Field = Short(&["q", "r", "a", "a.b", "#", "*.b", "", "1"]);
const KIND: Field =
    Short(&["topic", "direct", "fanout", "headers", "x-consistent-hash", "x-delayed-message"]);
const CONSUMER: Field = Short(&["", "c", "d"]);
const TEXT: Field = Short(TEXTS);
const ARGS: Field = Table(ARGUMENTS);
const BITS: Field = Byte(&[0, 1, 2, 3, 4, 8]);
const DECLARATION: Field = Byte(&[2, 2, 0, 1, 4, 6, 8, 10, 18]);
const SETTLEMENT: &[Field] = &[Fixed(&[0; 7]), Byte(&[1, 2, 3, 0, 4, 5]), BITS];
const BINDING: &[Field] = &[TICKET, EXCHANGE, EXCHANGE, KEY, BITS, ARGS];
const CLOSE: &[Field] = &[Fixed(&[0, 200]), TEXT, Fixed(&[0; 4])];

/// Class, method and fields.
const METHODS: &[(u8, u8, &[Field])] = &[
    (50, 10, &[TICKET, QUEUE, DECLARATION, ARGS]),
    (60, 20, &[TICKET, QUEUE, CONSUMER, BITS, ARGS]),
    (50, 20, &[TICKET, QUEUE, EXCHANGE, KEY, BITS, ARGS]),
    (40, 10, &[TICKET, EXCHANGE, KIND, DECLARATION, ARGS]),
    (60, 80, SETTLEMENT),
    (60, 90, SETTLEMENT),
    (60, 120, SETTLEMENT),
    (60, 70, &[TICKET, QUEUE, BITS]),
    (60, 10, &[Fixed(&[0; 5]), BITS, BITS]),
    (60, 30, &[CONSUMER, BITS]),
    (60, 31, &[CONSUMER]),
    (60, 100, &[BITS]),
    (60, 110, &[BITS]),
    (50, 30, &[TICKET, QUEUE, BITS]),
    (50, 40, &[TICKET, QUEUE, BITS]),
    (50, 50, &[TICKET, QUEUE, EXCHANGE, KEY, ARGS]),
    (40, 20, &[TICKET, EXCHANGE, BITS]),
    (40, 30, BINDING),
    (40, 40, BINDING),
    (85, 10, &[BITS]),
    (90, 10, &[]),
    (90, 20, &[]),
    (90, 30, &[]),
    (20, 10, &[Fixed(&[0])]),
    (20, 20, &[BITS]),
    (20, 40, CLOSE),
    (20, 41, &[]),
    (10, 50, CLOSE),
    (10, 51, &[]),
    (10, 70, &[Fixed(&[0; 3]), TEXT, TEXT]),
];

/// In the order of their flags.
const PROPERTIES: [Field; 14] = [
    TEXT,
    TEXT,
    Table(HEADERS),
    Byte(&[2, 1, 0]),
    Byte(&[0, 1, 2, 255]),
    TEXT,
    Short(&["q", "amq.rabbitmq.reply-to", "amq.topic/a", ""]),
    Short(NUMBERS),
    TEXT,
    Fixed(&[0xFF; 8]),
    TEXT,
    Short(&["guest"]),
    TEXT,
    TEXT,
];

#[derive(Default)]
pub(super) struct Amqp {
    frame_max: Option<usize>,
    /// Answers to the broker, which go out before the next request.
    answers: Vec<u8>,
    /// What one AMQP client sends, another gets unchanged, even if the library would refuse it.
    is_lenient: bool,
    /// The bytes that the message in hand still lacks. `None` until its header has come.
    content: Option<Option<u64>>,
    bodies: Vec<Vec<u8>>,
}

fn frame(kind: u8, channel: u8, payload: &[u8]) -> Vec<u8> {
    [&[kind, 0, channel], &long(payload)[..], b"\xCE"].concat()
}

fn method(channel: u8, class: u8, method: u8, fields: &[u8]) -> Vec<u8> {
    frame(1, channel, &[&[0, class, 0, method], fields].concat())
}

fn header(channel: u8, body: &[u8], properties: &[u8]) -> Vec<u8> {
    frame(2, channel, &[&[0, 60, 0, 0], &(body.len() as u64).to_be_bytes()[..], properties].concat())
}

fn short(bytes: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(255)]);
    let text = &text[..text.floor_char_boundary(255)];
    [&[text.len() as u8], text.as_bytes()].concat()
}

fn long(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn write(fields: &[Field], choices: &mut Choices<'_>) -> Vec<u8> {
    let field = |field: &Field| match *field {
        Fixed(bytes) => bytes.to_vec(),
        Byte(bytes) => vec![choices.pick(bytes)],
        Short(words) => short(&choices.word(words)),
        Table(fields) => table(fields, choices),
    };
    fields.iter().map(field).collect::<Vec<_>>().concat()
}

fn table(fields: Fields, choices: &mut Choices<'_>) -> Vec<u8> {
    let entries = some_of(fields, choices).into_iter();
    long(
        &entries
            .map(|(name, text)| [short(&name), value(&text, choices)].concat())
            .collect::<Vec<_>>()
            .concat(),
    )
}

/// Mostly of the type that the text looks like.
fn value(text: &[u8], choices: &mut Choices<'_>) -> Vec<u8> {
    let number = str::from_utf8(text).ok().and_then(|text| text.parse::<i64>().ok());
    let (tag, payload) = match (choices.below(16), number, text) {
        (12, ..) => (b'A', long(&value(text, choices))),
        (13, ..) => (b'F', table(HEADERS, choices)),
        (14, ..) => (b'x', long(text)),
        (15, ..) => {
            let (tag, len) =
                choices.pick(&[(b'V', 0), (b'b', 1), (b'f', 4), (b'D', 5), (b'd', 8), (b'T', 8)]);
            (tag, (0..len).map(|_| choices.byte()).collect())
        }
        (_, Some(number), _) => (b'l', number.to_be_bytes().into()),
        (_, _, b"true" | b"false") => (b't', vec![u8::from(text == b"true")]),
        _ => (b'S', long(text)),
    };
    [&[tag], &payload[..]].concat()
}

fn handshake(mechanism: &[u8], capabilities: &[u8], frame_max: u32, heartbeat: u8) -> Vec<u8> {
    let response: &[u8] = match mechanism {
        b"AMQPLAIN" => b"\x05LOGINS\0\0\0\x05guest\x08PASSWORDS\0\0\0\x05guest",
        _ => b"\0guest\0guest",
    };
    let properties = long(&[&b"\x0CcapabilitiesF"[..], &long(capabilities)].concat());
    [
        b"AMQP\0\0\x09\x01".to_vec(),
        method(0, 10, 11, &[properties, short(mechanism), long(response), short(b"en_US")].concat()),
        method(0, 10, 31, &[&[0, 9], &frame_max.to_be_bytes()[..], &[0, heartbeat]].concat()),
        method(0, 10, 40, b"\x01/\0\0"),
        method(1, 20, 10, &[0]),
        method(2, 20, 10, &[0]),
    ]
    .concat()
}

impl Amqp {
    fn publish(&self, channel: u8, choices: &mut Choices<'_>, out: &mut Vec<u8>) {
        let exchange = if choices.one_in(2) { EXCHANGE } else { Fixed(&[0]) };
        out.extend(method(channel, 60, 40, &write(&[TICKET, exchange, KEY, Byte(&[0, 1])], choices)));
        let (flags, body) = (choices.number() as u16 & !3, choices.word(BODIES));
        let present = PROPERTIES.iter().enumerate().filter(|(at, _)| flags << at >= 0x8000);
        let values = write(&present.map(|(_, field)| *field).collect::<Vec<_>>(), choices);
        out.extend(header(channel, &body, &[&flags.to_be_bytes(), &values[..]].concat()));
        for piece in body.chunks(choices.pick(&[4000, 4000, 40])) {
            out.extend(frame(3, channel, piece));
            out.extend(if piece.len() == 40 { HEARTBEAT } else { &[] });
        }
    }

    fn hear_frame(&mut self, bytes: &[u8]) {
        let (kind, channel, payload) = (bytes[0], bytes[2], &bytes[7..bytes.len() - 1]);
        assert!(bytes.len() <= self.frame_max.unwrap_or(usize::MAX), "a frame is over frame_max");
        assert_eq!(bytes.last(), Some(&0xCE));
        self.content = match (kind, self.content, payload) {
            (1, None, [0, 60, 0, 50 | 60 | 71, ..]) => Some(None),
            (1, None, [0, 20, 0, closing @ (40 | 41), ..]) => {
                self.answers.extend(if *closing == 40 { method(channel, 20, 41, &[]) } else { Vec::new() });
                self.answers.extend(method(channel, 20, 10, &[0]));
                None
            }
            (1 | 8, None, _) => None,
            (2, Some(None), _) => Some(Some(u64::from_be_bytes(payload[4..12].try_into().unwrap()))),
            (3, Some(Some(lacking)), _) => {
                self.bodies.push(payload.to_vec());
                Some(Some(lacking.checked_sub(payload.len() as u64).expect("a body is too long")))
            }
            _ => panic!("a frame is out of place: {}", bytes.escape_ascii()),
        }
        .filter(|lacking| *lacking != Some(0));
        let is_relayed = kind == 2 || self.content == Some(None);
        if kind != 3 && !(is_relayed && self.is_lenient) {
            let parsed: Option<AMQPFrame> = parse_frame(bytes).ok().map(|(_, frame)| frame);
            assert!(parsed.is_some_and(|frame| frame.validate().is_ok()), "{}", bytes.escape_ascii());
        }
    }
}

impl Client for Amqp {
    fn log_in(&mut self, choices: &mut Choices<'_>) -> Vec<u8> {
        let capabilities = b"\x12connection.blockedt\x01\x16consumer_cancel_notifyt\x01";
        let frame_max = *self.frame_max.insert(choices.pick(&[131_072, 4096]));
        let (mechanism, is_bare) = (choices.word(&["PLAIN", "AMQPLAIN"]), choices.one_in(4));
        handshake(
            &mechanism,
            if is_bare { b"" } else { capabilities },
            frame_max as u32,
            choices.pick(&[0, 1, 60]),
        )
    }

    fn say(&mut self, choices: &mut Choices<'_>, out: &mut Vec<u8>) {
        out.append(&mut self.answers);
        let choice = usize::from(choices.byte());
        let channel = 1 + (choice / 192) as u8;
        match METHODS.get(choice % 48) {
            Some(&(class, id, fields)) => {
                out.extend(method(if class == 10 { 0 } else { channel }, class, id, &write(fields, choices)));
            }
            None => self.publish(channel, choices, out),
        }
    }

    fn hear(&mut self, mut output: &[u8]) {
        // The answer to another protocol's header is ours.
        while !output.is_empty() && output != b"AMQP\0\0\x09\x01" {
            let size = u32::from_be_bytes(output[3..7].try_into().unwrap()) as usize;
            self.hear_frame(output.split_off(..size + 8).expect("a frame is cut short"));
        }
        assert_eq!(self.content, None, "a message is cut short");
    }

    fn expect_anything_from(&mut self, protocol: Protocol) {
        self.is_lenient |= protocol == Protocol::Amqp;
    }

    fn stand_by(&self) -> Vec<u8> {
        [
            handshake(b"PLAIN", b"", 131_072, 0),
            method(1, 50, 10, b"\0\0\0\x04\0\0\0\0"),
            method(1, 50, 20, b"\0\0\0\x09amq.topic\x01#\0\0\0\0\0"),
            method(1, 60, 20, b"\0\0\0\0\x02\0\0\0\0"),
        ]
        .concat()
    }

    fn announce(&self, body: &str) -> Vec<u8> {
        let publish = method(1, 60, 40, b"\0\0\x09amq.topic\x04news\0");
        [publish, header(1, body.as_bytes(), &[0, 0]), frame(3, 1, body.as_bytes())].concat()
    }

    fn take_bodies(&mut self) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.bodies)
    }
}
