//! Each kind of durable state: how to leave it in a daemon, and how to find it again.
//!
//! The folders in `tests/fixtures` hold what `leave` once left, so `find` must go on accepting that.

use std::any::Any;

use crate::harness::Daemon;

/// Connections that stay open until the daemon has gone, so that what they hold is in flight.
pub(super) type Open = Box<dyn Any>;

pub(super) mod everything {
    use super::*;

    pub(crate) async fn leave(daemon: &Daemon) -> Open {
        Box::new([
            definitions::leave(daemon).await,
            messages::leave(daemon).await,
            mqtt_session::leave(daemon).await,
            qos2_publisher::leave(daemon).await,
            retained::leave(daemon).await,
            stomp_subscription::leave(daemon).await,
        ])
    }

    pub(crate) async fn find(daemon: &Daemon) {
        definitions::find(daemon).await;
        messages::find(daemon).await;
        mqtt_session::find(daemon).await;
        qos2_publisher::find(daemon).await;
        retained::find(daemon).await;
        stomp_subscription::find(daemon).await;
    }
}

/// Exchanges, queues and both kinds of binding, but not those that were transient or removed.
pub(super) mod definitions {
    use lapin::ExchangeKind;
    use lapin::options::{ExchangeDeclareOptions, QueueDeclareOptions};

    use super::*;
    use crate::harness::amqp::Amqp;

    pub(crate) async fn leave(daemon: &Daemon) -> Open {
        let amqp = Amqp::connect(daemon).await;
        let (channel, none) = (&amqp.channel, lapin::types::FieldTable::default);
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        channel.exchange_declare("front".into(), ExchangeKind::Fanout, durable, none()).await.unwrap();
        channel.exchange_declare("back".into(), ExchangeKind::Topic, durable, none()).await.unwrap();
        channel
            .exchange_bind("back".into(), "front".into(), "".into(), Default::default(), none())
            .await
            .unwrap();
        channel.queue_declare("transient".into(), Default::default(), none()).await.unwrap();
        amqp.declare("bound").await;
        amqp.declare("deleted").await;
        amqp.bind("bound", "back", "kept.*").await;
        amqp.bind("bound", "back", "unbound.*").await;
        channel.queue_unbind("bound".into(), "back".into(), "unbound.*".into(), none()).await.unwrap();
        channel.queue_delete("deleted".into(), Default::default()).await.unwrap();
        Box::new(amqp)
    }

    pub(crate) async fn find(daemon: &Daemon) {
        let amqp = Amqp::connect(daemon).await;
        amqp.publish("front", "unbound.a", b"unbound").await;
        amqp.publish("front", "kept.a", b"kept").await;
        assert_eq!(amqp.get("bound").await.unwrap().data, b"kept");
        for gone in ["transient", "deleted"] {
            let channel = amqp.connection.create_channel().await.unwrap();
            let passive = QueueDeclareOptions { passive: true, ..Default::default() };
            let error = channel.queue_declare(gone.into(), passive, Default::default()).await.unwrap_err();
            assert!(error.to_string().contains("NOT_FOUND"), "{error}");
        }
    }
}

/// Persistent messages in order, with their properties and redelivered flag.
pub(super) mod messages {
    use lapin::BasicProperties;
    use lapin::types::{AMQPValue, FieldTable};

    use super::*;
    use crate::harness::amqp::{Amqp, persistent};

    fn properties(number: u8) -> BasicProperties {
        let mut headers = FieldTable::default();
        headers.insert("number".into(), AMQPValue::LongInt(number.into()));
        headers.insert("unit".into(), AMQPValue::LongString("°C".into()));
        persistent()
            .with_headers(headers)
            .with_content_type("application/octet-stream".into())
            .with_correlation_id(format!("c{number}").into())
            .with_reply_to("replies".into())
            .with_priority(3)
            .with_timestamp(1_700_000_000)
    }

    pub(crate) async fn leave(daemon: &Daemon) -> Open {
        let amqp = Amqp::connect(daemon).await;
        amqp.declare("orders").await;
        amqp.publish_with("", "orders", &[], properties(0)).await;
        assert!(!amqp.get("orders").await.unwrap().redelivered);
        amqp.publish_with("", "orders", b"not persistent", BasicProperties::default()).await;
        for number in 1..10 {
            amqp.publish_with("", "orders", &vec![number; number.into()], properties(number)).await;
        }
        Box::new(amqp)
    }

    pub(crate) async fn find(daemon: &Daemon) {
        let amqp = Amqp::connect(daemon).await;
        for number in 0..10 {
            let message = amqp.get("orders").await.unwrap();
            assert_eq!((message.data, message.properties), (vec![number; number.into()], properties(number)));
            assert_eq!((message.routing_key.as_str(), message.redelivered), ("orders", number == 0));
        }
        assert!(amqp.get("orders").await.is_none());
    }
}

/// A subscription, messages in each step of their delivery with their packet ids, and a queued message.
pub(super) mod mqtt_session {
    use rumqttc::v5::mqttbytes::QoS::{AtLeastOnce, ExactlyOnce};
    use rumqttc::v5::mqttbytes::v5::{Packet, PubRec, PubRel};

    use super::*;
    use crate::harness::bare_mqtt::BareMqtt;
    use crate::harness::mqtt::v5::Mqtt;

    pub(crate) async fn leave(daemon: &Daemon) -> Open {
        let (mut offline, _) = BareMqtt::connect(daemon, "offline", None).await;
        offline.subscribe("commands/offline", AtLeastOnce).await;
        offline.disconnect().await;

        let (mut device, _) = BareMqtt::connect(daemon, "device", None).await;
        device.subscribe("commands/device/#", ExactlyOnce).await;
        let mut publisher = Mqtt::connect(daemon, "").await;
        let mut ids = Vec::new();
        for (qos, body) in [(ExactlyOnce, "received"), (ExactlyOnce, "sent at 2"), (AtLeastOnce, "sent at 1")]
        {
            publisher.publish("commands/device", qos, body.as_bytes()).await;
            ids.push(device.expect_publish().await.pkid);
        }
        device.send(Packet::PubRec(PubRec::new(ids[0], None))).await;
        assert_eq!(device.next().await, Some(Packet::PubRel(PubRel::new(ids[0], None))));
        // The queued message tells `find` which ids to expect.
        publisher.publish("commands/offline", AtLeastOnce, format!("{ids:?}").as_bytes()).await;
        Box::new(device)
    }

    pub(crate) async fn find(daemon: &Daemon) {
        let (mut offline, connack) = BareMqtt::connect(daemon, "offline", None).await;
        assert!(connack.session_present);
        let ids: [u16; 3] = serde_json::from_slice(&offline.expect_publish().await.payload).unwrap();

        let (mut device, connack) = BareMqtt::connect(daemon, "device", None).await;
        assert!(connack.session_present);
        assert_eq!(device.next().await, Some(Packet::PubRel(PubRel::new(ids[0], None))));
        for (id, qos, body) in [(ids[1], ExactlyOnce, "sent at 2"), (ids[2], AtLeastOnce, "sent at 1")] {
            let again = device.expect_publish().await;
            assert_eq!((again.pkid, again.qos, again.dup, again.payload), (id, qos, true, body.into()));
        }
        Mqtt::connect(daemon, "").await.publish("commands/device/new", AtLeastOnce, b"new").await;
        assert_eq!(device.expect_publish().await.payload, "new");
    }
}

/// The id of a QoS 2 message that has been received but not released.
pub(super) mod qos2_publisher {
    use rumqttc::v5::mqttbytes::QoS::ExactlyOnce;
    use rumqttc::v5::mqttbytes::v5::{Packet, PubComp, PubRel, Publish};

    use super::*;
    use crate::harness::amqp::Amqp;
    use crate::harness::bare_mqtt::BareMqtt;

    async fn pay(till: &mut BareMqtt, dup: bool) {
        till.send(Packet::Publish(Publish {
            pkid: 7,
            dup,
            ..Publish::new("payment", ExactlyOnce, "5", None)
        }))
        .await;
        assert!(matches!(till.next().await, Some(Packet::PubRec(received)) if received.pkid == 7));
    }

    pub(crate) async fn leave(daemon: &Daemon) -> Open {
        let amqp = Amqp::connect(daemon).await;
        amqp.declare("payments").await;
        amqp.bind("payments", "amq.topic", "payment").await;
        let (mut till, _) = BareMqtt::connect(daemon, "till", None).await;
        pay(&mut till, false).await;
        Box::new(till)
    }

    pub(crate) async fn find(daemon: &Daemon) {
        let (mut till, _) = BareMqtt::connect(daemon, "till", None).await;
        pay(&mut till, true).await;
        till.send(Packet::PubRel(PubRel::new(7, None))).await;
        assert_eq!(till.next().await, Some(Packet::PubComp(PubComp::new(7, None))));
        let amqp = Amqp::connect(daemon).await;
        assert_eq!(amqp.declare("payments").await, 1);
        pay(&mut till, false).await;
        assert_eq!(amqp.declare("payments").await, 2);
    }
}

/// The last retained message of a topic, but none of a topic that was cleared.
pub(super) mod retained {
    use rumqttc::Packet;
    use rumqttc::QoS::AtLeastOnce;

    use super::*;
    use crate::harness::mqtt::v4::Mqtt;

    pub(crate) async fn leave(daemon: &Daemon) -> Open {
        let mut mqtt = Mqtt::connect(daemon, "house").await;
        for (topic, body) in
            [("state/door", "open"), ("state/lamp", "off"), ("state/lamp", "on"), ("state/door", "")]
        {
            mqtt.client.publish(topic, AtLeastOnce, true, body).await.unwrap();
            mqtt.take(|packet| matches!(packet, Packet::PubAck(_))).await.unwrap();
        }
        Box::new(mqtt)
    }

    pub(crate) async fn find(daemon: &Daemon) {
        let mut mqtt = Mqtt::connect(daemon, "house").await;
        mqtt.subscribe("state/#", AtLeastOnce).await;
        let lamp = mqtt.next().await;
        assert_eq!((lamp.topic.as_str(), lamp.retain, lamp.payload), ("state/lamp", true, "on".into()));
        mqtt.publish("state/end", AtLeastOnce, b"").await;
        assert_eq!(mqtt.next().await.topic, "state/end");
    }
}

/// A durable STOMP subscription, with what came while its client was away.
pub(super) mod stomp_subscription {
    use super::*;
    use crate::harness::stomp::Stomp;

    const SUBSCRIPTION: [(&str, &str); 4] =
        [("destination", "/topic/news"), ("id", "reader"), ("durable", "true"), ("auto-delete", "false")];

    async fn announce(daemon: &Daemon, body: &[u8]) {
        let headers = [("destination", "/topic/news"), ("persistent", "true"), ("desk", "weather")];
        Stomp::connect(daemon).await.request("SEND", &headers, body).await;
    }

    pub(crate) async fn leave(daemon: &Daemon) -> Open {
        let mut reader = Stomp::connect(daemon).await;
        reader.request("SUBSCRIBE", &SUBSCRIPTION, b"").await;
        reader.request("DISCONNECT", &[], b"").await;
        assert!(reader.next().await.is_none());
        announce(daemon, b"before").await;
        Box::new(())
    }

    pub(crate) async fn find(daemon: &Daemon) {
        announce(daemon, b"after").await;
        let mut reader = Stomp::connect(daemon).await;
        reader.send("SUBSCRIBE", &SUBSCRIPTION, b"").await.unwrap();
        for body in ["before", "after"] {
            let message = reader.expect("MESSAGE").await;
            assert_eq!((&message.body[..], message.header("desk")), (body.as_bytes(), Some("weather")));
        }
    }
}
