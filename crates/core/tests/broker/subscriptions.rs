//! Private queues, and the options of their bindings.

use crossmq_core::*;

use crate::fixture::*;

const BY_QOS: AckMode = AckMode::ByQos(Qos::ExactlyOnce);

#[test]
fn overlapping_bindings_give_one_copy_with_the_highest_qos_and_all_labels() {
    let mut f = Fixture::new();
    let queue = f.subscription("amq.s");
    for (pattern, max_qos, label) in [("a.#", Qos::AtMostOnce, 1), ("a.b", Qos::AtLeastOnce, 2)] {
        f.subscribe(&queue, pattern, BindingOptions { max_qos, label, ..Default::default() });
    }
    f.consume(&queue, BY_QOS, 0);
    f.send(Draft { qos: Qos::ExactlyOnce, ..draft("amq.topic", "a.b", "") });
    assert!(matches!(&f.deliveries()[..], [Got { qos: Qos::AtLeastOnce, labels, .. }] if labels == &[1, 2]));
}

#[test]
fn plain_filter_skips_dollar_and_empty_keys_and_no_local_skips_its_owner() {
    let mut f = Fixture::new();
    let queue = f.subscription("amq.s");
    f.subscribe(&queue, "#", BindingOptions { plain_filter: true, no_local: true, ..Default::default() });
    f.consume(&queue, AckMode::Never, 0);
    f.send_keys("amq.topic", &["$a", "", "a", "$a", "b", ""]);
    assert_eq!(bodies(&f.deliveries()), ["a", "b"]);
    f.client.own_subscription(&queue);
    f.send_keys("amq.topic", &["own"]);
    assert!(f.deliveries().is_empty());
}

#[test]
fn retained_message_is_replaced_cleared_and_flagged_only_when_it_comes_with_a_binding() {
    let mut f = Fixture::new();
    for (key, body) in [("a", "old"), ("a", "new"), ("b", "gone"), ("b", "")] {
        f.send(Draft { retain: true, ..draft("amq.topic", key, body) });
    }
    let mut f = f.restart();
    let queue = f.subscription("amq.s");
    f.subscribe(&queue, "#", BindingOptions::default());
    f.consume(&queue, AckMode::Never, 0);
    f.send(Draft { retain: true, ..draft("amq.topic", "a", "live") });
    let got: Vec<_> = f.deliveries().into_iter().map(|got| (got.body, got.retain)).collect();
    assert_eq!(got, [("new".into(), true), ("live".into(), false)]);
}

#[test]
fn quota_drops_the_oldest_transient_messages_and_no_others() {
    let mut f = Fixture::with(Settings { transient_quota_bytes: 300, ..Settings::default() });
    let queue = f.subscription("amq.s");
    f.subscribe(&queue, "#", BindingOptions::default());
    for body in ["t1", "p1", "t2", "t3", "p2", "t4"] {
        f.send(Draft { persistent: body.starts_with('p'), ..draft("amq.topic", "k", body) });
    }
    f.consume(&queue, AckMode::Never, 0);
    assert_eq!(bodies(&f.deliveries()), ["p1", "t3", "p2", "t4"]);
    assert_eq!(f.broker.counter(Counter::Dropped), 2);
}

#[test]
fn no_name_reaches_a_subscription() {
    let mut f = Fixture::new();
    let queue = f.subscription("amq.s");
    f.fill("amq.s", &["sneaked"]);
    assert!(matches!(f.client.queue("amq.s"), Err(Error::Locked(_))));
    assert_eq!(queue.counts().ready, 0);
}

#[test]
fn adopted_delivery_moves_for_good_and_comes_back_first_with_its_memo() {
    let mut f = Fixture::new();
    let (session, shared) = (f.subscription("amq.s"), f.queue("shared", &[]));
    f.subscribe(&session, "#", BindingOptions::default());
    f.client.set_channel_prefetch(f.channel, 1);
    let own = f.consume(&session, BY_QOS, 0);
    f.consume(&shared, BY_QOS, 0);
    f.fill("shared", &["adopted"]);
    let tag = f.deliveries()[0].tag;
    f.send(Draft { persistent: true, ..draft("amq.topic", "k", "waiting") });
    f.client.adopt(own, tag, 0, 7).unwrap();
    let mut f = f.restart();
    let session = f.subscription("amq.s");
    f.consume(&session, BY_QOS, 0);
    let got: Vec<_> = f.deliveries().into_iter().map(|got| (got.body, got.memo)).collect();
    assert_eq!(got, [("adopted".into(), 7), ("waiting".into(), 0)]);
    assert!(f.drain("shared").is_empty());
}

#[test]
fn expired_retained_message_gives_its_room_back() {
    for restarts in [false, true] {
        let limits = Limits { retained_messages: 2, ..Limits::default() };
        let mut f = Fixture::with(Settings { limits, ..Settings::default() });
        let retained = |key, ttl| Draft { retain: true, ttl, ..draft("amq.topic", key, "body") };
        let second = Some(std::time::Duration::from_secs(1));
        for (key, ttl) in [("expires", second), ("replaced", second), ("replaced", None)] {
            f.send(retained(key, ttl));
        }
        if restarts {
            f = f.restart();
        }
        assert!(f.client.publish(&retained("new", None), None).is_err());
        let records = f.storage.reopen().1.records.len();
        f.wait(1000);
        assert_eq!(f.storage.reopen().1.records.len(), records - 1);
        f.send(retained("new", None));
        f.client.flush();
        let kept = f.client.retained("amq.topic", b"#").unwrap();
        assert_eq!(kept.iter().map(Message::routing_key).collect::<Vec<_>>(), [&b"new"[..], b"replaced"]);
    }
}
