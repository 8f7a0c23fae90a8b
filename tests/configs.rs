//! The example configurations, used as their comments say. `login` has the test of production.toml.

use std::fs;

use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Packet, PubAckReason};

use crate::harness::Daemon;
use crate::harness::mqtt::v5::Mqtt;
use crate::harness::users::{amqp, mqtt_options, reload, stomp};
use crate::login::MOSQUITTO_FILE;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/configs");

/// With every file and variable that an example names.
fn furnished(file: &str) -> Daemon {
    let mut daemon = Daemon::new(&fs::read_to_string(format!("{FOLDER}/{file}")).unwrap());
    daemon.set("CROSSMQ_DATA_DIR", "data");
    daemon.set("ADMIN_PASSWORD", "admin");
    crate::transports::make_certificates(&daemon.path("tls"));
    fs::create_dir(daemon.path("secrets")).unwrap();
    // As an editor on Windows saves them.
    let secrets = [("admin", "admin"), ("backend", "backend"), ("dashboard", "dashboard")];
    for (name, text) in secrets.into_iter().chain([("devices", MOSQUITTO_FILE.trim())]) {
        fs::write(daemon.path(&format!("secrets/{name}")), format!("\u{feff}{text}\r\n")).unwrap();
    }
    daemon
}

#[tokio::test]
async fn every_example_is_valid() {
    let names = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let examples: Vec<_> = names.filter(|name| name.ends_with(".toml")).collect();
    assert!(!examples.is_empty());
    for name in examples {
        let verdict = furnished(&name).run(&["check-config"]).await;
        assert_eq!(verdict.as_deref(), Ok("the configuration is valid\n"), "{name}");
    }
}

#[tokio::test]
async fn iot_example_confines_devices_and_lets_dashboards_only_watch() {
    let mut daemon = furnished("iot.toml");
    daemon.set("CROSSMQ_MQTT__TLS_LISTEN", "127.0.0.1:0");
    daemon.set("CROSSMQ_STOMP__WSS_LISTEN", "127.0.0.1:0");
    daemon.restart().await;
    let mut dashboard = stomp(&daemon, "dashboard", "dashboard").await.unwrap();
    let reports = [("id", "1"), ("destination", "/topic/devices.*.reports.#")];
    dashboard.request("SUBSCRIBE", &reports, b"").await;
    let backend = amqp(&daemon, "backend", "backend").await.unwrap();
    backend.declare("backend.in").await;
    backend.bind("backend.in", "amq.topic", "devices.*.reports.#").await;

    let mut device = Mqtt::with_options(mqtt_options(&daemon, "sensor", "test12", "sensor")).await;
    device.client.publish("devices/other/reports/temp", QoS::AtLeastOnce, false, "99").await.unwrap();
    device
        .take(|packet| matches!(packet, Packet::PubAck(ack) if ack.reason == PubAckReason::NotAuthorized))
        .await;
    device.publish("devices/sensor/reports/temp", QoS::AtLeastOnce, b"20").await;
    assert_eq!(dashboard.expect("MESSAGE").await.body, b"20");
    assert_eq!(backend.declare("backend.in").await, 1);

    device.subscribe("devices/sensor/commands/#", QoS::AtLeastOnce).await;
    dashboard.send("SEND", &[("destination", "/topic/devices.sensor.commands.x")], b"forged").await.unwrap();
    dashboard.expect("ERROR").await;
    backend.publish("amq.topic", "devices.sensor.commands.x", b"open").await;
    assert_eq!(device.next().await.payload, "open");
}

#[tokio::test]
async fn container_starts_only_with_a_user_who_can_log_in() {
    let (password, tags) = ("CROSSMQ_USERS__ADMIN__PASSWORD", "CROSSMQ_USERS__ADMIN__TAGS");
    let mut daemon = furnished("container.toml");
    for (given_password, given_tags) in [("", ""), ("secret", ""), ("", "administrator")] {
        daemon.set(password, given_password);
        daemon.set(tags, given_tags);
        let error = daemon.run(&["--require-user"]).await.unwrap_err();
        assert!(error.contains(password) && error.contains(tags), "{error}");
    }
    daemon.set(password, "secret");
    daemon.restart_with(&["--require-user"]).await;
    assert!(amqp(&daemon, "admin", "secret").await.is_ok() && amqp(&daemon, "guest", "guest").await.is_err());
}

#[tokio::test]
async fn reload_cannot_bring_guest_back_where_a_user_is_required() {
    let mut daemon = Daemon::new("users.ada = { password = 'secret', tags = 'administrator' }");
    daemon.restart_with(&["--require-user"]).await;
    assert!(reload(&daemon, "").await.unwrap_err().contains("nobody could log in"));
    assert!(amqp(&daemon, "guest", "guest").await.is_err());
}
