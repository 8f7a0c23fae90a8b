//! An MQTT client of any version.

use std::collections::BTreeSet;

use super::{BODIES, Client, HEADERS, TEXTS, some_of};
use crate::Choices;

const TOPICS: &[&str] = &[
    "a",
    "a/b",
    "q",
    "$queue/q",
    "$queue/r",
    "$exchange/x/a",
    "$exchange/amq.fanout",
    "$exchange/amq.headers",
    "$exchange/amq.topic/",
    "$SYS/a",
    "/",
];
const FILTERS: &[&str] = &[
    "#",
    "a",
    "a/+",
    "+/b",
    "$share/g/#",
    "$share/g/a",
    "$share/g/$queue/q",
    "$share/h/$exchange/amq.headers",
    "$queue/q",
    "$queue/r",
    "$exchange/x/#",
    "$exchange/amq.topic/+",
    "$exchange/amq.fanout",
    "$exchange/amq.headers/#",
    "$SYS/#",
];
const SECONDS: &[u32] = &[60, 1, 0, u32::MAX];

const SESSION_EXPIRY: u8 = 17;
const USER_PROPERTY: u8 = 38;
const TOPIC_ALIAS: u8 = 35;

#[derive(Default)]
pub(super) struct Mqtt {
    is_v5: bool,
    is_acknowledged: bool,
    /// What its CONNECT allows the broker, if that is known.
    terms: Option<Terms>,
    aliases: BTreeSet<usize>,
    /// The next step of each delivery that is under way, as its first byte and the packet's identifier.
    owed: Vec<(u8, [u8; 2])>,
    bodies: Vec<Vec<u8>>,
}

#[derive(Clone, Copy)]
struct Terms {
    packet_bytes: u32,
    aliases: u8,
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    let (mut out, mut len) = (Vec::new(), bytes.len());
    while len >= 0x80 {
        out.push(len as u8 | 0x80);
        len >>= 7;
    }
    [&out, &[len as u8][..], bytes].concat()
}

fn packet(first: u8, fields: &[&[u8]]) -> Vec<u8> {
    [&[first], &sized(&fields.concat())[..]].concat()
}

fn field(bytes: &[u8]) -> Vec<u8> {
    let bytes = &bytes[..bytes.len().min(65_535)];
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

impl Mqtt {
    /// Some of the properties with these identifiers.
    fn properties(&self, ids: &[u8], choices: &mut Choices<'_>, mut out: Vec<u8>) -> Vec<u8> {
        if !self.is_v5 {
            return Vec::new();
        }
        let bits = choices.byte();
        for (_, &id) in ids.iter().enumerate().filter(|(at, _)| bits >> at & 1 != 0) {
            let value = match id {
                1 | 23 | 25 => vec![choices.pick(&[0, 1])],
                11 => vec![choices.pick(&[1, 2, 127])],
                33 | TOPIC_ALIAS => vec![0, choices.pick(&[1, 2, 65])],
                2 | SESSION_EXPIRY | 24 => choices.pick(SECONDS).to_be_bytes().into(),
                8 => field(&choices.word(TOPICS)),
                USER_PROPERTY => {
                    let pairs = some_of(HEADERS, choices).into_iter();
                    pairs.for_each(|(name, value)| {
                        out.extend([vec![id], field(&name), field(&value)].concat())
                    });
                    continue;
                }
                _ => field(&choices.word(TEXTS)),
            };
            out.extend([vec![id], value].concat());
        }
        sized(&out)
    }

    fn publish(&self, choices: &mut Choices<'_>) -> Vec<u8> {
        let first = choices.pick(&[0x32, 0x30, 0x34, 0x33, 0x31, 0x35, 0x3A, 0x3C]);
        let topic = if choices.one_in(16) { Vec::new() } else { choices.word(TOPICS) };
        let id = if first & 6 == 0 { Vec::new() } else { vec![0, choices.pick(&[1, 2, 3])] };
        let properties = self.properties(&[1, 2, 3, 8, 9, TOPIC_ALIAS, USER_PROPERTY], choices, Vec::new());
        packet(first, &[&field(&topic), &id, &properties, &choices.word(BODIES)])
    }

    fn filters(&self, first: u8, choices: &mut Choices<'_>) -> Vec<u8> {
        let ids: &[u8] = if first == 0x82 { &[11, USER_PROPERTY] } else { &[] };
        let mut fields = self.properties(ids, choices, Vec::new());
        for _ in 0..choices.pick(&[1, 1, 2, 4]) {
            fields.extend(field(&choices.word(FILTERS)));
            if first == 0x82 {
                let options = choices.pick(&[0, 0x08, 0x10, 0x20, 0x04]) * u8::from(self.is_v5);
                fields.push(options | choices.pick(&[1, 2, 0]));
            }
        }
        packet(first, &[&[0, 9], &fields])
    }

    fn hear_packet(&mut self, first: u8, mut fields: Reader<'_>) {
        let was_acknowledged = std::mem::replace(&mut self.is_acknowledged, true);
        assert_eq!(first == 0x20, !was_acknowledged, "CONNACK comes first, and once");
        match first {
            0x20 => {
                assert!(matches!(fields.take(2), [0, _] | [1, 0]));
                self.is_v5 = !fields.0.is_empty();
            }
            0x30..=0x3F => return self.hear_publish(first, fields),
            0x40 | 0x50 | 0x62 | 0x70 => {
                let id = fields.id();
                self.owed.extend((first == 0x62).then_some((0x70, id)));
                fields.take(usize::from(self.is_v5).min(fields.0.len()));
            }
            0x90 | 0xB0 => {
                fields.id();
                if self.is_v5 {
                    fields.properties();
                }
                return assert_eq!(fields.0.is_empty(), first == 0xB0 && !self.is_v5);
            }
            0xD0 => {}
            0xE0 if self.is_v5 => _ = fields.take(fields.0.len().min(1)),
            _ => panic!("no server sends a packet that starts with {first:#x}"),
        }
        if self.is_v5 && !fields.0.is_empty() {
            fields.properties();
        }
        assert_eq!(fields.0, b"", "a packet goes on after its last field");
    }

    fn hear_publish(&mut self, first: u8, mut fields: Reader<'_>) {
        let topic = fields.text();
        assert!(!topic.contains(['+', '#']), "{topic:?}");
        match first & 0x0E {
            0 => {}
            2 | 10 => self.owed.push((0x40, fields.id())),
            4 | 12 => self.owed.push((0x50, fields.id())),
            _ => panic!("the flags of a PUBLISH are {first:#x}"),
        }
        match self.is_v5.then(|| fields.properties()).flatten() {
            Some(alias) if topic.is_empty() => assert!(self.aliases.contains(&alias), "an alias is unknown"),
            Some(alias) => {
                assert!((1..=self.terms.map_or(65_535, |terms| terms.aliases.into())).contains(&alias));
                self.aliases.insert(alias);
            }
            None => assert!(!topic.is_empty(), "a topic is empty"),
        }
        self.bodies.push(fields.0.to_vec());
    }
}

impl Client for Mqtt {
    fn log_in(&mut self, choices: &mut Choices<'_>) -> Vec<u8> {
        let version: &[u8] = choices.pick(&[&b"\0\x04MQTT\x05"[..], b"\0\x04MQTT\x04", b"\0\x06MQIsdp\x83"]);
        self.is_v5 = version.ends_with(&[5]);
        let will = choices.pick(&[0, 0, 0x04, 0x0C, 0x34]);
        let flags = will | choices.pick(&[0, 0x02, 0xC0]);
        let terms = Terms {
            packet_bytes: choices.pick(&[1 << 20, 1 << 20, 100, 40]),
            aliases: choices.pick(&[0, 1, 9]),
        };
        self.terms = self.is_v5.then_some(terms);
        let stated = [&[39], &terms.packet_bytes.to_be_bytes()[..], &[34, 0, terms.aliases]].concat();
        let mut rest = self.properties(&[SESSION_EXPIRY, 33, 23, 25, USER_PROPERTY], choices, stated);
        rest.extend(field(&choices.word(&["c", "d", "e", ""])));
        if will != 0 {
            rest.extend(self.properties(&[24, 1, 2, 3, 8, 9, USER_PROPERTY], choices, Vec::new()));
            rest.extend([field(&choices.word(TOPICS)), field(&choices.word(BODIES))].concat());
        }
        if flags & 0x80 != 0 {
            rest.extend([field(&choices.word(&["guest", "/:guest"])), field(b"guest")].concat());
        }
        packet(0x10, &[version, &[flags, 0, choices.pick(&[0, 60, 1])], &rest])
    }

    fn say(&mut self, choices: &mut Choices<'_>, out: &mut Vec<u8>) {
        out.extend(match choices.below(16) {
            0..3 => self.filters(0x82, choices),
            3 => self.filters(0xA2, choices),
            4..7 if !self.owed.is_empty() => {
                let (first, id) = self.owed.remove(choices.below(self.owed.len()));
                packet(
                    first,
                    &[&id, if self.is_v5 && first != 0x70 && choices.one_in(4) { &[0x80] } else { &[] }],
                )
            }
            7 => packet(choices.pick(&[0x62, 0x62, 0x40, 0x50, 0x70]), &[&[0, choices.pick(&[1, 2, 3])]]),
            8 => packet(0xC0, &[]),
            9 if self.is_v5 => packet(
                0xE0,
                &[&[choices.pick(&[0, 4])], &self.properties(&[SESSION_EXPIRY], choices, Vec::new())],
            ),
            9 => packet(0xE0, &[]),
            _ => self.publish(choices),
        });
    }

    fn hear(&mut self, output: &[u8]) {
        let mut output = Reader(output);
        while let before @ 1.. = output.0.len() {
            let (first, fields) = (output.take(1)[0], output.sized());
            let limit = self.terms.map_or(usize::MAX, |terms| terms.packet_bytes as usize);
            assert!(before - output.0.len() <= limit, "a packet is over the Maximum Packet Size");
            self.hear_packet(first, fields);
        }
    }

    /// The broker chooses its client id, so no other client takes its session over.
    fn stand_by(&self) -> Vec<u8> {
        [packet(0x10, &[b"\0\x04MQTT\x05\x02\0\0\0\0\0"]), packet(0x82, &[b"\0\x01\0\0\x01#\0"])].concat()
    }

    fn announce(&self, body: &str) -> Vec<u8> {
        packet(0x30, &[b"\0\x04news\0", body.as_bytes()])
    }

    fn take_bodies(&mut self) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.bodies)
    }
}

/// Panics on whatever is malformed.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, len: usize) -> &'a [u8] {
        self.0.split_off(..len).expect("a packet is cut short")
    }

    fn two_bytes(&mut self) -> usize {
        self.take(2).iter().fold(0, |number, &byte| number << 8 | usize::from(byte))
    }

    fn id(&mut self) -> [u8; 2] {
        u16::try_from(self.two_bytes()).ok().filter(|&id| id != 0).expect("an identifier is 0").to_be_bytes()
    }

    fn varint(&mut self) -> usize {
        let len = 1 + self.0.iter().take(4).position(|&byte| byte < 0x80).expect("a number has no end");
        let bytes = self.take(len);
        assert!(len == 1 || bytes[len - 1] != 0, "a number is padded");
        bytes.iter().rfold(0, |number, &byte| number << 7 | usize::from(byte & 0x7F))
    }

    fn sized(&mut self) -> Self {
        let len = self.varint();
        Self(self.take(len))
    }

    fn binary(&mut self) -> &'a [u8] {
        let len = self.two_bytes();
        self.take(len)
    }

    fn text(&mut self) -> &'a str {
        let text = str::from_utf8(self.binary()).expect("a string is not UTF-8");
        assert!(!text.contains(|c: char| c.is_control() || c == '\u{FFFF}'), "{text:?}");
        text
    }

    /// Gives the topic alias.
    fn properties(&mut self) -> Option<usize> {
        let (mut list, mut seen, mut alias) = (self.sized(), BTreeSet::new(), None);
        while !list.0.is_empty() {
            let id = list.take(1)[0];
            assert!(seen.insert(id) || matches!(id, 11 | USER_PROPERTY), "property {id} is there twice");
            match id {
                1 | 36 | 37 | 40..=42 => assert!(list.take(1)[0] <= 1),
                19 | 33 | 34 => _ = list.take(2),
                TOPIC_ALIAS => alias = Some(list.two_bytes()),
                2 | SESSION_EXPIRY | 39 => _ = list.take(4),
                11 => assert_ne!(list.varint(), 0),
                8 => assert!(
                    Some(list.text()).is_some_and(|topic| !topic.is_empty() && !topic.contains(['+', '#']))
                ),
                9 => _ = list.binary(),
                3 | 18 | 26 | 28 | 31 => _ = list.text(),
                USER_PROPERTY => _ = (list.text(), list.text()),
                _ => panic!("no server sends property {id}"),
            }
        }
        alias
    }
}
