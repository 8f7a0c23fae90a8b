//! What a restart finds.

use crossmq_core::*;

use crate::fixture::*;

#[test]
fn durable_definitions_and_persistent_messages_survive_and_nothing_else() {
    let mut f = Fixture::new();
    f.exchange("x", "topic", &[]);
    let queue = f.queue("q", &[]);
    f.bind("x", &queue, "a.*", &[]);
    f.client.declare_queue("transient", QueueOptions::default()).unwrap();
    f.fill("q", &["acked", "unacked", "waiting"]);
    f.send(draft("", "q", "not persistent"));
    let tag = f.get("q", AckMode::Always).unwrap().tag;
    f.settle(tag, Verdict::Ack);
    f.get("q", AckMode::Always);

    let mut f = f.restart();
    f.send_keys("x", &["a.b"]);
    let got: Vec<_> =
        std::iter::from_fn(|| f.get("q", AckMode::Never)).map(|got| (got.body, got.redelivered)).collect();
    assert_eq!(got, [("unacked".into(), true), ("waiting".into(), false), ("a.b".into(), false)]);
    assert!(f.client.queue("transient").is_err());
}

#[test]
fn deleting_leaves_nothing_in_the_storage() {
    let mut f = Fixture::new();
    let before = f.storage.reopen().1.records.len();
    f.exchange("x", "topic", &[]);
    let queue = f.subscription("amq.s");
    f.bind("x", &queue, "#", &[]);
    f.client.set_note(&queue, b"name", Some(b"value"));
    f.send(Draft { persistent: true, retain: true, ..draft("x", "k", "body") });
    assert_eq!(f.restart().subscription("amq.s").notes(), [(b"name".to_vec(), b"value".to_vec())]);
    f.client.delete_exchange("x", false).unwrap();
    f.client.delete_queue(&queue, false, false).unwrap();
    let recovered = f.storage.reopen().1;
    assert_eq!((recovered.records.len(), recovered.lists), (before, Vec::new()));
}

#[test]
fn expiry_keeps_its_time() {
    let mut f = Fixture::new();
    f.queue("q", &[("x-message-ttl", Value::I8(100))]);
    f.fill("q", &["m"]);
    f.wait(99);
    let mut f = f.restart();
    let queue = f.client.queue("q").unwrap();
    assert_eq!(queue.counts().ready, 1);
    f.wait(1);
    assert_eq!(queue.counts().ready, 0);
}

#[test]
fn delayed_messages_are_routed_once_when_due() {
    let mut f = Fixture::new();
    f.exchange("x", "x-delayed-message", &[("x-delayed-type", Value::text("fanout"))]);
    let queue = f.queue("q", &[]);
    f.bind("x", &queue, "", &[]);
    for (body, delay) in [("late", 200), ("early", 100), ("now", 0)] {
        f.send_with(Draft { persistent: true, ..draft("x", "", body) }, &[("x-delay", Value::I32(delay))]);
    }
    assert_eq!(f.drain("q"), ["now"]);
    for expected in [&["early"][..], &["late"], &[]] {
        f = f.restart();
        f.wait(100);
        assert_eq!(f.drain("q"), expected);
    }
}
