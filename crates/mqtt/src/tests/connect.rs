//! Logging in, the ways of real clients, keep-alive and the limits of a connection.

use std::num::NonZeroU16;

use crossmq_core::{Client, Limits, Timestamp};

use super::fixture::{NOTHING, World, connect_v4, connect_v5};
use super::{hex, packet, text};
use crate::{Connection, Settings};

fn holds(haystack: &[u8], notation: &str) -> bool {
    haystack.windows(hex(notation).len()).any(|window| window == hex(notation))
}

#[test]
fn connack_states_the_limits() {
    World::new()
        .socket()
        .send(&connect_v5("c", 2, "", ""))
        .expect(["20 00 00 0B 21 0400 27 0111000F 22 0040"]);
}

#[test]
fn mqisdp_may_have_a_long_client_id_and_is_never_told_of_a_session() {
    let (world, connect) = (World::new(), format!("10 0006 'MQIsdp' 03 00 0000 {}", text(&"c".repeat(40))));
    for _ in 0..2 {
        world.socket().send(&connect).expect(["20 00 00"]);
    }
}

#[test]
fn unknown_version_is_told_so() {
    World::new().socket().send("10 0004 'MQTT' 06 02 0000 0001 'c'").expect_end(["20 00 01"]);
}

#[test]
fn first_byte_of_another_protocol_closes_the_connection() {
    World::new().socket().send_bytes(b"G").expect_end(NOTHING);
}

#[test]
fn empty_user_name_and_password_are_as_if_absent() {
    World::new().socket().send(&connect_v4("c", 0xC2, "0000 0000")).expect(["20 00 00"]);
}

#[test]
fn packets_behind_connect_are_handled_only_after_a_good_login() {
    let world = World::new();
    let mut watcher = world.v5("watcher");
    watcher.subscribe("t", 0);
    let attempt = |password: &str| {
        let connect = connect_v4("c", 0xC2, &(text("guest") + &text(password)));
        [packet(&connect), packet(&format!("30 0001 't' '{password}'"))].concat()
    };
    world.socket().send_bytes(&attempt("wrong")).expect_end(["20 00 04"]);
    world.socket().send_bytes(&attempt("guest")).expect(["20 00 00"]);
    watcher.expect(["30 0001 't' 00 'guest'"]);
}

#[test]
fn user_name_selects_a_vhost_that_exists() {
    let world = World::new();
    world.broker.declare_vhost("farm", Timestamp(0)).unwrap();
    let login = |user| connect_v5("c", 0xC2, "", &(text(user) + &text("guest")));
    let (mut on_farm, mut at_home) = (world.connect(&login("farm:guest")), world.connect(&login("guest")));
    on_farm.subscribe("t", 0);
    at_home.subscribe("t", 0).send("30 0001 't' 00").expect(["30 0001 't' 00"]);
    on_farm.expect(NOTHING);
    assert_eq!(world.socket().send(&login("barn:guest")).next().unwrap()[3], 0x86);
}

#[test]
fn empty_client_id_gets_one_unless_an_old_client_wants_a_session() {
    let world = World::new();
    let (mut first, second) = (world.v5(""), world.v5(""));
    assert!(
        holds(&first.connack, "12 001B 'auto-'") && first.connack != second.connack && !first.is_closed()
    );
    world.v4("");
    world.socket().send(&connect_v4("", 0, "")).expect_end(["20 00 02"]);
}

#[test]
fn enhanced_authentication_is_refused() {
    World::new().socket().send(&connect_v5("c", 2, "15 0001 'm'", "")).expect_end(["20 00 8C 00"]);
}

#[test]
fn response_information_is_a_topic() {
    let device = World::new().connect(&connect_v5("a/#", 2, "19 01", ""));
    assert!(holds(&device.connack, &format!("1A {}", text("replies/a%2F%23"))));
}

#[test]
fn login_has_a_deadline_that_trickling_bytes_do_not_move() {
    let world = World::new();
    let mut device = world.socket();
    world.pass(9_999);
    assert!(!device.send_bytes(&[0x10]).is_closed());
    world.pass(1);
    device.expect_end(NOTHING);
}

#[test]
fn client_that_is_silent_for_one_and_a_half_keep_alives_is_closed() {
    let world = World::new();
    let mut device = world.v4("c");
    world.pass(14_999);
    device.send("C0").expect(["D0"]);
    world.pass(14_999);
    assert!(!device.is_closed());
    world.pass(1);
    device.expect_end(NOTHING);
}

#[test]
fn caps_on_keep_alive_and_expiry_are_announced_and_kept() {
    let (max_keep_alive_seconds, max_session_expiry_seconds) = (NonZeroU16::new(2), Some(5));
    let world = World::with(
        Settings { max_keep_alive_seconds, max_session_expiry_seconds, ..Default::default() },
        Default::default(),
    );
    let mut device = world.lasting("c");
    assert!(holds(&device.connack, "13 0002") && holds(&device.connack, "11 00000005"));
    world.pass(3_000);
    device.expect_end(["E0 8D"]);
    world.pass(5_000);
    assert_eq!(world.subscription_count(), 0);
}

#[test]
fn bad_packet_gets_the_reason_code_alone_after_the_answers_before_it() {
    let world = World::new();
    world
        .v5("c")
        .send_bytes(&[packet("32 0001 't' 0007 00"), packet("C1")].concat())
        .expect_end(["40 0007 10", "E0 81"]);
    world.v5("c").send(&connect_v5("c", 2, "", "")).expect_end(["E0 82"]);
    world.v4("c").send("C1").expect_end(NOTHING);
}

#[test]
fn packet_over_the_limit_is_refused_by_its_header() {
    let world = World::new();
    world.v5("c").send_bytes(&hex("30 FFFFFF7F")).expect_end(["E0 95"]);
    world.socket().send_bytes(&hex("10 FFFF7F")).expect_end(NOTHING);
}

#[test]
fn topic_levels_and_subscriptions_are_limited() {
    let limits = Limits { topic_levels: 2, subscriptions: 2, ..Limits::default() };
    let world = World::with(Settings::default(), crossmq_core::Settings { limits, ..Default::default() });
    let mut device = world.connect(&connect_v5("c", 2, "17 00", ""));
    device
        .send("82 0001 00 0005 'a/b/c' 00 0001 'a' 00 0001 'b' 00 0001 'c' 00 0001 'a' 01")
        .expect(["90 0001 00 8F 00 00 97 01"]);
    assert!(
        holds(&device.send("30 0005 'a/b/c' 00").next().unwrap(), "'topic levels'") && device.is_closed()
    );
}

#[test]
fn shutdown_is_announced() {
    World::new().v5("c").shut_down().expect_end(["E0 8B 1E 1F 001B 'the broker is shutting down'"]);
}

#[test]
fn connection_adds_little_to_the_cores_client() {
    assert!(size_of::<Connection>() - size_of::<Client>() <= 224);
}
