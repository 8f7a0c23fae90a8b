//! Which bytes are which packet, and which are refused with which reason.

use proptest::prelude::*;

use super::write::{Dialect, Length};
use super::*;
use crate::tests::hex;

fn read(bytes: &[u8], version: Version) -> Result<Packet<'_>, Reason> {
    let frame = Frame::read(bytes, 1000).map_err(|fault| fault.reason)?.unwrap();
    Packet::read(frame, version).map_err(|fault| fault.reason)
}

fn connect(bytes: &[u8]) -> Result<Connect<'_>, Fault> {
    match Hello::read(Frame::read(bytes, 1000)?.unwrap())? {
        Hello::Connect(connect) => Ok(connect),
        Hello::UnknownVersion => Err(Fault::protocol("unknown version")),
    }
}

#[test]
fn packet_is_not_read_until_it_is_whole() {
    let packet = hex("30 04 0001 't' 'x'");
    for len in 0..packet.len() {
        assert!(Frame::read(&packet[..len], 1000).unwrap().is_none());
    }
    assert_eq!(Frame::read(&packet, 1000).unwrap().unwrap().len, 6);
}

#[test]
fn size_limit_counts_the_header_and_needs_only_the_header() {
    let packet = hex("30 04 0001 't' 'x'");
    assert!(Frame::read(&packet, 6).is_ok());
    assert_eq!(Frame::read(&packet, 5).err().unwrap().reason, Reason::PacketTooLarge);
    assert_eq!(read(&hex("30 FFFFFF7F"), Version::V5), Err(Reason::PacketTooLarge));
}

#[test]
fn malformed_packets_are_refused_as_such() {
    for packet in [
        "30 FFFFFFFF01",
        "36 06 0001 't' 0001 00",
        "38 04 0001 't' 00",
        "30 03 0002 't'",
        "30 06 0001 't' 02 2401",
        "30 05 0001 't' 01 01",
        "30 09 0001 't' 05 03 0002 C328",
        "41 02 0001",
        "40 05 0001 00 00 00",
        "82 03 0001 00",
        "82 07 0000 00 0001 't' 00",
        "82 07 0001 00 0001 't' 40",
        "82 08 0001 00 0002 't#' 00",
        "82 09 0001 00 0003 '#/t' 00",
        "82 0A 0001 03 0B8100 0001 't' 00",
        "A2 05 0001 00 0000",
        "C0 01 00",
    ] {
        assert_eq!(read(&hex(packet), Version::V5), Err(Reason::MalformedPacket), "{packet}");
    }
}

#[test]
fn protocol_errors_are_refused_as_such() {
    for packet in [
        "00 00",
        "20 03 000000",
        "F0 00",
        "32 06 0001 't' 0000 00",
        "30 06 0001 't' 02 0102",
        "30 08 0001 't' 04 0101 0101",
        "30 06 0001 't' 02 0B01",
        "30 08 0001 't' 04 08 0001 '#'",
        "40 03 0001 92",
        "82 07 0001 00 0001 't' 03",
        "82 07 0001 00 0001 't' 30",
        "82 09 0001 02 0B00 0001 't' 00",
        "82 0E 0001 00 0008 '$share/g' 00",
        "82 10 0001 00 000A '$share/g/t' 04",
    ] {
        assert_eq!(read(&hex(packet), Version::V5), Err(Reason::ProtocolError), "{packet}");
    }
}

#[test]
fn disconnect_may_leave_out_its_reason_and_properties() {
    for (packet, with_will, session_expiry_seconds) in
        [("E0 00", false, None), ("E0 01 04", true, None), ("E0 07 00 05 11 00000009", false, Some(9))]
    {
        assert_eq!(
            read(&hex(packet), Version::V5),
            Ok(Packet::Disconnect { with_will, session_expiry_seconds })
        );
    }
}

#[test]
fn dup_on_pubrel_and_subscribe_is_accepted_in_3_1_only() {
    for packet in ["6A 02 0001", "8A 06 0001 0001 't' 00", "AA 05 0001 0001 't'"].map(hex) {
        assert!(read(&packet, Version::V31).is_ok());
        assert_eq!(read(&packet, Version::V311), Err(Reason::MalformedPacket));
    }
}

#[test]
fn password_is_bytes() {
    let packet = hex("10 14 0004 'MQTT' 04 C2 003C 0001 'c' 0001 'u' 0002 FF00");
    assert_eq!(connect(&packet).map(|connect| (connect.user, connect.password)), Ok(("u", &b"\xFF\0"[..])));
}

#[test]
fn connect_flags_must_agree_with_its_fields() {
    for flags in ["03", "0A", "22", "42", "82", "06", "1E"] {
        assert!(connect(&hex(&format!("10 0D 0004 'MQTT' 04 {flags} 003C 0001 'c'"))).is_err(), "{flags}");
    }
    assert!(connect(&hex("10 0D 0004 'MQTT' 04 02 003C 0001 'c'")).is_ok());
}

#[test]
fn reason_string_is_left_out_if_it_is_unwanted_or_too_large() {
    let nack = |dialect: Dialect| {
        let mut out = Vec::new();
        dialect.nack(&mut out, Ack::Accepted, 1, Reason::NotAuthorized, "no\n");
        out
    };
    let dialect = Dialect::new(Version::V5);
    assert_eq!(nack(dialect), hex("40 09 0001 87 05 1F 0002 'no'"));
    assert_eq!(nack(Dialect { max_packet_bytes: 10, ..dialect }), hex("40 03 0001 87"));
    assert_eq!(nack(Dialect { wants_reason_strings: false, ..dialect }), hex("40 03 0001 87"));
}

#[test]
fn length_is_right_whatever_was_guessed() {
    for guess in [0, 200, 20_000] {
        for (len, expected) in [(127, "7F"), (128, "8001"), (16_383, "FF7F"), (16_384, "808001")] {
            let mut out = vec![0x30];
            let length = Length::reserve(&mut out, guess);
            out.push(0xAB);
            length.fill(&mut out, len - 1);
            assert_eq!(out, hex(&format!("30 {expected} AB")));
        }
    }
}

proptest! {
    #[test]
    fn packet_that_is_cut_or_changed_never_panics(at in 0..40usize, byte: u8, keep in 0..40usize) {
        for packet in [
            "10 00 0004 'MQTT' 05 C6 003C 05 1100000001 0001 'c' 02 0101 0001 'w' 0000 0001 'u' 0001 'p'",
            "32 00 0001 't' 0001 0E 26 0001 'a' 0001 'b' 230001 08 0001 'r' 'body'",
            "82 00 0001 02 0B01 000A '$share/g/t' 01 0001 '#' 2E",
        ] {
            let mut packet = hex(packet);
            let at = at % packet.len();
            packet[at] = byte;
            packet.truncate(2 + keep);
            packet[1] = packet.len() as u8 - 2;
            let frame = Frame::read(&packet, 1000).unwrap().unwrap();
            prop_assert_eq!(frame.len, packet.len());
            prop_assert!(Hello::read(frame).is_err() || Packet::read(frame, Version::V5).is_err());
        }
    }
}
