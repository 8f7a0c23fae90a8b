//! Starting and stopping: settings, ports, logs and signals.

use std::net::{SocketAddr, TcpListener};

use futures::StreamExt;
use rumqttc::v5::mqttbytes::v5::{DisconnectReasonCode, Packet};
use rustix::process::{Resource, Rlimit, Signal, prlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::amqp::{self, Amqp};
use crate::harness::bare_mqtt::BareMqtt;
use crate::harness::stomp::Stomp;
use crate::harness::{Daemon, soon};

const PROTOCOLS: [&str; 4] = ["AMQP", "MQTT", "STOMP", "HTTP"];

async fn assert_healthy(address: SocketAddr) {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").await.unwrap();
    let mut response = String::new();
    soon(stream.read_to_string(&mut response)).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 200 ") && response.ends_with("\r\n\r\nok\n"), "{response}");
}

#[tokio::test]
async fn every_listed_address_is_printed_and_served() {
    let mut daemon = Daemon::new("");
    daemon.set("CROSSMQ_HTTP__LISTEN", "127.0.0.1:0, localhost:0");
    daemon.restart().await;
    let has_ipv6 = TcpListener::bind("[::1]:0").is_ok();
    assert_eq!(daemon.addresses("HTTP").len(), 2 + usize::from(has_ipv6));
    for address in daemon.addresses("HTTP") {
        assert_healthy(address).await;
    }
}

#[tokio::test]
async fn systemd_is_told_when_the_daemon_is_ready() {
    let mut daemon = Daemon::new("");
    let systemd = tokio::net::UnixDatagram::bind(daemon.path("notify")).unwrap();
    daemon.set("NOTIFY_SOCKET", daemon.path("notify").to_str().unwrap());
    daemon.restart().await;
    let mut news = Vec::new();
    soon(systemd.recv_buf(&mut news)).await.unwrap();
    assert_eq!(news, b"READY=1\n");
}

#[tokio::test]
async fn bad_setting_is_named_and_nothing_starts() {
    let mut daemon = Daemon::new("[mqtt]\nlisen = '127.0.0.1:0'");
    let error = daemon.run(&[]).await.unwrap_err();
    assert!(["crossmq.toml", "mqtt", "lisen"].iter().all(|name| error.contains(name)), "{error}");

    daemon = Daemon::new("");
    daemon.set("CROSSMQ_AMQP__LISTEN", "nowhere");
    let error = daemon.run(&[]).await.unwrap_err();
    assert!(error.contains("amqp.listen") && error.contains("nowhere"), "{error}");

    std::fs::remove_file(daemon.path("crossmq.toml")).unwrap();
    assert!(daemon.run(&[]).await.unwrap_err().contains("cannot read crossmq.toml"));
    assert!(!daemon.path("data").exists());
}

#[tokio::test]
async fn busy_port_is_named_with_its_setting() {
    let other_program = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = other_program.local_addr().unwrap().to_string();
    for protocol in PROTOCOLS {
        let mut daemon = Daemon::new("");
        daemon.set(&format!("CROSSMQ_{protocol}__LISTEN"), &address);
        let error = daemon.run(&[]).await.unwrap_err();
        assert!(error.contains(&format!("{protocol} on {address}: address in use")), "{error}");
        assert!(error.contains(&format!("set {}.listen", protocol.to_lowercase())), "{error}");
    }
}

#[tokio::test]
async fn each_protocol_can_be_switched_off() {
    for off in PROTOCOLS {
        let daemon = Daemon::with_config(&format!("{}.enabled = false", off.to_lowercase())).await;
        for protocol in PROTOCOLS {
            assert_eq!(daemon.addresses(protocol).len(), usize::from(protocol != off));
        }
    }
}

#[tokio::test]
async fn json_log_has_one_object_on_each_line() {
    let mut daemon = Daemon::with_config("log.format = 'json'").await;
    assert!(daemon.signal(Signal::INT).await.success());
    let lines: Vec<serde_json::Value> =
        daemon.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["level"].is_string() && line["timestamp"].is_string()));
    assert_eq!(lines.last().unwrap()["message"], "stopped");
}

#[tokio::test]
async fn sigterm_and_ctrl_c_tell_the_clients_of_each_protocol() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut daemon = Daemon::start().await;
        let amqp = Amqp::connect(&daemon).await;
        amqp.declare("idle").await;
        let mut consumer = amqp.consume("idle").await;
        let (mut mqtt, _) = BareMqtt::connect(&daemon, "idle", None).await;
        let mut stomp = Stomp::connect(&daemon).await;
        assert!(daemon.signal(signal).await.success());

        let error = soon(consumer.next()).await.unwrap().unwrap_err().to_string();
        assert!(error.contains("CONNECTION_FORCED"), "{error}");
        let Some(Packet::Disconnect(disconnect)) = mqtt.next().await else { panic!("no DISCONNECT") };
        assert_eq!(disconnect.reason_code, DisconnectReasonCode::ServerShuttingDown);
        assert!(stomp.expect("ERROR").await.header("message").unwrap().contains("shutting down"));
    }
}

#[tokio::test]
async fn connection_limit_counts_all_protocols_together() {
    let daemon = Daemon::with_config("resources.max_connections = 2").await;
    let _admitted = (Amqp::connect(&daemon).await, Stomp::connect(&daemon).await);
    let mut refused = TcpStream::connect(daemon.address("MQTT")).await.unwrap();
    assert_eq!(soon(refused.read(&mut [0])).await.unwrap(), 0);
    daemon.wait_for_log("max_connections").await;
    assert_healthy(daemon.address("HTTP")).await;
}

#[tokio::test]
async fn daemon_outlives_running_out_of_descriptors() {
    let daemon = Daemon::start().await;
    let amqp = Amqp::connect(&daemon).await;
    amqp.declare("work").await;
    let mut consumer = amqp.consume("work").await;
    prlimit(Some(daemon.pid()), Resource::Nofile, Rlimit { current: Some(64), maximum: Some(64) }).unwrap();
    let mut crowd = Vec::new();
    for _ in 0..80 {
        crowd.push(TcpStream::connect(daemon.address("STOMP")).await.unwrap());
    }
    daemon.wait_for_log("Too many open files").await;
    amqp.publish("", "work", b"during").await;
    assert_eq!(amqp::next(&mut consumer).await.data, b"during");

    drop(crowd);
    Stomp::connect(&daemon).await.request("SEND", &[("destination", "/queue/work")], b"after").await;
    assert_eq!(amqp::next(&mut consumer).await.data, b"after");
}

#[tokio::test]
async fn daemon_starts_and_stops_within_another_program() {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let mut config = crossmq::Config { data_dir: folder.path().into(), ..Default::default() };
        (config.amqp.listening.enabled, config.mqtt.listening.enabled, config.stomp.listening.enabled) =
            (false, false, false);
        config.http.listening.listen.0 = vec![([127, 0, 0, 1], 0).into()];
        let daemon = crossmq::Daemon::start(config).await.unwrap();
        let &[(_, address)] = daemon.addresses() else { panic!("{:?}", daemon.addresses()) };
        assert_healthy(address).await;
        daemon.stop().await.unwrap();
    }
}
