//! Rules of the message model.

use proptest::prelude::*;

use super::text::{armour, unarmour};
use super::*;

#[test]
fn stored_form_keeps_every_part() {
    let nested = TableBuf::from_iter([("n", Value::F32(1.5))]);
    let properties = PropertiesBuf::from_iter([
        Property::Header(b"t", Value::Table(nested.as_table())),
        Property::UserId(b"guest"),
        Property::Priority(3),
    ]);
    let draft = Draft {
        origin: Protocol::Mqtt,
        exchange: b"x",
        routing_key: b"a.b",
        properties: properties.as_properties(),
        body: b"\0body",
        qos: Qos::ExactlyOnce,
        persistent: true,
        retain: true,
        ttl: Some(Duration::from_millis(7)),
    };
    let mut bytes = Vec::new();
    Message::new(&draft, Timestamp(5)).encode(&mut bytes);
    let message = Message::decode(&bytes).unwrap();
    assert_eq!((message.draft(), message.expires_at(), message.size()), (draft, Timestamp(12), bytes.len()));
    assert!(Message::decode(&bytes[..40]).is_none());
}

#[test]
fn values_are_written_plainly_or_as_json() {
    let array = ArrayBuf::from_iter([Value::I8(-1), Value::text("a\"")]);
    let table = TableBuf::from_iter([("k", Value::Array(array.as_array()))]);
    for (value, text) in [
        (Value::Bool(true), "true"),
        (Value::F32(1.25), "1.25"),
        (Value::Decimal { scale: 3, digits: -25 }, "-0.025"),
        (Value::Bytes(b"\xff"), "base64:/w=="),
        (Value::Table(table.as_table()), r#"{"k":[-1,"a\""]}"#),
    ] {
        assert_eq!(value.to_text(), text);
    }
}

#[test]
fn only_untyped_text_equals_the_number_it_spells() {
    assert!(Value::I8(1).is_equivalent(Value::I64(1)));
    assert!(Value::Untyped(b"1").is_equivalent(Value::U16(1)));
    assert!(Value::Untyped(b"1.25").is_equivalent(Value::F32(1.25)));
    assert!(Value::Untyped(b"TRUE").is_equivalent(Value::Bool(true)));
    assert!(!Value::text("1").is_equivalent(Value::I32(1)));
    assert!(!Value::Untyped(b"1").is_equivalent(Value::Untyped(b"01")));
}

proptest! {
    #[test]
    fn armour_is_undone_in_both_directions(bytes in prop::collection::vec(any::<u8>(), 0..6), wraps in 0..3) {
        let bytes = (0..wraps).fold(bytes, |bytes, _| text::to_base64(&bytes).into_bytes());
        let armoured = armour(&bytes).into_owned();
        prop_assert!(str::from_utf8(&armoured).is_ok());
        prop_assert_eq!(&*unarmour(&armoured), &bytes[..]);
        if wraps > 0 {
            prop_assert_eq!(armour(&unarmour(&bytes)).into_owned(), bytes);
        }
    }
}

#[test]
fn every_byte_is_judged_printable_or_not_at_every_place() {
    for (len, filler) in (1..26).flat_map(|len| [(len, b' '), (len, b'~')]) {
        for (at, byte) in (0..len).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut bytes = vec![filler; len];
            bytes[at] = byte;
            assert_eq!(text::is_printable(&bytes), (b' '..=b'~').contains(&byte), "{bytes:?}");
        }
    }
}
