//! The three QoS levels in both directions, aliases and flow control.

use std::num::NonZeroU16;

use crossmq_core::{Counter, TableBuf, Value};

use super::fixture::{NOTHING, World, connect_v5};
use super::packet;
use crate::Settings;

#[test]
fn delivery_has_the_lower_qos_of_message_and_subscription() {
    let world = World::new();
    let mut device = world.v5("c");
    device.subscribe("t", 1);
    ["30", "32", "34"].into_iter().for_each(|first| world.publish(first, "t", "x"));
    device.expect(["30 0001 't' 00 'x'", "32 0001 't' 0001 00 'x'", "32 0001 't' 0002 00 'x'"]);
}

#[test]
fn qos_2_message_is_routed_once_until_its_id_is_released() {
    let world = World::new();
    let (mut subscriber, mut publisher) = (world.v5("s"), world.v4("p"));
    subscriber.subscribe("t", 0);
    publisher
        .send("34 0001 't' 0009 'a'")
        .send("3C 0001 't' 0009 'a'")
        .send("62 0009")
        .send("34 0001 't' 0009 'b'");
    publisher.expect(["50 0009", "50 0009", "70 0009", "50 0009"]);
    subscriber.expect(["30 0001 't' 00 'a'", "30 0001 't' 00 'b'"]);
}

#[test]
fn acknowledgement_of_the_wrong_kind_is_a_protocol_error() {
    for (qos, acks) in [(1, &["50"][..]), (1, &["70"]), (2, &["40"]), (2, &["70"]), (2, &["50", "40"])] {
        let world = World::new();
        let mut device = world.v5("c");
        device.subscribe("t", qos);
        world.publish("34", "t", "");
        for ack in acks {
            assert!(device.next().is_some());
            device.send(&format!("{ack} 0001"));
        }
        device.expect_end(["E0 82"]);
    }
}

#[test]
fn clients_receive_maximum_holds_until_pubcomp_or_a_refusal() {
    let world = World::new();
    let mut device = world.connect(&connect_v5("c", 2, "21 0001", ""));
    device.subscribe("t", 2);
    ["a", "b", "c"].into_iter().for_each(|body| world.publish("34", "t", body));
    device.expect(["34 0001 't' 0001 00 'a'"]).send("50 0001").expect(["62 0001"]);
    device.send("70 0001").expect(["34 0001 't' 0002 00 'b'"]);
    device.send("50 0002 80").expect(["34 0001 't' 0003 00 'c'"]);
}

#[test]
fn client_that_exceeds_our_receive_maximum_is_closed() {
    let settings = Settings { receive_maximum: NonZeroU16::MIN, ..Settings::default() };
    let mut device = World::with(settings, Default::default()).v5("c");
    device
        .send("34 0001 't' 0001 00")
        .send("62 0001")
        .send("34 0001 't' 0002 00")
        .send("34 0001 't' 0003 00");
    device.expect_end(["50 0001", "70 0001", "50 0002", "E0 93"]);
}

#[test]
fn message_over_the_clients_packet_size_is_passed_over_and_counted() {
    let world = World::new();
    let mut device = world.connect(&connect_v5("c", 2, "27 00000014 21 0001", ""));
    device.subscribe("t", 1);
    world.publish("32", "t", "thirteen long");
    world.publish("32", "t", "twelve fits.");
    device.expect(["32 0001 't' 0002 00 'twelve fits.'"]);
    assert_eq!(world.broker.counter(Counter::TooLargeToDeliver), 1);
}

#[test]
fn message_over_the_clients_packet_size_does_not_circle_through_a_dead_letter_exchange() {
    let world = World::new();
    let mut other = world.other();
    let queue = other.declare("q", TableBuf::from_iter([("x-dead-letter-exchange", Value::text(""))]));
    let mut device = world.connect(&connect_v5("c", 2, "27 00000014", ""));
    device.subscribe("$queue/q", 1);
    other.publish("", "q", "far too long for that client");
    device.expect(NOTHING);
    assert_eq!((world.broker.counter(Counter::TooLargeToDeliver), queue.counts().ready), (1, 0));
}

#[test]
fn aliases_work_in_both_directions() {
    let mut device = World::new().connect(&connect_v5("c", 2, "22 0001", ""));
    device.subscribe("#", 0);
    device.send("30 0001 'a' 03 230005").expect(["30 0001 'a' 03 230001"]);
    device.send("30 0000 03 230005").expect(["30 0000 03 230001"]);
    device
        .send("30 0001 'b' 03 230005")
        .send("30 0000 03 230005")
        .expect(["30 0001 'b' 00", "30 0001 'b' 00"]);
}

#[test]
fn alias_that_is_unset_or_out_of_range_closes_the_connection() {
    for (publish, disconnect) in [
        ("30 0000 03 230001", "E0 82"),
        ("30 0000 00", "E0 82"),
        ("30 0001 'a' 03 230000", "E0 94"),
        ("30 0001 'a' 03 230041", "E0 94"),
    ] {
        World::new().v5("c").send(publish).expect_end([disconnect]);
    }
}

#[test]
fn message_that_expires_while_it_waits_is_not_delivered() {
    let world = World::new();
    world.lasting("c").subscribe("t", 1);
    world.v5("p").send("32 0001 't' 0001 05 02 00000001 'a'").send("32 0001 't' 0002 05 02 0000000A 'b'");
    world.pass(2_500);
    world.lasting("c").expect(["32 0001 't' 0001 05 02 00000008 'b'"]);
}

#[test]
fn full_queue_is_a_refusal_or_the_end_of_the_connection() {
    let world = World::new();
    let full = [("x-max-length", Value::I32(0)), ("x-overflow", Value::text("reject-publish"))];
    world.other().declare("q", TableBuf::from_iter(full));
    let mut device = world.connect(&connect_v5("c", 2, "17 00", ""));
    device.send("32 0008 '$queue/q' 0001 00").expect(["40 0001 97"]);
    device
        .send("34 0008 '$queue/q' 0002 00")
        .send("3C 0008 '$queue/q' 0002 00")
        .expect(["50 0002 97", "50 0002 97"]);
    world.v4("old").send("32 0008 '$queue/q' 0001").expect_end(NOTHING);
}

#[test]
fn backlog_larger_than_one_output_arrives_whole_and_in_order() {
    let world = World::new();
    let (mut subscriber, mut publisher) = (world.v5("s"), world.v5("p"));
    subscriber.subscribe("t", 0);
    let packets: Vec<_> = (0..3000).map(|n| packet(&format!("30 0001 't' 00 '{n:0500}'"))).collect();
    publisher.send_bytes(&packets.concat());
    assert!(std::iter::from_fn(|| subscriber.next()).eq(packets));
}
