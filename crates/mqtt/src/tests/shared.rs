//! Shared subscriptions.

use super::fixture::{LASTING, NOTHING, World, connect_v5};

#[test]
fn members_of_any_version_take_turns_on_their_own_terms() {
    let world = World::new();
    world.publish("31", "t", "retained");
    let (mut new, mut old) = (world.v5("new"), world.v4("old"));
    new.subscribe_with("0B 09", "$share/g/+", 0x09);
    old.send("82 0001 000A '$share/g/+' 00").expect(["90 0001 00"]);
    ["a", "b", "c"].into_iter().for_each(|body| world.publish("33", "t", body));
    new.expect(["33 0001 't' 0001 02 0B09 'a'", "33 0001 't' 0002 02 0B09 'c'"]);
    old.expect(["30 0001 't' 'b'"]);
}

#[test]
fn qos_1_message_of_a_lost_member_goes_to_another() {
    let world = World::new();
    let (mut first, mut second) = (world.lasting("first"), world.v5("second"));
    first.subscribe("$share/g/t", 1);
    second.subscribe("$share/g/t", 1);
    world.publish("32", "t", "");
    first.expect(["32 0001 't' 0001 00"]);
    drop(first);
    second.expect(["32 0001 't' 0001 00"]);
}

#[test]
fn qos_2_message_stays_with_the_member_that_was_sent_it() {
    let world = World::new();
    let mut first = world.lasting("first");
    first.subscribe_with("0B 09", "$share/g/t", 2);
    world.publish("35", "t", "x");
    first.expect(["34 0001 't' 0001 02 0B09 'x'"]);
    drop(first);
    for world in [world.crash(), world] {
        world.v5("second").subscribe("$share/g/t", 2).expect(NOTHING);
        world.lasting("first").expect(["3C 0001 't' 0001 02 0B09 'x'"]);
    }
}

#[test]
fn group_waits_for_an_offline_member_and_ends_with_the_last() {
    let world = World::new();
    world.lasting("c").subscribe("$share/g/t", 0).subscribe("$share/g/t", 1);
    world.v5("visitor").subscribe("$share/g/t", 1);
    world.publish("32", "t", "");
    for world in [world.crash(), world] {
        world.lasting("c").expect(["32 0001 't' 0001 00"]);
        world.pass(60_000);
        assert_eq!(world.subscription_count(), 0);
    }
}

#[test]
fn group_cannot_take_the_id_of_a_delivery_that_is_still_to_come_again() {
    let world = World::new();
    let mut device = world.lasting("c");
    device.subscribe("own", 2).subscribe("$share/g/t", 2);
    world.publish("34", "own", "a");
    world.publish("34", "own", "b");
    device.run();
    drop(device);
    world.publish("34", "t", "c");
    let mut device = world.crash().connect(&connect_v5("c", 0, &format!("{LASTING} 21 0001"), ""));
    device.expect(["3C 0003 'own' 0001 00 'a'"]).send("50 0001").send("70 0001");
    device.expect(["62 0001", "3C 0003 'own' 0002 00 'b'"]).send("50 0002").send("70 0002");
    device.expect(["62 0002", "34 0001 't' 0003 00 'c'"]);
}

#[test]
fn session_whose_queue_was_deleted_is_no_longer_a_member() {
    let world = World::new();
    let mut operator = world.broker.connect_internally("/").unwrap();
    let mut delete_session = |id: &str| {
        let queue = operator.find_subscription(&format!("amq.mqtt.session.{id}")).unwrap().unwrap();
        operator.delete_queue(&queue, false, false).unwrap();
    };
    for id in ["a", "b"] {
        world.lasting(id).subscribe("$share/g/t", 1);
    }
    delete_session("a");
    world.pass(10_000);
    assert_eq!(world.subscription_count(), 2, "one session and its group");
    delete_session("b");
    world.pass(10_000);
    assert_eq!(world.subscription_count(), 0);

    world.lasting("a").subscribe("$share/g/t", 1);
    delete_session("a");
    world.v5("a").subscribe("$share/g/t", 1);
    assert_eq!(world.subscription_count(), 0);
}

#[test]
fn group_ends_when_the_user_of_its_last_member_is_removed() {
    let world = World::new();
    world.lasting("offline").subscribe("$share/g/t", 1);
    let mut online = world.lasting("online");
    online.subscribe("$share/h/t", 1);
    assert_eq!(world.subscription_count(), 4);
    world.broker.delete_account("guest", crossmq_core::Timestamp(0)).unwrap();
    assert!(online.is_closed());
    world.pass(10_000);
    assert_eq!(world.subscription_count(), 0);
}
