//! Every way to get at a message.

use lapin::options::{BasicGetOptions, QueuePurgeOptions};

use super::*;

/// A way to the message `t.secret`, which is also retained and waits in the queue `secret`.
#[derive(Clone, Copy, Debug)]
enum Read {
    AmqpConsume,
    AmqpGet,
    AmqpPurge,
    AmqpBinding(&'static str, &'static str),
    AmqpExchangeBinding(&'static str),
    AmqpRetained(&'static str),
    Mqtt(&'static str),
    MqttRetained(&'static str),
    Stomp(&'static str),
    StompRetained(&'static str),
}

const READS: &[Read] = &[
    Read::AmqpConsume,
    Read::AmqpGet,
    Read::AmqpPurge,
    Read::AmqpBinding("amq.topic", "t.secret"),
    Read::AmqpBinding("amq.topic", "t.*"),
    Read::AmqpBinding("secret-x", ""),
    Read::AmqpExchangeBinding("t.secret"),
    Read::AmqpExchangeBinding("t.#"),
    Read::AmqpRetained("t.#"),
    Read::Mqtt("t/secret"),
    Read::Mqtt("t/+"),
    Read::Mqtt("t/#"),
    Read::Mqtt("$share/g/t/secret"),
    Read::Mqtt("$share/g/t/#"),
    Read::Mqtt("$exchange/amq.topic/t/#"),
    Read::Mqtt("$exchange/secret-x"),
    Read::Mqtt("$queue/secret"),
    Read::Mqtt("$share/g/$queue/secret"),
    Read::MqttRetained("t/secret"),
    Read::MqttRetained("t/#"),
    Read::Stomp("/topic/t.secret"),
    Read::Stomp("/topic/t.>"),
    Read::Stomp("/exchange/amq.topic/t.*"),
    Read::Stomp("/exchange/secret-x"),
    Read::Stomp("/queue/secret"),
    Read::Stomp("/amq/queue/secret"),
    Read::StompRetained("/topic/t.#"),
];

impl Scene {
    /// The secret goes first, and a message that is open to all behind it.
    async fn send(&self, retain: bool) {
        for (exchange, key, body) in [
            ("amq.topic", "t.secret", "secret"),
            ("secret-x", "", "secret"),
            ("amq.topic", "t.visible", "visible"),
        ] {
            let headers = table(retain.then_some(("x-retain", AMQPValue::Boolean(true))));
            let properties = BasicProperties::default().with_headers(headers);
            self.admin.publish_with(exchange, key, body.as_bytes(), properties).await;
        }
    }

    /// The first message that comes that way.
    async fn read(&self, way: Read, user: &str, own: &str) -> Option<Vec<u8>> {
        let attempt = Attempt::new(&self.daemon, user).await;
        attempt.queue(own, table([])).await.unwrap();
        self.send(false).await;
        match way {
            Read::AmqpConsume => return attempt.first("secret").await,
            Read::AmqpGet => {
                let got = soon(attempt.0.basic_get("secret".into(), BasicGetOptions::default())).await;
                return Some(got.ok()??.delivery.data);
            }
            Read::AmqpPurge => {
                soon(attempt.0.queue_purge("secret".into(), QueuePurgeOptions::default())).await.ok()?;
                return Some(b"secret".into());
            }
            Read::AmqpBinding(exchange, key) => attempt.bind(own, exchange, key, table([])).await?,
            Read::AmqpExchangeBinding(key) => {
                attempt.exchange(own, table([])).await.unwrap();
                attempt.bind(own, own, "", table([])).await.unwrap();
                attempt.link("amq.topic", own, key).await?;
            }
            Read::AmqpRetained(key) => {
                self.send(true).await;
                attempt
                    .bind(own, "amq.topic", key, table([("x-retained", AMQPValue::Boolean(true))]))
                    .await?;
                return attempt.first(own).await;
            }
            Read::Mqtt(filter) | Read::MqttRetained(filter) => {
                let (mut client, retained) =
                    (mqtt(&self.daemon, user, own).await, matches!(way, Read::MqttRetained(_)));
                self.send(retained).await;
                subscribe(&mut client, filter).await?;
                if !retained {
                    self.send(false).await;
                }
                return Some(client.next().await.payload.into());
            }
            Read::Stomp(destination) | Read::StompRetained(destination) => {
                let (mut client, retained) =
                    (stomp(&self.daemon, user, user).await.unwrap(), matches!(way, Read::StompRetained(_)));
                self.send(retained).await;
                let headers =
                    [("destination", destination), ("id", "1"), ("receipt", "r"), ("retained", "true")];
                client.send("SUBSCRIBE", &headers[..3 + usize::from(retained)], b"").await.unwrap();
                loop {
                    let frame = client.next().await?;
                    match frame.command.as_str() {
                        "MESSAGE" => return Some(frame.body),
                        "RECEIPT" if !retained => self.send(false).await,
                        _ => {}
                    }
                }
            }
        }
        self.send(false).await;
        attempt.first(own).await
    }
}

#[tokio::test]
async fn each_way_to_read_is_open_only_to_a_user_who_may() {
    for (index, way) in READS.iter().enumerate() {
        // A reader that has gone may hold on to its queue for a moment, so each way gets a scene of its own.
        let scene = Scene::new().await;
        for (user, may) in [("outsider", false), ("insider", true)] {
            let first = scene.read(*way, user, &format!("open-{user}-{index}")).await;
            assert_eq!(first.as_deref() == Some(b"secret"), may, "{way:?} as {user}");
        }
    }
}

#[tokio::test]
async fn member_of_a_shared_group_uses_up_nothing_that_it_may_not_read() {
    let scene = Scene::new().await;
    let mut insider = mqtt(&scene.daemon, "insider", "i").await;
    let mut outsider = mqtt(&scene.daemon, "outsider", "o").await;
    subscribe(&mut outsider, "$share/g/t/+").await.unwrap();
    subscribe(&mut insider, "$share/g/t/+").await.unwrap();
    for (key, body) in [("t.secret", "1"), ("t.secret", "2"), ("t.visible", "3")] {
        scene.admin.publish("amq.topic", key, body.as_bytes()).await;
    }
    assert_eq!([insider.next().await.payload, insider.next().await.payload], ["1", "2"]);
    assert_eq!(outsider.next().await.payload, "3");
}

#[tokio::test]
async fn members_who_may_read_the_same_share_the_work_whatever_their_other_rights() {
    let scene = Scene::new().await;
    let mut members = [mqtt(&scene.daemon, "insider", "i").await, mqtt(&scene.daemon, "outsider", "o").await];
    for member in &mut members {
        subscribe(member, "$share/g/t/jobs/#").await.unwrap();
    }
    for body in [b"1", b"2"] {
        scene.admin.publish("amq.topic", "t.jobs.a", body).await;
    }
    assert_ne!(members[0].next().await.payload, members[1].next().await.payload);
}
