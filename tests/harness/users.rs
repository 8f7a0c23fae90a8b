//! Declares users, and logs in as them in every protocol.

use std::fs;

use lapin::{Connection, ConnectionProperties};
use rumqttc::v5::{AsyncClient, MqttOptions};
use rustix::process::{Signal, kill_process};
use tokio::io::BufReader;
use tokio::net::TcpStream;

use super::amqp::Amqp;
use super::mqtt::v5::{self, Mqtt};
use super::stomp::Stomp;
use super::{Daemon, soon, until};

/// The configuration of an administrator.
pub(crate) fn user(name: &str, secret: &str) -> String {
    format!("[users.'{name}']\n{secret}\ntags = ['administrator']\n")
}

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
pub(crate) async fn answers(daemon: &Daemon, user: &str, password: &str) -> [Result<(), String>; 3] {
    [
        amqp(daemon, user, password).await.map(drop),
        try_mqtt(mqtt_options(daemon, user, password, &format!("of-{user}"))).await,
        stomp(daemon, user, password).await.map(drop),
    ]
}

pub(crate) async fn admits(daemon: &Daemon, user: &str, password: &str) -> bool {
    let admitted = answers(daemon, user, password).await.map(|answer| answer.is_ok());
    assert_eq!(admitted, [admitted[0]; 3], "the protocols disagree about {user}");
    admitted[0]
}
