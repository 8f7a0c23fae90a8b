use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::testing::{Parsed, VERSIONS, parse_frames};

const LIMITS: FrameLimits = FrameLimits { head_bytes: 200, headers: 5, body_bytes: 100 };

type Decoded = (Command, Vec<(Vec<u8>, Vec<u8>)>, Vec<u8>);

/// Feeds the pieces as the driver does: what was not consumed comes again with the next one.
fn decode_pieces<'a>(
    version: Version,
    pieces: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Vec<Decoded>, String> {
    let (mut decoder, mut buffer, mut frames) = (Decoder::new(version), Vec::new(), Vec::new());
    for piece in pieces {
        buffer.extend_from_slice(piece);
        let (mut input, mut frame) = (&buffer[..], Frame::default());
        while decoder.decode(&mut input, &LIMITS, &mut frame).map_err(|error| error.to_string())? {
            let headers = frame.headers().map(|(name, value)| (name.to_vec(), value.to_vec())).collect();
            frames.push((frame.command, headers, frame.body.to_vec()));
        }
        let rest = input.to_vec();
        drop(frame);
        buffer = rest;
    }
    Ok(frames)
}

fn decode(version: Version, input: &str) -> Result<Vec<Decoded>, String> {
    let whole = decode_pieces(version, [input.as_bytes()]);
    assert_eq!(decode_pieces(version, input.as_bytes().chunks(1)), whole, "byte by byte");
    whole
}

fn first_value(version: Version, input: &str) -> String {
    String::from_utf8(decode(version, input).unwrap().remove(0).1.remove(0).1).unwrap()
}

#[test]
fn crlf_blank_lines_and_raw_colons_are_accepted() {
    for version in VERSIONS {
        let frames = decode(version, "\r\n\nSEND\r\nurl:http://h:1/\r\n\r\nhi\r\n\0\r\n").unwrap();
        assert_eq!(frames, [(Command::Send, vec![(b"url".into(), b"http://h:1/".into())], b"hi\r\n".into())]);
    }
}

#[test]
fn escapes_begin_in_1_1() {
    assert_eq!(first_value(Version::V1_0, "SEND\np:C:\\temp\\new\n\n\0"), r"C:\temp\new");
    assert_eq!(first_value(Version::V1_1, "SEND\np:a\\cb\\\\\\n\n\n\0"), "a:b\\\n");
    assert_eq!(first_value(Version::V1_2, "SEND\np:\\r\n\n\0"), "\r");
    for broken in ["SEND\np:C:\\temp\n\n\0", "SEND\np:\\\n\n\0"] {
        assert!(decode(Version::V1_2, broken).unwrap_err().contains("undefined escape"));
    }
}

#[test]
fn carriage_return_has_no_escape_in_1_1() {
    assert!(decode(Version::V1_1, "SEND\np:C:\\root\n\n\0").unwrap_err().contains("undefined escape"));
}

#[test]
fn connect_is_never_unescaped_and_stomp_is_where_it_can_be() {
    assert_eq!(first_value(Version::V1_0, "CONNECT\npasscode:a\\nb\n\n\0"), r"a\nb");
    assert_eq!(first_value(Version::V1_0, "STOMP\npasscode:a\\cb\n\n\0"), "a:b");
    assert_eq!(first_value(Version::V1_0, "STOMP\npasscode:a\\qb\n\n\0"), r"a\qb");
}

#[test]
fn only_1_0_trims_values() {
    assert_eq!(first_value(Version::V1_0, "SEND\ndestination: /queue/a\n\n\0"), "/queue/a");
    assert_eq!(first_value(Version::V1_1, "SEND\nname: a \n\n\0"), " a ");
}

#[test]
fn first_content_length_lets_a_body_hold_nul() {
    let frames =
        decode(Version::V1_2, "SEND\ncontent-length:3\ncontent-length:1\n\n\0a\0\0SEND\n\nb\0").unwrap();
    assert_eq!((&frames[0].2[..], &frames[1].2[..]), (&b"\0a\0"[..], &b"b"[..]));
}

#[test]
fn ack_that_repeats_a_content_length_waits_for_no_body() {
    assert_eq!(decode(Version::V1_2, "ACK\nid:1\ncontent-length:50\n\n\0").unwrap().len(), 1);
}

#[test]
fn bad_input_is_refused_without_waiting_for_the_rest() {
    let (long_header, long_body) =
        (format!("SEND\na:{}", "x".repeat(200)), format!("SEND\n\n{}", "x".repeat(101)));
    for (input, cause) in [
        ("GET / HTTP/1.1\r\n\r\n", "unknown command 'GET / HTTP/1.1'"),
        ("AMQP\0", "NUL"),
        ("SEND\nno colon\n\n", "'no colon'"),
        ("SEND\n:nameless\n\n", "':nameless'"),
        ("SEND\ncontent-length:-1\n\n", "'content-length'"),
        ("SEND\ncontent-length:1\n\nab", "content-length"),
        ("SEND\ncontent-length:101\n\n", "100 bytes"),
        ("SEND\ncontent-length:18446744073709551615\n\n", "100 bytes"),
        ("SEND\na:\nb:\nc:\nd:\ne:\nf:\n\n", "stomp.max_headers"),
        (&long_header, "200 bytes"),
        (&long_body, "100 bytes"),
    ] {
        let error = decode(Version::V1_2, input).unwrap_err();
        assert!(error.contains(cause), "{input:?}: {error}");
    }
}

#[test]
fn frames_at_the_limits_are_accepted() {
    let input = format!("SEND\na:\nb:\nc:\nd:\ne:{}\n\n{}\0", "x".repeat(200 - 21), "x".repeat(100));
    assert_eq!(decode(Version::V1_2, &input).unwrap().len(), 1);
}

#[test]
fn bytes_of_an_unfinished_frame_are_not_read_again() {
    // Each second input is garbage where the first has been seen, which only a second scan would notice.
    for (first, second) in [
        ("SEND\na:b", "?\0\0\0\0\0\0\0c\n"),
        ("SEND\n\nab", "?\0\0\0\0\0\0\0c"),
        ("SEND\ncontent-length:9\n\n", "?\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"),
    ] {
        let mut decoder = Decoder::default();
        for input in [first, second] {
            assert!(!decoder.decode(&mut input.as_bytes(), &LIMITS, &mut Frame::default()).unwrap());
        }
    }
}

#[test]
fn newest_common_version_wins() {
    assert_eq!(Version::negotiate(b"1.1, 1.2"), Some(Version::V1_2));
    assert_eq!(Version::negotiate(b"1.1,1.0,2.0"), Some(Version::V1_1));
    assert_eq!(Version::negotiate(b"2.0"), None);
}

fn awkward_bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(prop::sample::select(&b"ancr:\\\n\r\0 \xff"[..]), 0..6)
}

proptest! {
    #[test]
    fn pieces_decode_like_the_whole(
        words in vec(prop::sample::select(&["SEND\n", "\n", "\r\n", "\0", "a:b\n", "a:\\", "content-length:2\n", "x"][..]), 0..20),
        piece in 1..9usize,
    ) {
        // The last NUL makes a decoder that waits look at what it has.
        let input = format!("SEND\n{}\0", words.concat());
        let whole = decode_pieces(Version::V1_2, [input.as_bytes()]);
        prop_assert_eq!(decode_pieces(Version::V1_2, input.as_bytes().chunks(piece)), whole);
    }

    #[test]
    fn no_name_or_value_can_end_its_line(name in awkward_bytes(), value in awkward_bytes(), relaying: bool) {
        for version in VERSIONS {
            let mut out = Vec::new();
            let mut writer = Writer::new(&mut out, version).relaying(relaying);
            let named = writer.raw("MESSAGE\n").try_name(&name);
            if named {
                writer.value(&value).raw("\n");
            }
            writer.raw("to:").address(&value).raw("\n").end();
            let [Parsed { headers, .. }] = &parse_frames(&out, version)[..] else { panic!("not one frame") };
            prop_assert_eq!(headers.len(), 1 + usize::from(named));
            if named && version.holds(&value) {
                prop_assert_eq!(&headers[0], &(name.clone(), value.clone()));
            }
        }
    }
}
