//! Content, confirms, returns, transactions and back-pressure.

use crossmq_core::storage::StorageError;
use crossmq_core::{MemoryLevel, Pressure};

use super::*;

fn confirming(world: &World) -> Wire {
    let mut wire = world.connect_with_queue();
    assert_eq!(wire.ask(&[select(1)]), ["1 SelectOk"]);
    wire
}

fn select(channel: u16) -> Vec<u8> {
    on(channel, method!(Confirm, confirm::Select { nowait: false }))
}

fn transacting(world: &World) -> Wire {
    let mut wire = world.connect_with_queue();
    assert_eq!(wire.ask(&[on(1, method!(Tx, tx::Select {}))]), ["1 SelectOk"]);
    wire
}

fn commit() -> Vec<u8> {
    on(1, method!(Tx, tx::Commit {}))
}

fn declare_full() -> Vec<u8> {
    let overflow = AMQPValue::LongString("reject-publish".into());
    declare(2, "full", table([("x-max-length", AMQPValue::LongInt(0)), ("x-overflow", overflow)]))
}

#[test]
fn messages_interleaved_on_two_channels_arrive_whole() {
    let mut wire = World::new().connect_with_queue();
    let none = BasicProperties::default;
    wire.send(&[
        publish_method(1, "q"),
        publish_method(2, "q"),
        header(1, 4, none()),
        header(2, 2, none()),
        body(1, "ab"),
    ]);
    wire.send(&[encode(&AMQPFrame::Heartbeat), body(2, "xy"), body(1, "cd"), consume(1, "q", "c", true)]);
    assert_eq!(wire.heard(), ["1 ConsumeOk", "1 Deliver c 1", "xy", "1 Deliver c 2", "abcd"]);
}

#[test]
fn what_arrived_before_a_close_or_a_hang_up_is_routed() {
    let world = World::new();
    let close = on(0, method!(Connection, connection::Close { ..Default::default() }));
    assert_eq!(world.connect_with_queue().ask(&[publish(1, "q", "a"), close]), ["0 CloseOk"]);
    let mut wire = world.connect();
    wire.send(&[publish(1, "q", "b"), publish_method(1, "q")]);
    drop(wire);
    assert_eq!(world.connect().ask(&[count(1, "q")]), ["1 DeclareOk 2"]);
}

#[test]
fn oversized_message_is_refused_by_its_header() {
    for (size, answer) in
        [(16 << 20, &NOTHING[..]), ((16 << 20) + 1, &["1 Close 406"]), (u64::MAX, &["1 Close 406"])]
    {
        let claim = [publish_method(1, "q"), header(1, size, BasicProperties::default())];
        assert_eq!(World::new().connect().ask(&claim), answer);
    }
}

#[test]
fn unfinished_messages_of_a_connection_are_bounded() {
    let mut wire = World::with(|settings| settings.limits.message_bytes = 131_072).connect();
    let piece = "x".repeat(131_000);
    let mut begin = |n| {
        wire.ask(&[
            open_channel(n),
            publish_method(n, "q"),
            header(n, 131_072, <_>::default()),
            body(n, &piece),
        ])
    };
    (3..19).for_each(|n| assert_eq!(begin(n), [format!("{n} OpenOk")]));
    assert_eq!(begin(19), ["19 OpenOk", "0 Close 506"]);
}

#[test]
fn confirms_of_one_batch_are_one_frame_behind_its_returns() {
    let mut wire = confirming(&World::new());
    let batch = [publish(1, "q", "a"), publish(1, "nowhere", "b"), publish(1, "q", "c")];
    assert_eq!(wire.ask(&batch), ["1 Return", "b", "1 Ack ..3"]);
    assert_eq!(wire.ask(&[publish(1, "q", "d")]), ["1 Ack 4"]);
}

#[test]
fn confirms_count_from_select() {
    let mut wire = World::new().connect_with_queue();
    let batch = [publish(1, "nowhere", "a"), select(1), publish(1, "q", "b")];
    assert_eq!(wire.ask(&batch), ["1 Return", "a", "1 SelectOk", "1 Ack 1"]);
}

#[test]
fn no_confirm_covers_a_message_that_is_not_synced() {
    let world = World::new();
    let mut wire = confirming(&world);
    world.storage.hold_syncs();
    let (transient, persistent) = (|| publish(1, "q", "t"), || publish_persistent(1, "q", "p"));
    assert_eq!(wire.ask(&[transient(), persistent(), transient(), persistent()]), ["1 Ack 1", "1 Ack 3"]);
    world.storage.finish_syncs(Ok(()));
    assert_eq!(wire.heard(), ["1 Ack ..4"]);
}

#[test]
fn refused_and_unsynced_messages_are_nacked() {
    let world = World::new();
    let mut wire = confirming(&world);
    wire.ask(&[declare_full()]);
    world.storage.hold_syncs();
    let batch = [publish(1, "q", "a"), publish(1, "full", "b"), publish_persistent(1, "q", "c")];
    assert_eq!(wire.ask(&batch), ["1 Ack 1", "1 Nack 2"]);
    world.storage.finish_syncs(Err(StorageError("disk full".into())));
    assert_eq!(wire.heard(), ["1 Nack 3"]);
}

#[test]
fn late_confirm_does_not_reach_a_new_channel_of_the_same_number() {
    let world = World::new();
    let mut wire = confirming(&world);
    world.storage.hold_syncs();
    wire.send(&[publish_persistent(1, "q", "old"), close_channel(1), open_channel(1), select(1)]);
    assert_eq!(wire.ask(&[publish(1, "q", "new")]), ["1 CloseOk", "1 OpenOk", "1 SelectOk", "1 Ack 1"]);
    world.storage.finish_syncs(Ok(()));
    assert_eq!(wire.heard(), NOTHING);
}

#[test]
fn transaction_takes_effect_at_the_commit_which_waits_for_the_sync() {
    let world = World::new();
    let mut wire = transacting(&world);
    wire.send(&[publish(1, "q", "undone"), on(1, method!(Tx, tx::Rollback {}))]);
    wire.send(&[publish_persistent(1, "q", "kept"), publish(1, "nowhere", "lost"), count(2, "q")]);
    assert_eq!(wire.heard(), ["1 RollbackOk", "2 DeclareOk 0"]);
    world.storage.hold_syncs();
    assert_eq!(wire.ask(&[commit(), count(2, "q")]), ["1 Return", "lost", "2 DeclareOk 1"]);
    world.storage.finish_syncs(Ok(()));
    assert_eq!(wire.heard(), ["1 CommitOk"]);
}

#[test]
fn commit_fails_if_a_queue_refuses_a_message() {
    let mut wire = transacting(&World::new());
    assert_eq!(
        wire.ask(&[declare_full(), publish(1, "full", "m"), commit()]),
        ["2 DeclareOk 0", "1 Close 406"]
    );
}

#[test]
fn channel_uses_confirms_or_transactions_but_not_both() {
    let world = World::new();
    assert_eq!(transacting(&world).ask(&[select(1)]), ["1 Close 406"]);
    assert_eq!(confirming(&world).ask(&[on(1, method!(Tx, tx::Select {}))]), ["1 Close 406"]);
    assert_eq!(world.connect().ask(&[commit()]), ["1 Close 406"]);
}

#[test]
fn alarm_blocks_a_publisher_until_it_clears() {
    let world = World::new();
    let mut wire = confirming(&world);
    world
        .broker
        .set_pressure(Pressure { memory: MemoryLevel::Alarm, disk_alarm: false }, wire.link.clock.get());
    assert_eq!(wire.ask(&[publish(1, "q", "a")]), ["0 Blocked"]);
    assert_eq!(wire.ask(&vec![publish(1, "q", &"x".repeat(100_000)); 4]), NOTHING);
    assert_eq!(wire.flow(), Flow::Hold);

    world.broker.set_pressure(Pressure::default(), wire.link.clock.get());
    wire.wait_until(1_000);
    assert_eq!(wire.heard(), ["0 Unblocked", "1 Ack ..4", "1 Ack 5"]);
}
