//! What the core and the MQTT adapter store: messages, values, definitions, users, policies and session notes.
//! This reaches all of the unsafe code, so run it with AddressSanitizer too.
#![no_main]

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crossmq_core::storage::{Change, MemoryStorage, Storage};
use crossmq_core::*;
use crossmq_fuzz::{Choices, World};

/// A session with a delayed will, three kinds of subscription, an unreleased QoS 2 message and a retained one.
const MQTT: &[u8] =
    b"\x10\x21\0\x04MQTT\x05\x0C\0\0\x05\x11\0\0\x10\0\0\x01c\x05\x18\0\0\0\x01\0\x01w\0\x03bye\
    \x82\x2E\0\x01\x02\x0B\x07\0\x01#\x01\0\x0A$share/g/a\x02\0\x15$exchange/amq.headers\x01\
    \x35\x18\0\x01a\0\x01\x10\x02\0\0\x10\0\x08\0\x01r\x26\0\x01h\0\x01vhi";
const MQTT_AGAIN: &[u8] = b"\x10\x13\0\x04MQTT\x05\0\0\0\x05\x11\0\0\x10\0\0\x01c\
    \x62\x02\0\x01\x82\x07\0\x01\0\0\x01+\x01\x32\x08\0\x01a\0\x02\0hi\xA2\x0F\0\x01\0\0\x0A$share/g/a";
const STOMP: &[u8] = b"CONNECT\naccept-version:1.2\nclient-id:s\n\n\0\
    SUBSCRIBE\nid:1\ndestination:/topic/#\ndurable:true\nauto-delete:false\nretained:true\n\n\0\
    SEND\ndestination:/queue/q\npersistent:true\npriority:1\nx-max-priority:2\nx-message-ttl:100\n\
    x-dead-letter-exchange:amq.topic\n\nhi\0";

static STORED: LazyLock<Arc<MemoryStorage>> = LazyLock::new(|| {
    let mut world = World::start(Settings::default(), Default::default(), World::DAWN).unwrap();
    world.connect(Protocol::Mqtt, MQTT);
    world.connect(Protocol::Stomp, STOMP);
    let permissions = Permissions { configure: "^{username}".into(), write: "a|b".into(), read: ".*".into() };
    let account =
        Account { name: "u".into(), permissions: [("/".into(), permissions)].into(), ..Account::default() };
    world.broker.put_accounts(vec![account], world.now()).unwrap();
    world
        .broker
        .set_vhost_limits("/", Quota { max_queues: Some(999), ..Quota::default() }, world.now())
        .unwrap();
    let definition = TableBuf::from_iter([("max-length", Value::U8(9))]);
    let options = PolicyOptions { pattern: "^q".into(), apply_to: "all".into(), priority: 0, definition };
    let policy = Policy::new(PolicyKind::Ordinary, "p", options).unwrap();
    world.broker.connect_internally("/").unwrap().set_policy(policy.into()).unwrap();
    let kinds: Vec<u8> = world.storage.reopen().1.records.iter().map(|(key, _)| key[0]).collect();
    assert!(b"dilnru".iter().all(|kind| kinds.contains(kind)), "a kind of record is missing");
    Arc::new(world.storage.reopen().0)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut choices = Choices::new(input);
    match choices.below(4) {
        0 => crossmq_fuzz::parse(choices.rest(), |bytes| message(bytes.rest())),
        1 => crossmq_fuzz::within_memory(64 << 20, || values(choices.rest())),
        _ => crossmq_fuzz::within_memory(64 << 20, || restart(choices)),
    }
});

/// A message is encoded as it was decoded, and its clones outlive it.
fn message(bytes: &[u8]) {
    let Some(message) = Message::decode(bytes) else { return };
    let (clone, copy) = (message.clone(), Message::new(&message.draft(), message.published_at()));
    drop(message);
    let mut encoded = Vec::new();
    clone.encode(&mut encoded);
    assert_eq!((&encoded[..], clone.size(), &copy), (bytes, bytes.len(), &clone));
    let rebuilt: PropertiesBuf = clone.properties().iter().collect();
    assert_eq!(rebuilt.as_properties().iter().collect::<PropertiesBuf>(), rebuilt);
    assert_eq!(rebuilt.as_properties().iter().count(), clone.properties().iter().count());
}

/// Any bytes read as a table that can be written again and shown, and come back from their armour.
fn values(bytes: &[u8]) {
    let table: TableBuf = Table::from_encoded(bytes).iter().collect();
    assert_eq!(table.as_table().iter().collect::<TableBuf>(), table);
    for (_, value) in table.as_table().iter() {
        let text = value.to_text();
        let untyped = Value::Untyped(text.as_bytes());
        assert_eq!(value.is_equivalent(untyped), untyped.is_equivalent(value));
        assert!(value.as_integer().is_none() || value.is_equivalent(untyped));
    }
    assert_eq!(text::unarmour(&text::armour(bytes)), bytes);
}

/// With a few records changed, the broker refuses to start or takes up its work.
fn restart(mut choices: Choices<'_>) {
    let (storage, recovered) = STORED.reopen();
    for _ in 0..=choices.below(3) {
        let (mut key, mut value) = recovered.records[choices.below(recovered.records.len())].clone();
        storage.append(vec![Change::Delete { key: key.clone() }]);
        match choices.below(8) {
            0 => continue,
            1 => choices.mangle(&mut key),
            _ => (0..=choices.below(3)).for_each(|_| choices.mangle(&mut value)),
        }
        storage.append(vec![Change::Put { key, value }]);
    }
    let Ok(mut world) = World::start(Settings::default(), storage.reopen(), World::DAWN) else { return };
    world.pass(Duration::from_secs(choices.pick(&[0, 2, 5000])));
    world.connect(Protocol::Mqtt, MQTT_AGAIN);
    world.connect(Protocol::Stomp, STOMP);
    world.pass(Duration::from_secs(1));
    world.stop();
}
