//! Every way to get a message into a queue.

use lapin::types::FieldArray;
use rumqttc::v5::mqttbytes::v5::{LastWill, PubAckReason};

use super::*;

/// A way into the queue `secret`.
#[derive(Clone, Copy, Debug)]
enum Write {
    Amqp(&'static str, &'static str),
    /// To an open key, with the other in that header.
    AmqpCopy(&'static str, &'static str, &'static str),
    AmqpDeadLetter(&'static str, Option<&'static str>),
    AmqpAlternate(&'static str),
    AmqpExchangeBinding(&'static str),
    AmqpQueueBinding,
    Mqtt(&'static str),
    MqttWill(&'static str),
    Stomp(&'static str),
}

const WRITES: &[Write] = &[
    Write::Amqp("amq.topic", "t.secret"),
    Write::Amqp("secret-x", "k"),
    Write::Amqp("", "secret"),
    Write::Amqp("", "amq.topic/t.secret"),
    Write::AmqpCopy("amq.topic", "CC", "t.secret"),
    Write::AmqpCopy("amq.topic", "BCC", "t.secret"),
    Write::AmqpCopy("", "CC", "secret"),
    Write::AmqpDeadLetter("secret-x", None),
    Write::AmqpDeadLetter("amq.topic", Some("t.secret")),
    Write::AmqpDeadLetter("", Some("secret")),
    Write::AmqpDeadLetter("amq.topic", None),
    Write::AmqpAlternate("secret-x"),
    Write::AmqpAlternate("amq.topic"),
    Write::AmqpExchangeBinding("secret-x"),
    Write::AmqpExchangeBinding("amq.topic"),
    Write::AmqpQueueBinding,
    Write::Mqtt("t/secret"),
    Write::Mqtt("$exchange/amq.topic/t/secret"),
    Write::Mqtt("$exchange/secret-x"),
    Write::Mqtt("$queue/secret"),
    Write::Mqtt("$queue/amq.topic%2Ft.secret"),
    Write::MqttWill("t/secret"),
    Write::MqttWill("$queue/secret"),
    Write::Stomp("/topic/t.secret"),
    Write::Stomp("/exchange/amq.topic/t.secret"),
    Write::Stomp("/exchange/secret-x"),
    Write::Stomp("/queue/secret"),
    Write::Stomp("/amq/queue/secret"),
    Write::Stomp("/reply-queue/secret"),
    Write::Stomp("/reply-queue/amq.topic/t.secret"),
];

impl Scene {
    /// `own` is a name that is free.
    async fn write(&self, way: Write, user: &str, own: &str) -> Option<()> {
        let attempt = Attempt::new(&self.daemon, user).await;
        match way {
            Write::Amqp(exchange, key) => return attempt.publish(exchange, key, table([])).await,
            Write::AmqpCopy(exchange, header, key) => {
                let keys = AMQPValue::FieldArray(FieldArray::from(vec![text(key)]));
                let open = if exchange.is_empty() { "open" } else { "t.open" };
                return attempt.publish(exchange, open, table([(header, keys)])).await;
            }
            Write::AmqpDeadLetter(exchange, key) => {
                let full =
                    [("x-max-length", AMQPValue::LongInt(0)), ("x-dead-letter-exchange", text(exchange))];
                let key = key.map(|key| ("x-dead-letter-routing-key", text(key)));
                attempt.queue(own, table(full.into_iter().chain(key))).await?;
                attempt.exchange(own, table([])).await.unwrap();
                attempt.bind(own, own, "", table([])).await.unwrap();
            }
            Write::AmqpAlternate(exchange) => {
                attempt.exchange(own, table([("alternate-exchange", text(exchange))])).await?
            }
            Write::AmqpExchangeBinding(exchange) => {
                attempt.exchange(own, table([])).await.unwrap();
                attempt.link(own, exchange, "").await?;
            }
            Write::AmqpQueueBinding => {
                attempt.exchange(own, table([])).await.unwrap();
                attempt.bind("secret", own, "", table([])).await?;
            }
            Write::Mqtt(topic) => {
                let mut client = mqtt(&self.daemon, user, own).await;
                client.client.publish(topic, QoS::AtLeastOnce, false, "m").await.unwrap();
                let answer = client.take(|packet| matches!(packet, Packet::PubAck(_))).await?;
                return matches!(answer, Packet::PubAck(ack) if ack.reason == PubAckReason::Success)
                    .then_some(());
            }
            Write::MqttWill(topic) => {
                let mut options = mqtt_options(&self.daemon, user, user, own);
                options.set_last_will(LastWill::new(topic, "m", QoS::AtLeastOnce, false, None));
                try_mqtt(options).await.ok()?;
                until(async || self.admin.declare("secret").await > 0).await;
                return Some(());
            }
            Write::Stomp(destination) => {
                let mut client = stomp(&self.daemon, user, user).await.unwrap();
                client.send("SEND", &[("destination", destination), ("receipt", "r")], b"m").await.unwrap();
                return (client.next().await?.command == "RECEIPT").then_some(());
            }
        }
        attempt.publish(own, "t.secret", table([])).await
    }
}

#[tokio::test]
async fn each_way_to_write_is_open_only_to_a_user_who_may() {
    let scene = Scene::new().await;
    for (user, may) in [("outsider", false), ("insider", true)] {
        for (index, way) in WRITES.iter().enumerate() {
            let accepted = scene.write(*way, user, &format!("open-{user}-{index}")).await.is_some();
            let arrived =
                soon(scene.admin.channel.queue_purge("secret".into(), Default::default())).await.unwrap();
            assert_eq!((accepted, arrived), (may, may.into()), "{way:?} as {user}");
        }
    }
}
