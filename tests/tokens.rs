//! JSON Web Tokens as passwords: their checks, scopes, expiry and keys.

use std::fs;
use std::sync::Arc;
use std::time::SystemTime;

use jsonwebtoken::{EncodingKey, Header};
use parking_lot::Mutex;
use rumqttc::v5::mqttbytes::QoS;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::harness::mqtt::v5::{Mqtt, delayed_will};
use crate::harness::users::{admits, amqp, mqtt, mqtt_options, stomp, user};
use crate::harness::{Daemon, soon, until};

/// The same 36 bytes, plain and in base64.
const KEY: (&[u8], &str) =
    (b"abcabcabcabcabcabcabcabcabcabcabcabc", "YWJjYWJjYWJjYWJjYWJjYWJjYWJjYWJjYWJjYWJjYWJjYWJj");

fn keys(id: &str) -> String {
    json!({ "keys": [{ "kty": "oct", "kid": id, "alg": "HS256", "k": KEY.1 }] }).to_string()
}

fn in_seconds(seconds: i64) -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 + seconds
}

/// A good token, but for `changes`. A null removes its claim.
fn token(key_id: &str, key: &[u8], changes: Value) -> String {
    let scope = "openid crossmq.read:%2F/amq.topic/t.{sub}.* crossmq.write:*/amq.*/t.*";
    let mut claims =
        json!({ "sub": "app", "aud": "crossmq", "iss": "me", "exp": in_seconds(600), "scope": scope });
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    let header = Header { kid: Some(key_id.into()), ..Header::default() };
    jsonwebtoken::encode(&header, &claims, &EncodingKey::from_secret(key).unwrap()).unwrap()
}

async fn with_tokens() -> Daemon {
    let mut daemon = Daemon::new(&format!(
        "[tokens]\nkeys = 'keys.json'\nissuer = 'me'\n{}",
        user("admin", "password = 'admin'")
    ));
    fs::write(daemon.path("keys.json"), keys("1")).unwrap();
    daemon.restart().await;
    daemon
}

#[tokio::test]
async fn token_must_be_signed_current_and_meant_for_us() {
    let daemon = with_tokens().await;
    let good = token("1", KEY.0, json!({}));
    assert!(admits(&daemon, "anything", &good).await);
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", good.split('.').nth(1).unwrap());
    let changes = [
        json!({ "aud": "other" }),
        json!({ "aud": null }),
        json!({ "iss": "other" }),
        json!({ "iss": null }),
        json!({ "exp": in_seconds(-1) }),
        json!({ "exp": null }),
        json!({ "nbf": in_seconds(300) }),
        json!({ "sub": "admin" }),
        json!({ "scope": "crossmq.read:other/* rabbitmq.read:*/*" }),
    ];
    let forged = [unsigned, token("1", &[7; 36], json!({})), token("2", KEY.0, json!({}))];
    for bad in changes.map(|changes| token("1", KEY.0, changes)).into_iter().chain(forged) {
        assert!(!admits(&daemon, "anything", &bad).await, "{bad}");
    }
    assert!(!daemon.log().contains("eyJ"));
}

#[tokio::test]
async fn scopes_are_the_permissions() {
    let (daemon, good) = (with_tokens().await, token("1", KEY.0, json!({})));
    for (command, destination, answer) in [
        ("SEND", "/topic/t.x", "RECEIPT"),
        ("SEND", "/topic/u.x", "ERROR"),
        ("SUBSCRIBE", "/topic/t.app.#", "RECEIPT"),
        ("SUBSCRIBE", "/topic/t.other.#", "ERROR"),
        ("SUBSCRIBE", "/exchange/amq.direct/t.app.x", "ERROR"),
        ("SUBSCRIBE", "/queue/q", "ERROR"),
    ] {
        let mut client = stomp(&daemon, "-", &good).await.unwrap();
        client
            .send(command, &[("destination", destination), ("id", "1"), ("receipt", "r")], b"")
            .await
            .unwrap();
        assert_eq!(client.next().await.unwrap().command, answer, "{command} {destination}");
    }
}

#[tokio::test]
async fn expiry_ends_the_connection_unless_the_token_was_renewed() {
    let daemon = with_tokens().await;
    let brief = token("1", KEY.0, json!({ "exp": in_seconds(6) }));
    let renewed = amqp(&daemon, "-", &brief).await.unwrap();
    soon(renewed.connection.update_secret(token("1", KEY.0, json!({})).into(), "renewal".into()))
        .await
        .unwrap();
    let error = stomp(&daemon, "-", &brief).await.unwrap().expect("ERROR").await;
    assert!(
        format!("{error:?}").contains("expired") || String::from_utf8_lossy(&error.body).contains("expired")
    );
    renewed.publish("amq.topic", "t.x", b"").await;
}

#[tokio::test]
async fn renewal_with_a_bad_token_ends_the_connection() {
    let daemon = with_tokens().await;
    let client = amqp(&daemon, "-", &token("1", KEY.0, json!({}))).await.unwrap();
    assert_eq!(
        crate::amqp::refusal(client.connection.update_secret("no token".into(), "renewal".into())).await,
        530
    );
}

#[tokio::test]
async fn keys_from_a_url_follow_a_rotation() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = format!("tokens.keys = 'http://{}/keys'", listener.local_addr().unwrap());
    let served = Arc::new(Mutex::new(keys("1")));
    let document = served.clone();
    tokio::spawn(async move {
        loop {
            let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
            while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
            let answer = format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{}", document.lock());
            lines.get_mut().write_all(answer.as_bytes()).await.unwrap();
        }
    });
    let daemon = Daemon::with_config(&config).await;
    let [old, new] = ["1", "2"].map(|id| token(id, KEY.0, json!({})));
    assert!(admits(&daemon, "-", &old).await);
    *served.lock() = keys("2");
    until(async || stomp(&daemon, "-", &new).await.is_ok()).await;
    assert!(!admits(&daemon, "-", &old).await);
}

#[tokio::test]
async fn delayed_will_of_a_token_is_published_after_a_kill() {
    let mut daemon = with_tokens().await;
    let mut options = mqtt_options(&daemon, "-", &token("1", KEY.0, json!({})), "device");
    options.set_session_expiry_interval(Some(600)).set_last_will(delayed_will("t/status", "gone", 1));
    let _device = Mqtt::with_options(options).await;
    daemon.kill().await;
    daemon.restart().await;
    let mut watcher = mqtt(&daemon, "admin", "watcher").await;
    watcher.subscribe("t/status", QoS::AtLeastOnce).await;
    assert_eq!(watcher.next().await.payload, "gone");
}
