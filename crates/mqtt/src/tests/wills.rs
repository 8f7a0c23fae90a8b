//! When a will is published, and when it is not.

use std::task::Waker;

use crossmq_core::{
    Account, ClientInfo, Draft, Message, Permissions, QueueOptions, SubscriptionOptions, Timestamp, User,
};

use super::fixture::{Device, LASTING, NOTHING, World, connect_v4, connect_v5};
use crate::notes::{Notes, Terms};
use crate::will::Will;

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

#[test]
fn delayed_will_does_not_reach_its_own_no_local_subscription() {
    let world = World::new();
    let mut watcher = watcher(&world);
    world.connect(&with_will(0, LASTING, 5)).subscribe("w", 0x04);
    world.pass(5_000);
    watcher.expect([WILL]);
    assert!(world.lasting("c").expect(NOTHING).is_resumed());
}

#[test]
fn will_outlasts_a_restart_for_as_long_as_the_token_that_allowed_it() {
    for (valid_ms, published) in [(5_001, true), (5_000, false)] {
        let before = World::new();
        let permissions = [("/".into(), Permissions::all())].into();
        let account = Account { name: "bearer".into(), permissions, ..Account::default() };
        let user = User::from_token(account, &[], Timestamp(before.now().0 + valid_ms)).unwrap();
        let mut client =
            before.broker.connect(user.into(), "/", ClientInfo::default(), Waker::noop().clone()).unwrap();
        let queue = QueueOptions { durable: true, ..QueueOptions::default() };
        let options = SubscriptionOptions { queue, shared: false };
        let (queue, _) = client.open_subscription("amq.mqtt.session.c", options).unwrap();
        let draft = Draft { exchange: b"amq.topic", routing_key: b"w", body: b"gone", ..Draft::default() };
        let will = Will { message: Message::new(&draft, before.now()), delay_seconds: 5 };
        Notes(&mut client, &queue).set_will(Some(&will));
        Notes(&mut client, &queue).set_terms(Terms { expiry_seconds: 60, left_at: None });
        drop(client);
        let world = before.crash();
        let mut watcher = watcher(&world);
        world.pass(5_000);
        assert_eq!(watcher.next(), published.then(|| super::packet(WILL)));
    }
}
