//! Queue arguments: expiry, limits, priorities and dead letters.

use std::time::Duration;

use crossmq_core::*;

use crate::fixture::*;

/// A queue `q` whose dead letters go to the queue `dead`.
fn with_dead_letters(arguments: Pairs<'_>) -> Fixture {
    let mut f = Fixture::new();
    f.queue("dead", &[]);
    let to_dead =
        [("x-dead-letter-exchange", Value::text("")), ("x-dead-letter-routing-key", Value::text("dead"))];
    f.queue("q", &[&to_dead, arguments].concat());
    f
}

#[test]
fn expired_message_is_dead_lettered_with_its_history() {
    let mut f = with_dead_letters(&[("x-message-ttl", Value::I32(500))]);
    f.send(Draft { ttl: Some(Duration::from_millis(100)), ..draft("", "q", "own") });
    f.fill("q", &["queue's"]);
    f.wait(100);
    let letter = f.get("dead", AckMode::Never).unwrap().message;
    assert_eq!(
        letter.properties().header("x-death").unwrap().to_text(),
        r#"[{"count":1,"reason":"expired","queue":"q","time":0,"exchange":"","routing-keys":["q"],"original-expiration":"100"}]"#
    );
    assert_eq!((letter.ttl(), f.drain("dead").len()), (None, 0));
    f.wait(400);
    assert_eq!(f.drain("dead"), ["queue's"]);
}

#[test]
fn ttl_of_zero_means_now_or_never() {
    let mut f = with_dead_letters(&[("x-message-ttl", Value::I8(0))]);
    f.fill("q", &["never"]);
    let queue = f.client.queue("q").unwrap();
    f.consume(&queue, AckMode::Never, 0);
    f.fill("q", &["now"]);
    assert_eq!(bodies(&f.deliveries()), ["now"]);
    assert_eq!(f.drain("dead"), ["never"]);
}

#[test]
fn each_overflow_mode_keeps_the_limit() {
    for (mode, kept, dead) in [
        ("drop-head", ["2", "3"], &["1"][..]),
        ("reject-publish", ["1", "2"], &[]),
        ("reject-publish-dlx", ["1", "2"], &["3"]),
    ] {
        for limit in ["x-max-length", "x-max-length-bytes"] {
            let mut f = with_dead_letters(&[(limit, Value::I8(2)), ("x-overflow", Value::text(mode))]);
            f.fill("q", &["1", "2"]);
            f.client.publish(&draft("", "q", "3"), Some(1)).unwrap();
            let refused = matches!(f.events()[..], [Event::Accepted { outcome: Outcome::Refused, .. }]);
            assert_eq!(refused, mode != "drop-head");
            assert_eq!(f.drain("q"), kept);
            assert_eq!(f.drain("dead"), dead);
        }
    }
}

#[test]
fn automatic_cycle_is_cut_but_one_with_a_rejection_goes_on() {
    let mut f = Fixture::new();
    f.queue("loop", &[("x-dead-letter-exchange", Value::text("")), ("x-message-ttl", Value::I8(10))]);
    f.fill("loop", &["m"]);
    for count in 1..=2 {
        let tag = f.get("loop", AckMode::Always).unwrap().tag;
        f.settle(tag, Verdict::Reject);
        assert_eq!(
            (f.client.queue("loop").unwrap().counts().ready, f.broker.counter(Counter::Died)),
            (1, count)
        );
    }
    f.wait(10);
    assert!(f.drain("loop").is_empty());
}

#[test]
fn higher_priorities_go_first_up_to_the_maximum() {
    let mut f = Fixture::new();
    f.queue("q", &[("x-max-priority", Value::I8(3))]);
    for (body, priority) in [("low", 0), ("top", 3), ("middle", 1), ("capped", 200)] {
        let properties = PropertiesBuf::from_iter([Property::Priority(priority)]);
        f.send(Draft { properties: properties.as_properties(), ..persistent("q", body) });
    }
    assert_eq!(f.restart().drain("q"), ["top", "capped", "middle", "low"]);
    assert_eq!(f.drain("q"), ["top", "capped", "middle", "low"]);
}

#[test]
fn quorum_queue_counts_returns_across_a_restart_up_to_its_limit() {
    let mut f =
        with_dead_letters(&[("x-queue-type", Value::text("quorum")), ("x-delivery-limit", Value::I8(1))]);
    f.send(draft("", "q", "not persistent"));
    for count in [None, Some(Value::I64(1))] {
        f = f.restart();
        let got = f.get("q", AckMode::Always).unwrap();
        assert_eq!(got.message.properties().header("x-delivery-count"), count);
        f.settle(got.tag, Verdict::Requeue);
    }
    assert_eq!(f.drain("dead"), ["not persistent"]);
}

#[test]
fn unused_queue_expires() {
    let mut f = Fixture::new();
    f.queue("q", &[("x-expires", Value::I8(100))]);
    f.wait(60);
    f.client.inspect_queue("q").unwrap();
    f.wait(60);
    assert!(f.client.queue("q").is_ok());
    f.wait(40);
    assert!(f.client.queue("q").is_err());
}

#[test]
fn bad_or_differing_arguments_are_refused_by_name() {
    let mut f = Fixture::new();
    f.queue("q", &[]);
    for (queue, name, value) in [
        ("new", "x-message-ttl", Value::I8(-1)),
        ("new", "x-message-ttl", Value::text("5")),
        ("new", "x-queue-type", Value::text("stream")),
        ("new", "x-max-priority", Value::I32(256)),
        ("new", "x-dead-letter-routing-key", Value::text("k")),
        ("q", "x-max-length", Value::I8(5)),
    ] {
        let options =
            QueueOptions { durable: true, arguments: table(&[(name, value)]), ..Default::default() };
        assert!(
            matches!(f.client.declare_queue(queue, options), Err(Error::Precondition(text)) if text.contains(name))
        );
    }
}

#[test]
fn full_queue_refuses_dead_letters_unless_they_are_at_least_once() {
    for (strategy, kept) in [("at-most-once", 1), ("at-least-once", 2)] {
        let mut f = Fixture::new();
        f.queue("dead", &[("x-max-length", Value::I8(1)), ("x-overflow", Value::text("reject-publish"))]);
        f.queue(
            "q",
            &[
                ("x-message-ttl", Value::I8(0)),
                ("x-dead-letter-exchange", Value::text("")),
                ("x-dead-letter-routing-key", Value::text("dead")),
                ("x-dead-letter-strategy", Value::text(strategy)),
            ],
        );
        f.fill("q", &["1", "2"]);
        assert_eq!(f.drain("dead").len(), kept);
    }
}
