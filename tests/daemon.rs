//! Starting and stopping: settings, ports, logs and signals.

use std::net::{SocketAddr, TcpListener};

use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::{Daemon, soon};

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
    let mut daemon = Daemon::new("");
    daemon.set("CROSSMQ_HTTP__LISTEN", &address);
    let error = daemon.run(&[]).await.unwrap_err();
    assert!(error.contains(&format!("HTTP on {address}: address in use")), "{error}");
    assert!(error.contains("set http.listen"), "{error}");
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
