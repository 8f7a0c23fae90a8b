//! Explain, tap and retained messages.

use serde_json::{Value as Json, json};
use tokio::io::AsyncBufReadExt;

use super::{Api, Reply, assert_has, column};
use crate::harness::stomp::Stomp;
use crate::harness::{Daemon, soon};

/// `None` when the stream has ended.
async fn next_line(tap: &mut Reply) -> Option<Json> {
    let mut line = String::new();
    while line.trim().is_empty() {
        soon(tap.body.read_line(&mut line)).await.ok().filter(|read| *read > 0)?;
    }
    Some(serde_json::from_str(&line).unwrap())
}

#[tokio::test]
async fn explain_follows_the_real_route_and_publishes_nothing() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    api.put("queues/%2F/plain", Json::Null).await;
    api.put("queues/%2F/urgent", Json::Null).await;
    for key in ["a.*", "#.b", "other"] {
        api.post("bindings/%2F/e/amq.topic/q/plain", json!({"routing_key": key})).await;
    }
    api.post("bindings/%2F/e/amq.topic/e/amq.headers", json!({"routing_key": "#"})).await;
    api.post("bindings/%2F/e/amq.headers/q/urgent", json!({"arguments": {"level": 3}})).await;

    let found = api.post("explain/%2F", json!({"mqtt_topic": "a/b", "headers": {"level": "3"}})).await;
    let mut keys: Vec<String> = serde_json::from_value(column(&found["bindings"], "routing_key")).unwrap();
    keys.sort();
    assert_eq!(keys, ["", "#", "#.b", "a.*"]);
    assert_eq!(column(&found["queues"], "name"), json!(["plain", "urgent"]));
    let amqp = json!({"exchange": "amq.topic", "routing_key": "a.b"});
    assert_eq!(found["names"], json!({"amqp": amqp, "mqtt": "a/b", "stomp": "/topic/a.b"}));
    // Between AMQP clients "3" is not 3.
    let found = api.post("explain/%2F", json!({"exchange": "amq.headers", "headers": {"level": "3"}})).await;
    assert_eq!(found["queues"], json!([]));
    assert_has(&found["names"], json!({"mqtt": "$exchange/amq.headers", "stomp": "/exchange/amq.headers"}));
    let found = api.post("explain/%2F", json!({"stomp_destination": "/queue/plain"})).await;
    assert_eq!([&found["queues"][0]["name"], &found["names"]["mqtt"]], ["plain", "$queue/plain"]);
    assert_eq!(api.status("POST", "explain/%2F", json!({"mqtt_topic": "a/#"})).await, 400);
    assert_eq!(api.get("overview").await["queue_totals"]["messages"], 0);
}

#[tokio::test]
async fn tap_shows_what_its_viewer_may_read_for_as_long_as_it_may() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    let viewer = api.user("u", "management", Some(".*")).await;
    api.put("topic-permissions/%2F/u", json!({"exchange": "amq.topic", "write": "", "read": "open$"})).await;
    let mut tap = viewer.open("GET", "tap/%2F?pattern=a.*&truncate=2", "").await;
    for key in ["a.secret", "b.open", "a.open"] {
        assert!(!api.publish("amq.topic", key, "body").await, "a tap is no queue");
    }
    let expected =
        json!({"routing_key": "a.open", "payload": "bo", "payload_bytes": 4, "protocol": "internal"});
    assert_has(&next_line(&mut tap).await.unwrap(), expected);
    api.put("users/u", json!({"tags": ""})).await;
    assert_eq!(next_line(&mut tap).await, None);
}

#[tokio::test]
async fn tap_on_the_default_exchange_hides_others_queues() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    let viewer = api.user("u", "management", Some("^(amq.default|mine)$")).await;
    let mut tap = viewer.open("GET", "tap/%2F?exchange=amq.default", "").await;
    api.publish("amq.default", "theirs", "").await;
    api.publish("amq.default", "mine", "").await;
    assert_eq!(next_line(&mut tap).await.unwrap()["routing_key"], "mine");
}

#[tokio::test]
async fn tap_that_falls_behind_counts_what_it_skips() {
    const SENT: u64 = 2000;
    let daemon = Daemon::start().await;
    let (mut tap, mut stomp) =
        (Api::new(&daemon).open("GET", "tap/%2F", "").await, Stomp::connect(&daemon).await);
    stomp.request("BEGIN", &[("transaction", "t")], b"").await;
    for _ in 0..SENT {
        stomp.send("SEND", &[("destination", "/topic/a"), ("transaction", "t")], b"").await.unwrap();
    }
    stomp.request("COMMIT", &[("transaction", "t")], b"").await;
    let (mut shown, mut skipped) = (0, 0);
    while shown + skipped < SENT {
        match next_line(&mut tap).await.unwrap()["skipped"].as_u64() {
            Some(count) => skipped += count,
            None => shown += 1,
        }
    }
    assert!(shown > 0 && skipped > 0 && shown + skipped == SENT, "{shown} and {skipped}");
}

#[tokio::test]
async fn retained_messages_are_listed_by_pattern_and_cleared_for_good() {
    let mut daemon = Daemon::start().await;
    let (api, mut stomp) = (Api::new(&daemon), Stomp::connect(&daemon).await);
    for destination in ["/topic/a.1", "/topic/a.2", "/topic/b"] {
        stomp.request("SEND", &[("destination", destination), ("retain", "true")], b"on").await;
    }
    assert_eq!(column(&api.get("retained/%2F?pattern=a.*").await, "routing_key"), json!(["a.1", "a.2"]));
    api.delete("retained/%2F?routing_key=a.1").await;
    assert_eq!(api.status("DELETE", "retained/%2F?routing_key=a.1", Json::Null).await, 404);
    daemon.kill().await;
    daemon.restart().await;
    assert_eq!(column(&Api::new(&daemon).get("retained/%2F").await, "routing_key"), json!(["a.2", "b"]));
}

#[tokio::test]
async fn explain_names_the_queue_that_a_stomp_send_would_declare() {
    let daemon = Daemon::start().await;
    let (api, mut stomp) = (Api::new(&daemon), Stomp::connect(&daemon).await);
    for (destination, declared) in [
        ("/queue/a%2Fb", Some("a/b")),
        ("bare", Some("bare")),
        ("/amq/queue/c", None),
        ("/reply-queue/d", None),
        ("/queue/amq.gen-e", None),
        ("/topic/f", None),
    ] {
        let explain = async || {
            api.post("explain/%2F", json!({"stomp_destination": destination})).await["queues"].take()
        };
        let as_kind = |kind| Json::from_iter(declared.map(|name| json!({"name": name, "kind": kind})));
        assert_eq!(explain().await, as_kind("new"), "{destination}");
        stomp.request("SEND", &[("destination", destination)], b"").await;
        assert_eq!(explain().await, as_kind("named"), "{destination}");
    }
}
