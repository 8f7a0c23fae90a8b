//! Passwords, declared users and their reload, in every protocol.

use std::fs;

use rumqttc::v5::mqttbytes::QoS;

use crate::harness::Daemon;
use crate::harness::mqtt::v5::{self, Mqtt};
use crate::harness::users::{admits, amqp, answers, mqtt, mqtt_options, reload, stomp, try_mqtt, user};

/// The password is `test12`.
pub(crate) const MOSQUITTO_FILE: &str = "sensor:$7$101$MDEyMzQ1Njc4OWFi$nrScbgikLPa/0+qG4boFLxjLe0F8/XAys4rmPwvDDmFQtzTdZy5lkHgimHHGhPgmzXrIJ2ZCnR/TKdbaKS3NRw==\n";

async fn admits_anonymous(daemon: &Daemon) -> bool {
    let admitted = try_mqtt(v5::options(daemon, "anonymous")).await.is_ok();
    assert_eq!(stomp(daemon, "", "").await.is_ok(), admitted);
    admitted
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
    daemon.set("THE_SECRET", "test12\r");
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
        ("[users.c]\npassword: hunter2==", "line"),
        ("[users.c]\npassword = \"\"\"\nhunter2=\\q\n\"\"\"", "line"),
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
