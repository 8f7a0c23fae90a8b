//! Opening, keeping and closing a connection.

use super::*;

fn greeted(world: &World) -> Wire {
    let mut wire = world.accept();
    assert_eq!(wire.ask(&[PROTOCOL_HEADER.to_vec()]), ["0 Start"]);
    wire
}

fn tune(channel_max: u16, frame_max: u32, heartbeat: u16) -> connection::TuneOk {
    connection::TuneOk { channel_max, frame_max, heartbeat }
}

#[test]
fn other_protocol_gets_our_header_and_a_close() {
    for greeting in [&b"G"[..], b"AMQP\0\x01\0\0", b"AMQP\x03\x01\0\0"] {
        let mut wire = World::new().accept();
        wire.send(&[greeting.to_vec()]);
        assert_eq!((&wire.link.output[..], wire.flow()), (&PROTOCOL_HEADER[..], Flow::Close));
    }
}

#[test]
fn greeting_has_our_product_and_a_version_of_three_integers_from_3_10() {
    let mut wire = World::new().accept();
    wire.send(&[PROTOCOL_HEADER.to_vec()]);
    let [AMQPFrame::Method(0, AMQPClass::Connection(connection::AMQPMethod::Start(start)))] =
        &wire.frames()[..]
    else {
        panic!()
    };
    let text = |name: &str| start.server_properties.inner()[name].as_long_string().unwrap().to_string();
    let version: Vec<u32> = text("version").split('.').map(|part| part.parse().unwrap()).collect();
    assert!(version.len() == 3 && version >= vec![3, 10, 0]);
    assert_eq!(text("product"), "CrossMQ");
}

#[test]
fn external_is_offered_only_with_a_certificate() {
    for certificate_name in [None, Some("device".into())] {
        let has_certificate = certificate_name.is_some();
        let mut wire =
            World::new().accept_from(Peer { certificate_name, ..Peer::new(([127, 0, 0, 1], 1).into()) });
        wire.send(&[PROTOCOL_HEADER.to_vec()]);
        assert_eq!(String::from_utf8_lossy(&wire.link.output).contains("EXTERNAL"), has_certificate);
        wire.heard();
        assert_eq!(wire.ask(&[start_ok("test", "EXTERNAL", b"")]), ["0 Close 403"]);
    }
}

#[test]
fn only_the_right_password_logs_in() {
    let cases: [(&str, &[u8], &str); 8] = [
        ("PLAIN", b"guest\0guest\0guest", "0 Tune"),
        ("PLAIN", b"admin\0guest\0guest", "0 Close 403"),
        ("PLAIN", b"\0guest\0wrong", "0 Close 403"),
        ("PLAIN", b"", "0 Close 403"),
        ("AMQPLAIN", b"\x05LOGINS\0\0\0\x05guest\x08PASSWORDS\0\0\0\x05guest", "0 Tune"),
        ("AMQPLAIN", b"\x05LOGINS\0\0\0\x05guest", "0 Close 403"),
        ("AMQPLAIN", b"\xFF", "0 Close 403"),
        ("CRAM-MD5", b"", "0 Close 503"),
    ];
    for (mechanism, response, answer) in cases {
        assert_eq!(
            greeted(&World::new()).ask(&[start_ok("test", mechanism, response)]),
            [answer],
            "{response:?}"
        );
    }
}

#[test]
fn client_that_cannot_hear_a_refusal_is_only_disconnected() {
    let mut wire = greeted(&World::new());
    assert_eq!(wire.ask(&[start_ok("bare", "PLAIN", b"\0guest\0wrong")]), NOTHING);
    assert_eq!(wire.flow(), Flow::Close);
}

#[test]
fn nothing_is_served_before_the_login() {
    assert_eq!(greeted(&World::new()).ask(&[open("/")]), ["0 Close 504"]);
    assert_eq!(greeted(&World::new()).ask(&[open_channel(1)]), ["0 Close 505"]);
}

#[test]
fn limits_beyond_ours_and_unknown_vhosts_are_not_allowed() {
    for (tune, vhost) in [
        (tune(0, 4095, 0), "/"),
        (tune(0, 131_073, 0), "/"),
        (tune(2048, 0, 0), "/"),
        (tune(0, 0, 0), "no\0ne"),
    ] {
        let mut wire = greeted(&World::new());
        let tune = on(0, AMQPClass::Connection(connection::AMQPMethod::TuneOk(tune)));
        let vhost =
            open(&vhost.replace('\0', "?")).iter().map(|&byte| if byte == b'?' { 0 } else { byte }).collect();
        assert_eq!(
            wire.ask(&[start_ok("test", "PLAIN", b"\0guest\0guest"), tune, vhost]),
            ["0 Tune", "0 Close 530"]
        );
    }
}

#[test]
fn tuning_to_zero_gets_our_limits() {
    let world = World::new();
    assert_eq!(
        world.connect().ask(&[open_channel(2047), open_channel(2048)]),
        ["2047 OpenOk", "0 Close 530"]
    );
    assert_eq!(world.connect().ask(&[b"\x03\0\x01\0\x02\0\x01".to_vec()]), ["0 Close 501"]);
}

#[test]
fn client_has_ten_seconds_to_log_in() {
    let mut wire = greeted(&World::new());
    wire.wait_until(9_999);
    assert_eq!(wire.flow(), Flow::Read);
    wire.wait_until(10_000);
    assert_eq!(wire.flow(), Flow::Close);
    assert_eq!(World::new().connect().link.status.deadline, Timestamp::NEVER);
}

#[test]
fn heartbeats_go_out_twice_per_timeout_and_two_silent_timeouts_close() {
    let mut wire = World::new().connect_as("test", tune(0, 0, 10));
    wire.wait_until(10_000);
    assert_eq!(wire.heard(), ["heartbeat"]);
    wire.wait_until(15_000);
    assert_eq!(wire.ask(&[encode(&AMQPFrame::Heartbeat)]), ["heartbeat"]);
    wire.wait_until(34_999);
    assert_eq!(wire.flow(), Flow::Read);
    wire.wait_until(35_000);
    assert_eq!(wire.flow(), Flow::Close);
}

#[test]
fn held_connection_does_not_time_out() {
    let world = World::new();
    let mut wire = world.connect_as("test", tune(0, 0, 1));
    world.storage.hold_syncs();
    wire.send(&[declare(1, "q", FieldTable::default()), count(1, "q")]);
    wire.wait_until(60_000);
    assert_eq!((wire.flow(), wire.heard()), (Flow::Hold, vec!["heartbeat".into()]));
    world.storage.finish_syncs(Ok(()));
    assert_eq!(wire.heard(), ["1 DeclareOk 0", "1 DeclareOk 0"]);
    assert_eq!(wire.flow(), Flow::Read);
}

#[test]
fn after_our_close_all_is_ignored_until_the_answer_or_a_deadline() {
    for answers in [true, false] {
        let mut wire = World::new().connect();
        assert_eq!(wire.ask(&[open_channel(1), open_channel(3)]), ["0 Close 504"]);
        assert_eq!(wire.flow(), Flow::Read);
        if answers {
            wire.send(&[on(0, method!(Connection, connection::CloseOk {}))]);
        } else {
            wire.wait_until(3_000);
        }
        assert_eq!(wire.flow(), Flow::Close);
    }
}

#[test]
fn shutdown_is_announced() {
    let mut wire = World::new().connect();
    wire.link.shut_down();
    assert_eq!(wire.heard(), ["0 Close 320"]);
}

#[test]
fn login_by_password_outlasts_any_new_secret() {
    for secret in ["guest", "another"] {
        let update =
            method!(Connection, connection::UpdateSecret { new_secret: secret.into(), reason: "".into() });
        assert_eq!(
            World::new().connect().ask(&[on(0, update), open_channel(3)]),
            ["0 UpdateSecretOk", "3 OpenOk"]
        );
    }
}
