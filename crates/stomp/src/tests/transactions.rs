use super::*;

#[test]
fn messages_appear_at_commit_and_never_after_abort() {
    let mut peer = Rig::new().connect();
    peer.expect("SUBSCRIBE id:1 destination:q; BEGIN transaction:a; BEGIN transaction:b", "");
    peer.expect(
        "SEND destination:q transaction:a receipt:1 | a1; SEND destination:q transaction:b | b1",
        "RECEIPT:1",
    );
    peer.expect("SEND destination:q transaction:a | a2; SEND destination:q | now", "now");
    let frames = peer.expect("ABORT transaction:b; COMMIT transaction:a", "a1 a2");
    assert_eq!(frames[0].get("transaction"), None);
    peer.expect("BEGIN transaction:b; COMMIT transaction:b", "");
}

#[test]
fn commit_starts_a_time_to_live_but_does_not_put_off_a_time_of_expiry() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.expect("SUBSCRIBE id:1 destination:q; BEGIN transaction:t", "");
    let send = |queue, ms| format!("SEND destination:{queue} transaction:t expires:{} | late", START.0 + ms);
    peer.expect(&[send("q", 0), send("q", 500), send("r", 1500)].join(";"), "");
    peer.expect("SEND destination:q transaction:t expiration:500 | fresh", "");
    rig.pass(1000);
    peer.expect("COMMIT transaction:t", "fresh");
    assert_eq!(rig.waiting("r"), Some(1));
    rig.pass(600);
    peer.expect("SUBSCRIBE id:2 destination:r", "");
}

#[test]
fn settlements_take_effect_at_commit_only() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    let held = peer.expect(
        "SUBSCRIBE id:1 destination:q ack:client-individual; SEND destination:q | 1; SEND destination:q | 2",
        "1 2",
    );
    let settle = format!(
        "BEGIN transaction:t; ACK id:{} transaction:t; NACK id:{} transaction:t",
        id(&held[0]),
        id(&held[1])
    );
    peer.expect(&format!("{settle}; ABORT transaction:t; {settle}"), "");
    peer.expect("COMMIT transaction:t", "2");
    peer.hang_up();
    assert_eq!(rig.waiting("q"), Some(1));
}

#[test]
fn open_transaction_is_aborted_with_its_connection() {
    for says_goodbye in [true, false] {
        let rig = Rig::new();
        let mut peer = rig.connect();
        let held = peer.expect("SUBSCRIBE id:1 destination:q ack:client; SEND destination:q | 1", "1");
        peer.expect(
            &format!(
                "BEGIN transaction:t; ACK id:{} transaction:t; SEND destination:r transaction:t",
                id(&held[0])
            ),
            "",
        );
        if says_goodbye {
            peer.expect("DISCONNECT", "");
        }
        peer.hang_up();
        assert_eq!((rig.waiting("q"), rig.waiting("r")), (Some(1), Some(0)));
    }
}

#[test]
fn ack_in_a_transaction_outlives_its_subscription() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    let held = peer.expect("SUBSCRIBE id:1 destination:q ack:client; SEND destination:q | 1", "1");
    peer.expect(&format!("BEGIN transaction:t; ACK id:{} transaction:t; UNSUBSCRIBE id:1", id(&held[0])), "");
    peer.expect("SUBSCRIBE id:1 destination:r ack:client; SEND destination:r | 2", "2");
    peer.expect("COMMIT transaction:t; DISCONNECT", "");
    assert_eq!((rig.waiting("q"), rig.waiting("r")), (Some(0), Some(1)));
}

#[test]
fn commit_is_receipted_after_the_sync() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.expect(
        "BEGIN transaction:t; SEND destination:q persistent:true transaction:t receipt:1",
        "RECEIPT:1",
    );
    rig.storage.hold_syncs();
    peer.expect("COMMIT transaction:t receipt:2", "");
    rig.storage.finish_syncs(Ok(()));
    peer.expect("", "RECEIPT:2");
    assert_eq!(rig.restarted().waiting("q"), Some(1));
}

#[test]
fn commit_that_a_full_queue_refuses_gets_an_error() {
    let script = "BEGIN transaction:t; SEND destination:q transaction:t x-max-length:0 x-overflow:reject-publish; COMMIT transaction:t receipt:1";
    Rig::new().connect().expect(script, "ERROR:1");
}

#[test]
fn transaction_must_be_open_exactly_once() {
    for (script, cause) in [
        ("BEGIN", "'transaction'"),
        ("BEGIN transaction:t; BEGIN transaction:t", "transaction 't' exists"),
        ("COMMIT transaction:t", "no transaction 't'"),
        ("BEGIN transaction:t; ABORT transaction:t; SEND destination:q transaction:t", "no transaction 't'"),
    ] {
        assert_says(&Rig::new().refusal(script), cause);
    }
}
