//! Rules that the codec and the mapping keep for any bytes. Each panics if not.
#![allow(clippy::unwrap_used)]

use crossmq_core::{Draft, Message, PropertiesBuf, Protocol, Timestamp};

use crate::codec::{Command, Decoder, Frame, FrameLimits, Version, Writer, written_frame_len};
use crate::destination::{Destination, escape};
use crate::heartbeat::Intervals;
use crate::mapping::{read_send, write_properties};
use crate::testing::{VERSIONS, parse_frames};

const NOW: Timestamp = Timestamp(1_000_000);

/// Reads a session's output as its client would.
#[derive(Default)]
pub struct Listener(Version);

impl Listener {
    /// Panics on anything but whole, legal frames. Gives the id and the body of each MESSAGE.
    pub fn messages(&mut self, mut output: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
        let mut messages = Vec::new();
        while !output.is_empty() {
            let bytes = output.split_off(..written_frame_len(output)).unwrap();
            let frames = parse_frames(bytes, self.0);
            assert_eq!(frames.len(), usize::from(bytes != b"\n"));
            for frame in frames {
                match &*frame.command {
                    "CONNECTED" => {
                        self.0 = Version::negotiate(frame.get("version").unwrap().as_bytes()).unwrap()
                    }
                    "MESSAGE" => {
                        let id = frame.headers.into_iter().find(|(name, _)| name == b"message-id");
                        messages.push((id.unwrap().1, frame.body));
                    }
                    command => assert!(matches!(command, "RECEIPT" | "ERROR"), "{command}"),
                }
            }
        }
        messages
    }
}

/// Frames are the same however the input is cut, and any SEND can be delivered in every version.
pub fn frames(input: &[u8], head_bytes: usize, piece_bytes: usize) {
    // A fault may go unnoticed until the frame ends.
    let input = [input, b"\n\n\0"].concat();
    let limits = FrameLimits { head_bytes, headers: 20, body_bytes: 100 };
    for version in VERSIONS {
        let whole = decode(&input, version, &limits, input.len(), |frame| interpret(frame, version));
        assert_eq!(whole, decode(&input, version, &limits, piece_bytes, |_| {}));
    }
}

/// Each frame in words, and then any error.
fn decode(
    input: &[u8],
    version: Version,
    limits: &FrameLimits,
    piece_bytes: usize,
    each: impl Fn(&Frame<'_>),
) -> Vec<String> {
    let (mut decoder, mut frame, mut seen, mut unread) = (Decoder::new(version), Frame::default(), vec![], 0);
    for end in (piece_bytes..input.len()).step_by(piece_bytes).chain([input.len()]) {
        let mut rest = &input[unread..end];
        loop {
            match decoder.decode(&mut rest, limits, &mut frame) {
                Ok(true) => seen.push(format!("{frame:?}")),
                Ok(false) => break,
                Err(error) => {
                    let mut out = Vec::new();
                    error.write(frame.get("receipt"), &mut Writer::new(&mut out, version));
                    assert_eq!(parse_frames(&out, version).len(), 1);
                    return [seen, vec![error.to_string()]].concat();
                }
            }
            each(&frame);
        }
        unread = end - rest.len();
    }
    seen
}

fn interpret(frame: &Frame<'_>, version: Version) {
    let _ = Intervals::negotiate(frame.get("heart-beat")).map(|intervals| intervals.start(NOW).deadline());
    let mut properties = PropertiesBuf::default();
    let (Command::Send, Ok(sent)) = (frame.command, read_send(frame, version, NOW, &mut properties)) else {
        return;
    };
    for (origin, version) in
        [Protocol::Stomp, Protocol::Mqtt].into_iter().flat_map(|it| VERSIONS.map(|v| (it, v)))
    {
        let message =
            Message::new(&Draft { origin, ..sent.draft((b"", b"q"), &properties, frame.body) }, NOW);
        let mut out = b"MESSAGE\n".to_vec();
        let mut writer = Writer::new(&mut out, version).relaying(origin == Protocol::Stomp);
        write_properties(&message, &mut writer);
        writer.body(frame.body);
        assert_eq!(written_frame_len(&[&out[..], b"\n"].concat()), out.len());
        assert!(matches!(&parse_frames(&out, version)[..], [heard] if heard.body == frame.body));
    }
}

/// Any key comes back from its spelling in a destination.
pub fn destination(text: &[u8]) {
    let _ = Destination::parse(text).map(|destination| destination.route("amq.topic").is_some());
    for slashes_too in [false, true] {
        let spelt = [b"/exchange/x/", &escape(text, slashes_too)[..]].concat();
        assert_eq!(Destination::parse(&spelt).unwrap().route(""), Some((&b"x"[..], text)));
    }
}
