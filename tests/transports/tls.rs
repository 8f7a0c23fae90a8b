//! Server and client certificates, and their reload.

use std::fs;

use rustix::process::{Signal, kill_process};
use rustls::HandshakeKind;

use super::*;

const STOMP_TLS: &str = "stomp.tls_listen = '127.0.0.1:0'\n";
const WITH_RECEIPT: &str = "SEND\ndestination:/topic/a\nreceipt:1\n\n\0";

async fn open(daemon: &Daemon, port: &str, identity: Option<&str>) -> Client {
    secure(daemon, connect(daemon, port).await, identity).await
}

fn asking(mode: &str, user: &str) -> String {
    format!(
        "{STOMP_TLS}stomp.client_certificates = '{mode}'\ntls.client_ca_file = 'tls/ca.pem'\n\
         users.'{user}'.tags = 'administrator'\n"
    )
}

#[tokio::test]
async fn all_four_ports_speak_tls() {
    let toml = ["amqp", "mqtt", "stomp", "http"].map(|name| format!("{name}.tls_listen = '127.0.0.1:0'\n"));
    let daemon = start_with_tls(&toml.concat()).await;
    for (port, greeting, answer) in [
        ("AMQP+TLS", "AMQP\0\0\x09\x01", "CrossMQ"),
        ("MQTT+TLS", "\x10\x0d\0\x04MQTT\x04\x02\0\0\0\x01a", "\x20\x02\0\0"),
        ("STOMP+TLS", ANONYMOUS, "CONNECTED"),
        ("HTTP+TLS", "GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n", "200 OK"),
    ] {
        let mut client = open(&daemon, port, None).await;
        send(&mut client, greeting).await;
        assert!(read_to(&mut client, answer).await.ends_with(answer), "{port}");
    }
}

#[tokio::test]
async fn message_larger_than_every_buffer_arrives_whole() {
    let daemon = start_with_tls(STOMP_TLS).await;
    let mut client = open(&daemon, "STOMP+TLS", None).await;
    assert_eq!(ask(&mut client, ANONYMOUS).await, "CONNECTED");
    let body = "0123456789a".repeat(1_000_000);
    send(
        &mut client,
        format!("SUBSCRIBE\nid:1\ndestination:/topic/a\n\n\0SEND\ndestination:/topic/a\n\n{body}\0"),
    )
    .await;
    assert!(read_to(&mut client, "\n\n").await.starts_with("MESSAGE"));
    let mut received = vec![0; body.len()];
    soon(client.read_exact(&mut received)).await.unwrap();
    assert!(received == body.as_bytes());
}

#[tokio::test]
async fn only_a_certificate_from_the_authority_logs_in() {
    for (mode, without) in [("optional", "ERROR"), ("required", "")] {
        let daemon = start_with_tls(&asking(mode, "device")).await;
        make_certificates(&daemon.path("other"));
        for (identity, answer) in [(Some("tls"), "CONNECTED"), (Some("other"), ""), (None, without)] {
            let mut client = open(&daemon, "STOMP+TLS", identity).await;
            assert_eq!(ask(&mut client, ANONYMOUS).await, answer, "{mode}, {identity:?}");
        }
    }
}

#[tokio::test]
async fn client_certificate_is_checked_anew_at_every_connection() {
    for (toml, second) in
        [(STOMP_TLS.into(), HandshakeKind::Resumed), (asking("required", "device"), HandshakeKind::Full)]
    {
        let daemon = start_with_tls(&toml).await;
        let connector = connector(&daemon, Some("tls"));
        for kind in [HandshakeKind::Full, second] {
            let connecting =
                connector.connect("localhost".try_into().unwrap(), connect(&daemon, "STOMP+TLS").await);
            let stream = soon(connecting).await.unwrap();
            assert_eq!(stream.get_ref().1.handshake_kind(), Some(kind));
            // The ticket for the next connection comes ahead of this answer.
            assert_eq!(ask(&mut (Box::new(stream) as Client), ANONYMOUS).await, "CONNECTED");
        }
    }
}

#[tokio::test]
async fn user_is_named_by_the_configured_field() {
    for (field, user, answer) in [
        ("san_dns", "device.example", "CONNECTED"),
        ("san_email", "device@example.com", "CONNECTED"),
        ("san_uri", "urn:example:device", "CONNECTED"),
        ("san_dns", "device", "ERROR"),
    ] {
        let daemon =
            start_with_tls(&format!("{}tls.username_from = '{field}'", asking("required", user))).await;
        assert_eq!(
            ask(&mut open(&daemon, "STOMP+TLS", Some("tls")).await, ANONYMOUS).await,
            answer,
            "{user}"
        );
    }
}

#[tokio::test]
async fn reload_renews_certificates_and_keeps_connections() {
    let daemon = start_with_tls(STOMP_TLS).await;
    let mut earlier = open(&daemon, "STOMP+TLS", None).await;
    assert_eq!(ask(&mut earlier, ANONYMOUS).await, "CONNECTED");
    make_certificates(&daemon.path("tls"));
    kill_process(daemon.pid(), Signal::HUP).unwrap();
    daemon.wait_for_log("reloaded").await;
    // It trusts only the new authority.
    assert_eq!(ask(&mut open(&daemon, "STOMP+TLS", None).await, ANONYMOUS).await, "CONNECTED");
    assert_eq!(ask(&mut earlier, WITH_RECEIPT).await, "RECEIPT");
}

#[tokio::test]
async fn bad_reload_changes_neither_certificates_nor_users() {
    let daemon = start_with_tls(STOMP_TLS).await;
    make_certificates(&daemon.path("new"));
    let new_files = TLS_FILES.replace("tls/", "new/");
    // Any declared user would end anonymous access.
    for (toml, named) in [
        (format!("{}users.a.password = 'a'", new_files.replace("server.key", "client.key")), "client.key"),
        (format!("{new_files}users.a.password_file = 'absent'"), "absent"),
    ] {
        fs::write(daemon.path("crossmq.toml"), format!("{STOMP_TLS}{toml}")).unwrap();
        kill_process(daemon.pid(), Signal::HUP).unwrap();
        daemon.wait_for_log(named).await;
        assert_eq!(ask(&mut open(&daemon, "STOMP+TLS", None).await, ANONYMOUS).await, "CONNECTED");
    }
}

#[tokio::test]
async fn pem_files_may_have_a_byte_order_mark_and_crlf() {
    let mut daemon = Daemon::new(&format!("{TLS_FILES}{STOMP_TLS}"));
    make_certificates(&daemon.path("tls"));
    for file in ["tls/server.pem", "tls/server.key"].map(|name| daemon.path(name)) {
        let pem = fs::read_to_string(&file).unwrap();
        fs::write(file, format!("\u{feff}{}", pem.replace('\n', "\r\n"))).unwrap();
    }
    daemon.restart().await;
    assert_eq!(ask(&mut open(&daemon, "STOMP+TLS", None).await, ANONYMOUS).await, "CONNECTED");
}

#[tokio::test]
async fn error_at_the_start_names_the_key_and_the_file() {
    for (toml, named) in [
        (String::new(), "tls.certificate_file is not set"),
        (TLS_FILES.replace("server.pem", "absent"), r#"tls.certificate_file "tls/absent": No such file"#),
        (TLS_FILES.replace("server.pem", "ca.key"), r#""tls/ca.key": expected certificates"#),
        (TLS_FILES.replace("server.key", "ca.pem"), r#"tls.key_file "tls/ca.pem": it holds no"#),
        (TLS_FILES.replace("server.key", "ca.key"), r#"with tls.key_file "tls/ca.key""#),
        (format!("{TLS_FILES}stomp.client_certificates = 'optional'"), "tls.client_ca_file is not set"),
        (format!("{TLS_FILES}tls.client_ca_file = 'tls/ca.pem'"), "set client_certificates"),
    ] {
        let daemon = Daemon::new(&format!("{STOMP_TLS}{toml}"));
        make_certificates(&daemon.path("tls"));
        let error = daemon.run(&[]).await.unwrap_err();
        assert!(error.contains(named), "{error}");
    }
}
