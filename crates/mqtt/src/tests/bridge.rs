//! `$exchange`, `$queue`, `$SYS`, and what clients of other protocols see.

use crossmq_core::{
    BindTarget, Draft, PropertiesBuf, Property, Retained, SYSTEM_EXCHANGE, Table, TableBuf, Value,
};

use super::fixture::{NOTHING, World, connect_v4, connect_v5};
use super::{pair, text};

fn at_qos_0(topic: &str) -> String {
    format!("30 {} 00", text(topic))
}

#[test]
fn topic_is_a_routing_key_and_qos_is_persistence() {
    let world = World::new();
    let mut other = world.other();
    let queue = other.bound("amq.topic", "spBv1/0.*.NDATA");
    for (first, persistent) in [("30", false), ("32", true)] {
        world.publish(first, "spBv1.0/g/NDATA", "x");
        let message = other.get(&queue).unwrap();
        assert_eq!((message.routing_key(), message.is_persistent()), (&b"spBv1/0.g.NDATA"[..], persistent));
    }
}

#[test]
fn other_protocols_message_counts_as_qos_1_and_an_empty_key_has_no_topic() {
    let world = World::new();
    world.lasting("c").subscribe("#", 2);
    world.other().publish("amq.topic", "", "none");
    world.other().publish("amq.topic", "a.*", "x");
    world.lasting("c").expect(["32 0005 'a/%2A' 0001 00 'x'"]);
}

#[test]
fn prefixes_publish_to_any_exchange_or_queue() {
    let world = World::new();
    let mut other = world.other();
    let (bound, named) = (other.bound("amq.direct", "a.b"), other.declare("a.b/c", TableBuf::default()));
    world.publish("30", "$exchange/amq.direct/a/b", "x");
    world.publish("30", "$queue/a.b%2Fc", "y");
    assert_eq!(
        (other.get(&bound).unwrap().body(), other.get(&named).unwrap().body()),
        (&b"x"[..], &b"y"[..])
    );
}

#[test]
fn missing_queue_is_only_unroutable_and_a_missing_exchange_is_an_error() {
    let world = World::new();
    let mut device = world.connect(&connect_v5("c", 2, "17 00", ""));
    device
        .send("30 0008 '$queue/q' 00")
        .send("32 0008 '$queue/q' 0001 00")
        .send("34 0008 '$queue/q' 0002 00");
    device.send("32 000B '$exchange/e' 0003 00").expect(["40 0001 10", "50 0002 10", "40 0003 90"]);
    device
        .send("82 0001 00 0008 '$queue/q' 00 000B '$exchange/e' 00 0008 '$queue/#' 00")
        .expect(["90 0001 00 8F 8F 8F"]);
    let mut old = world.v4("old");
    old.send("32 0008 '$queue/q' 0001").send("82 0001 0008 '$queue/q' 00").expect(["40 0001", "90 0001 80"]);
    old.send("32 000B '$exchange/e' 0001").expect_end(NOTHING);
}

#[test]
fn exchange_subscription_delivers_a_topic_that_its_filter_matches() {
    for (filter, exchange, key, topic) in [
        ("$exchange/amq.topic/a/+", "amq.topic", "a.b", "$exchange/amq.topic/a/b"),
        ("$exchange/amq.topic/#", "amq.topic", "", "$exchange/amq.topic"),
        ("$exchange/amq%2Edirect/k", "amq.direct", "k", "$exchange/amq%2Edirect/k"),
        ("$exchange/amq.fanout", "amq.fanout", "k", "$exchange/amq.fanout"),
        ("$exchange/amq.fanout/#", "amq.fanout", "k.l", "$exchange/amq.fanout/k/l"),
        ("$exchange/amq.fanout/a/+", "amq.fanout", "k", "$exchange/amq.fanout/a/"),
        ("$share/g/$exchange/amq.fanout/+", "amq.fanout", "k", "$exchange/amq.fanout/k"),
    ] {
        let world = World::new();
        world.lasting("c").subscribe(filter, 0);
        let world = world.crash();
        let mut device = world.lasting("c");
        world.other().publish(exchange, key, "");
        device
            .expect([&at_qos_0(topic)])
            .send(&format!("A2 0002 00 {}", text(filter)))
            .expect(["B0 0002 00 00"]);
        world.other().publish(exchange, key, "");
        device.expect(NOTHING);
    }
}

#[test]
fn exchange_reached_through_another_still_gives_its_own_name() {
    let world = World::new();
    let (mut other, mut device) = (world.other(), world.v5("c"));
    let target = BindTarget::Exchange("amq.fanout");
    other.0.bind("amq.direct", target, b"k", Table::EMPTY, Default::default(), Retained::Never).unwrap();
    device.subscribe_with("0B 05", "$exchange/amq.fanout/#", 0);
    other.publish("amq.direct", "k", "");
    device.expect([&format!("30 {} 02 0B05", text("$exchange/amq.fanout/k"))]);
}

#[test]
fn same_key_by_topic_and_by_exchange_is_two_subscriptions() {
    let world = World::new();
    let mut device = world.v5("c");
    device.subscribe("t", 0).subscribe("$exchange/amq.topic/t", 0);
    world.publish("30", "t", "");
    device.expect([&at_qos_0("t"), &at_qos_0("$exchange/amq.topic/t")]);
}

#[test]
fn user_properties_are_a_headers_binding_that_a_new_subscribe_replaces() {
    let world = World::new();
    let mut device = world.v5("c");
    for wanted in ["1", "2"] {
        device.subscribe_with(&(pair("x-match", "all") + &pair("n", wanted)), "$exchange/amq.headers", 0);
        for n in [1, 2] {
            let properties = PropertiesBuf::from_iter([Property::Header(b"n", Value::I32(n))]);
            world.other().publish_draft(Draft {
                exchange: b"amq.headers",
                properties: properties.as_properties(),
                ..Draft::default()
            });
        }
        device.expect([&format!("30 {} 07 {}", text("$exchange/amq.headers"), pair("n", wanted))]);
    }
}

#[test]
fn queue_subscriber_gives_back_only_what_it_has_not_received() {
    let world = World::new();
    let (mut other, mut device) = (world.other(), world.v5("c"));
    let queue = other.declare("q", TableBuf::default());
    device.subscribe("$queue/q", 2);
    other.publish("", "q", "a");
    ["b", "c"].into_iter().for_each(|body| world.publish("34", "$queue/q", body));
    device.expect([
        "32 0008 '$queue/q' 0001 00 'a'",
        "34 0008 '$queue/q' 0002 00 'b'",
        "34 0008 '$queue/q' 0003 00 'c'",
    ]);
    device.send("50 0002");
    drop(device);
    let left: Vec<_> =
        std::iter::from_fn(|| other.get(&queue)).map(|message| message.body().to_vec()).collect();
    assert_eq!(left, [b"a", b"c"]);
}

#[test]
fn deleting_a_queue_disconnects_its_subscriber() {
    let world = World::new();
    let (mut other, mut device) = (world.other(), world.v5("c"));
    let queue = other.declare("q", TableBuf::default());
    device.subscribe("$queue/q", 0);
    other.0.delete_queue(&queue, false, false).unwrap();
    assert_eq!(device.next().map(|packet| (packet[0], packet[2])), Some((0xE0, 0x98)));
}

#[test]
fn only_the_broker_publishes_under_sys() {
    let world = World::new();
    let mut device = world.connect(&connect_v5("c", 2, "17 00", ""));
    device.subscribe("$SYS/#", 0).subscribe("#", 0).send("32 0006 '$SYS/a' 0001 00").expect(["40 0001 87"]);
    let state = text("$SYS/broker/connection/b/state");
    world
        .connect(&connect_v4("b", 0x2E, &format!("{state} 0001 '0'")))
        .send(&format!("33 {state} 0001 '1'"))
        .expect(["40 0001"]);
    let draft = Draft {
        exchange: SYSTEM_EXCHANGE.as_bytes(),
        routing_key: b"$SYS.broker.uptime",
        ..Draft::default()
    };
    world.broker.connect_internally("/").unwrap().publish(&draft, None).unwrap();
    device.expect([&at_qos_0("$SYS/broker/uptime")]);
}

#[test]
fn reply_to_a_topic_address_reaches_the_requester_with_its_correlation_data() {
    let world = World::new();
    let (mut responder, mut requester) = (world.other(), world.v5("c"));
    let requests = responder.bound("amq.topic", "ask");
    requester.subscribe("a/b", 0).send("30 0003 'ask' 0B 08 0003 'a/b' 09 0002 00FF");
    let request = responder.get(&requests).unwrap();
    let [Property::ReplyTo(routing_key), correlation] = request.properties().iter().collect::<Vec<_>>()[..]
    else {
        panic!()
    };
    let properties = PropertiesBuf::from_iter([correlation]);
    responder.publish_draft(Draft {
        routing_key,
        properties: properties.as_properties(),
        ..Draft::default()
    });
    requester.expect(["30 0003 'a/b' 05 09 0002 00FF"]);
}

#[test]
fn conditions_of_one_subscribe_count_against_the_header_limit_once_for_each_filter() {
    let limits = crossmq_core::Limits { header_bytes: 100, ..Default::default() };
    let world = World::with(Default::default(), crossmq_core::Settings { limits, ..Default::default() });
    let filters = ["$exchange/amq.headers/a", "$exchange/amq.headers/b", "$exchange/amq.headers/c", "t"];
    let filters = filters.map(|filter| text(filter) + " 00 ").concat();
    let conditions = super::sized(&pair("n", &"x".repeat(40)));
    let mut device = world.connect(&connect_v5("c", 0x02, "17 00", ""));
    device.send(&format!("82 0001 {conditions} {filters}")).expect(["90 0001 00 00 00 8F 00"]);
}
