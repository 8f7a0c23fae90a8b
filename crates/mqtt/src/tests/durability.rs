//! Which packets wait for the disk, and which never do.

use crossmq_core::session::Flow;
use crossmq_core::storage::StorageError;
use crossmq_core::{MemoryLevel, Pressure, TableBuf, Timestamp, Value};

use super::fixture::{Device, LASTING, NOTHING, World, connect_v5};
use super::hex;

/// Nothing comes of `cause` before a sync, and `effect` does after it.
#[track_caller]
fn waits(world: &World, device: &mut Device, cause: impl FnOnce(&mut Device), effect: &str) {
    world.storage.hold_syncs();
    cause(device);
    device.expect(NOTHING);
    world.storage.finish_syncs(Ok(()));
    device.expect([effect]);
}

fn sending(notation: &str) -> impl FnOnce(&mut Device) {
    move |device| _ = device.send(notation)
}

#[test]
fn every_promise_of_a_lasting_session_waits_for_its_sync() {
    let world = World::new();
    let device = &mut world.socket();
    waits(
        &world,
        device,
        sending(&connect_v5("c", 0, LASTING, "")),
        "20 00 00 0B 21 0400 27 0111000F 22 0040",
    );
    waits(&world, device, sending("82 0001 00 0001 't' 02"), "90 0001 00 02");
    waits(&world, device, sending("82 0002 00 000A '$share/g/s' 02"), "90 0002 00 02");
    waits(&world, device, sending("34 0001 'x' 0007 00"), "50 0007");
    waits(&world, device, sending("62 0007"), "70 0007");
    waits(&world, device, |_| world.publish("34", "t", ""), "34 0001 't' 0001 00");
    waits(&world, device, sending("50 0001"), "62 0001");
    waits(&world, device, |_| world.publish("34", "s", ""), "34 0001 's' 0002 00");
    waits(&world, device, sending("A2 0003 00 0001 't'"), "B0 0003 00 00");
}

#[test]
fn pubacks_wait_in_order_behind_one_that_needs_the_disk() {
    let world = World::new();
    world.lasting("c").subscribe("kept", 1);
    let mut device = world.v4("p");
    world.storage.hold_syncs();
    device
        .send("32 0001 'x' 0001")
        .send("32 0004 'kept' 0002")
        .send("32 0001 'x' 0003")
        .send("C0")
        .expect(["40 0001", "D0"]);
    world.storage.finish_syncs(Ok(()));
    device.expect(["40 0002", "40 0003"]);
}

#[test]
fn clean_sessions_never_wait_for_the_disk() {
    let world = World::new();
    world.storage.hold_syncs();
    world.socket().send(&connect_v5("unsynced", 0, LASTING, "")).expect(NOTHING);
    let mut device = world.v5("c");
    device.subscribe("$share/g/t", 2).send("34 0001 't' 0007 00").expect(["50 0007", "34 0001 't' 0001 00"]);
    device.send("62 0007").send("50 0001").expect(["70 0007", "62 0001"]);
}

#[test]
fn failed_sync_is_never_acknowledged() {
    let told = [&hex("E0 33 80 31 1F 002E")[..], b"storage failed; the broker's log has the cause"].concat();
    for (cause, goodbye) in [("82 0001 00 0001 't' 00", None), ("34 0001 't' 0001 00", Some(told))] {
        let world = World::new();
        let mut device = world.lasting("c");
        world.storage.hold_syncs();
        device.send(cause);
        world.storage.finish_syncs(Err(StorageError("disk full".into())));
        assert_eq!(device.next(), goodbye);
        device.expect_end(NOTHING);
    }
}

#[test]
fn paused_publisher_still_completes_deliveries_and_never_times_out() {
    let world = World::new();
    world.lasting("offline").subscribe("pile", 1);
    let mut device = world.connect("10 0004 'MQTT' 04 00 0001 0001 'c'");
    device.send("82 0001 0001 't' 02").expect(["90 0001 02"]);
    world.broker.set_pressure(Pressure { memory: MemoryLevel::Alarm, disk_alarm: false }, Timestamp(0));
    device.send("32 0004 'pile' 0001").expect(NOTHING);
    world.publish("34", "t", "");
    device.expect(["34 0001 't' 0001"]).send("50 0001").expect(["62 0001"]);
    device.send(&format!("30 0004 'pile' '{}'", "x".repeat(300_000))).send("32 0004 'pile' 0002");
    world.pass(30_000);
    assert!(!device.is_closed() && device.link.status.flow == Flow::Hold);
    world.broker.set_pressure(Pressure::default(), Timestamp(0));
    world.pass(1_000);
    device.expect(["40 0001", "40 0002"]);
}

#[test]
fn connection_that_closes_behind_a_slow_sync_sleeps_until_then() {
    let world = World::new();
    let mut device = world.lasting("c");
    let timeout = TableBuf::from_iter([("x-consumer-timeout", Value::U8(10))]);
    world.other().declare("q", timeout);
    device.subscribe("$queue/q", 1);
    world.other().publish("", "q", "m");
    assert!(device.next().is_some());
    world.storage.hold_syncs();
    device.send("82 0002 00 0001 't' 01").send("E0");
    assert_eq!((device.link.status.flow, device.link.status.deadline), (Flow::Hold, Timestamp::NEVER));
    world.pass(20);
    device.expect(NOTHING);
    world.storage.finish_syncs(Ok(()));
    device.expect_end(["90 0002 00 01"]);
}
