//! The command line, against a running daemon.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use rumqttc::QoS;
use serde_json::{Value as Json, json};

use crate::harness::amqp::Amqp;
use crate::harness::mqtt::v4::Mqtt;
use crate::harness::{Daemon, until};

struct Ran {
    code: i32,
    out: String,
    err: String,
}

/// The words of `line` are its arguments.
fn command(daemon: &Daemon, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_crossmq"));
    command.env_clear().env("CROSSMQCTL_URL", format!("http://{}", daemon.address("HTTP")));
    command.current_dir(daemon.path("")).args(line.split(' '));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn finish(command: &mut Command, input: &[u8]) -> Ran {
    let mut child = command.spawn().unwrap();
    _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().unwrap(), out, err }
}

fn run(daemon: &Daemon, line: &str) -> Ran {
    finish(&mut command(daemon, line), b"")
}

#[track_caller]
pub(crate) fn ok_with(daemon: &Daemon, line: &str, input: &[u8]) -> String {
    let Ran { code, out, err } = finish(&mut command(daemon, line), input);
    assert_eq!(code, 0, "{line}: {err}");
    out
}

#[track_caller]
pub(crate) fn ok(daemon: &Daemon, line: &str) -> String {
    ok_with(daemon, line, b"")
}

#[track_caller]
pub(crate) fn json(daemon: &Daemon, line: &str) -> Json {
    serde_json::from_str(&ok(daemon, &format!("--json {line}"))).unwrap()
}

#[track_caller]
fn fails(daemon: &Daemon, line: &str, code: i32, advice: &str) {
    let ran = run(daemon, line);
    assert!(ran.code == code && ran.err.contains(advice), "{line}: {} {}", ran.code, ran.err);
}

#[tokio::test]
async fn what_is_declared_and_bound_gets_what_is_published() {
    let daemon = Daemon::start().await;
    ok(&daemon, "declare exchange orders --type headers");
    ok(&daemon, "declare queue a/b%c --arg x-max-length=5");
    ok(&daemon, "bind orders a/b%c --arg x-match=all --arg size=3");
    ok_with(&daemon, "publish -e orders -H size=3 -p message_id=007", b"\xff\x00");
    fails(&daemon, "publish -e orders -H size=4 x", 6, "no queue");
    let table = "VHOST  NAME   KIND   DURABLE  READY  UNACKED  CONSUMERS  ARGUMENTS\n\
                 /      a/b%c  named  true     1      0        0          x-max-length=5\n";
    assert_eq!(ok(&daemon, "list queues"), table);
    fails(&daemon, "delete queue a/b%c --if-empty", 1, "empty");

    let amqp = Amqp::connect(&daemon).await;
    let got = amqp.get("a/b%c").await.unwrap();
    assert_eq!((&got.data[..], *got.properties.delivery_mode()), (&b"\xff\x00"[..], Some(2)));
    assert_eq!(got.properties.message_id().as_ref().unwrap().as_str(), "007");

    fails(&daemon, "unbind orders a/b%c --arg size=3", 5, "list bindings");
    ok(&daemon, "unbind orders a/b%c --arg size=3 --arg x-match=all");
    fails(&daemon, "publish -e orders -H size=3 x", 6, "no queue");
    ok(&daemon, "publish -q a/b%c x");
    ok(&daemon, "purge a/b%c");
    assert_eq!(json(&daemon, "list queues")[0]["messages_ready"], 0);
    ok(&daemon, "delete queue a/b%c");
    ok(&daemon, "delete exchange orders");
    assert_eq!(json(&daemon, "list queues"), json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn every_list_shows_its_rows() {
    let daemon = Daemon::start().await;
    let mut device = Mqtt::connect(&daemon, "lamp-7").await;
    device.subscribe("a/+", QoS::AtLeastOnce).await;
    ok(&daemon, "publish --topic b/c --retain kept");
    ok(&daemon, "declare policy short ^q max-length=9 --apply-to queues");
    ok(&daemon, "permission set-topic guest amq.topic .* .*");
    for (kind, shown) in [
        ("queues", "subscription"),
        ("exchanges", "amq.fanout"),
        ("bindings", "a.*"),
        ("connections", "lamp-7"),
        ("channels", "guest"),
        ("consumers", "mqtt"),
        ("sessions", "filter=a/+"),
        ("retained", "kept"),
        ("policies", "max-length=9"),
        ("vhosts", "\n/ "),
        ("users", "administrator"),
        ("permissions", ".*"),
        ("topic-permissions", "amq.topic"),
    ] {
        for line in [format!("list {kind}"), format!("list {kind} --vhost /")] {
            let table = ok(&daemon, &line);
            assert!(table.contains(shown), "{line}: {table}");
        }
    }
    assert_eq!(json(&daemon, "status")["protocols"]["mqtt"]["connections"], 1);
    assert!(ok(&daemon, "status").contains("\nmqtt      1 "));
}

#[tokio::test]
async fn explain_names_a_message_in_every_protocol_and_publishes_nothing() {
    let daemon = Daemon::start().await;
    ok(&daemon, "declare queue q");
    ok(&daemon, "bind amq.topic q sensors.#");
    let shown = ok(&daemon, "explain --topic sensors/7");
    assert!(
        ["sensors.7", "/topic/sensors.7", "sensors.#"].iter().all(|name| shown.contains(name)),
        "{shown}"
    );
    assert_eq!(json(&daemon, "explain -d /topic/sensors.7")["queues"][0]["name"], "q");
    fails(&daemon, "explain -e amq.topic -k other", 6, "no queue");
    assert_eq!(json(&daemon, "list queues")[0]["messages"], 0);
}

#[tokio::test]
async fn control_characters_from_clients_never_reach_the_terminal() {
    let daemon = Daemon::start().await;
    let name = "a\x1b[2J\u{9b}\u{202e}\x7fb";
    Amqp::connect(&daemon).await.declare(name).await;
    let mut tap = command(&daemon, "tap seen.* --count 1").spawn().unwrap();
    BufReader::new(tap.stderr.take().unwrap()).read_line(&mut String::new()).unwrap();
    ok(&daemon, "publish --topic other/1 --retain unseen");
    ok(&daemon, &format!("publish --topic seen/1 --retain {name}"));
    let tapped = tap.wait_with_output().unwrap();
    assert!(tapped.status.success());

    let refusal = run(&daemon, &format!("declare queue {name} --auto-delete")).err;
    for shown in [ok(&daemon, "list queues"), String::from_utf8(tapped.stdout).unwrap(), refusal] {
        assert!(shown.contains(r"a\u{1b}[2J\u{9b}\u{202e}\u{7f}b") && shown.is_ascii(), "{shown:?}");
    }
    assert!(ok(&daemon, "list queues --json").trim().bytes().all(|byte| (b' '..=b'~').contains(&byte)));
    assert_eq!(json(&daemon, "list queues")[0]["name"], name);
}

#[tokio::test]
async fn tap_ends_at_its_timeout_and_fails_if_messages_are_missing() {
    let daemon = Daemon::start().await;
    assert_eq!(ok(&daemon, "tap --timeout 2s"), "");
    fails(&daemon, "tap --count 3 --timeout 2s", 1, "only 0 of 3");

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    fails(
        &daemon,
        &format!("tap --timeout 100ms --url http://{}", silent.local_addr().unwrap()),
        3,
        "timeout",
    );
}

#[tokio::test]
async fn health_takes_no_login_and_outlasts_an_alarm() {
    let mut daemon =
        Daemon::with_config("resources.min_free_disk = '1000TB'\nusers.ada.password = 'a'").await;
    daemon.wait_for_log("alarm").await;
    assert_eq!(ok(&daemon, "health"), "ok\n");
    fails(&daemon, &format!("health --url http://{}/elsewhere", daemon.address("HTTP")), 3, "404");
    daemon.stop().await;
    fails(&daemon, "health", 3, "start the broker");
}

#[tokio::test]
async fn user_may_do_what_was_granted_and_no_more() {
    let daemon = Daemon::start().await;
    let as_ada = |line: &str, password| {
        finish(command(&daemon, line).env("CROSSMQCTL_USER", "ada").env("CROSSMQCTL_PASSWORD", password), b"")
    };
    ok(&daemon, "declare vhost shop");
    fails(&daemon, "user add ada", 2, "pipe");
    ok_with(&daemon, "user add ada --tags management", b"first secret\r\n");
    fails(&daemon, "user add ada --no-password", 1, "exists");
    ok(&daemon, "permission set ada ^ada- .* .* --vhost shop");
    assert_eq!(as_ada("declare queue ada-1 --vhost shop", "first secret").code, 0);
    assert_eq!(as_ada("declare queue other --vhost shop", "first secret").code, 4);

    ok_with(&daemon, "user password ada", b"second");
    let refused = as_ada("status", "first secret");
    assert!(refused.code == 4 && refused.err.contains("CROSSMQCTL_PASSWORD"), "{}", refused.err);
    assert_eq!(as_ada("list queues --vhost shop", "second").code, 0);
    ok(&daemon, "permission clear ada --vhost shop");
    assert_eq!(as_ada("list queues --vhost shop", "second").code, 4);
    ok(&daemon, "user tags ada administrator");
    assert_eq!(as_ada("user list", "second").code, 0);
    ok(&daemon, "user delete ada");
    fails(&daemon, "user tags ada monitoring", 5, "not found");
    assert!(!(refused.err + &as_ada("--help", "first secret").out + &daemon.log()).contains("first secret"));
}

#[tokio::test]
async fn definitions_move_to_another_broker() {
    let (old, new) = (Daemon::start().await, Daemon::start().await);
    ok(&old, "declare queue q --arg x-message-ttl=9000");
    ok(&old, "bind amq.direct q key");
    ok(&old, "definitions export saved.json");
    assert_eq!(fs::metadata(old.path("saved.json")).unwrap().permissions().mode() & 0o077, 0);
    ok_with(&new, "definitions import -", &fs::read(old.path("saved.json")).unwrap());
    assert_eq!(ok(&new, "list bindings"), ok(&old, "list bindings"));
    assert_eq!(json(&new, "list queues")[0]["arguments"], json!({"x-message-ttl": 9000}));

    let shovel = json!({"parameters": [{"vhost": "/", "component": "shovel", "name": "far", "value": {}}]});
    let ran = finish(&mut command(&new, "definitions import -"), shovel.to_string().as_bytes());
    assert!(ran.code == 8 && ran.out.contains("far"), "{} {}", ran.out, ran.err);
    fails(&new, "definitions import crossmq.toml", 1, "not JSON");
}

#[tokio::test]
async fn exit_code_and_advice_fit_the_failure() {
    let mut daemon = Daemon::with_config("resources.min_free_disk = '1000TB'").await;
    until(async || run(&daemon, "status").code == 7).await;
    fails(&daemon, "publish -q q x", 7, "disk");
    fails(&daemon, "delete queue nothing", 5, "crossmq list");
    fails(&daemon, "permission clear-topic guest ", 2, "empty");
    fails(&daemon, "publish x", 2, "--topic");
    fails(&daemon, "check --json", 2, "running broker");
    fails(&daemon, "--require-user status", 2, "only for the daemon");
    fails(&daemon, "status --url 127.0.0.1", 2, "http://");
    let ran = run(&daemon, &format!("status --url http://guest:hush@{}", daemon.address("HTTP")));
    assert!(ran.code == 2 && !ran.err.contains("hush"), "{}", ran.err);

    fs::write(daemon.path("port.toml"), format!("http.listen = '{}'", daemon.address("HTTP"))).unwrap();
    assert_eq!(finish(command(&daemon, "-c port.toml list vhosts").env_clear(), b"").code, 0);
    fails(&daemon, &format!("status --url http://{}", daemon.address("STOMP")), 3, "--url");
    daemon.stop().await;
}

#[tokio::test]
async fn configuration_check_finds_what_would_stop_a_start() {
    let mut daemon = Daemon::new("");
    daemon.set("CROSSMQCTL_PASSWORD", "no setting of the daemon");
    assert!(daemon.run(&["check-config"]).await.unwrap().contains("valid"));
    assert!(!daemon.path("data").exists());
    for (toml, named) in [
        ("monitoring.sys_interval = 10", "monitoring.sys_interval"),
        ("users.ada.password_file = 'missing'", "users.ada"),
        ("broker.topic_exchange = 'amq.direct'", "topic_exchange"),
        ("http.load_definitions = 'missing'", "http.load_definitions"),
    ] {
        let error = Daemon::new(toml).run(&["check-config"]).await.unwrap_err();
        assert!(error.contains(named), "{toml}: {error}");
    }
}

#[tokio::test]
async fn completions_know_the_commands_and_options() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Daemon::new("").run(&["completions", shell]).await.unwrap();
        assert!(script.contains("check-config") && script.contains("if-unused"), "{shell}");
    }
}
