//! Exceptions, and replies that wait for the disk.

use crossmq_core::storage::StorageError;
use proptest::prelude::*;

use super::*;

fn close_ok(channel: u16) -> Vec<u8> {
    on(channel, method!(Channel, channel::CloseOk {}))
}

#[test]
fn soft_error_closes_one_channel_in_rabbitmqs_words() {
    let mut wire = World::new().connect();
    wire.send(&[count(1, "missing"), publish(1, "q", "ignored"), count(1, "ignored")]);
    let reply_text = "NOT_FOUND - no queue 'missing' in vhost '/'".into();
    let close = method!(Channel, channel::Close { reply_code: 404, reply_text, class_id: 50, method_id: 10 });
    assert_eq!(wire.frames(), [AMQPFrame::Method(1, close)]);
    assert_eq!(wire.ask(&[close_ok(1), open_channel(1), close_channel(2)]), ["1 OpenOk", "2 CloseOk"]);
}

#[test]
fn closes_that_cross_are_both_answered() {
    let mut wire = World::new().connect();
    assert_eq!(wire.ask(&[count(1, "missing"), close_channel(1)]), ["1 Close 404", "1 CloseOk"]);
    assert_eq!(wire.ask(&[close_ok(1), open_channel(1)]), ["1 OpenOk"]);
}

#[test]
fn hard_errors_close_the_connection() {
    let none = BasicProperties::default;
    let cases = [
        (vec![count(3, "q")], 504),
        (vec![b"\x01\0\0\0\0\0\x04\0\x5A\0\x0A\xCE".to_vec()], 504),
        (vec![body(1, "stray")], 505),
        (vec![publish_method(1, "q"), count(1, "q")], 505),
        (vec![publish_method(1, "q"), header(1, 1, none()), count(1, "q")], 505),
        (vec![publish_method(1, "q"), header(1, 1, none()), body(1, "too long")], 501),
        (vec![b"\x08\0\x01\0\0\0\0\xCE".to_vec()], 505),
        (vec![b"\x09\0\x01\0\0\0\0\xCE".to_vec()], 501),
        (vec![b"\x01\0\x01\0\0\0\x04\0\x63\0\x01\xCE".to_vec()], 501),
        (vec![b"\x01\0\x01\0\0\0\x0B\0\x3C\0\x0A\0\0\0\x01\0\0\0\xCE".to_vec()], 540),
        (
            vec![
                on(1, method!(Basic, basic::Publish { immediate: true, ..Default::default() })),
                header(1, 0, none()),
            ],
            540,
        ),
        (vec![on(1, method!(Basic, basic::Recover { requeue: false }))], 540),
        (vec![on(1, method!(Channel, channel::Flow { active: false }))], 540),
        (vec![on(1, method!(Basic, basic::QosOk {}))], 503),
    ];
    for (input, code) in cases {
        assert_eq!(World::new().connect().ask(&input), [format!("0 Close {code}")], "{input:?}");
    }
}

#[test]
fn name_with_a_nul_is_refused() {
    for frame in [declare(1, "a?b", FieldTable::default()), consume(1, "q", "a?b", true)] {
        let frame = frame.into_iter().map(|byte| if byte == b'?' { 0 } else { byte }).collect();
        assert_eq!(World::new().connect_with_queue().ask(&[frame]), ["1 Close 406"]);
    }
}

#[test]
fn empty_queue_name_means_the_last_one_declared_on_the_channel() {
    let mut wire = World::new().connect_with_queue();
    let purge = |channel| on(channel, method!(Queue, queue::Purge { ..Default::default() }));
    assert_eq!(wire.ask(&[publish(1, "q", "m"), purge(1), count(1, "q")]), ["1 PurgeOk", "1 DeclareOk 0"]);
    assert_eq!(wire.ask(&[purge(2)]), ["2 Close 404"]);
}

#[test]
fn durable_declaration_is_answered_after_the_sync_and_holds_up_no_other_channel() {
    let world = World::new();
    let mut wire = world.connect();
    world.storage.hold_syncs();
    assert_eq!(wire.ask(&[declare(1, "q", FieldTable::default()), close_channel(2)]), ["2 CloseOk"]);
    world.storage.finish_syncs(Ok(()));
    assert_eq!(wire.heard(), ["1 DeclareOk 0"]);
}

#[test]
fn transient_declaration_waits_for_no_disk() {
    let world = World::new();
    let mut wire = world.connect_with_queue();
    world.storage.hold_syncs();
    let transient = on(1, method!(Queue, queue::Declare { queue: "t".into(), ..Default::default() }));
    assert_eq!(wire.ask(&[publish_persistent(1, "q", "m"), transient]), ["1 DeclareOk 0"]);
}

#[test]
fn declaration_that_cannot_be_synced_is_never_confirmed() {
    let world = World::new();
    let mut wire = world.connect();
    world.storage.hold_syncs();
    wire.send(&[declare(1, "q", FieldTable::default())]);
    world.storage.finish_syncs(Err(StorageError("disk full".into())));
    assert_eq!(wire.heard(), ["0 Close 541"]);
}

fn conversation() -> Vec<u8> {
    let headers = table([("h", AMQPValue::FieldTable(table([("n", AMQPValue::LongInt(1))])))]);
    [
        declare(1, "q", table([("x-max-length", AMQPValue::LongInt(9))])),
        on(2, method!(Confirm, confirm::Select { nowait: false })),
        consume(1, "q", "c", false),
        publish_with(
            2,
            "q",
            "one",
            BasicProperties::default().with_headers(headers).with_expiration("99".into()),
        ),
        publish(2, "nowhere", "two"),
        close_channel(2),
    ]
    .concat()
}

proptest! {
    #[test]
    fn answers_do_not_depend_on_how_the_input_is_cut(size in 1..200usize) {
        let mut wire = World::new().connect();
        conversation().chunks(size).for_each(|chunk| wire.send(&[chunk.to_vec()]));
        let mut heard = wire.heard();
        heard.retain(|line| !line.starts_with("2 Ack"));
        heard.sort();
        assert_eq!(heard, ["1 ConsumeOk", "1 DeclareOk 0", "1 Deliver c 1", "2 CloseOk", "2 Return", "2 SelectOk", "one", "two"]);
    }

    #[test]
    fn damaged_input_ends_at_most_its_own_connection(damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        let (world, mut input) = (World::new(), conversation());
        damage.into_iter().for_each(|(at, byte)| *at.get_mut(&mut input) = byte);
        world.connect().send(&[input]);
        let probe = [declare(1, "other", FieldTable::default()), publish(1, "other", "m"), count(1, "other")];
        assert_eq!(world.connect().ask(&probe), ["1 DeclareOk 0", "1 DeclareOk 1"]);
    }
}
