//! Connections, channels, consumers, sessions and counts, of all three protocols.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rumqttc::QoS;
use serde_json::{Value as Json, json};

use super::{Api, assert_has, column};
use crate::harness::amqp::{Amqp, next};
use crate::harness::mqtt::v4::{Mqtt, options};
use crate::harness::stomp::Stomp;
use crate::harness::{Daemon, until};

fn path(list: &str, name: &Json) -> String {
    format!("{list}/{}", utf8_percent_encode(name.as_str().unwrap(), NON_ALPHANUMERIC))
}

#[tokio::test]
async fn every_protocol_is_listed_and_counted_at_once() {
    let daemon = Daemon::start().await;
    let (api, amqp) = (Api::new(&daemon), Amqp::connect(&daemon).await);
    let (mut mqtt, mut stomp) = (Mqtt::connect(&daemon, "sensor").await, Stomp::connect(&daemon).await);
    amqp.declare("q").await;
    amqp.bind("q", "amq.topic", "#").await;
    let mut consumer = amqp.consume("q").await;
    stomp.request("SUBSCRIBE", &[("id", "mine"), ("destination", "/topic/t"), ("ack", "client")], b"").await;
    mqtt.publish("t", QoS::AtLeastOnce, b"").await;
    next(&mut consumer).await;
    let message = stomp.expect("MESSAGE").await;
    assert_eq!(api.get("overview").await["queue_totals"]["messages_unacknowledged"], 1);
    stomp.request("ACK", &[("id", message.header("ack").unwrap())], b"").await;

    let overview = api.get("overview").await;
    let figures =
        |published, delivered| json!({"connections": 1, "published": published, "delivered": delivered});
    assert_eq!(
        overview["protocols"],
        json!({"amqp": figures(0, 1), "mqtt": figures(1, 0), "stomp": figures(0, 1)})
    );
    assert_eq!(overview["message_stats"], json!({"publish": 1, "deliver_get": 2, "ack": 1}));
    assert_eq!(
        api.get("queues/%2F/q").await["message_stats"],
        json!({"publish": 1, "deliver_get": 1, "ack": 0})
    );
    let connections = api.get("connections?sort=protocol_id").await;
    assert_eq!(column(&connections, "protocol"), json!(["AMQP 0-9-1", "MQTT 3-1-1", "STOMP 1.2"]));
    assert_eq!(
        column(&api.get("connections?page=1&name=sensor").await["items"], "client_id"),
        json!(["sensor"])
    );
    let consumers = api.get("consumers?sort=protocol_id").await;
    assert_eq!(column(&consumers, "consumer_tag"), json!([consumer.tag().as_str(), "mine"]));
    let channel = api.get(&path("channels", &consumers[0]["channel_details"]["name"])).await;
    assert_has(
        &channel,
        json!({"number": amqp.channel.id(), "confirm": true, "consumer_details": [consumers[0]]}),
    );
    let map = api.get("map/%2F").await;
    assert_has(
        &map["publishers"][0],
        json!({"client_id": "sensor", "exchanges": ["amq.topic"], "published": 1}),
    );
    assert_eq!(column(&map["consumers"], "protocol"), json!(["amqp", "stomp"]));
}

#[tokio::test]
async fn closed_connection_is_told_why_and_its_counts_remain() {
    let daemon = Daemon::start().await;
    let (api, mut stomp) = (Api::new(&daemon), Stomp::connect(&daemon).await);
    stomp.request("SEND", &[("destination", "/topic/t")], b"").await;
    api.with("X-Reason: moving house")
        .delete(&path("connections", &api.get("connections").await[0]["name"]))
        .await;
    assert!(String::from_utf8(stomp.expect("ERROR").await.body).unwrap().contains("moving house"));
    until(async || api.get("connections").await == json!([])).await;
    assert_eq!(api.get("overview").await["protocols"]["stomp"]["published"], 1);
}

#[tokio::test]
async fn sessions_are_shown_online_and_offline_until_deleted() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    let (mut clean, mut lasting) = (Mqtt::connect(&daemon, "clean").await, options(&daemon, "a/1"));
    clean.subscribe("$share/g/x", QoS::AtMostOnce).await;
    lasting.set_clean_session(false);
    let mut lasting = Mqtt::with_options(lasting).await;
    lasting.subscribe("v1.0/+", QoS::AtLeastOnce).await;
    drop(lasting);
    until(async || column(&api.get("mqtt/sessions").await, "online") == json!([false, true])).await;
    api.publish("amq.topic", "v1/0.t", "").await;
    let subscriptions = json!([{"filter": "v1.0/+", "qos": 1}]);
    let expected =
        json!({"user": "guest", "messages": 1, "expiry_interval": u32::MAX, "subscriptions": subscriptions});
    assert_has(&api.get("mqtt/sessions/%2F/a%2F1").await, expected);
    assert_eq!(
        api.get("mqtt/sessions/%2F/clean").await["subscriptions"],
        json!([{"filter": "$share/g/x", "qos": 0}])
    );
    assert_eq!(column(&api.get("mqtt/sessions?sort=messages").await, "client_id"), json!(["clean", "a/1"]));
    assert_eq!(api.user("u", "management", Some(".*")).await.get("mqtt/sessions").await, json!([]));

    api.delete("mqtt/sessions/%2F/a%2F1").await;
    api.delete("mqtt/sessions/%2F/clean").await;
    assert_eq!([api.get("mqtt/sessions").await, api.get("queues").await], [json!([]), json!([])]);
    assert!(clean.take(|_| false).await.is_none());
}
