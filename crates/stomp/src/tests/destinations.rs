use crossmq_core::session::OUTPUT_BATCH_BYTES;
use crossmq_core::{Counter, Draft, PropertiesBuf, Property, Protocol, QueueOptions, Value};

use super::*;

#[test]
fn message_names_its_destination_as_the_client_subscribed() {
    for (subscribed, sent, named) in [
        ("/topic/a.*", "/exchange/amq.topic/a.b", "/topic/a.b"),
        ("/topic/a.>", "/topic/a.b.c/d", "/topic/a.b.c/d"),
        ("/topic/a%2Fb", "/topic/a/b", "/topic/a%2Fb"),
        ("/exchange/amq.topic/#", "/topic/a.b", "/exchange/amq.topic/a.b"),
        ("/exchange/amq.fanout", "/exchange/amq.fanout", "/exchange/amq.fanout"),
        ("/exchange/amq.fanout", "/exchange/amq.fanout/k", "/exchange/amq.fanout/k"),
        ("/queue/q", "q", "/queue/q"),
        ("a\\cb", "/amq/queue/a\\cb", "a:b"),
    ] {
        let script = format!("SUBSCRIBE id:s destination:{subscribed}; SEND destination:{sent} | x");
        let frames = Rig::new().connect().expect(&script, "x");
        assert_eq!((frames[0].get("destination"), frames[0].get("subscription")), (Some(named), Some("s")));
    }
}

#[test]
fn topics_follow_the_configured_exchange() {
    let rig =
        Rig::with_core(crossmq_core::Settings { topic_exchange: "events".into(), ..Default::default() });
    let script = "SUBSCRIBE id:1 destination:/exchange/events/a; SUBSCRIBE id:2 destination:/topic/a; SEND destination:/topic/a | x";
    rig.connect().expect(script, "x x");
}

#[test]
fn missing_queue_is_declared_durable_with_the_frames_arguments() {
    let rig = Rig::new();
    rig.connect().expect(
        "SEND destination:/queue/q x-max-length:2 | 1; SEND destination:q | 2; SEND destination:q | 3",
        "",
    );
    rig.connect().expect("SUBSCRIBE id:1 destination:/queue/q", "2 3");
    assert_eq!(rig.restarted().waiting("q"), Some(0));
    assert_says(&rig.refusal("SUBSCRIBE id:1 destination:/queue/r x-max-length:many"), "x-max-length");
}

#[test]
fn existing_queue_is_used_whatever_its_arguments() {
    let rig = Rig::new();
    let arguments = [("x-max-priority", Value::U8(5))].into_iter().collect();
    rig.core().declare_queue("q", QueueOptions { arguments, ..Default::default() }).unwrap();
    rig.connect().expect("SEND destination:/queue/q | low; SEND destination:/queue/q priority:5 | high", "");
    rig.connect().expect("SUBSCRIBE id:1 destination:/queue/q x-max-length:1", "high low");
}

#[test]
fn queue_that_was_deleted_is_declared_again() {
    let rig = Rig::new();
    let (mut peer, mut core) = (rig.connect(), rig.core());
    peer.expect("SEND destination:q | 1", "");
    let queue = core.queue("q").unwrap();
    core.delete_queue(&queue, false, false).unwrap();
    peer.expect("SEND destination:q | 2; SUBSCRIBE id:1 destination:q", "2");
}

#[test]
fn sending_to_a_missing_queue_is_only_unroutable() {
    let rig = Rig::new();
    for destination in ["/amq/queue/q", "/reply-queue/q", "/queue/amq.gen-gone"] {
        rig.connect().expect(&format!("SEND destination:{destination} receipt:1"), "RECEIPT:1");
    }
    assert_eq!((rig.broker.counter(Counter::Unroutable), rig.waiting("q")), (3, None));
}

#[test]
fn frame_that_cannot_be_honoured_is_refused_by_its_cause() {
    for (script, cause) in [
        ("SUBSCRIBE id:1 destination:/amq/queue/q", "no queue 'q'"),
        ("SUBSCRIBE id:1 destination:/exchange/x", "no exchange 'x'"),
        ("SEND destination:/exchange/x", "no exchange 'x'"),
        ("SEND destination:/topics/a", "'/topics/a'"),
        ("SEND destination:/temp-queue/a", "temporary queue"),
        ("SEND destination:q user-id:admin", "user_id"),
        ("SEND destination:t destination-type:MULTICAST", "'destination-type'"),
        ("SEND", "'destination'"),
        ("SUBSCRIBE destination:q", "'id'"),
        ("SUBSCRIBE id:1 destination:q ack:manual", "'ack'"),
        ("SUBSCRIBE id:1 destination:q prefetch-count:-1", "'prefetch-count'"),
        ("SUBSCRIBE id:1 destination:q selector:a=1", "'selector'"),
        ("SUBSCRIBE id:1 destination:q browser:true", "'browser'"),
        ("SUBSCRIBE id:1 destination:q x-stream-offset:first", "'x-stream-offset'"),
        ("SUBSCRIBE id:1 destination:q x-queue-type:stream", "x-queue-type"),
        ("SUBSCRIBE id:1 destination:q retained:true", "'retained'"),
        ("SUBSCRIBE id:1 destination:/topic/t activemq.noLocal:true", "'activemq.noLocal'"),
        ("SUBSCRIBE id:1 destination:/exchange/amq.headers x-match:some", "x-match"),
        ("SUBSCRIBE id:1 destination:q; SUBSCRIBE id:1 destination:r", "subscription '1' exists"),
        ("UNSUBSCRIBE id:1", "no subscription '1'"),
        ("UNSUBSCRIBE", "'id'"),
    ] {
        assert_says(&Rig::new().refusal(script), cause);
    }
}

#[test]
fn header_that_asks_for_nothing_is_accepted() {
    let script = "SUBSCRIBE id:1 destination:q selector: browser:false subscription-type:ANYCAST; SEND destination:q | x";
    Rig::new().connect().expect(script, "x");
}

#[test]
fn subscribes_own_headers_are_the_conditions_of_a_headers_exchange() {
    for (conditions, matched) in [
        ("t:s m:k", "both"),
        ("t:s m:k x-match:any", "both t"),
        ("", "both t none"),
        ("x-match:any", "both t none"),
    ] {
        let to = "destination:/exchange/amq.headers";
        let script = format!(
            "SUBSCRIBE id:1 {to} ack:auto prefetch-count:9 activemq.prefetchSize:9 x-max-length:9 {conditions};\
             SEND {to} t:s m:k | both; SEND {to} t:s | t; SEND {to} | none"
        );
        Rig::new().connect().expect(&script, matched);
    }
}

#[test]
fn subscription_without_id_works_in_1_0() {
    let rig = Rig::new();
    let mut peer = rig.connect_as(Version::V1_0, "");
    let frames = peer.expect("SUBSCRIBE destination:/topic/a; SEND destination:/topic/a | x", "x");
    assert_eq!(frames[0].get("subscription"), None);
    peer.expect("SUBSCRIBE id:b destination:/topic/b; UNSUBSCRIBE destination:/topic/a; UNSUBSCRIBE destination:/topic/b", "");
    peer.expect("SEND destination:/topic/a | x; SEND destination:/topic/b | x", "");
    assert_eq!(rig.broker.subscriptions("").len(), 0);
}

#[test]
fn transient_subscription_goes_with_its_connection() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.expect("SUBSCRIBE id:1 destination:/topic/a", "");
    assert_eq!(rig.broker.subscriptions("").len(), 1);
    peer.hang_up();
    assert_eq!(rig.broker.subscriptions("").len(), 0);
}

#[test]
fn retained_messages_come_first_to_those_who_ask() {
    let rig = Rig::new();
    rig.connect().expect("SEND destination:/topic/a.1 retain:true | old; SEND destination:/topic/a.2 retain:true | gone; SEND destination:/topic/a.2 retain:true", "");
    rig.connect().expect("SUBSCRIBE id:1 destination:/topic/a.*", "");
    let frames = rig.connect().expect(
        "SUBSCRIBE id:1 destination:/topic/a.* retained:true; SEND destination:/topic/a.3 | new",
        "old new",
    );
    assert_eq!((frames[0].get("retain"), frames[1].get("retain")), (Some("true"), None));
}

#[test]
fn temporary_queue_brings_replies_to_its_own_connection_only() {
    let rig = Rig::new();
    let (mut asker, mut other, mut responder) = (rig.connect(), rig.connect(), rig.connect());
    let request = "SEND destination:rpc reply-to:/temp-queue/t | ask";
    asker.expect(&format!("{request};{request}"), "");
    other.expect(request, "");
    let requests = responder.expect("SUBSCRIBE id:1 destination:rpc", "ask ask ask");
    let [first, second, third] = [0, 1, 2].map(|index| requests[index].get("reply-to").unwrap());
    assert!(first.starts_with("/reply-queue/") && first == second && first != third);
    responder.expect(&format!("SEND destination:{first} | answer"), "");
    assert_eq!(asker.expect("", "answer")[0].get("subscription"), Some("/temp-queue/t"));
    other.expect("", "");
    asker.hang_up();
    responder.expect(&format!("SEND destination:{first} receipt:1 | late"), "RECEIPT:1");
}

#[test]
fn temporary_queue_can_be_subscribed_to_before_or_after_its_first_use() {
    let (subscribe, ask) =
        ("SUBSCRIBE id:mine destination:/temp-queue/t", "SEND destination:rpc reply-to:/temp-queue/t | ask");
    for script in [format!("{subscribe};{ask}"), format!("{ask};{subscribe}")] {
        let mut peer = Rig::new().connect();
        let request = peer.expect(&format!("{script}; SUBSCRIBE id:1 destination:rpc"), "ask").remove(0);
        let answer = format!("SEND destination:{} | answer", request.get("reply-to").unwrap());
        let replies = peer.expect(&format!("{answer};{answer}"), "answer answer");
        assert!(replies.iter().all(|reply| reply.get("subscription") == Some("mine")));
    }
}

#[test]
fn message_whose_time_has_passed_is_dead_lettered_even_past_a_waiting_consumer() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.expect("SUBSCRIBE id:q destination:q x-dead-letter-exchange: x-dead-letter-routing-key:dead; SUBSCRIBE id:dead destination:dead", "");
    let frames = peer.expect("SEND destination:q expires:5 | late", "late");
    assert_eq!(frames[0].get("subscription"), Some("dead"));
}

#[test]
fn consumer_with_the_higher_priority_is_served_first() {
    for header in ["x-priority", "activemq.priority"] {
        let script = format!(
            "SUBSCRIBE id:low destination:q; SUBSCRIBE id:high destination:q {header}:5; SEND destination:q | x"
        );
        assert_eq!(Rig::new().connect().expect(&script, "x")[0].get("subscription"), Some("high"));
    }
}

#[test]
fn subscriber_is_told_when_its_queue_is_deleted() {
    let rig = Rig::new();
    let (mut peer, mut core) = (rig.connect(), rig.core());
    peer.expect("SUBSCRIBE id:s destination:q", "");
    let queue = core.queue("q").unwrap();
    core.delete_queue(&queue, false, false).unwrap();
    assert_says(&peer.refusal(""), "subscription 's' was deleted");
}

#[test]
fn foreign_key_and_headers_cannot_forge_a_frame() {
    let rig = Rig::new();
    let mut peer = rig.connect_as(Version::V1_0, "");
    peer.expect("SUBSCRIBE id:s destination:/topic/#", "");
    let headers =
        [Property::Header(b"content-length", Value::I32(0)), Property::Header(b"a\nack", Value::Null)];
    let properties: PropertiesBuf = headers.into_iter().collect();
    let draft = Draft {
        origin: Protocol::Amqp,
        exchange: b"amq.topic",
        routing_key: b"a\n\n\0\xff",
        properties: properties.as_properties(),
        body: b"x",
        ..Draft::default()
    };
    rig.core().publish(&draft, None).unwrap();
    assert_eq!(peer.expect("", "x")[0].get("destination"), Some("/topic/a%0A%0A%00%FF"));
    assert_eq!(rig.broker.counter(Counter::HeaderLeftOut), 2);
}

#[test]
fn backlog_is_delivered_a_batch_at_a_time() {
    let rig = Rig::new();
    let send = format!("SEND destination:q | {}", "x".repeat(OUTPUT_BATCH_BYTES * 3 / 4));
    rig.connect().expect(&[&*send; 5].join(";"), "");
    let mut peer = rig.connect();
    let batches = [peer.say("SUBSCRIBE id:1 destination:q"), peer.poll(), peer.poll()];
    assert_eq!(batches.map(|batch| batch.len()), [2, 2, 1]);
}

#[test]
fn unsubscribe_by_destination_ends_all_subscriptions_to_it_and_no_others() {
    let mut peer = Rig::new().connect_as(Version::V1_0, "");
    peer.expect("SUBSCRIBE id:other destination:/topic/u", "");
    for _ in 0..2 {
        peer.expect("SUBSCRIBE id:1 destination:/topic/t; SUBSCRIBE id:2 destination:/topic/t", "");
        peer.expect(
            "UNSUBSCRIBE destination:/topic/t; SEND destination:/topic/t | t; SEND destination:/topic/u | u",
            "u",
        );
    }
    assert_says(&peer.refusal("UNSUBSCRIBE destination:/topic/t"), "no subscription");
}
