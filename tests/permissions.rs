//! Every way to write or read a message, as a user who may and as one who may not.

use futures::StreamExt;
use lapin::options::{BasicConsumeOptions, BasicGetOptions, QueueDeclareOptions, QueuePurgeOptions};
use lapin::types::{AMQPValue, FieldArray, FieldTable};
use lapin::{BasicProperties, ExchangeKind};
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{LastWill, Packet, PubAckReason, SubscribeReasonCode};

use crate::harness::amqp::Amqp;
use crate::harness::mqtt::v5::Mqtt;
use crate::harness::{Daemon, soon, until};
use crate::login::{amqp, mqtt, mqtt_options, reload, stomp, try_mqtt};

/// The outsider is kept from the names and the topics that start with `s`. Wildcards pass its patterns.
const USERS: &str = r#"
[users.admin]
password = "admin"
tags = "administrator"
[users.insider]
password = "insider"
permissions = [{ configure = "^open", write = '^(open|secret|amq\.)', read = '^(open|secret|amq\.)' }]
topic_permissions = [{ write = ".*", read = '^t\.' }]
[users.outsider]
password = "outsider"
permissions = [{ configure = "^open", write = '^(open|amq\.)', read = '^(open|amq\.topic)' }]
topic_permissions = [{ write = '^t\.[^s]', read = '^t\.[^s]' }, { exchange = "amq.default", write = "^open" }]
"#;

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

struct Scene {
    daemon: Daemon,
    admin: Amqp,
}

fn table(pairs: impl IntoIterator<Item = (&'static str, AMQPValue)>) -> FieldTable {
    let mut table = FieldTable::default();
    pairs.into_iter().for_each(|(name, value)| _ = table.insert(name.into(), value));
    table
}

fn text(text: &str) -> AMQPValue {
    AMQPValue::LongString(text.into())
}

/// Its steps give `None` when the broker refuses.
struct Attempt(lapin::Channel, #[expect(dead_code, reason = "keeps the channel open")] lapin::Connection);

impl Attempt {
    async fn new(daemon: &Daemon, user: &str) -> Self {
        let Amqp { channel, connection } = amqp(daemon, user, user).await.unwrap();
        Self(channel, connection)
    }

    async fn publish(&self, exchange: &str, key: &str, headers: FieldTable) -> Option<()> {
        let properties = BasicProperties::default().with_headers(headers);
        let publish = self.0.basic_publish(exchange.into(), key.into(), Default::default(), b"m", properties);
        soon(soon(publish).await.ok()?).await.ok()?.is_ack().then_some(())
    }

    async fn queue(&self, name: &str, arguments: FieldTable) -> Option<()> {
        soon(self.0.queue_declare(name.into(), QueueDeclareOptions::default(), arguments))
            .await
            .ok()
            .map(drop)
    }

    async fn exchange(&self, name: &str, arguments: FieldTable) -> Option<()> {
        soon(self.0.exchange_declare(name.into(), ExchangeKind::Fanout, Default::default(), arguments))
            .await
            .ok()
    }

    async fn bind(&self, queue: &str, exchange: &str, key: &str, arguments: FieldTable) -> Option<()> {
        soon(self.0.queue_bind(queue.into(), exchange.into(), key.into(), Default::default(), arguments))
            .await
            .ok()
    }

    async fn link(&self, source: &str, destination: &str, key: &str) -> Option<()> {
        let (options, arguments) = Default::default();
        soon(self.0.exchange_bind(destination.into(), source.into(), key.into(), options, arguments))
            .await
            .ok()
    }

    async fn first(&self, queue: &str) -> Option<Vec<u8>> {
        let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
        let mut consumer =
            soon(self.0.basic_consume(queue.into(), "".into(), options, table([]))).await.ok()?;
        Some(soon(consumer.next()).await?.ok()?.data)
    }
}

async fn subscribe(client: &mut Mqtt, filter: &str) -> Option<()> {
    client.client.subscribe(filter, QoS::AtLeastOnce).await.unwrap();
    let Packet::SubAck(answer) = client.take(|packet| matches!(packet, Packet::SubAck(_))).await? else {
        panic!()
    };
    matches!(answer.return_codes[..], [SubscribeReasonCode::Success(_)]).then_some(())
}

impl Scene {
    async fn new() -> Self {
        let daemon = Daemon::with_config(USERS).await;
        let setup = Attempt::new(&daemon, "admin").await;
        setup.exchange("secret-x", table([])).await.unwrap();
        let admin = amqp(&daemon, "admin", "admin").await.unwrap();
        admin.declare("secret").await;
        admin.bind("secret", "amq.topic", "t.secret").await;
        admin.bind("secret", "secret-x", "").await;
        Self { daemon, admin }
    }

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
async fn each_way_to_write_or_read_is_open_only_to_a_user_who_may() {
    let scene = Scene::new().await;
    for (user, may) in [("outsider", false), ("insider", true)] {
        for (index, way) in WRITES.iter().enumerate() {
            let accepted = scene.write(*way, user, &format!("open-{user}-{index}")).await.is_some();
            let arrived =
                soon(scene.admin.channel.queue_purge("secret".into(), Default::default())).await.unwrap();
            assert_eq!((accepted, arrived), (may, may.into()), "{way:?} as {user}");
        }
    }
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

fn devices(pattern: &str) -> String {
    format!(
        "{USERS}[users.device]\npassword = 'device'\npermissions = [{{ write = 'amq.topic', read = 'amq.topic' }}]\n\
         topic_permissions = [{{ write = '{pattern}', read = '{pattern}' }}]"
    )
}

#[tokio::test]
async fn one_rule_confines_each_device_to_its_subtree() {
    let daemon = Daemon::with_config(&devices(r"^devices\.{client_id}\..*")).await;
    let mut admin = mqtt(&daemon, "admin", "admin").await;
    for (id, foreign) in [
        ("b", "devices/a/#"),
        ("a.b", "devices/a/b/#"),
        ("*", "devices/+/#"),
        (".*", "devices/a/#"),
        ("a/b", "devices/a/b/#"),
    ] {
        assert_eq!(subscribe(&mut mqtt(&daemon, "device", id).await, foreign).await, None, "{id}");
        if !id.contains('/') {
            let mut device = mqtt(&daemon, "device", id).await;
            subscribe(&mut device, &format!("devices/{id}/#")).await.unwrap();
            admin.publish("devices/a/b/x", QoS::AtLeastOnce, b"foreign").await;
            device.publish(&format!("devices/{id}/x"), QoS::AtLeastOnce, b"own").await;
            assert_eq!(device.next().await.payload, "own", "{id}");
        }
    }
    let mut hash = mqtt(&daemon, "device", "#").await;
    assert_eq!(subscribe(&mut hash, "devices/#").await, None);
}

fn lasting(daemon: &Daemon, user: &str, client_id: &str) -> rumqttc::v5::MqttOptions {
    let mut options = mqtt_options(daemon, user, user, client_id);
    options.set_clean_start(false).set_session_expiry_interval(Some(3600));
    options
}

#[tokio::test]
async fn session_belongs_to_its_user_online_and_offline() {
    let mut daemon = Daemon::with_config(USERS).await;
    let _online = Mqtt::with_options(lasting(&daemon, "insider", "c")).await;
    assert!(try_mqtt(lasting(&daemon, "outsider", "c")).await.is_err());
    daemon.stop().await;
    daemon.restart().await;
    assert!(try_mqtt(mqtt_options(&daemon, "outsider", "outsider", "c")).await.is_err());
    assert!(Mqtt::with_options(lasting(&daemon, "insider", "c")).await.connack.session_present);
}

#[tokio::test]
async fn narrowed_right_holds_for_a_stored_session_and_its_groups() {
    let mut daemon = Daemon::with_config(&devices(r"^[tu]\.")).await;
    let mut device = Mqtt::with_options(lasting(&daemon, "device", "c")).await;
    subscribe(&mut device, "t/+").await.unwrap();
    subscribe(&mut device, "$share/g/u/+").await.unwrap();
    daemon.stop().await;
    std::fs::write(daemon.path("crossmq.toml"), devices(r"^[tu]\.[^s]")).unwrap();
    daemon.restart().await;
    let mut admin = mqtt(&daemon, "admin", "admin").await;
    for topic in ["t/secret", "u/secret", "t/visible"] {
        admin.publish(topic, QoS::AtLeastOnce, b"").await;
    }
    let mut device = Mqtt::with_options(lasting(&daemon, "device", "c")).await;
    assert_eq!(device.next().await.topic, "t/visible");
    for topic in ["u/secret", "u/visible"] {
        admin.publish(topic, QoS::AtLeastOnce, b"").await;
    }
    assert_eq!(device.next().await.topic, "u/visible");
}

#[tokio::test]
async fn will_needs_its_right_when_it_is_published() {
    let daemon = Daemon::with_config(&devices(r"^t\.")).await;
    let mut admin = mqtt(&daemon, "admin", "admin").await;
    admin.subscribe("t/#", QoS::AtLeastOnce).await;
    let mut options = mqtt_options(&daemon, "device", "device", "c");
    options.set_last_will(LastWill::new("t/secret", "", QoS::AtLeastOnce, false, None));
    let _first = Mqtt::with_options(options).await;
    reload(&daemon, &devices(r"^t\.[^s]")).await.unwrap();
    // A takeover is answered only after the older connection has ended.
    mqtt(&daemon, "device", "c").await.publish("t/visible", QoS::AtLeastOnce, b"").await;
    assert_eq!(admin.next().await.topic, "t/visible");
}

#[tokio::test]
async fn removed_user_loses_its_connections_and_sessions() {
    let daemon = Daemon::with_config(&devices(".*")).await;
    let amqp = amqp(&daemon, "device", "device").await.unwrap();
    let mut stomp = stomp(&daemon, "device", "device").await.unwrap();
    let mut session = Mqtt::with_options(lasting(&daemon, "device", "c")).await;
    let mut bystander = mqtt(&daemon, "admin", "admin").await;
    reload(&daemon, USERS).await.unwrap();
    stomp.expect("ERROR").await;
    assert!(session.take(|_| false).await.is_none());
    until(async || !amqp.connection.status().connected()).await;
    bystander.publish("t", QoS::AtLeastOnce, b"").await;
    reload(&daemon, &devices(".*")).await.unwrap();
    assert!(!Mqtt::with_options(lasting(&daemon, "device", "c")).await.connack.session_present);
}
