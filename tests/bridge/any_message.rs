//! Seeded random messages: each has a legal form everywhere, and what must come back does so unchanged.

use lapin::types::{AMQPValue, DecimalValue, FieldTable};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::party::{Letter, Party, Side, pairs};
use super::replies::respond;
use crate::harness::Daemon;
use crate::harness::stomp::Stomp;

fn samples<S: Strategy>(count: usize, strategy: S) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// Text that a client of `side` can send, made of what means something to one protocol or another.
fn text(side: Side) -> impl Strategy<Value = String> {
    let mut pieces =
        vec!["a", "é", "/", ".", "+", "*", "#", "$", "%2F", ":", "\\", " ", "base64:", "/w==", "YQpi"];
    if side != Side::Mqtt {
        pieces.extend(["\n", "\n\n", "\r", "\t", "\u{85}", "\u{ffff}"]);
    }
    vec(select(pieces), 0..6).prop_map(|pieces| pieces.concat())
}

/// Only AMQP's own short strings are bounded.
fn value(side: Side) -> impl Strategy<Value = String> {
    let most = if side == Side::Amqp { 2 } else { 200 };
    (text(side), select(vec![1, 1, 1, most])).prop_map(|(text, times)| text.repeat(times))
}

fn typed_value() -> impl Strategy<Value = AMQPValue> {
    let leaf = prop_oneof![
        Just(AMQPValue::Void),
        // lapin sends a NUL nowhere but in a long string.
        text(Side::Amqp).prop_map(|text| AMQPValue::LongString(format!("{text}\0").into())),
        any::<f64>().prop_map(AMQPValue::Double),
        any::<i64>().prop_map(AMQPValue::LongLongInt),
        any::<u64>().prop_map(AMQPValue::Timestamp),
        any::<(u8, u32)>().prop_map(|(scale, value)| AMQPValue::DecimalValue(DecimalValue { scale, value })),
        vec(any::<u8>(), 0..4).prop_map(|bytes| AMQPValue::LongString(bytes.into())),
        vec(any::<u8>(), 0..4).prop_map(|bytes| AMQPValue::ByteArray(bytes.into())),
    ];
    leaf.prop_recursive(2, 4, 2, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(|values| AMQPValue::FieldArray(values.into())),
            table(inner).prop_map(AMQPValue::FieldTable),
        ]
    })
}

fn table(values: impl Strategy<Value = AMQPValue>) -> impl Strategy<Value = FieldTable> {
    proptest::collection::btree_map(text(Side::Amqp).prop_map(Into::into), values, 0..3).prop_map(Into::into)
}

/// What the broker alone may say in a STOMP MESSAGE.
const FRAME_HEADERS: [&str; 5] =
    ["subscription", "destination", "message-id", "redelivered", "content-length"];

fn letter(side: Side) -> impl Strategy<Value = Letter> {
    let mut names =
        vec![side.correlation(), "ack", "subscription", "message-id", "type", "app-id", "x-routing-key"];
    names.extend(side.pick([
        &["content_type", "reply_to", "app_id", "content-length", "destination", "receipt", "user-id"][..],
        &["Content Type", "priority", "timestamp", "content-length", "destination", "receipt", "user-id"],
        &["content-type", "reply-to", "timestamp", "content-encoding"],
    ]));
    let name = prop_oneof![select(names).prop_map(String::from), text(side).prop_map(|name| name + "n")];
    let fields = vec((name, value(side).prop_map(String::into_bytes)), 0..6);
    let table = (table(typed_value()), prop::bool::weighted(0.05)).prop_map(|(mut table, is_large)| {
        if is_large {
            // More than a string of MQTT can hold.
            table.insert("large".into(), AMQPValue::LongString(vec![b'x'; 70_000].into()));
        }
        table
    });
    (text(side), fields, table, vec(any::<u8>(), 0..20)).prop_map(move |(key, fields, table, body)| {
        let address = side.pick([
            format!("amq.topic/k.{key}"),
            format!("k/{}", key.replace(['+', '#'], "")),
            format!("/topic/k.{key}"),
        ]);
        Letter { address, fields, table, body }
    })
}

fn is_mqtt_text(text: &str) -> bool {
    !text.contains(|c: char| c.is_control() || c == '\u{ffff}')
}

fn check_mqtt(letter: &Letter) {
    let is_topic = |topic: &str| !topic.is_empty() && is_mqtt_text(topic) && !topic.contains(['+', '#']);
    assert!(is_topic(&letter.address) && letter.get("Response Topic").is_none_or(is_topic), "{letter:?}");
    for (name, value) in letter.fields.iter().filter(|(name, _)| name != "Correlation Data") {
        assert!(is_mqtt_text(name) && is_mqtt_text(str::from_utf8(value).unwrap()), "{name:?}: {value:?}");
    }
}

fn check_stomp<'a>(headers: impl Iterator<Item = (&'a str, &'a [u8])> + Clone) {
    let count = |wanted: &str| headers.clone().filter(|(name, _)| *name == wanted).count();
    assert_eq!((FRAME_HEADERS.map(count), ["ack", "receipt", "user-id"].map(count)), ([1; 5], [0; 3]));
    for (name, value) in headers.clone() {
        let whole = format!("{name}{}", str::from_utf8(value).unwrap());
        assert!(!name.is_empty() && !whole.contains(['\0', char::REPLACEMENT_CHARACTER]), "{whole:?}");
    }
}

/// lapin and rumqttc refuse what is not legal in their protocols, and a broken frame would lose the body.
#[tokio::test]
async fn any_message_has_a_legal_form_in_every_protocol() {
    let daemon = Daemon::start().await;
    let [mut amqp, mut mqtt, mut stomp] = Party::all_on_topic(&daemon, "k.#").await;
    let mut old_stomp = Stomp::connect_with(&daemon, &[]).await;
    old_stomp.request("SUBSCRIBE", &[("id", "s"), ("destination", "/topic/k.#")], b"").await;
    for from in Side::ALL {
        let mut sender = Party::connect(&daemon, from).await;
        for letter in samples(200, letter(from)) {
            sender.send(&letter.address, &letter).await;
            let seen = [amqp.next().await, mqtt.next().await, stomp.next().await];
            let old = old_stomp.expect("MESSAGE").await;
            assert!(
                seen.iter().all(|seen| seen.body == letter.body) && old.body == letter.body,
                "{letter:?}"
            );
            check_mqtt(&seen[1]);
            check_stomp(seen[2].fields.iter().map(|(name, value)| (&**name, &value[..])));
            check_stomp(old.headers.iter().map(|(name, value)| (&**name, value.as_bytes())));
        }
    }
}

#[tokio::test]
async fn mqtt_topic_comes_back_unchanged_from_an_echo_and_as_a_reply_address() {
    let daemon = Daemon::start().await;
    for side in [Side::Amqp, Side::Stomp] {
        let root = format!("{side:?}");
        let mut device = Party::on(&daemon, Side::Mqtt, &format!("{root}/back/#")).await;
        let mut responder = Party::on(&daemon, side, &side.topic(&format!("{root}.out.#"))).await;
        for tail in samples(200, text(Side::Mqtt)) {
            let [out, back] =
                ["out", "back"].map(|way| format!("{root}/{way}/{}", tail.replace(['+', '#'], "")));
            device
                .send(&out, &Letter::default().with("Response Topic", &back).with("Correlation Data", "c"))
                .await;
            let request = respond(&mut responder).await;
            assert_eq!(device.next().await.address, back);
            responder.send(&request.address.replacen(".out.", ".back.", 1), &Letter::default()).await;
            assert_eq!(device.next().await.address, back);
        }
    }
}

#[tokio::test]
async fn correlation_data_comes_back_byte_for_byte_in_every_direction() {
    let daemon = Daemon::start().await;
    for (from, to) in pairs() {
        let [service, back] = ["service", "back"].map(|name| format!("{name}.{from:?}.{to:?}"));
        let mut responder = Party::on(&daemon, to, &to.topic(&service)).await;
        let mut requester = Party::on(&daemon, from, &from.topic(&back)).await;
        let mut ids: Vec<_> = samples(100, text(from)).into_iter().map(String::into_bytes).collect();
        if from == Side::Mqtt {
            ids.extend(samples(100, vec(any::<u8>(), 0..40)));
        }
        for id in ids {
            let request =
                Letter::default().with(from.reply_to(), from.topic(&back)).with(from.correlation(), &id);
            requester.send(&from.topic(&service), &request).await;
            respond(&mut responder).await;
            assert_eq!(requester.next().await.bytes(from.correlation()), Some(&id[..]), "{from:?} to {to:?}");
        }
    }
}
