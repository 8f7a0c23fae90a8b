//! AMQP's classes and the exchange features, through lapin.

use futures::StreamExt;
use lapin::message::Delivery;
use lapin::options::*;
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Confirmation, Connection, Consumer, ErrorKind, ExchangeKind};

use crate::harness::amqp::{Amqp, next, persistent};
use crate::harness::{Daemon, soon, until};

pub(crate) fn table<const N: usize>(entries: [(&str, AMQPValue); N]) -> FieldTable {
    std::collections::BTreeMap::from(entries.map(|(name, value)| (name.into(), value))).into()
}

pub(crate) fn text(text: &str) -> AMQPValue {
    AMQPValue::LongString(text.into())
}

pub(crate) fn header<'a>(delivery: &'a Delivery, name: &str) -> Option<&'a AMQPValue> {
    delivery.properties.headers().as_ref()?.inner().get(name)
}

/// The reply code with which the broker refuses `call`.
pub(crate) async fn refusal<T>(call: impl Future<Output = lapin::Result<T>>) -> u16 {
    match soon(call).await.err().expect("the call succeeded").kind() {
        ErrorKind::ProtocolError(error) => error.get_id(),
        other => panic!("{other:?}"),
    }
}

/// A daemon, and a client that has declared the durable queue `q` with `arguments`.
pub(crate) async fn with_queue(arguments: FieldTable) -> (Daemon, Amqp) {
    let daemon = Daemon::start().await;
    let amqp = Amqp::connect(&daemon).await;
    declare(&amqp, "q", arguments).await.unwrap();
    (daemon, amqp)
}

pub(crate) async fn declare(amqp: &Amqp, queue: &str, arguments: FieldTable) -> lapin::Result<lapin::Queue> {
    soon(amqp.channel.queue_declare(queue.into(), QueueDeclareOptions::durable(), arguments)).await
}

pub(crate) async fn inspect(amqp: &Amqp, queue: &str) -> lapin::Result<lapin::Queue> {
    let passive = QueueDeclareOptions { passive: true, ..Default::default() };
    let channel = soon(amqp.connection.create_channel()).await.unwrap();
    soon(channel.queue_declare(queue.into(), passive, table([]))).await
}

/// A consumer of `q` that acknowledges.
pub(crate) async fn consume(amqp: &Amqp, arguments: FieldTable) -> Consumer {
    soon(amqp.channel.basic_consume("q".into(), "".into(), Default::default(), arguments)).await.unwrap()
}

pub(crate) async fn fill(amqp: &Amqp, bodies: &[&str]) {
    for body in bodies {
        amqp.publish("", "q", body.as_bytes()).await;
    }
}

/// Takes and acknowledges all that waits in the queue.
pub(crate) async fn drain(amqp: &Amqp, queue: &str) -> Vec<String> {
    let mut bodies = Vec::new();
    while let Some(delivery) = amqp.get(queue).await {
        delivery.ack(Default::default()).await.unwrap();
        bodies.push(String::from_utf8(delivery.data).unwrap());
    }
    bodies
}

pub(crate) async fn publish_mandatory(amqp: &Amqp, exchange: &str, key: &str) -> lapin::Result<Confirmation> {
    let options = BasicPublishOptions { mandatory: true, immediate: false };
    soon(soon(amqp.channel.basic_publish(exchange.into(), key.into(), options, b"m", persistent())).await?)
        .await
}

async fn declare_exchange(amqp: &Amqp, name: &str, kind: &str, internal: bool, arguments: FieldTable) {
    let options = ExchangeDeclareOptions { durable: true, internal, ..Default::default() };
    let declare =
        amqp.channel.exchange_declare(name.into(), ExchangeKind::Custom(kind.into()), options, arguments);
    soon(declare).await.unwrap();
}

#[tokio::test]
async fn wrong_password_and_unknown_vhost_are_refused() {
    let daemon = Daemon::start().await;
    for (password, vhost, code) in [("wrong", "%2f", 403), ("guest", "elsewhere", 530)] {
        let uri = format!("amqp://guest:{password}@{}/{vhost}", daemon.address("AMQP"));
        assert_eq!(refusal(Connection::connect(&uri, Default::default())).await, code);
    }
}

#[tokio::test]
async fn bodies_and_properties_arrive_unchanged() {
    let (_daemon, amqp) = with_queue(table([])).await;
    let headers =
        table([("n", AMQPValue::ShortInt(-1)), ("t", AMQPValue::FieldTable(table([("s", text("é"))])))]);
    let properties =
        persistent().with_headers(headers).with_user_id("guest".into()).with_expiration("600000".into());
    let mut consumer = amqp.consume("q").await;
    for size in [0, 1, 131_064, 131_065, 16 << 20] {
        let body: Vec<_> = (0..size).map(|at: usize| (at % 251) as u8).collect();
        amqp.publish_with("", "q", &body, properties.clone()).await;
        let delivery = next(&mut consumer).await;
        assert!(delivery.data == body, "{size} bytes");
        assert_eq!(delivery.properties, properties);
    }
}

#[tokio::test]
async fn refusals_have_rabbitmqs_codes() {
    let (daemon, owner) = with_queue(table([])).await;
    let exclusive = QueueDeclareOptions { exclusive: true, ..Default::default() };
    let private = owner.channel.queue_declare("".into(), exclusive, table([])).await.unwrap();
    let fresh = async || Amqp::connect(&daemon).await;
    assert_eq!(refusal(declare(&fresh().await, "amq.mine", table([]))).await, 403);
    assert_eq!(refusal(publish_mandatory(&fresh().await, "missing", "")).await, 404);
    assert_eq!(refusal(inspect(&fresh().await, private.name().as_str())).await, 405);
    assert_eq!(refusal(declare(&fresh().await, "q", table([("x-max-length", 1.into())]))).await, 406);
}

#[tokio::test]
async fn unroutable_mandatory_message_is_returned() {
    let (_daemon, amqp) = with_queue(table([])).await;
    let returned = publish_mandatory(&amqp, "amq.direct", "nobody").await.unwrap().take_message().unwrap();
    assert_eq!((returned.reply_code, &returned.delivery.data[..]), (312, &b"m"[..]));
    assert!(publish_mandatory(&amqp, "", "q").await.unwrap().take_message().is_none());
}

#[tokio::test]
async fn prefetch_holds_messages_back_until_an_ack() {
    for global in [false, true] {
        let (_daemon, amqp) = with_queue(table([])).await;
        fill(&amqp, &["a", "b", "c"]).await;
        amqp.channel.basic_qos(1, BasicQosOptions { global }).await.unwrap();
        let (mut first, _second) = (consume(&amqp, table([])).await, consume(&amqp, table([])).await);
        assert_eq!(amqp.declare("q").await, if global { 2 } else { 1 });
        next(&mut first).await.ack(Default::default()).await.unwrap();
        assert_eq!(amqp.declare("q").await, if global { 1 } else { 0 });
    }
}

#[tokio::test]
async fn requeued_and_recovered_messages_keep_their_place() {
    let (_daemon, amqp) = with_queue(table([])).await;
    fill(&amqp, &["a", "b", "c"]).await;
    let (_a, b) = (amqp.get("q").await.unwrap(), amqp.get("q").await.unwrap());
    b.reject(BasicRejectOptions { requeue: true }).await.unwrap();
    amqp.channel.basic_recover(BasicRecoverOptions { requeue: true }).await.unwrap();
    assert!(amqp.get("q").await.is_some_and(|a| a.redelivered && a.data == b"a"));
    assert_eq!(drain(&amqp, "q").await, ["b", "c"]);
}

#[tokio::test]
async fn deleting_a_queue_cancels_its_consumers() {
    let (daemon, amqp) = with_queue(table([])).await;
    let mut consumer = amqp.consume("q").await;
    Amqp::connect(&daemon).await.channel.queue_delete("q".into(), Default::default()).await.unwrap();
    assert!(soon(consumer.next()).await.is_none());
}

#[tokio::test]
async fn exclusive_queue_goes_with_its_connection_and_auto_delete_with_its_consumer() {
    let (daemon, observer) = with_queue(table([])).await;
    let amqp = Amqp::connect(&daemon).await;
    for (name, exclusive) in [("private", true), ("passing", false)] {
        let options = QueueDeclareOptions { exclusive, auto_delete: !exclusive, ..Default::default() };
        amqp.channel.queue_declare(name.into(), options, table([])).await.unwrap();
    }
    let consumer = amqp.consume("passing").await;
    amqp.channel.basic_cancel(consumer.tag(), Default::default()).await.unwrap();
    assert_eq!(refusal(inspect(&observer, "passing")).await, 404);
    amqp.connection.close(200, "".into()).await.unwrap();
    assert_eq!(refusal(inspect(&observer, "private")).await, 404);
}

#[tokio::test]
async fn only_what_is_committed_survives_a_crash() {
    let (mut daemon, amqp) = with_queue(table([])).await;
    fill(&amqp, &["taken"]).await;
    let channel = amqp.connection.create_channel().await.unwrap();
    channel.tx_select().await.unwrap();
    let publish = async |body: &str| {
        channel
            .basic_publish("".into(), "q".into(), Default::default(), body.as_bytes(), persistent())
            .await
            .unwrap();
    };
    publish("undone").await;
    channel.tx_rollback().await.unwrap();
    channel
        .basic_get("q".into(), Default::default())
        .await
        .unwrap()
        .unwrap()
        .ack(Default::default())
        .await
        .unwrap();
    publish("committed").await;
    channel.tx_commit().await.unwrap();
    publish("open").await;
    daemon.kill().await;
    daemon.restart().await;
    assert_eq!(drain(&Amqp::connect(&daemon).await, "q").await, ["committed"]);
}

#[tokio::test]
async fn direct_reply_reaches_the_requester_while_it_listens() {
    const REPLIES: &str = "amq.rabbitmq.reply-to";
    let (daemon, responder) = with_queue(table([])).await;
    let requester = Amqp::connect(&daemon).await;
    let mut replies = requester.consume(REPLIES).await;
    requester.publish_with("", "q", b"ping", BasicProperties::default().with_reply_to(REPLIES.into())).await;
    let address = responder.get("q").await.unwrap().properties.reply_to().clone().unwrap();
    assert_eq!(inspect(&responder, address.as_str()).await.unwrap().consumer_count(), 1);
    responder.publish("", address.as_str(), b"pong").await;
    assert_eq!(next(&mut replies).await.data, b"pong");
    requester.channel.close(200, "".into()).await.unwrap();
    assert_eq!(refusal(inspect(&responder, address.as_str())).await, 404);
}

#[tokio::test]
async fn connection_lives_on_after_a_new_secret() {
    let (_daemon, amqp) = with_queue(table([])).await;
    soon(amqp.connection.update_secret("guest".into(), "renewal".into())).await.unwrap();
    assert_eq!(amqp.declare("q").await, 0);
}

#[tokio::test]
async fn internal_exchange_is_reached_by_binding_and_as_an_alternate_but_not_directly() {
    let (_daemon, amqp) = with_queue(table([])).await;
    declare_exchange(&amqp, "inner", "fanout", true, table([])).await;
    declare_exchange(&amqp, "front", "direct", false, table([("alternate-exchange", text("inner"))])).await;
    amqp.bind("q", "inner", "").await;
    amqp.channel
        .exchange_bind("inner".into(), "amq.topic".into(), "a.*".into(), Default::default(), table([]))
        .await
        .unwrap();
    amqp.publish("front", "unmatched", b"alternate").await;
    amqp.publish("amq.topic", "a.b", b"bound").await;
    assert_eq!(drain(&amqp, "q").await, ["alternate", "bound"]);
    assert_eq!(refusal(publish_mandatory(&amqp, "inner", "")).await, 403);
}

#[tokio::test]
async fn cc_and_bcc_add_keys_and_bcc_is_hidden() {
    let (_daemon, amqp) = with_queue(table([])).await;
    amqp.declare("blind").await;
    let keys = |key| AMQPValue::FieldArray(vec![text(key)].into());
    let headers = table([("CC", keys("q")), ("BCC", keys("blind"))]);
    amqp.publish_with("", "nobody", b"m", persistent().with_headers(headers)).await;
    for queue in ["q", "blind"] {
        assert_eq!(amqp.get(queue).await.unwrap().properties.headers(), &Some(table([("CC", keys("q"))])));
    }
}

#[tokio::test]
async fn retained_message_that_reached_no_queue_hides_its_bcc_too() {
    let (_daemon, amqp) = with_queue(table([])).await;
    let blind = AMQPValue::FieldArray(vec![text("secret")].into());
    amqp.publish_with(
        "amq.topic",
        "a",
        b"m",
        persistent().with_headers(table([("BCC", blind), ("x-retain", true.into())])),
    )
    .await;
    let asking = table([("x-retained", true.into())]);
    amqp.channel
        .queue_bind("q".into(), "amq.topic".into(), "a".into(), Default::default(), asking)
        .await
        .unwrap();
    assert_eq!(header(&amqp.get("q").await.unwrap(), "BCC"), None);
}

#[tokio::test]
async fn delayed_message_is_overtaken_and_survives_a_crash() {
    let (mut daemon, amqp) = with_queue(table([])).await;
    declare_exchange(&amqp, "later", "x-delayed-message", false, table([("x-delayed-type", text("fanout"))]))
        .await;
    amqp.bind("q", "later", "").await;
    amqp.publish_with("later", "", b"delayed", persistent().with_headers(table([("x-delay", 3000.into())])))
        .await;
    amqp.publish("later", "", b"prompt").await;
    daemon.kill().await;
    daemon.restart().await;
    let amqp = Amqp::connect(&daemon).await;
    until(async || amqp.declare("q").await == 2).await;
    assert_eq!(drain(&amqp, "q").await, ["prompt", "delayed"]);
}

#[tokio::test]
async fn consistent_hash_sends_each_key_to_one_queue() {
    let (_daemon, amqp) = with_queue(table([])).await;
    declare_exchange(&amqp, "shards", "x-consistent-hash", false, table([])).await;
    for queue in ["q", "r"] {
        amqp.declare(queue).await;
        amqp.bind(queue, "shards", "1").await;
    }
    for key in (0..40).map(|n| (n % 20).to_string()) {
        amqp.publish("shards", &key, key.as_bytes()).await;
    }
    let (q, r) = (drain(&amqp, "q").await, drain(&amqp, "r").await);
    assert!(
        q.len() + r.len() == 40 && !q.is_empty() && !r.is_empty() && q.iter().all(|key| !r.contains(key))
    );
}

#[tokio::test]
async fn retained_message_comes_only_to_a_binding_that_asks() {
    let (_daemon, amqp) = with_queue(table([])).await;
    amqp.publish_with(
        "amq.topic",
        "a.b",
        b"kept",
        persistent().with_headers(table([("x-retain", true.into())])),
    )
    .await;
    amqp.bind("q", "amq.topic", "#").await;
    assert_eq!(amqp.declare("q").await, 0);
    let asking = table([("x-retained", true.into())]);
    amqp.channel
        .queue_bind("q".into(), "amq.topic".into(), "a.*".into(), Default::default(), asking)
        .await
        .unwrap();
    assert_eq!(drain(&amqp, "q").await, ["kept"]);
}
