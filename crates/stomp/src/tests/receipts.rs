use crossmq_core::storage::StorageError;
use crossmq_core::{MemoryLevel, Pressure};

use super::*;

/// A client of the durable queue `q`, on a disk whose syncs wait.
fn on_slow_disk() -> (Rig, Peer) {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.expect("SUBSCRIBE id:1 destination:q; UNSUBSCRIBE id:1 receipt:0", "RECEIPT:0");
    rig.storage.hold_syncs();
    (rig, peer)
}

#[test]
fn receipts_wait_for_the_sync_and_keep_their_order() {
    let (rig, mut peer) = on_slow_disk();
    peer.expect("SEND destination:q receipt:a; SEND destination:q persistent:true receipt:b\\c", "RECEIPT:a");
    peer.expect("SEND destination:q receipt:; BEGIN transaction:t receipt:d; DISCONNECT receipt:e", "");
    rig.storage.finish_syncs(Ok(()));
    peer.expect("", "RECEIPT:b: RECEIPT: RECEIPT:d RECEIPT:e");
    assert_eq!(peer.flow(), Flow::Close);
}

#[test]
fn receipt_covers_the_messages_before_it() {
    for last in ["SEND destination:/topic/t", "SUBSCRIBE id:2 destination:/topic/t", "DISCONNECT"] {
        let (rig, mut peer) = on_slow_disk();
        peer.expect(&format!("SEND destination:q persistent:true; {last} receipt:1"), "");
        rig.storage.finish_syncs(Ok(()));
        peer.expect("", "RECEIPT:1");
    }
}

#[test]
fn receipt_for_durable_state_waits_and_for_transient_state_does_not() {
    let (rig, mut peer) = on_slow_disk();
    peer.expect("SUBSCRIBE id:1 destination:/topic/t receipt:1", "RECEIPT:1");
    peer.expect("SUBSCRIBE id:2 destination:/topic/t durable:true auto-delete:false receipt:2", "");
    rig.storage.finish_syncs(Ok(()));
    peer.expect("", "RECEIPT:2");
}

#[test]
fn failed_sync_is_never_receipted() {
    let (rig, mut peer) = on_slow_disk();
    peer.expect("SEND destination:q persistent:true receipt:1; SEND destination:q receipt:2", "");
    rig.storage.finish_syncs(Err(StorageError("disk full".into())));
    let error = peer.expect("", "ERROR:1");
    assert_eq!(error[0].get("message"), Some("storage failed; the broker's log has the cause"));
}

#[test]
fn error_has_the_receipt_id_and_no_receipt_follows_it() {
    for bad in ["persistent:1", "priority:300", "priority:high", "user-id:admin", "content-length:x"] {
        let rig = Rig::new();
        let script = format!(
            "SEND destination:q receipt:1; SEND destination:q receipt:2 {bad}; SEND destination:q receipt:3"
        );
        rig.connect().expect(&script, "RECEIPT:1 ERROR:2");
        assert_eq!(rig.waiting("q"), Some(1));
    }
}

#[test]
fn error_waits_behind_earlier_receipts_but_not_for_ever() {
    let script = "SEND destination:q persistent:true receipt:1; ACK receipt:2";
    let (rig, mut peer) = on_slow_disk();
    peer.expect(script, "");
    rig.storage.finish_syncs(Ok(()));
    peer.expect("", "RECEIPT:1 ERROR:2");

    let (rig, mut peer) = on_slow_disk();
    peer.expect(script, "");
    rig.pass(peer.link.status.deadline.0 - START.0);
    peer.expect("", "ERROR:2");
}

#[test]
fn message_that_a_full_queue_refuses_gets_an_error() {
    let script = "SEND destination:q x-max-length:1 x-overflow:reject-publish receipt:1; SEND destination:q receipt:2; SEND destination:r receipt:3";
    Rig::new().connect().expect(script, "RECEIPT:1 ERROR:2");
}

#[test]
fn client_that_is_owed_too_many_receipts_is_held_and_does_not_time_out() {
    let rig = Rig::new();
    let mut peer = rig.connect_as(Version::V1_2, "heart-beat:1000,0");
    rig.storage.hold_syncs();
    let send = format!("SEND destination:q persistent:true receipt:{}", "r".repeat(600_000));
    peer.expect(&[&*send; 3].join(";"), "");
    assert_eq!((peer.flow(), rig.waiting("q")), (Flow::Hold, Some(2)));
    rig.pass(60_000);
    rig.storage.finish_syncs(Ok(()));
    assert_eq!([peer.poll().len(), peer.poll().len()], [2, 1]);
    assert_eq!(peer.flow(), Flow::Read);
}

#[test]
fn alarm_withholds_receipts_then_holds_input_and_loses_nothing() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    rig.broker.set_pressure(Pressure { memory: MemoryLevel::Ample, disk_alarm: true }, START);
    let send =
        |receipt| format!("SEND destination:q persistent:true receipt:{receipt} | {}", "x".repeat(300_000));
    peer.say(&send(1));
    peer.expect(&format!("{};{}", send(2), send(3)), "");
    assert_eq!((peer.flow(), rig.waiting("q")), (Flow::Hold, Some(2)));
    rig.broker.set_pressure(Pressure::default(), START);
    let frames = [peer.poll(), peer.poll()].concat();
    assert!(summary(&frames).ends_with("RECEIPT:2 RECEIPT:3"));
    assert_eq!(rig.waiting("q"), Some(3));
}
