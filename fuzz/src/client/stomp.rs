//! A STOMP client of any version. The parser of the adapter's tests reads what it hears.

use crossmq_stomp::fuzzing::Listener;

use super::{ARGUMENTS, BODIES, Client, FLAGS, Fields, HEADERS, NUMBERS, TEXTS, some_of};
use crate::Choices;

const DESTINATIONS: &[&str] = &[
    "/queue/q",
    "/topic/a",
    "/queue/r",
    "/topic/a.b",
    "/topic/#",
    "/topic/a.>",
    "/topic/a%2Fb",
    "/amq/queue/q",
    "/reply-queue/r",
    "/temp-queue/t",
    "/exchange/x/a",
    "/exchange/amq.fanout",
    "/exchange/amq.headers",
    "s",
];
const IDS: &[&str] = &["1", "2", "3"];

const CONNECT: Fields = &[
    ("heart-beat", &["1000,1000", "0,100", "100,0"]),
    ("client-id", &["c", "d"]),
    ("host", &["/", "elsewhere"]),
    ("login", &["guest"]),
    ("passcode", &["guest"]),
];
const SEND: Fields = &[
    ("persistent", FLAGS),
    ("transaction", IDS),
    ("retain", FLAGS),
    ("reply-to", DESTINATIONS),
    ("correlation-id", TEXTS),
    ("content-type", TEXTS),
    ("expires", &["0", "1", "1002000", "18446744073709551615"]),
    ("x-max-length", NUMBERS),
    ("destination-type", &["ANYCAST", "MULTICAST"]),
];
const SUBSCRIBE: Fields = &[
    ("prefetch-count", NUMBERS),
    ("durable", FLAGS),
    ("auto-delete", FLAGS),
    ("exclusive", FLAGS),
    ("persistent", FLAGS),
    ("retained", FLAGS),
    ("x-queue-name", &["q", "s"]),
    ("durable-subscription-name", IDS),
    ("activemq.subscriptionName", IDS),
    ("activemq.prefetchSize", NUMBERS),
    ("client-id", &["c", "d"]),
];
const SETTLE: Fields = &[("transaction", IDS), ("requeue", FLAGS), ("subscription", IDS)];

#[derive(Default)]
pub(super) struct Stomp {
    listener: Listener,
    /// Of the messages that it has not settled.
    ack_ids: Vec<Vec<u8>>,
    bodies: Vec<Vec<u8>>,
}

fn frame(command: &str, headers: &[(Vec<u8>, Vec<u8>)], body: &[u8]) -> Vec<u8> {
    let escaped = |text: &[u8]| {
        let spell = |byte: &u8| match byte {
            b'\n' => b"\\n".to_vec(),
            b'\\' => b"\\\\".to_vec(),
            byte => vec![*byte],
        };
        if text.len() > 100 { text.to_vec() } else { text.iter().flat_map(spell).collect() }
    };
    let mut out = [command.as_bytes(), b"\n"].concat();
    for (name, value) in headers.iter().filter(|(name, _)| !name.is_empty()) {
        out.extend([&escaped(name)[..], b":", &escaped(value), b"\n"].concat());
    }
    [&out, &b"\n"[..], body, b"\0"].concat()
}

impl Client for Stomp {
    fn log_in(&mut self, choices: &mut Choices<'_>) -> Vec<u8> {
        let mut headers = some_of(CONNECT, choices);
        headers.push(("accept-version".into(), choices.word(&["1.2", "1.1", "1.0"])));
        frame(choices.pick(&["CONNECT", "STOMP"]), &headers, b"")
    }

    fn say(&mut self, choices: &mut Choices<'_>, out: &mut Vec<u8>) {
        let (mut required, mut body): (Vec<(&str, Vec<u8>)>, _) = Default::default();
        let (command, optional): (_, &[Fields]) = match choices.below(16) {
            0..3 => {
                required.push(("destination", choices.word(DESTINATIONS)));
                required.push(("id", choices.word(IDS)));
                required.push(("ack", choices.word(&["client-individual", "client", "auto"])));
                ("SUBSCRIBE", &[SUBSCRIBE, ARGUMENTS])
            }
            3 => {
                required.push(("id", choices.word(IDS)));
                ("UNSUBSCRIBE", &[SUBSCRIBE])
            }
            4..7 if !self.ack_ids.is_empty() => {
                let at = choices.below(self.ack_ids.len());
                let id = if choices.one_in(8) { self.ack_ids[at].clone() } else { self.ack_ids.remove(at) };
                required.extend([("id", id.clone()), ("message-id", id)]);
                (choices.pick(&["ACK", "NACK"]), &[SETTLE])
            }
            7 | 8 => {
                required.push(("transaction", choices.word(IDS)));
                (choices.pick(&["BEGIN", "COMMIT", "BEGIN", "ABORT", "DISCONNECT"]), &[])
            }
            _ => {
                body = choices.word(BODIES);
                required.push(("destination", choices.word(DESTINATIONS)));
                required.push(("content-length", Vec::len(&body).to_string().into()));
                ("SEND", &[SEND, HEADERS])
            }
        };
        required.extend(choices.one_in(2).then(|| ("receipt", choices.word(TEXTS))));
        let mut headers: Vec<_> = required.into_iter().map(|(name, value)| (name.into(), value)).collect();
        headers.extend(optional.iter().flat_map(|fields| some_of(fields, choices)));
        out.extend(frame(command, &headers, &body));
    }

    fn hear(&mut self, output: &[u8]) {
        for (id, body) in self.listener.messages(output) {
            self.ack_ids.push(id);
            self.bodies.push(body);
        }
    }

    fn stand_by(&self) -> Vec<u8> {
        b"CONNECT\naccept-version:1.2\n\n\0SUBSCRIBE\nid:1\ndestination:/topic/#\n\n\0".into()
    }

    fn announce(&self, body: &str) -> Vec<u8> {
        format!("SEND\ndestination:/topic/news\n\n{body}\0").into()
    }

    fn take_bodies(&mut self) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.bodies)
    }
}
