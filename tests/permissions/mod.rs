//! Permissions in every protocol, tried as a user who may and as one who may not.

mod devices;
mod reading;
mod writing;

use futures::StreamExt;
use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, ExchangeKind};
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Packet, SubscribeReasonCode};

use crate::harness::amqp::Amqp;
use crate::harness::mqtt::v5::Mqtt;
use crate::harness::users::{amqp, mqtt, mqtt_options, reload, stomp, try_mqtt};
use crate::harness::{Daemon, soon, until};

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
}
