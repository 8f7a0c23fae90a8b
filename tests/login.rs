//! Passwords, tokens, declared users and their reload, in every protocol.

use std::fs;
use std::sync::Arc;
use std::time::SystemTime;

use jsonwebtoken::{EncodingKey, Header};
use lapin::{Connection, ConnectionProperties};
use parking_lot::Mutex;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::{AsyncClient, MqttOptions};
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::harness::amqp::Amqp;
use crate::harness::mqtt::v5::{self, Mqtt};
use crate::harness::stomp::Stomp;
use crate::harness::{Daemon, soon, until};

/// The password is `test12`.
pub(crate) const MOSQUITTO_FILE: &str = "sensor:$7$101$MDEyMzQ1Njc4OWFi$nrScbgikLPa/0+qG4boFLxjLe0F8/XAys4rmPwvDDmFQtzTdZy5lkHgimHHGhPgmzXrIJ2ZCnR/TKdbaKS3NRw==\n";

pub(crate) async fn amqp(daemon: &Daemon, user: &str, password: &str) -> Result<Amqp, String> {
    let uri = format!("amqp://{user}:{password}@{}/%2f", daemon.address("AMQP"));
    let connected = soon(Connection::connect(&uri, ConnectionProperties::default())).await;
    let connection = connected.map_err(|error| error.to_string())?;
    let channel = soon(connection.create_channel()).await.unwrap();
    soon(channel.confirm_select(Default::default())).await.unwrap();
    Ok(Amqp { connection, channel })
}

pub(crate) fn mqtt_options(daemon: &Daemon, user: &str, password: &str, client_id: &str) -> MqttOptions {
    let mut options = v5::options(daemon, client_id);
    if !user.is_empty() {
        options.set_credentials(user, password);
    }
    options
}

/// For a user whose password is its name.
pub(crate) async fn mqtt(daemon: &Daemon, user: &str, client_id: &str) -> Mqtt {
    Mqtt::with_options(mqtt_options(daemon, user, user, client_id)).await
}

/// Connects, and drops the connection without a goodbye.
pub(crate) async fn try_mqtt(options: MqttOptions) -> Result<(), String> {
    let (_client, mut events) = AsyncClient::new(options, 1);
    soon(events.poll()).await.map(drop).map_err(|error| error.to_string())
}

pub(crate) async fn stomp(daemon: &Daemon, user: &str, password: &str) -> Result<Stomp, String> {
    let mut client =
        Stomp { stream: BufReader::new(TcpStream::connect(daemon.address("STOMP")).await.unwrap()) };
    client
        .send("CONNECT", &[("accept-version", "1.2"), ("login", user), ("passcode", password)], b"")
        .await
        .unwrap();
    let answer = client.next().await.unwrap();
    if answer.command == "CONNECTED" { Ok(client) } else { Err(format!("{answer:?}")) }
}

/// Replaces the file and sends SIGHUP. The error is the log.
pub(crate) async fn reload(daemon: &Daemon, toml: &str) -> Result<(), String> {
    let before = daemon.log().len();
    let news = || daemon.log().split_off(before);
    fs::write(daemon.path("crossmq.toml"), toml).unwrap();
    kill_process(daemon.pid(), Signal::HUP).unwrap();
    until(async || news().contains("reload")).await;
    if news().contains("cannot reload") { Err(news()) } else { Ok(()) }
}

/// What each protocol answers.
async fn answers(daemon: &Daemon, user: &str, password: &str) -> [Result<(), String>; 3] {
    [
        amqp(daemon, user, password).await.map(drop),
        try_mqtt(mqtt_options(daemon, user, password, &format!("of-{user}"))).await,
        stomp(daemon, user, password).await.map(drop),
    ]
}

async fn admits(daemon: &Daemon, user: &str, password: &str) -> bool {
    let admitted = answers(daemon, user, password).await.map(|answer| answer.is_ok());
    assert_eq!(admitted, [admitted[0]; 3], "the protocols disagree about {user}");
    admitted[0]
}

async fn admits_anonymous(daemon: &Daemon) -> bool {
    let admitted = try_mqtt(v5::options(daemon, "anonymous")).await.is_ok();
    assert_eq!(stomp(daemon, "", "").await.is_ok(), admitted);
    admitted
}

fn user(name: &str, secret: &str) -> String {
    format!("[users.'{name}']\n{secret}\ntags = ['administrator']\n")
}

#[tokio::test]
async fn each_kind_of_secret_logs_in_and_stays_out_of_the_log() {
    let config = [
        user("Jo.Doe", "password = 'test12'"),
        user("variable", "password_env = 'THE_SECRET'"),
        user("file", "password_file = 'secret'"),
        user("rabbit", "password_hash = 'kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR'"),
        user("fleet", "mosquitto_file = 'passwd'"),
    ];
    let mut daemon = Daemon::new(&format!("log.level = 'trace'\n{}", config.concat()));
    daemon.set("THE_SECRET", "test12");
    daemon.set("CROSSMQ_USERS__DOCKER__PASSWORD", "test12");
    daemon.set("CROSSMQ_USERS__DOCKER__TAGS", "administrator");
    fs::write(daemon.path("secret"), "test12\r\n").unwrap();
    fs::write(daemon.path("passwd"), MOSQUITTO_FILE).unwrap();
    daemon.restart().await;
    for name in ["Jo.Doe", "variable", "file", "rabbit", "sensor", "docker"] {
        assert!(admits(&daemon, name, "test12").await && !admits(&daemon, name, "test13").await, "{name}");
    }
    assert!(!admits(&daemon, "test12", "file").await);
    assert!(!daemon.log().contains("test1"));
}

#[tokio::test]
async fn only_the_log_tells_an_unknown_user_from_a_wrong_password() {
    let daemon = Daemon::with_config(&user("known", "password = 'right'")).await;
    assert_eq!(answers(&daemon, "known", "wrong").await, answers(&daemon, "other", "wrong").await);
    daemon.wait_for_log("login refused: user \"known\": wrong password").await;
    daemon.wait_for_log("login refused: unknown user").await;
}

#[tokio::test]
async fn declaring_a_user_ends_guest_and_anonymous_access_until_it_is_asked_for() {
    let (daemon, declared) = (Daemon::start().await, user("a", "password = 'a'"));
    assert!(admits(&daemon, "guest", "guest").await && admits_anonymous(&daemon).await);
    reload(&daemon, &declared).await.unwrap();
    assert!(!admits(&daemon, "guest", "guest").await && !admits_anonymous(&daemon).await);
    reload(&daemon, &format!("login.anonymous_user = 'a'\n{declared}")).await.unwrap();
    assert!(admits_anonymous(&daemon).await);
}

#[tokio::test]
async fn anonymous_connections_end_with_anonymous_user_and_that_users_own_stay() {
    let declared = user("a", "password = 'a'");
    let open = format!("login.anonymous_user = 'a'\n{declared}");
    let daemon = Daemon::with_config(&open).await;
    let (mut named, mut nameless) = (mqtt(&daemon, "a", "named").await, mqtt(&daemon, "", "nameless").await);
    reload(&daemon, &format!("{open}limits.max_queues = 9")).await.unwrap();
    nameless.publish("t", QoS::AtLeastOnce, b"").await;
    reload(&daemon, &declared).await.unwrap();
    assert!(nameless.take(|_| false).await.is_none());
    named.publish("t", QoS::AtLeastOnce, b"").await;
}

#[tokio::test]
async fn new_password_ends_that_users_connections_and_no_others() {
    let with = |password: &str| user("a", "password = 'a'") + &user("b", &format!("password = '{password}'"));
    let daemon = Daemon::with_config(&with("b")).await;
    let (mut a, mut b) = (mqtt(&daemon, "a", "a").await, mqtt(&daemon, "b", "b").await);
    reload(&daemon, &with("new")).await.unwrap();
    assert!(b.take(|_| false).await.is_none());
    a.publish("t", QoS::AtLeastOnce, b"").await;
    assert!(admits(&daemon, "b", "new").await && !admits(&daemon, "b", "b").await);
}

#[tokio::test]
async fn bad_file_changes_nothing_and_shows_no_secret() {
    let daemon = Daemon::with_config(&user("a", "password = 'a'")).await;
    for (bad, named) in [
        ("[users.c]\npassword = 'hunter2", "line"),
        ("[users.c]\npassword = hunter2", "line"),
        ("[users]\nc = 'hunter2'", "users.c"),
        ("[users.c]\npassword_hash = 'hunter2'", "users.c"),
        ("[users.c]\npassword = 'hunter2'\npassword_env = 'X'", "only one"),
        ("[users.c]\npassword_env = 'NOT_SET_ANYWHERE'", "NOT_SET_ANYWHERE"),
        ("[users.c]\npassword = ''", "from 1"),
        ("[users.c]\npermissions = [{ read = '(' }]", "unclosed group"),
        (
            "[users.c]\npermissions = [{ vhost = '*' }]\ntopic_permissions = [{ read = 'a' }]",
            "topic_permissions",
        ),
        ("[login]\nanonymous_user = 'nobody'", "nobody"),
        ("[tokens]\nkeys = 'missing.json'", "missing.json"),
    ] {
        let error = reload(&daemon, &(user("b", "password = 'b'") + bad)).await.unwrap_err();
        assert!(error.contains(named) && !error.contains("hunter2"), "{bad}: {error}");
    }
    assert!(admits(&daemon, "a", "a").await && !admits(&daemon, "b", "b").await);
}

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
async fn production_example_starts_and_confines_its_devices() {
    let mut daemon = Daemon::new(include_str!("../configs/production.toml"));
    daemon.set("CROSSMQ_DATA_DIR", "data");
    daemon.set("ADMIN_PASSWORD", "admin");
    daemon.set("CROSSMQ_MQTT__TLS_LISTEN", "127.0.0.1:0");
    daemon.set("CROSSMQ_AMQP__TLS_LISTEN", "127.0.0.1:0");
    crate::transports::make_certificates(&daemon.path("tls"));
    fs::create_dir(daemon.path("secrets")).unwrap();
    fs::write(daemon.path("secrets/backend"), "backend\n").unwrap();
    fs::write(daemon.path("secrets/devices"), MOSQUITTO_FILE).unwrap();
    daemon.restart().await;
    assert!(amqp(&daemon, "guest", "guest").await.is_err() && amqp(&daemon, "admin", "admin").await.is_ok());

    let backend = amqp(&daemon, "backend", "backend").await.unwrap();
    backend.declare("backend.in").await;
    backend.bind("backend.in", "amq.topic", "devices.#").await;
    let mut device = Mqtt::with_options(mqtt_options(&daemon, "sensor", "test12", "sensor")).await;
    device.publish("devices/sensor/temp", QoS::AtLeastOnce, b"20").await;
    device.client.publish("devices/other/temp", QoS::AtLeastOnce, false, "99").await.unwrap();
    device.take(|packet| matches!(packet, rumqttc::v5::Incoming::PubAck(_))).await;
    assert_eq!(backend.declare("backend.in").await, 1);
}
