use super::*;

/// CONNECT's headers and SUBSCRIBE's.
const HABITS: [(&str, &str); 5] = [
    ("", "durable:true auto-delete:false"),
    ("", "persistent:true auto-delete:false"),
    ("client-id:c", "durable:true"),
    ("client-id:c", "activemq.subscriptionName:n"),
    ("client-id:c", "durable-subscription-name:n"),
];

fn subscribe(rig: &Rig, (connect, headers): (&str, &str), expected: &str) -> Peer {
    let mut peer = rig.connect_as(Version::V1_2, connect);
    peer.expect(&format!("SUBSCRIBE id:s {headers} destination:/topic/t"), expected);
    peer
}

fn publish(rig: &Rig, body: &str) {
    rig.connect().expect(&format!("SEND destination:/topic/t persistent:true | {body}"), "");
}

#[test]
fn durable_subscription_collects_while_away_and_survives_a_restart() {
    for habit in HABITS {
        let rig = Rig::new();
        subscribe(&rig, habit, "").hang_up();
        publish(&rig, "1");
        subscribe(&rig, habit, "1").expect("UNSUBSCRIBE id:s", "");
        let rig = rig.restarted();
        publish(&rig, "2");
        subscribe(&rig, habit, "2");
    }
}

#[test]
fn unsubscribe_that_names_it_ends_it_whether_or_not_it_is_in_use() {
    for (connect, headers) in HABITS {
        for in_use in [true, false] {
            let rig = Rig::new();
            let mut peer = subscribe(&rig, (connect, headers), "");
            if !in_use {
                peer.hang_up();
                peer = rig.connect_as(Version::V1_2, connect);
            }
            peer.expect(&format!("UNSUBSCRIBE id:s destination:/topic/t {headers} receipt:1"), "RECEIPT:1");
            assert_eq!(rig.restarted().broker.subscriptions("").len(), 0);
        }
    }
}

#[test]
fn two_client_ids_never_share_a_subscription() {
    let pairs = [
        [("client-id:a", "durable:true"), ("client-id:b", "durable:true")],
        [
            ("client-id:a:b", "activemq.subscriptionName:c"),
            ("client-id:a", "activemq.subscriptionName:b\\cc"),
        ],
    ];
    for habits in pairs {
        let rig = Rig::new();
        habits.into_iter().for_each(|habit| subscribe(&rig, habit, "").hang_up());
        publish(&rig, "x");
        habits.into_iter().for_each(|habit| subscribe(&rig, habit, "x").hang_up());
    }
}

#[test]
fn durable_alone_is_still_auto_delete() {
    let rig = Rig::new();
    subscribe(&rig, ("", "durable:true"), "").hang_up();
    assert_eq!(rig.broker.subscriptions("").len(), 0);
}

#[test]
fn subscription_name_needs_a_client_id() {
    assert_says(
        &Rig::new().refusal("SUBSCRIBE id:s destination:/topic/t activemq.subscriptionName:n"),
        "'client-id'",
    );
}

#[test]
fn named_subscription_to_another_topic_starts_afresh_unless_it_is_in_use() {
    let rig = Rig::new();
    let other = "SUBSCRIBE id:s destination:/topic/u activemq.subscriptionName:n";
    let first = subscribe(&rig, HABITS[3], "");
    assert_says(&rig.connect_as(Version::V1_2, "client-id:c").refusal(other), "in use");
    first.hang_up();
    publish(&rig, "old");
    let mut peer = rig.restarted().connect_as(Version::V1_2, "client-id:c");
    peer.expect(&format!("{other}; SEND destination:/topic/t | t; SEND destination:/topic/u | u"), "u");
}

#[test]
fn resumed_subscription_gets_no_retained_message_twice() {
    let (rig, habit) = (Rig::new(), ("client-id:c", "durable:true retained:true"));
    rig.connect().expect("SEND destination:/topic/t retain:true | kept", "");
    subscribe(&rig, habit, "kept").hang_up();
    subscribe(&rig, habit, "");
}

#[test]
fn x_queue_name_makes_a_queue_that_others_can_reach() {
    let rig = Rig::new();
    subscribe(&rig, ("", "x-queue-name:kept durable:true auto-delete:false"), "").hang_up();
    subscribe(&rig, ("", "x-queue-name:gone"), "").hang_up();
    publish(&rig, "x");
    assert_eq!((rig.restarted().waiting("kept"), rig.waiting("gone")), (Some(1), None));
}

/// Headers that are refused when the queue is made, when it is bound, and when its consumer starts.
const FAULTS: [&str; 4] = [
    "destination:/topic/u x-max-length:many",
    "destination:/exchange/amq.headers x-match:some",
    "destination:/topic/u x-priority:high",
    "destination:/topic/u x-priority:high x-queue-type:quorum",
];

#[test]
fn subscribe_that_fails_leaves_no_queue_behind() {
    for fault in FAULTS {
        let rig = Rig::new();
        for headers in ["", "x-queue-name:named"] {
            rig.refusal(&format!("SUBSCRIBE id:s durable:true auto-delete:false {headers} {fault}"));
        }
        let rig = rig.restarted();
        assert_eq!((rig.broker.subscriptions("").len(), rig.waiting("named")), (0, None), "{fault}");
    }
}

#[test]
fn subscribe_that_fails_leaves_an_earlier_subscription_as_it_was() {
    let named = ("", "x-queue-name:named durable:true auto-delete:false");
    for (connect, headers) in [HABITS[3], named] {
        for fault in FAULTS.into_iter().chain(["destination:/topic/t x-priority:high"]) {
            let rig = Rig::new();
            subscribe(&rig, (connect, headers), "").hang_up();
            let queues = rig.broker.subscriptions("").len();
            publish(&rig, "1");
            rig.connect_as(Version::V1_2, connect).refusal(&format!("SUBSCRIBE id:s {headers} {fault}"));
            rig.connect().expect("SEND destination:/topic/u | stray", "");
            publish(&rig, "2");
            subscribe(&rig, (connect, headers), "1 2");
            assert_eq!(rig.restarted().broker.subscriptions("").len(), queues, "{fault}");
        }
    }
}

#[test]
fn subscription_to_another_topic_may_be_a_quorum_queue() {
    let rig = Rig::new();
    subscribe(&rig, HABITS[3], "").hang_up();
    let other =
        "SUBSCRIBE id:s destination:/topic/u activemq.subscriptionName:n x-queue-type:quorum receipt:1";
    rig.connect_as(Version::V1_2, "client-id:c").expect(other, "RECEIPT:1");
    assert_eq!(rig.restarted().broker.subscriptions("").len(), 1);
}

#[test]
fn unsubscribe_by_name_ends_the_subscription_under_any_id() {
    let mut peer = Rig::new().connect_as(Version::V1_2, "client-id:c");
    for name in ["a", "b"] {
        let subscribe =
            |id| format!("SUBSCRIBE id:{id} destination:/topic/t activemq.subscriptionName:{name}");
        peer.expect(&format!("{}; {}", subscribe(1), subscribe(2)), "");
        peer.expect(
            &format!("UNSUBSCRIBE id:x activemq.subscriptionName:{name}; SEND destination:/topic/t | x"),
            "",
        );
    }
}
