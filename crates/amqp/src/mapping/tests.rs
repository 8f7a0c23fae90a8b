//! What AMQP clients get of each other's messages and of other protocols', as `amq-protocol` reads it.

use std::time::Duration;

use amq_protocol::frame::{AMQPContentHeader, AMQPFrame};
use amq_protocol::protocol::basic::AMQPMethod;
use amq_protocol::protocol::{AMQPClass, BasicProperties};
use amq_protocol::types::{AMQPValue, DecimalValue, FieldTable, ShortString};
use crossmq_core::{Draft, Limits, Message, PropertiesBuf, Property, Protocol, Timestamp, Value, text};
use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;

use super::inbound::Reader;
use super::outbound::Writer;
use crate::exception::Result;
use crate::testing::{decode, encode, table};
use crate::wire::content::{Content, Header};
use crate::wire::frame::{self, Frame};
use crate::wire::method::{Envelope, Publish};

const WRITER: Writer = Writer { frame_max: 131_072, binary_correlation: false };

fn header_payload(properties: BasicProperties) -> Vec<u8> {
    let frame = encode(&AMQPFrame::Header(1, AMQPContentHeader { class_id: 60, body_size: 0, properties }));
    frame[7..frame.len() - 1].to_vec()
}

fn publish(header: &[u8]) -> Result<Message> {
    let publish = Publish { exchange: b"", routing_key: b"k", mandatory: false, immediate: false };
    let content = Content { publish, header: Header::read(header)?, body: b"" };
    Ok(Message::new(&Reader::new(&Limits::default()).read(&content, None)?, Timestamp(0)))
}

/// The payload of the content header that an AMQP consumer gets.
fn delivered_header(writer: Writer, message: &Draft<'_>) -> Vec<u8> {
    let mut out = Vec::new();
    writer.write(&mut out, 1, Envelope::Unroutable, message);
    let input = &mut &out[..];
    let mut frames = std::iter::from_fn(|| Frame::take(input, u32::MAX).unwrap());
    frames.find(|frame| frame.kind == frame::HEADER).unwrap().payload.to_vec()
}

struct Received {
    routing_key: String,
    properties: BasicProperties,
    body: Vec<u8>,
    left_out: u32,
}

impl Received {
    fn of(writer: Writer, message: &Draft<'_>) -> Self {
        let mut out = Vec::new();
        let left_out = writer.write(&mut out, 1, Envelope::Unroutable, message);
        let mut received =
            Self { routing_key: String::new(), properties: <_>::default(), body: vec![], left_out };
        let (input, payload_max) = (&mut &out[..], writer.frame_max - frame::OVERHEAD_BYTES as u32);
        while Frame::take(input, payload_max).unwrap().is_some() {}
        for frame in decode(&out) {
            match frame {
                AMQPFrame::Method(_, AMQPClass::Basic(AMQPMethod::Return(method))) => {
                    received.routing_key = method.routing_key.into();
                }
                AMQPFrame::Header(_, header) => received.properties = header.properties,
                AMQPFrame::Body(_, piece) => received.body.extend(piece),
                other => panic!("{other:?}"),
            }
        }
        received
    }

    fn from_mqtt(properties: &[Property<'_>]) -> Self {
        let properties: PropertiesBuf = properties.iter().copied().collect();
        Self::of(WRITER, &Draft { properties: properties.as_properties(), ..mqtt() })
    }

    fn headers(&self) -> FieldTable {
        self.properties.headers().clone().unwrap_or_default()
    }
}

fn mqtt() -> Draft<'static> {
    Draft { origin: Protocol::Mqtt, routing_key: b"k", ..Draft::default() }
}

fn long(text: &str) -> AMQPValue {
    AMQPValue::LongString(text.into())
}

fn any_name() -> impl Strategy<Value = ShortString> {
    "\\PC{0,20}".prop_map(ShortString::from)
}

fn any_value() -> impl Strategy<Value = AMQPValue> {
    let scalar = prop_oneof![
        Just(AMQPValue::Void),
        any::<bool>().prop_map(AMQPValue::Boolean),
        any::<i8>().prop_map(AMQPValue::ShortShortInt),
        any::<u8>().prop_map(AMQPValue::ShortShortUInt),
        any::<i16>().prop_map(AMQPValue::ShortInt),
        any::<u16>().prop_map(AMQPValue::ShortUInt),
        any::<i32>().prop_map(AMQPValue::LongInt),
        any::<u32>().prop_map(AMQPValue::LongUInt),
        any::<i64>().prop_map(AMQPValue::LongLongInt),
        any::<f32>().prop_map(AMQPValue::Float),
        any::<f64>().prop_map(AMQPValue::Double),
        any::<u64>().prop_map(AMQPValue::Timestamp),
        any::<(u8, u32)>().prop_map(|(scale, value)| AMQPValue::DecimalValue(DecimalValue { scale, value })),
        any::<Vec<u8>>().prop_map(|bytes| AMQPValue::LongString(bytes.into())),
        any::<Vec<u8>>().prop_map(|bytes| AMQPValue::ByteArray(bytes.into())),
    ];
    scalar.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(|values| AMQPValue::FieldArray(values.into())),
            btree_map(any_name(), inner, 0..3).prop_map(|entries| AMQPValue::FieldTable(entries.into())),
        ]
    })
}

prop_compose! {
    fn any_properties()(
        texts in vec(option::of(any_name()), 9),
        headers in option::of(btree_map(any_name(), any_value(), 0..5)),
        mode in option::of(0u8..4),
        priority: Option<u8>,
        expiration: Option<u32>,
        timestamp: Option<u64>,
    ) -> BasicProperties {
        type P = BasicProperties;
        fn set<T>(properties: P, with: fn(P, T) -> P, value: Option<T>) -> P {
            value.into_iter().fold(properties, with)
        }
        let setters = [
            P::with_content_type, P::with_content_encoding, P::with_correlation_id, P::with_reply_to,
            P::with_message_id, P::with_type, P::with_user_id, P::with_app_id, P::with_cluster_id,
        ];
        let p = setters.into_iter().zip(texts).fold(P::default(), |p, (with, text)| set(p, with, text));
        let p = set(p, P::with_headers, headers.map(FieldTable::from));
        let p = set(set(p, P::with_delivery_mode, mode), P::with_priority, priority);
        set(set(p, P::with_expiration, expiration.map(|ms| ms.to_string().into())), P::with_timestamp, timestamp)
    }
}

fn any_bytes() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![vec(any::<u8>(), 0..300), "\\PC{0,150}".prop_map(String::into_bytes)]
}

proptest! {
    #[test]
    fn amqp_to_amqp_loses_nothing(properties in any_properties()) {
        let sent = header_payload(properties);
        assert_eq!(delivered_header(WRITER, &publish(&sent).unwrap().draft()), sent);
    }

    #[test]
    fn header_that_is_cut_short_or_padded_is_a_frame_error(properties in any_properties(), cut: prop::sample::Index) {
        let sent = header_payload(properties);
        assert_eq!(publish(&sent[..cut.index(sent.len())]).unwrap_err().code(), 501);
        assert_eq!(publish(&[&sent[..], b"\0"].concat()).unwrap_err().code(), 501);
    }

    #[test]
    fn any_bridged_message_has_a_legal_form_in_the_smallest_frames(
        key in any_bytes(), texts in vec(any_bytes(), 8), headers in vec((any_bytes(), any_bytes()), 0..20),
        body_len in 0..10_000usize, retain: bool,
    ) {
        let kinds = [
            Property::ContentType, Property::ContentEncoding, Property::CorrelationId, Property::ReplyTo,
            Property::MessageId, Property::Type, Property::UserId, Property::AppId,
        ];
        let headers = headers.iter().map(|(name, value)| Property::Header(name, Value::Untyped(value)));
        let properties: PropertiesBuf = kinds.iter().zip(&texts).map(|(kind, text)| kind(text)).chain(headers).collect();
        let body = vec![7; body_len];
        let message = Draft { routing_key: &key, properties: properties.as_properties(), body: &body, retain, ..mqtt() };
        assert_eq!(Received::of(Writer { frame_max: 4096, ..WRITER }, &message).body, body);
    }
}

#[test]
fn order_of_headers_and_repeated_names_survive() {
    let sent = b"\0\x3C\0\0\0\0\0\0\0\0\0\0\x20\0\0\0\0\x0C\x01zB\x01\x01ab\x02\x01zt\x01";
    assert_eq!(delivered_header(WRITER, &publish(sent).unwrap().draft()), sent);
}

#[test]
fn expiration_must_be_milliseconds_within_ten_years() {
    let ttl = |text: &str| publish(&header_payload(BasicProperties::default().with_expiration(text.into())));
    assert_eq!(ttl("1500").unwrap().ttl(), Some(Duration::from_millis(1500)));
    for wrong in ["", "soon", "-1", "1.5", "315360000001"] {
        assert_eq!(ttl(wrong).unwrap_err().code(), 406, "{wrong}");
    }
}

#[test]
fn retain_header_asks_for_retention_and_marks_bridged_messages() {
    let with = |value| {
        publish(&header_payload(BasicProperties::default().with_headers(table([("x-retain", value)]))))
    };
    assert!(with(AMQPValue::Boolean(true)).unwrap().is_retain());
    assert!(with(long("True")).unwrap().is_retain());
    assert!(!with(AMQPValue::Boolean(false)).unwrap().is_retain());
    assert_eq!(with(long("perhaps")).unwrap_err().code(), 406);
    let received = Received::of(WRITER, &Draft { retain: true, ..mqtt() });
    assert_eq!(received.headers(), table([("x-retain", AMQPValue::Boolean(true))]));
}

#[test]
fn long_routing_key_is_cut_at_a_character_and_whole_in_a_header() {
    let key = "é".repeat(200);
    let received = Received::of(WRITER, &Draft { routing_key: key.as_bytes(), ..mqtt() });
    assert_eq!(received.routing_key, "é".repeat(127));
    assert_eq!(received.headers(), table([("x-routing-key", long(&key))]));
}

#[test]
fn bridged_strings_that_are_not_utf8_arrive_as_text() {
    let properties = PropertiesBuf::from_iter([
        Property::Type(b"\xFF"),
        Property::Header(b"\xFF", Value::Untyped(b"\xFE")),
    ]);
    let received = Received::of(
        WRITER,
        &Draft { routing_key: b"a\xFF", properties: properties.as_properties(), ..mqtt() },
    );
    assert_eq!(received.routing_key, "a\u{FFFD}");
    assert_eq!(received.properties.kind(), &Some("base64:/w==".into()));
    let key = AMQPValue::ByteArray(b"a\xFF"[..].into());
    assert_eq!(received.headers(), table([("x-routing-key", key), ("base64:/w==", long("base64:/g=="))]));
}

#[test]
fn overlong_value_moves_to_a_header_from_which_a_correlation_id_comes_back() {
    let id = "c".repeat(256);
    let received =
        Received::from_mqtt(&[Property::CorrelationId(id.as_bytes()), Property::AppId(id.as_bytes())]);
    assert_eq!(received.properties.correlation_id(), &None);
    assert_eq!(received.headers(), table([("x-correlation-id", long(&id)), ("x-app-id", long(&id))]));

    let sent = header_payload(received.properties);
    let reply = publish(&sent).unwrap();
    assert!(reply.properties().iter().any(|property| property == Property::CorrelationId(id.as_bytes())));
    assert_eq!(delivered_header(WRITER, &reply.draft()), sent);
}

#[test]
fn topic_reply_address_is_also_set_in_and_read_from_a_header() {
    let headers = table([("x-reply-to-topic", long("a.b"))]);
    let received =
        Received::from_mqtt(&[Property::ReplyTo(b"amq.topic/a.b"), Property::ReplyAsWritten(b"a/b")]);
    assert_eq!(
        (received.properties.reply_to(), &received.headers()),
        (&Some("amq.topic/a.b".into()), &headers)
    );

    let sent = header_payload(BasicProperties::default().with_headers(headers));
    let request = publish(&sent).unwrap();
    assert!(request.properties().iter().any(|property| property == Property::ReplyTo(b"amq.topic/a.b")));
    assert_eq!(delivered_header(WRITER, &request.draft()), sent);
}

#[test]
fn headers_without_a_place_are_left_out_and_counted() {
    let (long_name, huge) = (vec![b'n'; 256], vec![b'v'; 131_072]);
    let header = |name, value| Property::Header(name, Value::Untyped(value));
    let received = Received::from_mqtt(&[
        header(b"a", b"1"),
        header(&long_name, b"2"),
        header(b"huge", &huge),
        header(b"a", b"repeated"),
        header(b"b", b"3"),
    ]);
    assert_eq!((received.headers(), received.left_out), (table([("a", long("1")), ("b", long("3"))]), 3));
}

#[test]
fn armour_comes_off_only_for_a_client_that_sends_binary_correlation_ids() {
    let id = [0xFF; 255];
    let armoured = text::armour(&id);
    let properties = PropertiesBuf::from_iter([Property::CorrelationId(&armoured)]);
    let reply = Draft { properties: properties.as_properties(), ..mqtt() };
    assert!(delivered_header(Writer { binary_correlation: true, ..WRITER }, &reply).ends_with(&[0xFF; 256]));
    let as_text = AMQPValue::LongString(armoured.to_vec().into());
    assert_eq!(Received::of(WRITER, &reply).headers(), table([("x-correlation-id", as_text)]));
}
