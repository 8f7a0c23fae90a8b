use super::*;
use crate::testing::VERSIONS;

#[test]
fn connected_has_what_old_clients_need() {
    let output = Rig::new().socket(Version::V1_0).turn(b"CONNECT\nlogin: guest\npasscode: guest\n\n\0");
    assert!(output.ends_with(b"\n\n\0\n"));
    let connected = &parse_frames(&output, Version::V1_0)[0];
    assert_eq!((connected.get("version"), connected.get("heart-beat")), (Some("1.0"), Some("0,0")));
    assert!(connected.get("session").is_some() && connected.get("server").unwrap().starts_with("CrossMQ/"));
}

#[test]
fn spaces_in_versions_and_heart_beats_are_tolerated() {
    let frames = Rig::new()
        .socket(Version::V1_2)
        .write(b"STOMP\naccept-version:1.1, 1.2\nheart-beat:1000, 3000\n\n\0");
    assert_eq!((frames[0].get("version"), frames[0].get("heart-beat")), (Some("1.2"), Some("3000,1000")));
}

#[test]
fn version_mismatch_lists_the_supported_versions() {
    let frames = Rig::new().socket(Version::V1_0).expect("CONNECT accept-version:2.0", "ERROR");
    assert_eq!(frames[0].get("version"), Some("1.0,1.1,1.2"));
}

#[test]
fn host_selects_a_vhost_only_if_it_names_one() {
    let rig = Rig::new();
    rig.broker.declare_vhost("other", START).unwrap();
    for host in ["", "host:broker.example", "host:127.0.0.1", "host:other"] {
        rig.connect_as(Version::V1_2, host).expect("SEND destination:q | x", "");
    }
    assert_eq!(rig.waiting("q"), Some(3));
}

#[test]
fn frames_behind_connect_count_only_if_the_login_succeeds() {
    let rig = Rig::new();
    let script = |passcode| format!("CONNECT login:guest passcode:{passcode}; SEND destination:q receipt:1");
    rig.socket(Version::V1_0).expect(&script("wrong"), "ERROR");
    rig.socket(Version::V1_0).expect("SEND destination:q receipt:1", "ERROR:1");
    assert_eq!(rig.waiting("q"), None);
    rig.socket(Version::V1_0).expect(&script("guest"), "CONNECTED RECEIPT:1");
    assert_eq!(rig.waiting("q"), Some(1));
}

#[test]
fn bad_connect_is_refused_by_its_cause() {
    let rig = Rig::new();
    assert_says(&rig.socket(Version::V1_0).refusal("CONNECT heart-beat:soon"), "'heart-beat'");
    assert_says(&rig.socket(Version::V1_0).refusal(&format!("CONNECT a:{}", "x".repeat(70_000))), "limit");
    assert_says(&rig.refusal("CONNECT"), "already");
}

#[test]
fn client_that_does_not_log_in_is_dropped() {
    let rig = Rig::new();
    let mut peer = rig.socket(Version::V1_0);
    rig.pass(9_999);
    assert!(peer.turn(b"\n\nCONN").is_empty());
    assert_eq!(peer.link.status.deadline, Timestamp(START.0 + 10_000));
    rig.pass(1);
    assert_says(&peer.refusal(""), "no login within 10000 ms");
}

#[test]
fn heart_beat_is_sent_within_the_interval_unless_a_frame_was() {
    let rig = Rig::new();
    let mut peer = rig.connect_as(Version::V1_2, "heart-beat:0,1000");
    assert_eq!(peer.link.status.deadline, Timestamp(START.0 + 900));
    rig.pass(900);
    assert_eq!(peer.turn(b""), b"\n");
    rig.pass(500);
    peer.expect("SEND destination:q receipt:1", "RECEIPT:1");
    rig.pass(899);
    assert_eq!(peer.turn(b""), b"");
}

#[test]
fn client_is_dropped_after_two_silent_intervals() {
    let rig = Rig::new();
    let mut peer = rig.connect_as(Version::V1_1, "heart-beat:1000,0");
    for sign_of_life in ["\n", "\r\n", "SEN"] {
        rig.pass(1999);
        assert!(peer.turn(b"").is_empty() && peer.turn(sign_of_life.as_bytes()).is_empty());
    }
    rig.pass(2000);
    assert_says(&peer.refusal(""), "heart-beat");
}

#[test]
fn idle_connection_without_heart_beats_needs_no_timer() {
    let mut peer = Rig::new().connect();
    peer.expect("SUBSCRIBE id:1 destination:/topic/a", "");
    assert_eq!(peer.link.status.deadline, Timestamp::NEVER);
}

#[test]
fn session_works_byte_by_byte_in_every_version() {
    for version in VERSIONS {
        let script = format!(
            "CONNECT\r\naccept-version:{}\r\n\r\n\0\r\nSUBSCRIBE\nid:1\ndestination:q\n\n\0\
             SEND\ndestination:q\ncontent-length:3\n\na\0b\0DISCONNECT\nreceipt:bye\n\n\0",
            version.name()
        );
        let mut peer = Rig::new().socket(version);
        let frames: Vec<_> = script.as_bytes().chunks(1).flat_map(|byte| peer.write(byte)).collect();
        assert_eq!((&*summary(&frames), peer.flow()), ("CONNECTED a\0b RECEIPT:bye", Flow::Close));
    }
}

#[test]
fn shutdown_is_announced() {
    let mut peer = Rig::new().connect();
    peer.link.shut_down();
    assert_says(parse_frames(&peer.link.read(), Version::V1_2)[0].get("message").unwrap(), "shutting down");
}

#[test]
fn each_limit_admits_its_value_and_refuses_the_next() {
    let rig =
        Rig::with_limits(Limits { message_bytes: 4, subscriptions: 2, transactions: 2, ..Limits::default() });
    let subscribe = |id| format!("SUBSCRIBE id:{id} destination:/topic/t");
    for (within, beyond, cause) in [
        ("SEND destination:q | 1234".into(), "SEND destination:q | 12345".into(), "4 bytes"),
        (format!("{};{}", subscribe(1), subscribe(2)), subscribe(3), "2 subscriptions"),
        (
            "BEGIN transaction:1; BEGIN transaction:2".into(),
            "BEGIN transaction:3".into(),
            "2 open transactions",
        ),
    ] {
        let mut peer = rig.connect();
        peer.expect(&within, "");
        assert_says(&peer.refusal(&beyond), cause);
    }
}
