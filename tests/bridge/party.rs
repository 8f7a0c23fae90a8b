//! A client of any protocol behind one interface. It translates nothing: addresses and the names of
//! fields are in the words of its own protocol.

use std::collections::VecDeque;

use lapin::BasicProperties;
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};
use rumqttc::v5::mqttbytes::v5::{
    Packet, Publish, PublishProperties, SubscribeProperties, SubscribeReasonCode,
};
use rumqttc::v5::mqttbytes::{QoS, qos};

use crate::harness::amqp::{self, Amqp};
use crate::harness::mqtt::v5::Mqtt;
use crate::harness::stomp::{Frame, Stomp};
use crate::harness::{Daemon, soon};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Amqp,
    Mqtt,
    Stomp,
}

/// All nine.
pub(super) fn pairs() -> impl Iterator<Item = (Side, Side)> {
    Side::ALL.into_iter().flat_map(|from| Side::ALL.map(|to| (from, to)))
}

/// An AMQP address is `exchange/key`, with the default exchange for a queue. Keys are plain words, and
/// MQTT's spelling of them is made here.
impl Side {
    pub(super) const ALL: [Self; 3] = [Self::Amqp, Self::Mqtt, Self::Stomp];

    pub(super) fn pick<T: Clone>(self, choices: [T; 3]) -> T {
        choices[self as usize].clone()
    }

    pub(super) fn topic(self, key: &str) -> String {
        self.pick([format!("amq.topic/{key}"), mqtt_spelling(key), format!("/topic/{key}")])
    }

    pub(super) fn exchange(self, name: &str, key: &str) -> String {
        let path = |key: &str| format!("{name}/{key}").trim_end_matches('/').to_owned();
        self.pick([
            format!("{name}/{key}"),
            format!("$exchange/{}", path(&mqtt_spelling(key))),
            format!("/exchange/{}", path(key)),
        ])
    }

    pub(super) fn queue(self, name: &str) -> String {
        self.pick(["/", "$queue/", "/amq/queue/"]).to_owned() + name
    }

    pub(super) fn retain(self) -> &'static str {
        self.pick(["x-retain", "RETAIN", "retain"])
    }

    pub(super) fn correlation(self) -> &'static str {
        self.pick(["correlation_id", "Correlation Data", "correlation-id"])
    }

    pub(super) fn reply_to(self) -> &'static str {
        self.pick(["reply_to", "Response Topic", "reply-to"])
    }
}

fn mqtt_spelling(key: &str) -> String {
    key.replace('.', "/").replace('*', "+")
}

#[derive(Clone, Debug, Default)]
pub(super) struct Letter {
    /// Of one that was received.
    pub(super) address: String,
    /// The protocol's properties by their own names. Any other name is a header or a user property.
    pub(super) fields: Vec<(String, Vec<u8>)>,
    /// Further AMQP headers, of any type.
    pub(super) table: FieldTable,
    pub(super) body: Vec<u8>,
}

impl Letter {
    pub(super) fn of(body: impl AsRef<[u8]>) -> Self {
        Self { body: body.as_ref().into(), ..Self::default() }
    }

    pub(super) fn with(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.fields.push((name.into(), value.as_ref().into()));
        self
    }

    fn with_any(self, name: &str, value: Option<impl ToString>) -> Self {
        value.into_iter().fold(self, |letter, value| letter.with(name, value.to_string()))
    }

    pub(super) fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.fields.iter().find(|(key, _)| key == name).map(|(_, value)| &value[..])
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.bytes(name).map(text)
    }
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

pub(super) struct Party {
    pub(super) side: Side,
    client: Client,
}

enum Client {
    Amqp(Box<Amqp>, Option<lapin::Consumer>),
    Mqtt(Box<Mqtt>),
    Stomp(Stomp, VecDeque<Frame>),
}

impl Party {
    pub(super) async fn connect(daemon: &Daemon, side: Side) -> Self {
        let client = match side {
            Side::Amqp => Client::Amqp(Box::new(Amqp::connect(daemon).await), None),
            Side::Mqtt => Client::Mqtt(Box::new(Mqtt::connect(daemon, "").await)),
            Side::Stomp => Client::Stomp(Stomp::connect(daemon).await, VecDeque::new()),
        };
        Self { side, client }
    }

    /// A new client that has subscribed to `address`.
    pub(super) async fn on(daemon: &Daemon, side: Side, address: &str) -> Self {
        let mut party = Self::connect(daemon, side).await;
        party.subscribe_with(address, &[]).await;
        party
    }

    pub(super) async fn all_on_topic(daemon: &Daemon, key: &str) -> [Self; 3] {
        let on = async |side: Side| Self::on(daemon, side, &side.topic(key)).await;
        [on(Side::Amqp).await, on(Side::Mqtt).await, on(Side::Stomp).await]
    }

    /// `extras` are binding arguments, user properties or headers.
    pub(super) async fn subscribe_with(&mut self, address: &str, extras: &[(&str, &str)]) {
        match &mut self.client {
            Client::Amqp(client, consumer) => *consumer = Some(amqp_subscribe(client, address, extras).await),
            Client::Mqtt(client) => {
                let user_properties =
                    extras.iter().map(|&(name, value)| (name.into(), value.into())).collect();
                let properties = SubscribeProperties { id: None, user_properties };
                client.client.subscribe_with_properties(address, QoS::AtLeastOnce, properties).await.unwrap();
                let answer = client.take(|packet| matches!(packet, Packet::SubAck(_))).await;
                let Some(Packet::SubAck(answer)) = answer else { panic!("the connection ended") };
                assert_eq!(
                    answer.return_codes,
                    [SubscribeReasonCode::Success(QoS::AtLeastOnce)],
                    "{address}"
                );
            }
            Client::Stomp(client, early) => {
                let headers =
                    [("id", "s"), ("destination", address)].into_iter().chain(extras.iter().copied());
                stomp_request(client, early, "SUBSCRIBE", headers, b"").await;
            }
        }
    }

    /// Returns when the broker has acknowledged it.
    pub(super) async fn send(&mut self, address: &str, letter: &Letter) {
        match &mut self.client {
            Client::Amqp(client, _) => {
                let (exchange, key) = address.split_once('/').unwrap();
                client.publish_with(exchange, key, &letter.body, to_amqp(letter)).await;
            }
            Client::Mqtt(client) => {
                let level =
                    letter.get("QoS").map_or(QoS::AtLeastOnce, |level| qos(level.parse().unwrap()).unwrap());
                let (retain, body) = (letter.get("RETAIN").is_some(), letter.body.clone());
                client
                    .client
                    .publish_with_properties(address, level, retain, body, to_mqtt(letter))
                    .await
                    .unwrap();
                if level != QoS::AtMostOnce {
                    client
                        .take(|packet| matches!(packet, Packet::PubAck(_) | Packet::PubComp(_)))
                        .await
                        .unwrap();
                }
            }
            Client::Stomp(client, early) => {
                let fields = letter.fields.iter().map(|(name, value)| (&**name, text(value)));
                stomp_request(
                    client,
                    early,
                    "SEND",
                    [("destination", address)].into_iter().chain(fields),
                    &letter.body,
                )
                .await;
            }
        }
    }

    pub(super) async fn next(&mut self) -> Letter {
        match &mut self.client {
            Client::Amqp(_, consumer) => from_amqp(amqp::next(consumer.as_mut().unwrap()).await),
            Client::Mqtt(client) => from_mqtt(client.next().await),
            Client::Stomp(client, early) => from_stomp(match early.pop_front() {
                Some(frame) => frame,
                None => client.expect("MESSAGE").await,
            }),
        }
    }
}

async fn amqp_subscribe(client: &Amqp, address: &str, extras: &[(&str, &str)]) -> lapin::Consumer {
    let (exchange, key) = address.split_once('/').unwrap();
    if exchange.is_empty() {
        return client.consume(key).await;
    }
    let options = QueueDeclareOptions { exclusive: true, ..Default::default() };
    let queue = soon(client.channel.queue_declare("".into(), options, FieldTable::default())).await.unwrap();
    let mut arguments = FieldTable::default();
    extras.iter().for_each(|&(name, value)| _ = arguments.insert(name.into(), amqp_value(value)));
    let bind = client.channel.queue_bind(
        queue.name().clone(),
        exchange.into(),
        key.into(),
        Default::default(),
        arguments,
    );
    soon(bind).await.unwrap();
    client.consume(queue.name().as_str()).await
}

fn amqp_value(text: &str) -> AMQPValue {
    if text == "true" { AMQPValue::Boolean(true) } else { AMQPValue::LongString(text.into()) }
}

fn to_amqp(letter: &Letter) -> BasicProperties {
    let mut headers = letter.table.clone();
    let properties = letter.fields.iter().fold(BasicProperties::default(), |properties, (name, value)| {
        let value = text(value);
        match &**name {
            "content_type" => properties.with_content_type(value.into()),
            "content_encoding" => properties.with_content_encoding(value.into()),
            "correlation_id" => properties.with_correlation_id(value.into()),
            "reply_to" => properties.with_reply_to(value.into()),
            "expiration" => properties.with_expiration(value.into()),
            "message_id" => properties.with_message_id(value.into()),
            "type" => properties.with_type(value.into()),
            "app_id" => properties.with_app_id(value.into()),
            "user_id" => properties.with_user_id(value.into()),
            "delivery_mode" => properties.with_delivery_mode(value.parse().unwrap()),
            "priority" => properties.with_priority(value.parse().unwrap()),
            "timestamp" => properties.with_timestamp(value.parse().unwrap()),
            _ => {
                headers.insert(name.as_str().into(), amqp_value(value));
                properties
            }
        }
    });
    if headers.inner().is_empty() { properties } else { properties.with_headers(headers) }
}

fn from_amqp(delivery: lapin::message::Delivery) -> Letter {
    let properties = &delivery.properties;
    let table = properties.headers().clone().unwrap_or_default();
    let address = format!("{}/{}", delivery.exchange, delivery.routing_key);
    let letter = Letter { address, table: table.clone(), ..Letter::of(&delivery.data) }
        .with_any("content_type", properties.content_type().as_ref())
        .with_any("content_encoding", properties.content_encoding().as_ref())
        .with_any("correlation_id", properties.correlation_id().as_ref())
        .with_any("reply_to", properties.reply_to().as_ref())
        .with_any("expiration", properties.expiration().as_ref())
        .with_any("message_id", properties.message_id().as_ref())
        .with_any("type", properties.kind().as_ref())
        .with_any("app_id", properties.app_id().as_ref())
        .with_any("user_id", properties.user_id().as_ref())
        .with_any("delivery_mode", *properties.delivery_mode())
        .with_any("priority", *properties.priority())
        .with_any("timestamp", *properties.timestamp());
    // A header that has a property's name must not pass for that property here.
    let headers = table
        .inner()
        .iter()
        .filter(|(name, _)| !matches!(name.as_str(), "type" | "priority" | "timestamp" | "expiration"));
    headers.fold(letter, |letter, (name, value)| match value {
        AMQPValue::LongString(value) => letter.with(name.as_str(), value.as_bytes()),
        AMQPValue::Boolean(true) => letter.with(name.as_str(), "true"),
        _ => letter,
    })
}

fn to_mqtt(letter: &Letter) -> PublishProperties {
    let mut properties = PublishProperties::default();
    for (name, value) in &letter.fields {
        match &**name {
            "QoS" | "RETAIN" => {}
            "Content Type" => properties.content_type = Some(text(value).into()),
            "Correlation Data" => properties.correlation_data = Some(value.clone().into()),
            "Response Topic" => properties.response_topic = Some(text(value).into()),
            "Message Expiry" => properties.message_expiry_interval = Some(text(value).parse().unwrap()),
            _ => properties.user_properties.push((name.clone(), text(value).into())),
        }
    }
    properties
}

fn from_mqtt(publish: Publish) -> Letter {
    let properties = publish.properties.unwrap_or_default();
    let mut letter = Letter { address: text(&publish.topic).into(), ..Letter::of(&publish.payload) }
        .with_any("QoS", Some(publish.qos as u8))
        .with_any("RETAIN", publish.retain.then_some(true))
        .with_any("Content Type", properties.content_type)
        .with_any("Response Topic", properties.response_topic)
        .with_any("Message Expiry", properties.message_expiry_interval);
    letter.fields.extend(properties.correlation_data.map(|data| ("Correlation Data".into(), data.into())));
    letter.fields.extend(properties.user_properties.into_iter().map(|(name, value)| (name, value.into())));
    letter
}

/// Messages that overtake the receipt are kept in `early`.
async fn stomp_request<'a>(
    client: &mut Stomp,
    early: &mut VecDeque<Frame>,
    command: &str,
    headers: impl Iterator<Item = (&'a str, &'a str)>,
    body: &[u8],
) {
    let escape =
        |text: &str| text.replace('\\', r"\\").replace(':', r"\c").replace('\n', r"\n").replace('\r', r"\r");
    let escaped: Vec<_> = headers.map(|(name, value)| (escape(name), escape(value))).collect();
    let headers: Vec<_> =
        escaped.iter().map(|(name, value)| (&**name, &**value)).chain([("receipt", "r")]).collect();
    client.send(command, &headers, body).await.unwrap();
    loop {
        match client.next().await.expect("the connection ended") {
            frame if frame.command == "MESSAGE" => early.push_back(frame),
            frame => return assert_eq!(frame.command, "RECEIPT", "{:?}", frame.headers),
        }
    }
}

fn from_stomp(frame: Frame) -> Letter {
    let unescape = |text: &str| {
        let parts =
            text.split(r"\\").map(|part| part.replace(r"\c", ":").replace(r"\n", "\n").replace(r"\r", "\r"));
        parts.collect::<Vec<_>>().join(r"\")
    };
    Letter {
        address: unescape(frame.header("destination").unwrap()),
        fields: frame.headers.iter().map(|(name, value)| (unescape(name), unescape(value).into())).collect(),
        ..Letter::of(frame.body)
    }
}
