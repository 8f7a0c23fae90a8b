use std::time::Duration;

use crossmq_core::text::{armour, unarmour};
use crossmq_core::{ArrayBuf, Draft, Message, PropertiesBuf, Property, Protocol, TableBuf, Timestamp, Value};
use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::codec::{Decoder, Frame, FrameLimits, Version, Writer};
use crate::testing::{Parsed, VERSIONS, parse_frames};

const NOW: Timestamp = Timestamp(1_000_000);

fn sent_as(version: Version, headers: &[u8]) -> Result<Message, String> {
    let input = [b"SEND\n", headers, b"\n\0"].concat();
    let (mut decoder, mut frame, mut properties) =
        (Decoder::new(version), Frame::default(), PropertiesBuf::default());
    let limits = FrameLimits { head_bytes: 1000, headers: 100, body_bytes: 0 };
    assert!(decoder.decode(&mut &input[..], &limits, &mut frame).unwrap());
    let sent = read_send(&frame, version, NOW, &mut properties).map_err(|error| error.to_string())?;
    Ok(Message::new(&sent.draft((b"", b"q"), &properties, b""), NOW))
}

fn sent(headers: &str) -> Message {
    sent_as(Version::V1_2, headers.as_bytes()).unwrap()
}

fn foreign(origin: Protocol, properties: &[Property<'_>]) -> Message {
    let properties: PropertiesBuf = properties.iter().copied().collect();
    Message::new(&Draft { origin, properties: properties.as_properties(), ..Draft::default() }, NOW)
}

fn wire(message: &Message, version: Version) -> (Vec<u8>, u32) {
    let mut out = Vec::new();
    let mut writer = Writer::new(&mut out, version).relaying(message.origin() == Protocol::Stomp);
    let left_out = write_properties(message, &mut writer);
    (out, left_out)
}

fn delivered(message: &Message, version: Version) -> Parsed {
    parse_frames(&[b"MESSAGE\n", &wire(message, version).0[..], b"\n\0\n"].concat(), version).remove(0)
}

#[test]
fn headers_become_properties_and_transport_headers_stay_behind() {
    let message = sent(
        "destination:q\nreceipt:1\ntransaction:t\ncontent-length:0\ncontent-type:a/b\ncorrelation-id:c\n\
         priority:5\namqp-message-id:m\ntimestamp:7\ntype:t\napp-id:a\nuser-id:u\ncontent-encoding:e\nk:v\n\
         persistent:TRUE\nretain:True\nexpiration:1500\n",
    );
    let expected = [
        Property::ContentType(b"a/b"),
        Property::CorrelationId(b"c"),
        Property::Priority(5),
        Property::MessageId(b"m"),
        Property::Timestamp(7),
        Property::Type(b"t"),
        Property::AppId(b"a"),
        Property::UserId(b"u"),
        Property::ContentEncoding(b"e"),
        Property::Header(b"k", Value::Untyped(b"v")),
    ];
    assert_eq!(message.properties().iter().collect::<Vec<_>>(), expected);
    assert!(message.is_persistent() && message.is_retain());
    assert_eq!(message.ttl(), Some(Duration::from_millis(1500)));
}

#[test]
fn stomp_to_stomp_loses_and_adds_nothing() {
    for headers in [
        "persistent:true\nretain:true\nexpiration:5\nb:1\na:2\nb:3\ncontent-type:x\ncontent-type:y\n",
        "persistent:false\nretain:false\ntimestamp:yesterday\nempty:\nx-retain:1\ntransformation:jms-map-xml\n",
        "expires:2000000\n",
        "expires:2000000\nexpiration:5\n",
        "expiration:5\nexpires:0\n",
        "reply-to:/queue/q\ncorrelation-id:a\\nb\nk\\c:\\\\\\r\n",
        "reply-to:/exchange/x/k\ncorrelation-id:base64\\c/w==\n",
        "reply-to:/their/own/scheme\n",
    ] {
        assert_eq!(wire(&sent(headers), Version::V1_2), (headers.into(), 0), "{headers}");
    }
    let latin = b"path:C:\\temp\\new\nurl:http://h:1/\ncaf\xe9:\xe9\ncorrelation-id:\xe9\n";
    assert_eq!(wire(&sent_as(Version::V1_0, latin).unwrap(), Version::V1_0).0, latin);
}

#[test]
fn the_earlier_of_two_expiries_counts() {
    for (headers, ttl_ms) in [
        ("expires:0\n", None),
        ("expires:1000250\n", Some(250)),
        ("expires:5\n", Some(1)),
        ("expires:1000250\nexpiration:100\n", Some(100)),
        ("expiration:900\nexpires:1000250\n", Some(250)),
    ] {
        assert_eq!(sent(headers).ttl(), ttl_ms.map(Duration::from_millis), "{headers}");
    }
}

#[test]
fn value_that_cannot_be_honoured_is_refused_by_name() {
    for header in [
        "persistent:1",
        "retain:yes",
        "priority:300",
        "priority:high",
        "expiration:-1",
        "expires:soon",
        "AMQ_SCHEDULED_DELAY:1000",
        "JMSXGroupID:g",
    ] {
        let error = sent_as(Version::V1_2, format!("{header}\n").as_bytes()).unwrap_err();
        assert!(error.contains(&format!("'{}'", header.split(':').next().unwrap())), "{error}");
    }
}

#[test]
fn reply_address_is_a_queue_or_a_topic_in_the_core() {
    for (written, address) in [
        ("/queue/q", "q"),
        ("q", "q"),
        ("/amq/queue/q", "q"),
        ("/reply-queue/a/b", "a/b"),
        ("/topic/a.b", "amq.topic/a.b"),
        ("/exchange/amq.topic/a.b", "amq.topic/a.b"),
    ] {
        let message = sent(&format!("reply-to:{written}\n"));
        assert!(
            message.properties().iter().any(|property| property == Property::ReplyTo(address.as_bytes()))
        );
    }
    for (address, seen) in
        [("q", "/reply-queue/q"), ("amq.topic/a.b", "/topic/a.b"), ("amq.topic/a%2Fb", "/topic/a%252Fb")]
    {
        let message = foreign(Protocol::Amqp, &[Property::ReplyTo(address.as_bytes())]);
        assert_eq!(delivered(&message, Version::V1_2).get("reply-to"), Some(seen));
    }
}

#[test]
fn typed_values_are_written_as_text() {
    let table: TableBuf = [("a", Value::I32(1))].into_iter().collect();
    let array: ArrayBuf = [Value::Bool(true), Value::text("x")].into_iter().collect();
    for (value, text) in [
        (Value::F64(1.25), "1.25"),
        (Value::Bool(true), "true"),
        (Value::I64(-3), "-3"),
        (Value::Table(table.as_table()), r#"{"a":1}"#),
        (Value::Array(array.as_array()), r#"[true,"x"]"#),
        (Value::Bytes(b"\xff"), "base64:/w=="),
        (Value::text("a\0"), "base64:YQA="),
    ] {
        let message = foreign(Protocol::Amqp, &[Property::Header(b"k", value)]);
        VERSIONS
            .into_iter()
            .for_each(|version| assert_eq!(delivered(&message, version).get("k"), Some(text)));
    }
}

#[test]
fn line_feed_is_escaped_where_it_can_be_and_armoured_in_1_0() {
    let message = foreign(Protocol::Mqtt, &[Property::Header(b"k", Value::text("a\nack:1"))]);
    assert_eq!(delivered(&message, Version::V1_1).lines(), ["k:a\nack:1"]);
    assert_eq!(delivered(&message, Version::V1_0).lines(), ["k:base64:YQphY2s6MQ=="]);
}

#[test]
fn header_cannot_pass_for_the_brokers_own_or_for_a_property() {
    let names = [
        "destination",
        "subscription",
        "message-id",
        "ack",
        "redelivered",
        "content-length",
        "receipt",
        "transaction",
        "user-id",
        "persistent",
        "retain",
        "expiration",
        "content-type",
        "priority",
        "",
        "a\0",
    ];
    let mut properties = names.map(|name| Property::Header(name.as_bytes(), Value::text("1"))).to_vec();
    properties.extend([
        Property::ContentType(b"real"),
        Property::Priority(2),
        Property::Header(b"type", Value::text("free")),
    ]);
    let written = wire(&foreign(Protocol::Amqp, &properties), Version::V1_2);
    assert_eq!(written, (b"content-type:real\npriority:2\ntype:free\n".into(), names.len() as u32));
    assert_eq!(wire(&sent("user-id:me\nuser-id:root\nack:1\n"), Version::V1_2), (b"user-id:me\n".into(), 2));
}

fn correlation_data() -> impl Strategy<Value = Vec<u8>> {
    let bytes = vec(prop::sample::select(&b"a :\\\n\r\t\0\xff"[..]), 0..4);
    (bytes, 0..3).prop_map(|(bytes, layers)| {
        (0..layers).fold(bytes, |bytes, _| crossmq_core::text::to_base64(&bytes).into())
    })
}

fn correlation_id(message: &Message) -> Vec<u8> {
    let Some(Property::CorrelationId(text)) = message.properties().iter().next() else {
        panic!("{message:?}")
    };
    text.to_vec()
}

proptest! {
    #[test]
    fn correlation_data_survives_a_stomp_responder(data in correlation_data()) {
        for version in VERSIONS {
            let request = foreign(Protocol::Mqtt, &[Property::CorrelationId(&armour(&data))]);
            let reply = sent_as(version, &wire(&request, version).0).unwrap();
            prop_assert_eq!(&*unarmour(&correlation_id(&reply)).to_vec(), &data[..]);
        }
    }

    #[test]
    fn correlation_id_survives_a_binary_responder(id in correlation_data()) {
        for version in VERSIONS.into_iter().filter(|version| version.holds(&id)) {
            let mut header = Vec::new();
            Writer::new(&mut header, version).header("correlation-id", &id);
            let request = correlation_id(&sent_as(version, &header).unwrap());
            let reply = foreign(Protocol::Mqtt, &[Property::CorrelationId(&armour(&unarmour(&request)))]);
            prop_assert_eq!(wire(&reply, version).0, header);
        }
    }
}
