//! Exchanges, queues, bindings, messages and lists.

use serde_json::{Value as Json, json};

use super::{Api, assert_has, column};
use crate::harness::Daemon;
use crate::harness::amqp::Amqp;

#[tokio::test]
async fn status_codes_are_rabbitmqs() {
    let daemon = Daemon::start().await;
    for (method, path, body, status) in [
        ("PUT", "exchanges/%2F/e", json!({"type": "topic"}), 201),
        ("PUT", "exchanges/%2F/e", json!({"type": "topic"}), 204),
        ("PUT", "exchanges/%2F/e", json!({"type": "direct"}), 400),
        ("PUT", "exchanges/%2F/amq.e", json!({}), 401),
        ("PUT", "exchanges/missing/e", json!({}), 404),
        ("PUT", "queues/%2F/q", json!({"durable": "true"}), 201),
        ("PUT", "queues/%2F/r", json!({"durable": "yes"}), 400),
        ("PUT", "queues/%2F/r", json!([1]), 400),
        ("POST", "bindings/%2F/e/e/q/q", json!({}), 201),
        ("POST", "bindings/%2F/e/e/q/missing", json!({}), 404),
        ("DELETE", "exchanges/%2F/e?if-unused=true", Json::Null, 400),
        ("POST", "exchanges/%2F//publish", json!({"routing_key": "q", "payload": ""}), 200),
        ("DELETE", "queues/%2F/q?if-empty=true", Json::Null, 400),
        ("DELETE", "queues/%2F/q/contents", Json::Null, 204),
        ("DELETE", "queues/%2F/q?if-empty=true", Json::Null, 204),
        ("DELETE", "queues/%2F/q", Json::Null, 404),
        ("PUT", "vhosts//", Json::Null, 400),
        ("PATCH", "overview", Json::Null, 405),
        ("GET", "queues/", Json::Null, 200),
        ("GET", "aliveness-test/%2F", Json::Null, 200),
        ("GET", "health/checks/alarms", Json::Null, 200),
        ("GET", "health/checks/port-listener/1", Json::Null, 503),
        ("GET", "health/checks/protocol-listener/mqtt", Json::Null, 200),
    ] {
        assert_eq!(Api::new(&daemon).status(method, path, body).await, status, "{method} {path}");
    }
}

#[tokio::test]
async fn what_was_answered_survives_a_kill() {
    let mut daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    api.put("queues/%2F/q", json!({"durable": true})).await;
    api.post("bindings/%2F/e/amq.topic/q/q", json!({"routing_key": "a.*"})).await;
    assert!(api.publish("amq.topic", "a.1", "taken").await && api.publish("amq.topic", "a.2", "kept").await);
    api.post("queues/%2F/q/get", json!({"count": 1, "ackmode": "ack_requeue_false"})).await;
    api.put("vhosts/plant", json!({"description": "Line 1", "tags": "a, b"})).await;
    daemon.kill().await;
    daemon.restart().await;
    let api = Api::new(&daemon);
    let left = api.post("queues/%2F/q/get", json!({"count": 9, "ackmode": "ack_requeue_true"})).await;
    assert_eq!(column(&left, "payload"), json!(["kept"]));
    assert_has(&api.get("vhosts/plant").await, json!({"description": "Line 1", "tags": ["a", "b"]}));
}

#[tokio::test]
async fn properties_reach_amqp_and_come_back_unchanged() {
    let daemon = Daemon::start().await;
    let (api, amqp) = (Api::new(&daemon), Amqp::connect(&daemon).await);
    amqp.declare("q").await;
    let properties = json!({
        "delivery_mode": 2, "priority": 3, "expiration": "600000", "timestamp": 5, "reply_to": "r", "user_id": "guest",
        "headers": {"n": 1, "list": [1.5, {"flag": true}]},
    });
    let message = json!({"routing_key": "q", "payload": "/wA=", "payload_encoding": "base64", "properties": properties});
    api.post("exchanges/%2F/amq.default/publish", message).await;
    api.publish("amq.default", "q", "né").await;
    let got =
        api.post("queues/%2F/q/get", json!({"count": 2, "ackmode": "ack_requeue_true", "truncate": 2})).await;
    assert_has(
        &got[0],
        json!({"properties": properties, "payload": "/wA=", "message_count": 1, "redelivered": false}),
    );
    assert_has(&got[1], json!({"payload": "n", "payload_encoding": "string", "payload_bytes": 3}));
    let delivery = amqp.get("q").await.unwrap();
    assert_eq!((&delivery.data[..], *delivery.properties.priority()), (&b"\xFF\0"[..], Some(3)));
}

#[tokio::test]
async fn binding_is_deleted_by_its_properties_key_alone() {
    let daemon = Daemon::start().await;
    let (api, between) = (Api::new(&daemon), "bindings/%2F/e/amq.headers/q/q");
    api.put("queues/%2F/q", json!({})).await;
    api.post(between, json!({"routing_key": "a.# b"})).await;
    api.post(between, json!({"arguments": {"n": 1}})).await;
    let reply = api.open("POST", between, r#"{"arguments": {"x-match": "any", "n": 2}}"#).await;
    let location = reply.head.lines().find_map(|line| line.strip_prefix("location: q/")).unwrap();
    api.delete(&format!("{between}/{location}")).await;
    api.delete(&format!("{between}/a.%2523+b")).await;
    assert_eq!(column(&api.get("queues/%2F/q/bindings").await, "arguments"), json!([{}, {"n": 1}]));
}

#[tokio::test]
async fn lists_are_filtered_sorted_paged_and_narrowed() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    for name in ["d", "a", "e.x", "C", "b"] {
        api.put(&format!("queues/%2F/{name}"), json!({})).await;
    }
    api.publish("amq.default", "b", "").await;
    assert_eq!(
        api.get("queues?page=2&page_size=2&columns=name,message_stats.publish").await,
        json!({
            "total_count": 5, "filtered_count": 5, "item_count": 2, "page": 2, "page_size": 2, "page_count": 3,
            "items": [{"name": "b", "message_stats": {"publish": 1}}, {"name": "d", "message_stats": {"publish": 0}}],
        })
    );
    for (query, names) in [
        ("page=3&page_size=2", json!(["e.x"])),
        ("page=1&name=c", json!(["C"])),
        ("page=1&name=.", json!(["e.x"])),
        ("page=1&name=none", json!([])),
        ("page=1&name=%5E[ab]&use_regex=true&sort_reverse=true", json!(["b", "a"])),
        ("page=1&page_size=1&sort=messages&sort_reverse=true", json!(["b"])),
    ] {
        assert_eq!(column(&api.get(&format!("queues?{query}")).await["items"], "name"), names, "{query}");
    }
    for query in ["page=0", "page=2", "page=1&page_size=501", "page=1&name=(&use_regex=true"] {
        assert_eq!(api.status("GET", &format!("queues?{query}"), Json::Null).await, 400, "{query}");
    }
}
