//! Filters, their options and retained messages.

use super::fixture::{NOTHING, World};

#[test]
fn overlapping_filters_give_one_copy_at_the_highest_qos_with_every_identifier() {
    let world = World::new();
    let mut device = world.v5("c");
    device.subscribe_with("0B 07", "a/+", 0).subscribe("#", 1).subscribe_with("0B 07", "a/#", 0);
    world.publish("34", "a/b", "");
    device.expect(["32 0003 'a/b' 0001 02 0B07"]).subscribe_with("0B 8001", "a/#", 2);
    world.publish("34", "a/b", "");
    let either =
        ["0B07 0B8001", "0B8001 0B07"].map(|ids| super::packet(&format!("34 0003 'a/b' 0002 05 {ids}")));
    assert!(either.contains(&device.next().unwrap()));
    device.expect(NOTHING);
}

#[test]
fn leading_wildcard_does_not_match_a_dollar_topic() {
    let world = World::new();
    let mut device = world.v5("c");
    device.subscribe("#", 0).subscribe("+/b", 0).subscribe("$x/+", 0);
    world.publish("30", "$a/b", "");
    world.publish("30", "$x/b", "");
    device.expect(["30 0004 '$x/b' 00"]);
}

#[test]
fn retained_messages_follow_the_suback_as_retain_handling_says() {
    let world = World::new();
    world.publish("33", "home/lamp/config", "x");
    let (mut device, retained) = (world.v5("c"), "31 0010 'home/lamp/config' 00 'x'");
    device.subscribe("home/#", 0x20).expect(NOTHING);
    device.subscribe("home/+/config", 0x10).expect([retained]);
    device.subscribe("home/+/config", 0x10).expect(NOTHING);
    device.subscribe("home/+/config", 0x00).expect([retained]);
    world.publish("31", "home/lamp/config", "");
    world.v5("late").subscribe("#", 0).expect(NOTHING);
}

#[test]
fn live_message_keeps_its_retain_flag_only_on_request() {
    let world = World::new();
    let mut device = world.v5("c");
    device.subscribe("a", 0x00).subscribe("b", 0x08);
    world.publish("31", "a", "x");
    world.publish("31", "b", "x");
    device.expect(["30 0001 'a' 00 'x'", "31 0001 'b' 00 'x'"]);
}

#[test]
fn no_local_skips_only_the_clients_own_messages() {
    let world = World::new();
    let mut device = world.v5("c");
    device.subscribe("t", 0x04).send("32 0001 't' 0001 00 'own'").expect(["40 0001"]);
    world.publish("30", "t", "other");
    device.expect(["30 0001 't' 00 'other'"]);
}

#[test]
fn bridge_gets_no_local_and_retain_as_published() {
    for protocol in ["0006 'MQIsdp' 83", "0004 'MQTT' 84"] {
        let world = World::new();
        let mut bridge = world.connect(&format!("10 {protocol} 02 0000 0001 'b'"));
        bridge.send("82 0001 0001 '#' 00").send("30 0001 't' 'own'").expect(["90 0001 00"]);
        world.publish("31", "t", "other");
        bridge.expect(["31 0001 't' 'other'"]);
    }
}

#[test]
fn unsuback_tells_which_subscriptions_existed() {
    let world = World::new();
    let mut device = world.v5("c");
    device.send("A2 0002 00 0001 't'").expect(["B0 0002 00 11"]);
    device.subscribe("t", 0).subscribe("$share/g/t", 0);
    device
        .send("A2 0003 00 0001 't' 0001 'u' 000A '$share/g/t' 000A '$share/h/t'")
        .expect(["B0 0003 00 00 11 00 11"]);
    world.publish("30", "t", "");
    device.expect(NOTHING);
}
