//! Sessions that outlast a connection, takeover, and wills.

use std::sync::Arc;
use std::task::Waker;

use crossmq_core::{Account, ClientInfo, Permissions, QueueOptions, SubscriptionOptions, Timestamp};

use super::fixture::{Device, LASTING, NOTHING, World, connect_v4, connect_v5};
use crate::leases::{Leases, SessionId};

const WILL: &str = "30 0001 'w' 00 'gone'";

fn with_will(flags: u8, properties: &str, delay_seconds: u32) -> String {
    connect_v5("c", flags | 0x04, properties, &format!("05 18 {delay_seconds:08X} 0001 'w' 0004 'gone'"))
}

fn watcher(world: &World) -> Device {
    let mut watcher = world.v5("watcher");
    watcher.subscribe("w", 0);
    watcher
}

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

#[test]
fn will_is_published_unless_the_client_disconnects_normally() {
    let world = World::new();
    let mut watcher = watcher(&world);
    for (last, published) in [("E0", false), ("E0 04", true), ("C1", true), ("C0", true)] {
        world.connect(&with_will(2, "", 0)).send(last);
        assert_eq!(watcher.next(), published.then(|| super::packet(WILL)), "{last}");
    }
}

#[test]
fn will_at_qos_2_is_retained() {
    let world = World::new();
    drop(world.connect(&connect_v4("c", 0x36, "0001 'w' 0004 'gone'")));
    world.v5("late").subscribe("w", 2).expect(["35 0001 'w' 0001 00 'gone'"]);
}

#[test]
fn will_that_could_not_be_published_is_refused_at_connect() {
    World::new().socket().send(&connect_v4("c", 0x06, "0006 '$SYS/w' 0000")).expect_end(["20 00 05"]);
}

#[test]
fn will_waits_for_its_delay_or_the_end_of_the_session() {
    for (delay_seconds, due) in [(5, 5_000), (500, 60_000)] {
        let world = World::new();
        let mut watcher = watcher(&world);
        drop(world.connect(&with_will(0, LASTING, delay_seconds)));
        world.pass(due - 1);
        watcher.expect(NOTHING);
        world.pass(1);
        watcher.expect([WILL]);
        world.pass(1_000_000);
        watcher.expect(NOTHING);
    }
}

#[test]
fn client_that_returns_within_the_delay_cancels_its_will() {
    for flags in [0, 2] {
        let world = World::new();
        let mut watcher = watcher(&world);
        drop(world.connect(&with_will(0, LASTING, 5)));
        world.connect(&connect_v5("c", flags, LASTING, ""));
        world.pass(1_000_000);
        watcher.expect(NOTHING);
    }
}

#[test]
fn takeover_publishes_the_will_unless_it_is_delayed_and_the_session_goes_on() {
    for (delay_seconds, flags, published) in [(0, 0, true), (5, 2, true), (5, 0, false)] {
        let world = World::new();
        let (mut watcher, mut older, mut newer) =
            (watcher(&world), world.connect(&with_will(0, LASTING, delay_seconds)), world.socket());
        newer.send(&connect_v5("c", flags, LASTING, ""));
        older.run();
        newer.accepted();
        world.pass(10_000);
        assert_eq!(watcher.next(), published.then(|| super::packet(WILL)));
    }
}

#[test]
fn will_of_a_connection_lost_in_a_crash_is_published_once_after_its_delay() {
    let before = World::new();
    let _device = before.connect(&with_will(0, LASTING, 5));
    let world = before.crash();
    world.pass(4_000);
    let world = world.crash();
    let mut first = watcher(&world);
    world.pass(999);
    first.expect(NOTHING);
    world.pass(1);
    first.expect([WILL]);
    let world = world.crash();
    let mut second = watcher(&world);
    world.pass(1_000_000);
    second.expect(NOTHING);
    assert!(!world.lasting("c").is_resumed());
}
