//! The bridge: what a client of one protocol sees of what a client of another one sent.

mod addresses;
mod any_message;
mod party;
mod properties;
mod replies;

use self::party::{Letter, Party, Side, pairs};
use crate::harness::Daemon;
use crate::harness::mqtt::v4;

#[tokio::test(flavor = "multi_thread")]
async fn all_nine_pairs_carry_binary_bodies_from_0_bytes_to_16_mib() {
    let daemon = Daemon::start().await;
    let mut receivers = Party::all_on_topic(&daemon, "bodies").await;
    // Every byte value, in a period that no frame size is a multiple of.
    let bytes = (0..=256).map(|byte| byte as u8).collect::<Vec<_>>().repeat((16 << 20) / 256);
    for from in Side::ALL {
        let mut sender = Party::connect(&daemon, from).await;
        for len in [0, 1, 127, 128, 16_384, 131_064, 131_065, 2 << 20, 16 << 20] {
            sender.send(&from.topic("bodies"), &Letter::of(&bytes[..len])).await;
            for receiver in &mut receivers {
                assert!(
                    receiver.next().await.body == bytes[..len],
                    "{len} bytes from {from:?} to {:?}",
                    receiver.side
                );
            }
        }
    }
}

#[tokio::test]
async fn mqtt_3_client_is_bridged_too() {
    let daemon = Daemon::start().await;
    let mut device = v4::Mqtt::connect(&daemon, "device").await;
    device.subscribe("down/+", rumqttc::QoS::AtLeastOnce).await;
    for side in Side::ALL {
        let mut party = Party::on(&daemon, side, &side.topic("up.1")).await;
        device.publish("up/1", rumqttc::QoS::ExactlyOnce, b"\0up").await;
        assert_eq!(party.next().await.body, b"\0up");
        party.send(&side.topic("down.1"), &Letter::of(b"\0down").with("k", "v")).await;
        let message = device.next().await;
        assert_eq!((&*message.topic, &*message.payload), ("down/1", &b"\0down"[..]));
    }
}

#[tokio::test]
async fn retained_messages_go_from_and_to_every_protocol() {
    let daemon = Daemon::start().await;
    for (from, to) in pairs() {
        let topic = |side: Side, last: &str| side.topic(&format!("{from:?}.{to:?}.{last}"));
        let mut sender = Party::connect(&daemon, from).await;
        for (last, body) in [("kept", "old"), ("kept", "new"), ("cleared", "x"), ("cleared", "")] {
            sender.send(&topic(from, last), &Letter::of(body).with(from.retain(), "true")).await;
        }
        let mut receiver = Party::connect(&daemon, to).await;
        let ask = to.pick([&[("x-retained", "true")][..], &[], &[("retained", "true")]]);
        receiver.subscribe_with(&topic(to, "*"), ask).await;
        sender.send(&topic(from, "live"), &Letter::of("live")).await;

        let retained = receiver.next().await;
        assert_eq!((&retained.address, &retained.body[..]), (&topic(to, "kept"), &b"new"[..]));
        assert_eq!(retained.get(to.retain()), Some("true"), "{from:?} to {to:?}");
        let live = receiver.next().await;
        assert_eq!((&live.body[..], live.get(to.retain())), (&b"live"[..], None));
    }
}

#[tokio::test]
async fn amqp_and_stomp_subscribers_get_retained_messages_only_if_they_ask() {
    let daemon = Daemon::start().await;
    let mut sender = Party::connect(&daemon, Side::Mqtt).await;
    sender.send("t", &Letter::of("retained").with("RETAIN", "true")).await;
    for side in [Side::Amqp, Side::Stomp] {
        let mut receiver = Party::on(&daemon, side, &side.topic("t")).await;
        sender.send("t", &Letter::of("live")).await;
        assert_eq!(receiver.next().await.body, b"live");
    }
}

#[tokio::test]
async fn offline_mqtt_session_gets_amqp_and_stomp_messages_and_after_a_kill_the_persistent_ones() {
    let mut daemon = Daemon::start().await;
    let resume = async |daemon: &Daemon| {
        let mut options = v4::options(daemon, "device");
        options.set_clean_session(false);
        v4::Mqtt::with_options(options).await
    };
    let mut device = resume(&daemon).await;
    device.subscribe("t", rumqttc::QoS::AtLeastOnce).await;
    for (fields, killed) in [
        ([("delivery_mode", "1"), ("persistent", "false")], false),
        ([("delivery_mode", "2"), ("persistent", "true")], true),
    ] {
        device.client.disconnect().await.unwrap();
        assert!(device.take(|_| false).await.is_none());
        for (side, (name, value)) in [Side::Amqp, Side::Stomp].into_iter().zip(fields) {
            Party::connect(&daemon, side)
                .await
                .send(&side.topic("t"), &Letter::of(value).with(name, value))
                .await;
        }
        if killed {
            daemon.kill().await;
            daemon.restart().await;
        }
        device = resume(&daemon).await;
        for (_, value) in fields {
            assert_eq!(device.next().await.payload, value.as_bytes());
        }
    }
}
