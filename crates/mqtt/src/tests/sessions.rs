//! Sessions that outlast a connection, and takeover.

use std::sync::Arc;
use std::task::Waker;

use crossmq_core::{Account, ClientInfo, Permissions, QueueOptions, SubscriptionOptions, Timestamp};

use super::fixture::{LASTING, NOTHING, World, connect_v4, connect_v5};
use crate::leases::Leases;
use crate::session_id::SessionId;

#[test]
fn unacknowledged_deliveries_come_again_with_their_ids_and_phases() {
    let world = World::new();
    let mut device = world.lasting("c");
    device.subscribe("t", 2);
    [("32", "a"), ("32", "b"), ("34", "c"), ("34", "d")]
        .into_iter()
        .for_each(|(first, body)| world.publish(first, "t", body));
    device.run();
    device.send("40 0001").send("50 0003");
    drop(device);
    world.publish("32", "t", "e");
    for world in [world.crash(), world] {
        let mut device = world.lasting("c");
        assert!(device.is_resumed());
        device.expect([
            "3A 0001 't' 0002 00 'b'",
            "62 0003",
            "3C 0001 't' 0004 00 'd'",
            "32 0001 't' 0005 00 'e'",
        ]);
    }
}

#[test]
fn early_pubrec_is_not_answered_before_its_publish_has_come_again() {
    let world = World::new();
    let mut device = world.lasting("c");
    device.subscribe("t", 2);
    world.publish("34", "t", "");
    device.expect(["34 0001 't' 0001 00"]);
    drop(device);
    let mut device = world.socket();
    device
        .send_bytes(
            &[connect_v5("c", 0, LASTING, ""), "50 0001".into()].map(|part| super::packet(&part)).concat(),
        )
        .accepted();
    device.expect(["3C 0001 't' 0001 00"]);
}

#[test]
fn clean_start_discards_the_session() {
    let world = World::new();
    world.lasting("c").subscribe("t", 1).subscribe("$share/g/t", 1);
    let mut device = world.v5("c");
    world.publish("32", "t", "");
    assert!(!device.expect(NOTHING).is_resumed());
    assert_eq!(world.subscription_count(), 0);
}

#[test]
fn session_expires_counting_from_its_last_disconnect() {
    let world = World::new();
    for (offline, present) in [(59_999, false), (59_999, true), (60_000, true)] {
        assert_eq!(world.lasting("c").is_resumed(), present);
        world.pass(offline);
    }
    assert_eq!(world.subscription_count(), 0);
}

#[test]
fn session_with_the_largest_expiry_or_of_an_old_client_never_expires() {
    let world = World::new();
    let connects = [connect_v5("new", 0, "11 FFFFFFFF", ""), connect_v4("old", 0, "")];
    connects.iter().for_each(|connect| drop(world.connect(connect)));
    world.pass(1000 << 33);
    assert!(connects.iter().all(|connect| world.connect(connect).is_resumed()));
}

#[test]
fn disconnect_may_change_the_expiry_but_not_introduce_one() {
    let world = World::new();
    world.lasting("c").send("E0 00 05 11 00000000").expect_end(NOTHING);
    assert_eq!(world.subscription_count(), 0);
    world.v5("c").send("E0 00 05 11 00000001").expect_end(["E0 82"]);
}

#[test]
fn newer_connection_waits_for_the_older_and_inherits_its_deliveries() {
    let world = World::new();
    let mut older = world.lasting("c");
    older.subscribe("t", 1);
    world.publish("32", "t", "");
    older.expect(["32 0001 't' 0001 00"]);
    let mut newer = world.socket();
    newer.send(&connect_v5("c", 0, LASTING, "")).send("C0").expect(NOTHING);
    older.expect_end(["E0 8E"]);
    assert!(newer.accepted());
    newer.expect(["D0", "3A 0001 't' 0001 00"]);
}

#[test]
fn another_user_cannot_resume_or_discard_a_session() {
    let world = World::new();
    let permissions = [("/".into(), Permissions::all())].into();
    let account = Account { name: "other".into(), permissions, ..Account::default() };
    drop(world.broker.put_accounts(vec![account], Timestamp(0)).unwrap());
    let user = world.broker.user("other").unwrap();
    let mut owner = world.broker.connect(user, "/", ClientInfo::default(), Waker::noop().clone()).unwrap();
    let queue = QueueOptions { durable: true, ..QueueOptions::default() };
    owner.open_subscription("amq.mqtt.session.c", SubscriptionOptions { queue, shared: false }).unwrap();
    for flags in [0, 2] {
        world.socket().send(&connect_v4("c", flags, "")).expect_end(["20 00 05"]);
    }
    assert_eq!(world.subscription_count(), 1);
}

#[test]
fn another_user_cannot_evict_a_connection() {
    let (leases, session) =
        (Arc::new(Leases::default()), SessionId { vhost: "/".into(), client_id: "c".into() });
    let std::task::Poll::Ready(Ok(lease)) = leases.claim(&session, "ann", Waker::noop()) else { panic!() };
    assert!(matches!(leases.claim(&session, "bob", Waker::noop()), std::task::Poll::Ready(Err(_))));
    assert!(!lease.is_evicted());
    assert!(leases.claim(&session, "ann", Waker::noop()).is_pending() && lease.is_evicted());
}
