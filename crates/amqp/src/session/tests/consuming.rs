//! Deliveries, prefetch, settlements and cancellation.

use crossmq_core::session::OUTPUT_BATCH_BYTES;
use crossmq_core::{Counter, Draft, PropertiesBuf, Property, Protocol};

use super::*;

fn qos(prefetch_count: u16, global: bool) -> Vec<u8> {
    on(1, method!(Basic, basic::Qos { prefetch_count, global }))
}

fn get(channel: u16) -> Vec<u8> {
    on(channel, method!(Basic, basic::Get { queue: "q".into(), no_ack: false }))
}

fn delete_queue() -> Vec<u8> {
    on(2, method!(Queue, queue::Delete { queue: "q".into(), ..Default::default() }))
}

fn world_with(bodies: &[&str]) -> World {
    let world = World::new();
    world.connect_with_queue().send(&bodies.iter().map(|body| publish(1, "q", body)).collect::<Vec<_>>());
    world
}

#[test]
fn prefetch_is_per_consumer_unless_global() {
    let deliveries = |global| {
        let input = [qos(1, global), consume(1, "q", "x", false), consume(1, "q", "y", false)];
        world_with(&["a", "b", "c"])
            .connect()
            .ask(&input)
            .iter()
            .filter(|line| line.contains("Deliver"))
            .count()
    };
    assert_eq!((deliveries(false), deliveries(true)), (2, 1));
}

#[test]
fn raised_prefetch_reaches_a_live_consumer_only_for_py_amqp() {
    for (product, answer) in [("py-amqp", &["1 QosOk", "1 Deliver c 2", "b"][..]), ("pika", &["1 QosOk"])] {
        let mut wire = world_with(&["a", "b", "c"]).connect_as(product, connection::TuneOk::default());
        wire.ask(&[qos(1, false), consume(1, "q", "c", false)]);
        assert_eq!(wire.ask(&[qos(2, false)]), answer);
    }
}

#[test]
fn ack_of_an_auto_acked_delivery_closes_only_the_channel() {
    let mut wire = world_with(&["a"]).connect();
    wire.ask(&[consume(1, "q", "c", true)]);
    assert_eq!(wire.ask(&[ack(1, 1), count(2, "q")]), ["1 Close 406", "2 DeclareOk 0"]);
}

#[test]
fn recover_and_closing_requeue_what_is_not_acknowledged() {
    let mut wire = world_with(&["a", "b"]).connect();
    wire.ask(&[consume(1, "q", "c", false)]);
    let recover = on(1, method!(Basic, basic::Recover { requeue: true }));
    assert_eq!(wire.ask(&[ack(1, 1), recover]), ["1 RecoverOk", "1 Deliver c 3 again", "b"]);
    assert_eq!(wire.ask(&[close_channel(1), get(2), get(2)]), ["1 CloseOk", "2 GetOk", "b", "2 GetEmpty"]);
}

#[test]
fn gets_wait_while_the_output_is_full() {
    let large = "x".repeat(100_000);
    let fitting = OUTPUT_BATCH_BYTES.div_ceil(large.len());
    let mut wire = world_with(&vec![&*large; fitting + 1]).connect();
    assert_eq!((wire.ask(&vec![get(1); fitting + 1]).len(), wire.flow()), (2 * fitting, Flow::Hold));
    wire.link.turn(b"");
    assert_eq!((wire.heard().len(), wire.flow()), (2, Flow::Read));
}

#[test]
fn small_frames_split_the_body_and_leave_out_headers_that_cannot_fit() {
    let world = World::new();
    let headers = table([("large", AMQPValue::LongString("h".repeat(5000).into()))]);
    let message = publish_with(1, "q", &"x".repeat(5000), BasicProperties::default().with_headers(headers));
    world.connect_with_queue().send(&[message]);
    let mut wire = world.connect_as("test", connection::TuneOk { frame_max: 4096, ..Default::default() });
    assert_eq!(wire.ask(&[consume(1, "q", "c", true)])[2..], ["x".repeat(4088), "x".repeat(912)]);
    assert_eq!(world.broker.counter(Counter::HeaderLeftOut), 1);
}

#[test]
fn deleted_queue_cancels_the_consumers_that_can_hear_it() {
    for (product, answer) in [("test", &["2 DeleteOk", "1 Cancel"][..]), ("bare", &["2 DeleteOk"])] {
        let mut wire = world_with(&["a"]).connect_as(product, connection::TuneOk::default());
        wire.ask(&[consume(1, "q", "c", false)]);
        assert_eq!(wire.ask(&[delete_queue()]), answer);
        let again = [ack(1, 1), declare(1, "q", FieldTable::default()), consume(1, "q", "c", true)];
        assert_eq!(wire.ask(&again), ["1 DeclareOk 0", "1 ConsumeOk"]);
    }
}

#[test]
fn delete_ok_comes_before_the_cancellation_that_it_causes() {
    let world = world_with(&[]);
    let mut wire = world.connect();
    wire.ask(&[consume(2, "q", "c", true)]);
    world.storage.hold_syncs();
    assert_eq!(wire.ask(&[delete_queue()]), NOTHING);
    world.storage.finish_syncs(Ok(()));
    assert_eq!(wire.heard(), ["2 DeleteOk", "2 Cancel"]);
}

#[test]
fn binary_correlation_id_returns_byte_for_byte_to_a_connection_that_sent_one() {
    for (sent, received) in [(&b"\xFF"[..], &b"\x01\xFF\xCE"[..]), (b"a", b"base64:/w==\xCE")] {
        let world = world_with(&[]);
        let mut wire = world.connect();
        let header = [b"\x02\0\x01\0\0\0\x10\0\x3C\0\0\0\0\0\0\0\0\0\0\x04\0\x01", sent, b"\xCE"].concat();
        let request = on(1, method!(Basic, basic::Publish { ..Default::default() }));
        wire.ask(&[request, header, consume(1, "q", "c", true)]);

        let properties = PropertiesBuf::from_iter([Property::CorrelationId(b"base64:/w==")]);
        let reply = Draft {
            origin: Protocol::Stomp,
            routing_key: b"q",
            properties: properties.as_properties(),
            ..Draft::default()
        };
        world.broker.connect_internally("/").unwrap().publish(&reply, None).unwrap();
        wire.link.turn(b"");
        assert!(wire.link.output.ends_with(received), "{:?}", wire.link.output);
    }
}

#[test]
fn consumer_tag_cannot_be_reused_on_its_channel() {
    let input = [consume(1, "q", "c", true), consume(2, "q", "c", true), consume(1, "q", "c", true)];
    assert_eq!(world_with(&[]).connect().ask(&input), ["1 ConsumeOk", "2 ConsumeOk", "0 Close 530"]);
}

#[test]
fn delivery_held_past_the_consumer_timeout_closes_its_channel() {
    let mut wire = world_with(&["a"]).connect();
    wire.ask(&[consume(1, "q", "c", false)]);
    wire.wait_until(30 * 60_000 - 1);
    assert_eq!(wire.heard(), NOTHING);
    wire.wait_until(30 * 60_000);
    assert_eq!(wire.ask(&[count(2, "q")]), ["1 Close 406", "2 DeclareOk 1"]);
}

#[test]
fn direct_reply_needs_one_consumer_that_does_not_acknowledge() {
    const REPLIES: &str = "amq.rabbitmq.reply-to";
    let request = || publish_with(1, "q", "?", BasicProperties::default().with_reply_to(REPLIES.into()));
    let listen = |tag| consume(1, REPLIES, tag, true);
    let cancel = on(1, method!(Basic, basic::Cancel { consumer_tag: "c".into(), nowait: true }));
    for input in [
        vec![request()],
        vec![consume(1, REPLIES, "c", false)],
        vec![listen("c"), listen("d")],
        vec![listen("c"), cancel, request()],
    ] {
        assert_eq!(world_with(&[]).connect().ask(&input).last().unwrap(), "1 Close 406");
    }
}
