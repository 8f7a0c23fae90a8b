//! Properties between MQTT and the core's message.

use std::time::Duration;

use crossmq_core::{Draft, Message, PropertiesBuf, Property, Protocol, Qos, TableBuf, Timestamp, Value};
use proptest::prelude::*;

use super::{hex, packet, pair, sized, text};
use crate::codec::write::Dialect;
use crate::codec::{Frame, Packet, Publish, Version};
use crate::outgoing::{Outgoing, Written};
use crate::{properties, topic};

fn parse(bytes: &[u8]) -> Publish<'_> {
    let frame = Frame::read(bytes, usize::MAX).unwrap().unwrap();
    assert_eq!(frame.len, bytes.len());
    let Ok(Packet::Publish(publish)) = Packet::read(frame, Version::V5) else { panic!("not a PUBLISH") };
    publish
}

fn with_properties(properties: &str) -> Vec<u8> {
    packet(&format!("30 0001 't' {} 'body'", sized(properties)))
}

fn from_mqtt(properties: &str) -> Message {
    let mut converted = PropertiesBuf::default();
    let ttl = properties::read(parse(&with_properties(properties)).properties, b"me", &mut converted);
    message(Protocol::Mqtt, b"t", &converted, ttl)
}

fn from_amqp(properties: &[Property<'_>]) -> Message {
    message(Protocol::Amqp, b"t", &properties.iter().copied().collect(), None)
}

fn message(
    origin: Protocol,
    routing_key: &[u8],
    properties: &PropertiesBuf,
    ttl: Option<Duration>,
) -> Message {
    let properties = properties.as_properties();
    Message::new(
        &Draft { origin, routing_key, properties, ttl, body: b"body", ..Draft::default() },
        Timestamp(0),
    )
}

fn deliver(message: &Message, now: u64) -> (Vec<u8>, Written) {
    let (key, qos) = (message.routing_key(), Qos::AtMostOnce);
    let outgoing =
        Outgoing { message, prefix: b"", key, qos, retain: false, dup: false, id: 0, subscription_ids: &[] };
    let mut out = Vec::new();
    let written = outgoing.write(&mut out, Dialect::new(Version::V5), None, Timestamp(now));
    (out, written)
}

#[test]
fn user_properties_become_properties_only_when_they_parse() {
    let pairs =
        [("priority", "07"), ("priority", "7"), ("priority", "8"), ("user-id", "you"), ("user-id", "me")];
    let message = from_mqtt(&pairs.map(|(name, value)| pair(name, value)).concat());
    let header = |name, value| Property::Header(name, Value::Untyped(value));
    assert_eq!(
        message.properties().iter().collect::<Vec<_>>(),
        [
            header(b"priority", b"07"),
            Property::Priority(7),
            header(b"priority", b"8"),
            header(b"user-id", b"you"),
            Property::UserId(b"me")
        ]
    );
}

#[test]
fn expiry_is_the_seconds_left_rounded_up() {
    let message = from_mqtt("02 0000000A");
    for (now, left) in [(0, 10), (999, 10), (1000, 9), (9999, 1), (20_000, 0)] {
        assert_eq!(deliver(&message, now).0, with_properties(&format!("02 {left:08X}")));
    }
}

#[test]
fn typed_headers_and_other_properties_become_text() {
    let table = TableBuf::from_iter([("n", Value::I32(1))]);
    let message = from_amqp(&[
        Property::Header(b"f", Value::F64(1.25)),
        Property::Header(b"t", Value::Table(table.as_table())),
        Property::Header(b"b", Value::Bytes(b"\xFF")),
        Property::Header(b"line", Value::text("a\n")),
        Property::MessageId(b"m"),
        Property::ReplyTo(b"q/1"),
    ]);
    let pairs = [
        ("f", "1.25"),
        ("t", r#"{"n":1}"#),
        ("b", "base64:/w=="),
        ("line", "base64:YQo="),
        ("amqp-message-id", "m"),
    ];
    let expected = pairs.map(|(name, value)| pair(name, value)).concat() + "08" + &text("$queue/q%2F1");
    assert_eq!(deliver(&message, 0).0, with_properties(&expected));
}

#[test]
fn header_that_mqtt_cannot_hold_is_left_out_and_counted() {
    let long = vec![b'x'; 65_536];
    let message = from_amqp(&[
        Property::Header(b"\0", Value::Null),
        Property::Header(b"long", Value::Text(&long)),
        Property::Header(b"ok", Value::Bool(true)),
    ]);
    assert_eq!(
        deliver(&message, 0),
        (with_properties(&pair("ok", "true")), Written::Sent { headers_left_out: 2 })
    );
}

#[test]
fn reply_topic_header_of_another_protocol_is_the_response_topic() {
    let message = from_amqp(&[Property::Header(b"x-reply-to-topic", Value::text("a.b"))]);
    assert_eq!(deliver(&message, 0).0, with_properties("08 0003 'a/b'"));
}

#[test]
fn key_too_long_for_a_topic_is_cut_at_a_character() {
    let message = message(Protocol::Stomp, "é".repeat(40_000).as_bytes(), &PropertiesBuf::default(), None);
    assert_eq!(parse(&deliver(&message, 0).0).topic, "é".repeat(32_767).as_bytes());
}

fn user_properties() -> impl Strategy<Value = String> {
    let name = "priority|timestamp|type|user-id|x-retain|x-reply-to-topic|CC|[a-cé]{0,2}";
    prop::collection::vec(
        (name, "me|[0-2]{0,3}|base64:/w==").prop_map(|(name, value)| pair(&name, &value)),
        0..6,
    )
    .prop_map(|pairs| pairs.concat())
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        prop::collection::vec(any::<u8>(), 0..12),
        "(amq\\.topic/|base64:|x-reply-to-topic)?(/w==|[a$*#+./%\n]{0,5})".prop_map(String::into_bytes)
    ]
}

proptest! {
    #[test]
    fn mqtt_properties_come_back_unchanged(
        before in user_properties(),
        after in user_properties(),
        correlation in bytes(),
        response in "(\\$queue/|\\$exchange/|\\$SYS/)?[a./*%2F]{1,6}",
        format in 0..2,
    ) {
        let data: String = correlation.iter().map(|byte| format!("{byte:02X}")).collect();
        let (len, response) = (correlation.len(), text(&response));
        let properties = format!("{before} 09 {len:04X} {data} 01 0{format} 08 {response} 03 0000 {after}");
        prop_assert_eq!(deliver(&from_mqtt(&properties), 0).0, with_properties(&properties));
    }

    #[test]
    fn any_message_has_a_legal_form(key in bytes(), items in prop::collection::vec((0..7, bytes(), bytes()), 0..8)) {
        let properties = items.iter().map(|(kind, a, b)| match kind {
            0 => Property::ContentType(a),
            1 => Property::CorrelationId(a),
            2 => Property::ReplyTo(a),
            3 => Property::ReplyAsWritten(a),
            4 => Property::AppId(a),
            5 => Property::Header(a, Value::Text(b)),
            _ => Property::Header(a, Value::Bytes(b)),
        });
        let (out, _) = deliver(&message(Protocol::Amqp, &key, &properties.collect(), None), 0);
        let publish = parse(&out);
        prop_assert_eq!(topic::check_name(publish.topic), Ok(()));
        prop_assert_eq!(publish.payload, hex("'body'"));
    }
}
