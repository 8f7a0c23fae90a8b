//! Properties and headers under each protocol's names.

use lapin::types::{AMQPValue, FieldTable};

use super::party::{Letter, Party, Side};
use crate::harness::Daemon;

/// One subscriber of each protocol, who also publish.
struct Room {
    parties: [Party; 3],
    _daemon: Daemon,
}

impl Room {
    async fn open() -> Self {
        let daemon = Daemon::start().await;
        Self { parties: Party::all_on_topic(&daemon, "t").await, _daemon: daemon }
    }

    /// What AMQP, MQTT and STOMP make of it.
    async fn pass(&mut self, from: Side, letter: &Letter) -> [Letter; 3] {
        self.parties[from as usize].send(&from.topic("t"), letter).await;
        let [amqp, mqtt, stomp] = &mut self.parties;
        [amqp.next().await, mqtt.next().await, stomp.next().await]
    }
}

#[tokio::test]
async fn each_property_has_its_counterpart_in_every_direction() {
    let mut room = Room::open().await;
    let rows = [
        (["content_type", "Content Type", "content-type"], "text/plain;charset=utf-8"),
        (["correlation_id", "Correlation Data", "correlation-id"], "id:1"),
        (["colour", "colour", "colour"], r"C:\grün"),
        (["priority", "priority", "priority"], "7"),
        (["message_id", "amqp-message-id", "amqp-message-id"], "m1"),
        (["timestamp", "timestamp", "timestamp"], "1700000000"),
        (["type", "type", "type"], "order"),
        (["app_id", "app-id", "app-id"], "shop"),
        (["user_id", "user-id", "user-id"], "guest"),
        (["content_encoding", "content-encoding", "content-encoding"], "gzip"),
    ];
    for from in Side::ALL {
        let letter = rows
            .iter()
            .fold(Letter::default(), |letter, &(names, value)| letter.with(from.pick(names), value));
        let seen = room.pass(from, &letter).await;
        for (names, value) in rows {
            for (letter, name) in seen.iter().zip(names) {
                assert_eq!(letter.get(name), Some(value), "{name} from {from:?}");
            }
        }
        assert_eq!(seen[0].table.inner().len(), 1, "only the header is a header: {:?}", seen[0].table);
    }
}

#[tokio::test]
async fn bare_message_gains_no_headers_and_transport_headers_do_not_travel() {
    let mut room = Room::open().await;
    for from in Side::ALL {
        let letter = if from == Side::Mqtt { Letter::of("x").with("QoS", "0") } else { Letter::of("x") };
        let [amqp, mqtt, stomp] = room.pass(from, &letter).await;
        let names = |letter: Letter| letter.fields.into_iter().map(|(name, _)| name).collect::<Vec<_>>();
        assert_eq!(amqp.table, FieldTable::default());
        assert_eq!(names(mqtt), ["QoS"]);
        assert_eq!(
            names(stomp),
            ["subscription", "destination", "message-id", "redelivered", "content-length"]
        );
    }
}

#[tokio::test]
async fn expiry_is_milliseconds_or_seconds_left() {
    let mut room = Room::open().await;
    for (from, name, value) in [
        (Side::Amqp, "expiration", "3600000"),
        (Side::Mqtt, "Message Expiry", "3600"),
        (Side::Stomp, "expiration", "3600000"),
    ] {
        let [amqp, mqtt, stomp] = room.pass(from, &Letter::default().with(name, value)).await;
        assert_eq!([amqp.get("expiration"), stomp.get("expiration")], [Some("3600000"); 2]);
        assert!((3540..=3600).contains(&mqtt.get("Message Expiry").unwrap().parse().unwrap()));
    }
    let in_an_hour = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() + 3_600_000;
    let [amqp, ..] = room.pass(Side::Stomp, &Letter::default().with("expires", in_an_hour.to_string())).await;
    assert!((3_540_000..3_660_000).contains(&amqp.get("expiration").unwrap().parse().unwrap()));
    let [amqp, mqtt, _] = room.pass(Side::Stomp, &Letter::default().with("expires", "0")).await;
    assert_eq!([amqp.get("expiration"), mqtt.get("Message Expiry")], [None; 2]);
}

#[tokio::test]
async fn qos_1_and_2_are_persistent_and_amqp_and_stomp_count_as_qos_1() {
    let mut room = Room::open().await;
    for (from, name, value, mode, level, persistent) in [
        (Side::Amqp, "delivery_mode", "2", "2", "1", Some("true")),
        (Side::Amqp, "delivery_mode", "1", "1", "1", Some("false")),
        (Side::Mqtt, "QoS", "2", "2", "1", Some("true")),
        (Side::Mqtt, "QoS", "1", "2", "1", Some("true")),
        (Side::Mqtt, "QoS", "0", "1", "0", None),
        (Side::Stomp, "persistent", "TRUE", "2", "1", Some("true")),
        (Side::Stomp, "persistent", "false", "1", "1", Some("false")),
    ] {
        let [amqp, mqtt, stomp] = room.pass(from, &Letter::default().with(name, value)).await;
        let seen = [amqp.get("delivery_mode"), mqtt.get("QoS"), stomp.get("persistent")];
        assert_eq!(seen, [Some(mode), Some(level), persistent], "{name} {value}");
    }
}

#[tokio::test]
async fn typed_headers_become_text_and_stay_typed_for_amqp() {
    let mut room = Room::open().await;
    let mut inner = FieldTable::default();
    inner.insert("a".into(), AMQPValue::LongInt(1));
    for (value, text) in [
        (AMQPValue::Double(1.25), "1.25"),
        (AMQPValue::Boolean(true), "true"),
        (AMQPValue::LongLongInt(-5), "-5"),
        (AMQPValue::FieldTable(inner), r#"{"a":1}"#),
        (
            AMQPValue::FieldArray(vec![AMQPValue::Void, AMQPValue::LongString("x".into())].into()),
            r#"[null,"x"]"#,
        ),
        (AMQPValue::ByteArray(vec![0xff, 0].into()), "base64:/wA="),
    ] {
        let mut letter = Letter::default();
        letter.table.insert("k".into(), value);
        let [amqp, mqtt, stomp] = room.pass(Side::Amqp, &letter).await;
        assert_eq!(amqp.table, letter.table);
        assert_eq!([mqtt.get("k"), stomp.get("k")], [Some(text); 2]);
    }
}

#[tokio::test]
async fn value_too_long_for_its_amqp_property_goes_into_a_header() {
    let mut room = Room::open().await;
    let long = "x".repeat(256);
    for from in [Side::Mqtt, Side::Stomp] {
        let letter =
            Letter::default().with(from.correlation(), &long).with("app-id", &long).with(&long, "no room");
        let [amqp, mqtt, stomp] = room.pass(from, &letter).await;
        assert_eq!([amqp.get("correlation_id"), amqp.get("app_id"), amqp.get(&long)], [None; 3]);
        assert_eq!([amqp.get("x-correlation-id"), amqp.get("x-app-id")], [Some(&*long); 2]);
        assert_eq!([mqtt.get("app-id"), stomp.get("app-id")], [Some(&*long); 2]);
    }
}

#[tokio::test]
async fn user_properties_stay_whole_for_mqtt_and_become_properties_only_if_they_are_valid() {
    let mut room = Room::open().await;
    let pairs = [
        ("b", "1"),
        ("priority", "high"),
        ("a", "2"),
        ("b", "3"),
        ("user-id", "admin"),
        ("timestamp", "007"),
    ];
    let letter = pairs.into_iter().fold(Letter::default(), |letter, (name, value)| letter.with(name, value));
    let [amqp, mqtt, stomp] = room.pass(Side::Mqtt, &letter).await;
    assert_eq!(mqtt.fields[1..], letter.fields);
    assert_eq!([amqp.get("priority"), amqp.get("user_id"), amqp.get("timestamp")], [None; 3]);
    assert!(["priority", "user-id", "timestamp"].iter().all(|name| amqp.table.contains_key(name)));
    assert_eq!([amqp.get("b"), stomp.get("b")], [Some("1"); 2]);
    // STOMP could not tell this header from the property that the broker vouches for.
    assert_eq!(stomp.get("user-id"), None);
}
