//! MQTT through the daemon. The protocol's rules have their own tests in the adapter.

use rumqttc::v5::mqttbytes::QoS as Qos5;
use rumqttc::v5::mqttbytes::v5::{Packet, PublishProperties};
use rumqttc::{MqttOptions, QoS};

use crate::harness::Daemon;
use crate::harness::amqp::{self, Amqp};
use crate::harness::mqtt::{v4, v5};

fn lasting(daemon: &Daemon, client_id: &str) -> MqttOptions {
    let mut options = v4::options(daemon, client_id);
    options.set_clean_session(false);
    options
}

#[tokio::test]
async fn pipelined_messages_keep_their_order_at_every_qos() {
    let daemon = Daemon::start().await;
    let mut subscriber = v4::Mqtt::with_options(lasting(&daemon, "subscriber")).await;
    subscriber.subscribe("a/+", QoS::ExactlyOnce).await;
    let publisher = v4::Mqtt::with_options(lasting(&daemon, "publisher")).await;
    for qos in [QoS::AtMostOnce, QoS::AtLeastOnce, QoS::ExactlyOnce] {
        for number in 0..500 {
            publisher.client.publish("a/b.c", qos, false, number.to_string()).await.unwrap();
        }
        for number in 0..500 {
            let message = subscriber.next().await;
            assert_eq!(
                (&*message.topic, message.qos, &*message.payload),
                ("a/b.c", qos, number.to_string().as_bytes())
            );
        }
    }
}

#[tokio::test]
async fn bodies_from_empty_to_the_limit_arrive_unchanged() {
    let daemon = Daemon::start().await;
    let (mut subscriber, mut publisher) =
        (v5::Mqtt::connect(&daemon, "s").await, v4::Mqtt::connect(&daemon, "p").await);
    subscriber.subscribe("t", Qos5::AtLeastOnce).await;
    for len in [0, 127, 16_384, 16 << 20] {
        let body: Vec<u8> = (0..len).map(|index| (index % 251) as u8).collect();
        publisher.publish("t", QoS::AtLeastOnce, &body).await;
        assert!(subscriber.next().await.payload == body, "{len} bytes");
    }
}

#[tokio::test]
async fn wide_fan_out_reaches_everyone_whether_its_publisher_stays_quiet_or_leaves() {
    let daemon = Daemon::start().await;
    let mut subscribers = Vec::new();
    for number in 0..40 {
        let mut subscriber = v5::Mqtt::connect(&daemon, &format!("s{number}")).await;
        subscriber.subscribe("t", Qos5::AtMostOnce).await;
        subscribers.push(subscriber);
    }
    let publisher = v4::Mqtt::connect(&daemon, "p").await;
    // So large that the subscribers are woken in several groups.
    let body = vec![7; 100_000];
    for leaves in [false, true] {
        publisher.client.publish("t", QoS::AtMostOnce, false, body.clone()).await.unwrap();
        if leaves {
            publisher.client.disconnect().await.unwrap();
        }
        for subscriber in &mut subscribers {
            assert!(subscriber.next().await.payload == body, "leaves: {leaves}");
        }
    }
}

#[tokio::test]
async fn session_and_retained_message_survive_a_kill() {
    let mut daemon = Daemon::start().await;
    let mut subscriber = v4::Mqtt::with_options(lasting(&daemon, "c")).await;
    subscriber.subscribe("t", QoS::ExactlyOnce).await;
    subscriber.client.disconnect().await.unwrap();
    subscriber.take(|_| false).await;
    let mut publisher = v4::Mqtt::connect(&daemon, "p").await;
    publisher.client.publish("state", QoS::AtMostOnce, true, "retained").await.unwrap();
    publisher.publish("t", QoS::ExactlyOnce, b"queued").await;
    daemon.kill().await;
    daemon.restart().await;

    let mut subscriber = v4::Mqtt::with_options(lasting(&daemon, "c")).await;
    assert!(subscriber.connack.session_present);
    assert_eq!(subscriber.next().await.payload, "queued");
    subscriber.subscribe("#", QoS::AtMostOnce).await;
    let retained = subscriber.next().await;
    assert_eq!((&*retained.payload, retained.retain), (&b"retained"[..], true));
}

#[tokio::test]
async fn delayed_will_is_published_after_a_kill() {
    let mut daemon = Daemon::start().await;
    let mut options = v5::options(&daemon, "device");
    options.set_session_expiry_interval(Some(600));
    options.set_last_will(v5::delayed_will("status", "gone", 1));
    let _device = v5::Mqtt::with_options(options).await;
    daemon.kill().await;
    daemon.restart().await;

    let mut watcher = v4::Mqtt::connect(&daemon, "watcher").await;
    watcher.subscribe("status", QoS::AtLeastOnce).await;
    assert_eq!(watcher.next().await.payload, "gone");
}

#[tokio::test]
async fn newer_connection_takes_over_the_session() {
    let daemon = Daemon::start().await;
    let mut older = v4::Mqtt::with_options(lasting(&daemon, "c")).await;
    older.subscribe("t", QoS::AtLeastOnce).await;
    let mut newer = v4::Mqtt::with_options(lasting(&daemon, "c")).await;
    assert_eq!(older.take(|_| true).await, None);
    newer.publish("t", QoS::AtLeastOnce, b"x").await;
    assert_eq!(newer.next().await.payload, "x");
}

#[tokio::test]
async fn configured_limits_reach_the_client() {
    let daemon = Daemon::with_config("[mqtt]\nreceive_maximum = 7\nmax_keep_alive_seconds = 9").await;
    let properties = v5::Mqtt::connect(&daemon, "c").await.connack.properties.unwrap();
    assert_eq!((properties.receive_max, properties.server_keep_alive), (Some(7), Some(9)));
}

#[tokio::test]
async fn amqp_responder_answers_an_mqtt_request_in_its_own_way() {
    let daemon = Daemon::start().await;
    let responder = Amqp::connect(&daemon).await;
    responder.declare("requests").await;
    let mut requests = responder.consume("requests").await;
    let mut requester = v5::Mqtt::connect(&daemon, "c").await;
    requester.subscribe("replies/c.1", Qos5::AtLeastOnce).await;
    let asked = PublishProperties {
        response_topic: Some("replies/c.1".into()),
        correlation_data: Some(vec![0, 255].into()),
        ..Default::default()
    };
    requester
        .client
        .publish_with_properties("$queue/requests", Qos5::AtLeastOnce, false, "?", asked.clone())
        .await
        .unwrap();
    requester.take(|packet| matches!(packet, Packet::PubAck(_))).await.unwrap();

    let request = amqp::next(&mut requests).await.properties;
    let properties = amqp::persistent().with_correlation_id(request.correlation_id().clone().unwrap());
    responder.publish_with("", request.reply_to().as_ref().unwrap().as_str(), b"!", properties).await;
    let reply = requester.next().await;
    assert_eq!(
        (&*reply.payload, reply.properties.unwrap().correlation_data),
        (&b"!"[..], asked.correlation_data)
    );
}
