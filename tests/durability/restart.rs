//! What survives SIGKILL and a clean stop.

use std::time::{Duration, Instant};

use rumqttc::v5::mqttbytes::QoS::AtLeastOnce;
use rumqttc::v5::mqttbytes::v5::{Packet, PubAck};

use super::state;
use crate::harness::Daemon;
use crate::harness::amqp::{self, Amqp, persistent};
use crate::harness::bare_mqtt::BareMqtt;
use crate::harness::mqtt::v5::delayed_will;
use crate::harness::stomp::Stomp;

#[derive(Clone, Copy)]
enum End {
    Kill,
    Stop,
}

impl End {
    async fn of(self, daemon: &mut Daemon) {
        match self {
            Self::Kill => daemon.kill().await,
            Self::Stop => daemon.stop().await,
        }
    }
}

/// Makes two tests of an async function that takes an [`End`].
macro_rules! either_way {
    ($name:ident, $test:expr) => {
        mod $name {
            use super::*;

            #[tokio::test]
            async fn sigkill() {
                let test = $test;
                test(End::Kill).await;
            }

            #[tokio::test]
            async fn a_clean_stop() {
                let test = $test;
                test(End::Stop).await;
            }
        }
    };
}

macro_rules! survives {
    ($name:ident, $state:ident) => {
        either_way!($name, async |end: End| {
            let mut daemon = Daemon::start().await;
            let _open = state::$state::leave(&daemon).await;
            end.of(&mut daemon).await;
            daemon.restart().await;
            state::$state::find(&daemon).await;
        });
    };
}

survives!(definitions_survive, definitions);
survives!(persistent_messages_survive, messages);
survives!(mqtt_session_survives, mqtt_session);
survives!(unreleased_qos2_id_survives, qos2_publisher);
survives!(retained_messages_survive, retained);
survives!(stomp_subscription_survives, stomp_subscription);
either_way!(expiry_survives, expiry);
either_way!(pending_will_survives, pending_will);

async fn expiry(end: End) {
    let mut daemon = Daemon::start().await;
    let amqp = Amqp::connect(&daemon).await;
    amqp.declare("offers").await;
    amqp.publish_with("", "offers", b"brief", persistent().with_expiration("500".into())).await;
    let expired = Instant::now() + Duration::from_millis(510);
    amqp.publish_with("", "offers", b"lasting", persistent().with_expiration("3600000".into())).await;
    end.of(&mut daemon).await;
    tokio::time::sleep_until(expired.into()).await;
    daemon.restart().await;
    let offer = Amqp::connect(&daemon).await.get("offers").await.unwrap();
    assert_eq!(offer.data, b"lasting");
    assert!(offer.properties.expiration().is_some());
}

async fn pending_will(end: End) {
    let mut daemon = Daemon::start().await;
    let amqp = Amqp::connect(&daemon).await;
    amqp.declare("wills").await;
    amqp.bind("wills", "amq.topic", "gone.*").await;
    let will = delayed_will("gone/sensor", "farewell", 3);
    drop(BareMqtt::connect(&daemon, "sensor", Some(will)).await);
    end.of(&mut daemon).await;
    daemon.restart().await;
    let amqp = Amqp::connect(&daemon).await;
    assert_eq!(amqp::next(&mut amqp.consume("wills").await).await.data, b"farewell");
}

#[tokio::test]
async fn acknowledged_messages_stay_gone_after_a_clean_stop() {
    let mut daemon = Daemon::start().await;
    let amqp = Amqp::connect(&daemon).await;
    let (mut mqtt, _) = BareMqtt::connect(&daemon, "worker", None).await;
    mqtt.subscribe("jobs", AtLeastOnce).await;
    for queue in ["amqp", "stomp"] {
        amqp.declare(queue).await;
        amqp.bind(queue, "amq.topic", "jobs").await;
    }
    amqp.publish("amq.topic", "jobs", b"done").await;
    amqp.publish("amq.topic", "jobs", b"open").await;

    amqp.get("amqp").await.unwrap().ack(Default::default()).await.unwrap();
    let mut stomp = Stomp::connect(&daemon).await;
    let subscription = [("destination", "/queue/stomp"), ("id", "1"), ("ack", "client-individual")];
    stomp.send("SUBSCRIBE", &subscription, b"").await.unwrap();
    let done = stomp.expect("MESSAGE").await;
    stomp.send("ACK", &[("id", done.header("ack").unwrap())], b"").await.unwrap();
    let done = mqtt.expect_publish().await;
    mqtt.send(Packet::PubAck(PubAck::new(done.pkid, None))).await;
    daemon.stop().await;

    daemon.restart().await;
    let amqp = Amqp::connect(&daemon).await;
    for queue in ["amqp", "stomp"] {
        assert_eq!(amqp.get(queue).await.unwrap().data, b"open");
    }
    assert_eq!(BareMqtt::connect(&daemon, "worker", None).await.0.expect_publish().await.payload, "open");
}
