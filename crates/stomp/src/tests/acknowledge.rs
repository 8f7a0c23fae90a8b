use super::*;
use crate::testing::VERSIONS;

const THREE: &str = "SEND destination:q | 1; SEND destination:q | 2; SEND destination:q | 3";

fn holding_three(rig: &Rig, headers: &str) -> (Peer, Vec<Parsed>) {
    let mut peer = rig.connect();
    let messages = peer.expect(&format!("SUBSCRIBE id:s destination:q {headers};{THREE}"), "1 2 3");
    (peer, messages)
}

#[test]
fn what_an_ack_does_not_cover_is_redelivered() {
    for (mode, left) in [("client", "3"), ("client-individual", "1 3")] {
        let rig = Rig::new();
        let (mut peer, messages) = holding_three(&rig, &format!("ack:{mode}"));
        assert_eq!(messages[0].get("redelivered"), Some("false"));
        peer.expect(&format!("ACK id:{}", id(&messages[1])), "");
        peer.hang_up();
        let again = rig.connect().expect("SUBSCRIBE id:s destination:q", left);
        assert_eq!(again[0].get("redelivered"), Some("true"));
    }
}

#[test]
fn auto_mode_needs_no_ack() {
    let rig = Rig::new();
    let (peer, messages) = holding_three(&rig, "");
    peer.hang_up();
    assert_eq!((messages[0].get("ack"), rig.waiting("q")), (None, Some(0)));
}

#[test]
fn cumulative_ack_stays_within_its_subscription() {
    let rig = Rig::new();
    let (mut peer, _) = holding_three(&rig, "ack:client");
    let other = peer.expect("SUBSCRIBE id:t destination:r ack:client; SEND destination:r | x", "x");
    peer.expect(&format!("ACK id:{}; DISCONNECT", id(&other[0])), "");
    assert_eq!((rig.waiting("q"), rig.waiting("r")), (Some(3), Some(0)));
}

#[test]
fn ack_that_repeats_the_messages_headers_works_in_every_version() {
    for version in VERSIONS {
        let rig = Rig::new();
        let mut peer = rig.connect_as(version, "");
        let message = peer
            .expect("SUBSCRIBE id:s destination:q ack:client; SEND destination:q | body", "body")
            .remove(0);
        assert_eq!(message.get("ack").is_some(), version == Version::V1_2);
        peer.expect(&format!("ACK {} receipt:1; DISCONNECT", message.lines().join(" ")), "RECEIPT:1");
        assert_eq!(rig.waiting("q"), Some(0));
    }
}

#[test]
fn nack_requeues_unless_told_not_to() {
    let rig = Rig::new();
    let (mut peer, messages) =
        holding_three(&rig, "ack:client x-dead-letter-exchange: x-dead-letter-routing-key:dead");
    let again = peer.expect(&format!("NACK id:{}", id(&messages[1])), "1 2");
    peer.expect(&format!("SEND destination:dead; NACK id:{} requeue:false", id(&again[1])), "");
    assert_eq!((rig.waiting("q"), rig.waiting("dead")), (Some(0), Some(4)));
}

#[test]
fn prefetch_bounds_the_unacknowledged_messages() {
    for header in ["prefetch-count", "activemq.prefetchSize"] {
        let mut peer = Rig::new().connect();
        let messages =
            peer.expect(&format!("SUBSCRIBE id:s destination:q ack:client {header}:2;{THREE}"), "1 2");
        peer.expect(&format!("ACK id:{}", id(&messages[0])), "3");
    }
}

#[test]
fn unknown_or_repeated_ack_is_refused() {
    let (mut peer, messages) = holding_three(&Rig::new(), "ack:client-individual");
    assert_says(&peer.refusal(&format!("ACK id:{0}; ACK id:{0}", id(&messages[0]))), id(&messages[0]));
    assert_says(&Rig::new().refusal("ACK id:0-0-1"), "no unacknowledged message '0-0-1'");
    assert_says(&Rig::new().refusal("NACK"), "'id'");
}

#[test]
fn message_can_be_settled_after_unsubscribe() {
    let rig = Rig::new();
    let (mut peer, messages) = holding_three(&rig, "ack:client");
    peer.expect(&format!("UNSUBSCRIBE id:s; ACK id:{}; NACK id:{}", id(&messages[0]), id(&messages[2])), "");
    assert_eq!(rig.waiting("q"), Some(2));
    // The new subscription has the old one's channel and tags, but not its message ids.
    peer.expect("SUBSCRIBE id:s destination:q ack:client", "2 3");
    assert_says(&peer.refusal(&format!("ACK id:{}", id(&messages[0]))), "no unacknowledged message");
}

#[test]
fn topic_message_can_be_acknowledged_after_its_queue_has_gone() {
    let mut peer = Rig::new().connect();
    let messages =
        peer.expect("SUBSCRIBE id:s destination:/topic/t ack:client; SEND destination:/topic/t | x", "x");
    peer.expect(&format!("UNSUBSCRIBE id:s; ACK id:{} receipt:1", id(&messages[0])), "RECEIPT:1");
}

#[test]
fn consumer_that_never_acknowledges_times_out() {
    let rig = Rig::new();
    let (mut peer, _) = holding_three(&rig, "ack:client x-consumer-timeout:500");
    rig.pass(500);
    assert_says(&peer.refusal(""), "within 500 ms");
    assert_eq!(rig.waiting("q"), Some(3));
}

#[test]
fn subscription_that_has_ended_is_forgotten_when_its_last_message_is_committed() {
    for (last, answer) in [("COMMIT", "RECEIPT:1"), ("ABORT", "ERROR:1")] {
        let mut peer = Rig::with_limits(Limits { subscriptions: 1, ..Limits::default() }).connect();
        let messages = peer.expect("SUBSCRIBE id:s destination:q ack:client; SEND destination:q | x", "x");
        peer.expect(
            &format!("BEGIN transaction:t; ACK transaction:t id:{}; UNSUBSCRIBE id:s", id(&messages[0])),
            "",
        );
        peer.expect(&format!("{last} transaction:t; SUBSCRIBE id:s destination:q receipt:1"), answer);
    }
}
