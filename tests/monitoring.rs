//! Metrics, health checks, `$SYS` topics and connection events.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use lapin::types::AMQPValue;
use rumqttc::QoS;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::cli::{json, ok, ok_with};
use crate::harness::amqp::Amqp;
use crate::harness::bare_mqtt::BareMqtt;
use crate::harness::mqtt::v4::Mqtt;
use crate::harness::stomp::Stomp;
use crate::harness::{Daemon, soon, until};

/// The status and the body. `login` is `user:password`, or empty for none.
fn get(daemon: &Daemon, path: &str, login: &str) -> (u16, String) {
    let mut request =
        crossmq_auth::http_agent("").unwrap().get(format!("http://{}{path}", daemon.address("HTTP")));
    if !login.is_empty() {
        request = request.header("authorization", format!("Basic {}", BASE64_STANDARD.encode(login)));
    }
    let mut answer =
        request.config().timeout_global(None).http_status_as_error(false).build().call().unwrap();
    (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
}

fn scrape(daemon: &Daemon, path: &str) -> BTreeMap<String, f64> {
    let (status, page) = get(daemon, path, "guest:guest");
    assert!(status == 200 && page.ends_with("# EOF\n"), "{page}");
    let samples =
        page.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    samples
        .map(|(name, value)| (name.strip_prefix("crossmq_").unwrap().into(), value.parse().unwrap()))
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn metrics_count_by_protocol_and_by_fate() {
    let daemon = Daemon::start().await;
    ok(&daemon, "declare queue q --arg x-max-length=2 --arg x-overflow=reject-publish");
    ok(&daemon, "bind amq.topic q a");
    let (amqp, mut device) = (Amqp::connect(&daemon).await, Mqtt::connect(&daemon, "d").await);
    amqp.publish("amq.topic", "a", b"12").await;
    device.publish("a", QoS::AtLeastOnce, b"345").await;
    device.publish("nowhere", QoS::AtLeastOnce, b"").await;
    device.publish("a", QoS::AtMostOnce, b"too many").await;
    let wanted = [
        (r#"messages_published_total{protocol="amqp"}"#, 1.0),
        (r#"messages_published_total{protocol="mqtt"}"#, 3.0),
        (r#"connections{protocol="mqtt"}"#, 1.0),
        (r#"connections{protocol="stomp"}"#, 0.0),
        (r#"alarm{resource="disk"}"#, 0.0),
        ("messages_refused_total", 1.0),
        ("messages_unroutable_total", 1.0),
        ("messages_dropped_total", 0.0),
        ("messages_ready", 2.0),
        ("messages_ready_bytes", 5.0),
    ];
    until(async || {
        let metrics = scrape(&daemon, "/metrics");
        wanted.iter().all(|(name, value)| metrics[*name] == *value)
    })
    .await;
    let metrics = scrape(&daemon, "/metrics");
    assert!(metrics["sync_duration_seconds_count"] >= 2.0 && metrics["sync_duration_seconds_sum"] > 0.0);
    assert_eq!(metrics[r#"sync_duration_seconds_bucket{le="+Inf"}"#], metrics["sync_duration_seconds_count"]);
    assert!(!metrics.keys().any(|name| name.starts_with("queue_")));
}

#[tokio::test]
async fn queue_name_stays_inside_its_label() {
    let daemon = Daemon::start().await;
    let (amqp, name) = (Amqp::connect(&daemon).await, r#"a"} 9\"#);
    amqp.declare(name).await;
    amqp.publish("", name, b"x").await;
    let metrics = scrape(&daemon, "/metrics/per-object");
    assert_eq!(metrics[r#"queue_messages_ready{vhost="/",queue="a\"} 9\\"}"#], 1.0);
}

#[tokio::test]
async fn scraping_takes_the_monitoring_tag() {
    let daemon = Daemon::start().await;
    ok_with(&daemon, "user add watcher --tags monitoring", b"secret");
    ok_with(&daemon, "user add manager --tags management", b"secret");
    for path in ["/metrics", "/metrics/per-object"] {
        let statuses = ["", "watcher:wrong", "manager:secret", "watcher:secret"]
            .map(|login| get(&daemon, path, login).0);
        assert_eq!(statuses, [401, 401, 401, 200]);
    }
}

#[tokio::test]
async fn alarm_ends_readiness_but_not_liveness() {
    assert_eq!(get(&Daemon::start().await, "/health/ready", ""), (200, "ok\n".into()));
    let daemon = Daemon::with_config("resources.min_free_disk = '1000TB'").await;
    assert_eq!(get(&daemon, "/health/ready", ""), (503, "the disk alarm is in effect\n".into()));
    assert_eq!(get(&daemon, "/health", "").0, 200);
    assert_eq!(scrape(&daemon, "/metrics")[r#"alarm{resource="disk"}"#], 1.0);
}

#[tokio::test]
async fn sys_topics_are_retained_and_published_only_when_they_change() {
    let daemon = Daemon::with_config("monitoring.sys_interval = '20ms'").await;
    let (mut watcher, mut last) = (Mqtt::connect(&daemon, "watcher").await, BTreeMap::new());
    watcher.subscribe("$SYS/broker/#", QoS::AtMostOnce).await;
    let mut wait_for = async |topic: &str, value: &str| {
        while last.get(&format!("$SYS/broker/{topic}")).is_none_or(|last| last != value) {
            let message = watcher.next().await;
            let before = last.insert(message.topic.clone(), message.payload.clone());
            assert_ne!(before, Some(message.payload), "{}", message.topic);
        }
    };
    soon(wait_for("clients/connected", "1")).await;
    let (mut device, _) = BareMqtt::connect(&daemon, "device", None).await;
    device.subscribe("a", rumqttc::v5::mqttbytes::QoS::AtLeastOnce).await;
    soon(wait_for("clients/connected", "2")).await;
    device.disconnect().await;
    ok(&daemon, "publish --topic a --retain on");
    for (topic, value) in [
        ("clients/disconnected", "1"),
        ("clients/maximum", "2"),
        ("subscriptions/count", "2"),
        ("retained messages/count", "1"),
        ("publish/messages/received", "1"),
    ] {
        soon(wait_for(topic, value)).await;
    }
    let mut late = Mqtt::connect(&daemon, "late").await;
    late.subscribe("$SYS/broker/version", QoS::AtMostOnce).await;
    let version = late.next().await;
    assert!(version.retain && version.payload.starts_with(b"CrossMQ version "));
}

/// Takes events from the durable queue `events`.
struct Events(Amqp);

impl Events {
    async fn watch(daemon: &Daemon) -> Self {
        let amqp = Amqp::connect(daemon).await;
        amqp.declare("events").await;
        amqp.bind("events", "amq.rabbitmq.event", "connection.*").await;
        Self(amqp)
    }

    /// Its routing key and those of the named headers that it has.
    async fn next_with(&self, names: &[&str]) -> String {
        let mut event = None;
        until(async || {
            event = self.0.get("events").await;
            event.is_some()
        })
        .await;
        let event = event.unwrap();
        event.ack(Default::default()).await.unwrap();
        let headers = event.properties.headers().as_ref().unwrap().inner();
        let values = names.iter().filter_map(|name| headers.get(*name)).map(|value| match value {
            AMQPValue::LongString(text) => format!(" {text}"),
            other => format!(" {other:?}"),
        });
        event.routing_key.to_string() + &values.collect::<String>()
    }

    async fn next(&self) -> String {
        self.next_with(&["protocol", "client_id", "reason"]).await
    }

    async fn expect_visit(&self, who: &str, reason: &str) {
        assert_eq!(self.next().await, format!("connection.created {who}"));
        assert_eq!(self.next().await, format!("connection.closed {who} {reason}"));
    }
}

/// Sends `bytes`, and reads until the daemon closes the connection.
async fn send_raw(daemon: &Daemon, protocol: &str, bytes: &[u8]) {
    let mut stream = TcpStream::connect(daemon.address(protocol)).await.unwrap();
    stream.write_all(bytes).await.unwrap();
    _ = soon(stream.read_to_end(&mut Vec::new())).await;
}

fn close_by_api(daemon: &Daemon, protocol: &str) {
    let connections = json(daemon, "list connections");
    let found = connections.as_array().unwrap().iter().find(|row| row["protocol_id"] == protocol).unwrap();
    let url = format!("http://{}", daemon.address("HTTP"));
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_crossmq"));
    command.env_clear().args(["--url", &url, "delete", "connection", found["name"].as_str().unwrap()]);
    assert!(command.status().unwrap().success());
}

#[tokio::test(flavor = "multi_thread")]
async fn mqtt_events_give_the_real_reason() {
    let daemon = Daemon::start().await;
    let events = Events::watch(&daemon).await;
    let connect = async || BareMqtt::connect(&daemon, "d", None).await.0;
    connect().await.disconnect().await;
    let names = ["protocol_version", "user", "vhost", "peer_host"];
    assert_eq!(events.next_with(&names).await, "connection.created MQTT 5-0 guest / 127.0.0.1");
    assert_eq!(events.next().await, "connection.closed mqtt d clean_disconnect");
    drop(connect().await);
    events.expect_visit("mqtt d", "connection_lost").await;
    let _closed = connect().await;
    close_by_api(&daemon, "mqtt");
    events.expect_visit("mqtt d", "closed_by_administrator").await;
    let _deleted = connect().await;
    ok(&daemon, "delete session d");
    events.expect_visit("mqtt d", "closed_by_administrator").await;
    send_raw(&daemon, "MQTT", b"\x10\x0d\0\x04MQTT\x04\x02\0\x01\0\x01d").await;
    events.expect_visit("mqtt d", "keep_alive_timeout").await;
    send_raw(&daemon, "MQTT", b"\x10\x0d\0\x04MQTT\x04\x02\0\0\0\x01d\0\0").await;
    events.expect_visit("mqtt d", "protocol_error").await;
}

#[tokio::test]
async fn takeover_closes_the_old_connection_before_it_announces_the_new() {
    let daemon = Daemon::start().await;
    let events = Events::watch(&daemon).await;
    let _all = futures::future::join_all((0..20).map(|_| BareMqtt::connect(&daemon, "d", None))).await;
    for _ in 1..20 {
        events.expect_visit("mqtt d", "taken_over").await;
    }
    assert_eq!(events.next().await, "connection.created mqtt d");
    assert!(events.0.get("events").await.is_none());
}

#[tokio::test(flavor = "multi_thread")]
async fn stomp_and_amqp_events_give_the_real_reason() {
    let daemon = Daemon::start().await;
    let events = Events::watch(&daemon).await;
    for (rest, reason) in [
        ("\n\0DISCONNECT\n\n\0", "clean_disconnect"),
        ("\n\0NONSENSE\n\n\0", "protocol_error"),
        ("heart-beat:100,0\n\n\0", "keep_alive_timeout"),
    ] {
        send_raw(&daemon, "STOMP", format!("CONNECT\naccept-version:1.2\n{rest}").as_bytes()).await;
        events.expect_visit("stomp", reason).await;
    }
    drop(Stomp::connect(&daemon).await);
    events.expect_visit("stomp", "connection_lost").await;
    ok_with(&daemon, "user add ada", b"secret");
    ok(&daemon, "permission set ada .* .* .*");
    let _ada = Stomp::connect_with(&daemon, &[("login", "ada"), ("passcode", "secret")]).await;
    ok(&daemon, "user delete ada");
    events.expect_visit("stomp", "access_revoked").await;

    soon(Amqp::connect(&daemon).await.connection.close(200, "done".into())).await.unwrap();
    events.expect_visit("amqp", "clean_disconnect").await;
    let amqp = Amqp::connect(&daemon).await;
    assert!(soon(amqp.channel.basic_recover(Default::default())).await.is_err());
    events.expect_visit("amqp", "protocol_error").await;
}

#[tokio::test]
async fn durable_queue_keeps_the_events_of_a_shutdown() {
    let mut daemon = Daemon::start().await;
    let _watcher = Events::watch(&daemon).await;
    let _clients = (BareMqtt::connect(&daemon, "d", None).await, Stomp::connect(&daemon).await);
    daemon.stop().await;
    daemon.restart().await;
    let (events, mut seen) = (Events::watch(&daemon).await, Vec::new());
    for _ in 0..5 {
        seen.push(events.next().await);
    }
    seen[2..].sort();
    let closed = ["amqp", "mqtt d", "stomp"].map(|who| format!("connection.closed {who} shutdown"));
    assert_eq!(seen[2..], closed);
}
