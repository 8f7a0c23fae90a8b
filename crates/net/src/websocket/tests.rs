//! Frames in, bytes out, wherever the input is cut.

use super::frame::*;
use super::*;

const MASK: [u8; 4] = [1, 2, 4, 8];

/// A client's frame, with `first` as its first byte.
fn masked(first: u8, payload: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes, 0, payload);
    bytes.truncate(bytes.len() - payload.len());
    (bytes[0], bytes[1]) = (first, bytes[1] | MASKED);
    bytes.extend(MASK);
    bytes.extend(payload.iter().zip(MASK.iter().cycle()).map(|(byte, mask)| byte ^ mask));
    bytes
}

fn decode(input: &[u8], piece_bytes: usize, room: usize) -> (Vec<u8>, Decoder) {
    let (mut decoder, mut payload, mut room) = (Decoder::new(false), Vec::new(), vec![0; room]);
    for mut piece in input.chunks(piece_bytes) {
        while !piece.is_empty() && decoder.ending.is_none() {
            let mut out = ReadBuf::new(&mut room);
            piece = &piece[decoder.decode(piece, &mut out)..];
            payload.extend(out.filled());
        }
    }
    (payload, decoder)
}

#[test]
fn payload_is_the_same_wherever_input_and_output_are_cut() {
    let body: Vec<u8> = (0..66_000).map(|index: u32| (index % 251) as u8).collect();
    let input = [
        masked(BINARY, &body[..125]),
        masked(FINAL | PING, b"hello"),
        masked(0, b""),
        masked(FINAL, &body[125..251]),
        masked(FINAL | PONG, b"unasked"),
        masked(FINAL | BINARY, &body[251..]),
        masked(FINAL | CLOSE, b""),
        masked(FINAL | BINARY, b"too late"),
    ]
    .concat();
    for (piece_bytes, room) in [(1, 9), (3, 2), (5, 999), (13, 7), (99_999, 3), (99_999, 99_999)] {
        let (payload, decoder) = decode(&input, piece_bytes, room);
        assert!(payload == body, "in pieces of {piece_bytes} with room for {room}");
        assert_eq!((decoder.ping.unwrap(), decoder.ending.unwrap().code), (b"hello".to_vec(), 1000));
    }
}

#[test]
fn payload_passes_as_it_arrives_whatever_length_is_claimed() {
    let input =
        [&[FINAL | BINARY, MASKED | 127][..], &(1_u64 << 62).to_be_bytes(), &[0; 4], b"start"].concat();
    assert_eq!(decode(&input, 99, 99).0, b"start");
}

#[test]
fn frame_that_breaks_a_rule_ends_the_stream() {
    for (input, code) in [
        (vec![FINAL | BINARY, 1, b'x'], 1002),
        (masked(FINAL | TEXT, b"x"), 1003),
        (masked(FINAL, b"x"), 1002),
        ([masked(BINARY, b""), masked(FINAL | BINARY, b"x")].concat(), 1002),
        (masked(FINAL | 0x40 | BINARY, b"x"), 1002),
        (masked(FINAL | 3, b"x"), 1002),
        (masked(PING, b"x"), 1002),
        ([&[FINAL | BINARY, MASKED | 127][..], &[0x80; 8], &MASK, b"x"].concat(), 1002),
        (masked(FINAL | PING, &[0; 126]), 1002),
    ] {
        let (payload, decoder) = decode(&input, 99, 99);
        assert_eq!((payload.len(), decoder.ending.map(|ending| ending.code)), (0, Some(code)), "{input:?}");
    }
}

#[test]
fn close_frame_is_empty_or_has_a_code_that_may_be_sent_and_a_text() {
    for (payload, code) in [
        (&b"\x03\xE9going away"[..], 1000),
        (b"\x0F\xA0", 1000),
        (b"\x03", 1002),
        (b"\x03\xED", 1002),
        (b"\x03\xE8\xFF", 1002),
    ] {
        assert_eq!(
            decode(&masked(FINAL | CLOSE, payload), 99, 99).1.ending.unwrap().code,
            code,
            "{payload:?}"
        );
    }
}
