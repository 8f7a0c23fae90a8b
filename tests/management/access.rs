//! Logins, tags, and users and their permissions.

use serde_json::{Value as Json, json};

use super::{Api, column};
use crate::harness::Daemon;
use crate::harness::amqp::Amqp;

#[tokio::test]
async fn each_tag_opens_its_calls_and_no_others() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    let policy = json!({"pattern": "x", "definition": {"max-length": 1}});
    let calls = [
        ("GET", "overview"),
        ("PUT", "policies/%2F/p"),
        ("GET", "nodes"),
        ("PUT", "operator-policies/%2F/p"),
        ("GET", "users"),
        ("GET", "definitions"),
    ];
    for (tag, expected) in [
        ("none", "------"),
        ("management", "+-----"),
        ("policymaker", "++----"),
        ("monitoring", "+-+---"),
        ("administrator", "++++++"),
    ] {
        let (user, mut allowed) = (api.user(tag, tag, Some("")).await, String::new());
        for (method, path) in calls {
            allowed.push(match user.status(method, path, policy.clone()).await {
                200..300 => '+',
                401 => '-',
                _ => '?',
            });
        }
        assert_eq!(allowed, expected, "{tag}");
    }
}

#[tokio::test]
async fn user_sees_its_own_vhosts_and_connections_and_a_monitor_all() {
    let daemon = Daemon::start().await;
    let (api, amqp) = (Api::new(&daemon), Amqp::connect(&daemon).await);
    amqp.declare("q").await;
    let _consumer = amqp.consume("q").await;
    api.put("vhosts/other", Json::Null).await;
    api.put("queues/other/hidden", Json::Null).await;
    let (user, monitor) =
        (api.user("u", "management", Some(".*")).await, api.user("m", "monitoring", None).await);
    assert_eq!(column(&user.get("vhosts").await, "name"), json!(["/"]));
    assert_eq!(column(&user.get("queues").await, "name"), json!(["q"]));
    assert_eq!(user.status("GET", "queues/other", Json::Null).await, 401);
    for list in ["connections", "channels", "consumers"] {
        assert_eq!(user.get(list).await, json!([]), "{list}");
        assert_eq!(monitor.get(list).await.as_array().unwrap().len(), 1, "{list}");
    }
    assert_eq!(monitor.status("DELETE", "connections/username/guest", Json::Null).await, 401);
}

#[tokio::test]
async fn actions_take_the_users_permissions() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    api.put("queues/%2F/other", Json::Null).await;
    let user = api.user("u", "administrator", Some("^mine")).await;
    user.put("queues/%2F/mine", Json::Null).await;
    for (method, path, body) in [
        ("PUT", "queues/%2F/new", Json::Null),
        ("DELETE", "queues/%2F/other", Json::Null),
        ("DELETE", "queues/%2F/other/contents", Json::Null),
        ("POST", "queues/%2F/other/get", json!({"count": 1, "ackmode": "ack_requeue_true"})),
        ("POST", "bindings/%2F/e/amq.topic/q/mine", json!({})),
        ("POST", "exchanges/%2F/amq.topic/publish", json!({"routing_key": "", "payload": ""})),
        ("GET", "tap/%2F", Json::Null),
        ("GET", "retained/%2F", Json::Null),
        ("DELETE", "retained/%2F?routing_key=a", Json::Null),
    ] {
        let (status, answer) = user.call(method, path, body).await;
        assert!(
            status >= 400 && answer["reason"].as_str().unwrap().contains("refused for user 'u'"),
            "{path}: {answer}"
        );
    }
}

#[tokio::test]
async fn policy_forwards_only_what_its_maker_may_read_to_where_it_may_write() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    let mut users = Vec::new();
    for (name, pattern) in [("all", ".*"), ("names", "^mine"), ("topics", ".*"), ("reader", ".*")] {
        users.push(api.user(name, "policymaker", Some(pattern)).await);
    }
    api.put("topic-permissions/%2F/topics", json!({"exchange": "amq.topic", "write": ".*", "read": "^a"}))
        .await;
    api.put("permissions/%2F/reader", json!({"configure": "", "write": "", "read": ".*"})).await;
    for key in ["dead-letter-exchange", "alternate-exchange"] {
        let policy = |exchange: &str| json!({"pattern": ".*", "definition": {key: exchange}});
        for (user, status) in users.iter().zip([201, 401, 401, 401]) {
            let path = format!("policies/%2F/{key}");
            assert_eq!(user.status("PUT", &path, policy("mine")).await, status, "{} {key}", user.login);
        }
        assert_eq!(api.status("PUT", "policies/%2F/p", policy("amq.sys")).await, 400);
    }
}

#[tokio::test]
async fn changing_tags_keeps_the_password_and_deleting_ends_the_login() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    let user = api.user("u", "management", None).await;
    api.put("users/u", json!({"tags": ["monitoring"]})).await;
    assert_eq!(user.get("whoami").await["tags"], json!(["monitoring"]));
    api.put("user-limits/u/max-connections", json!({"value": 2})).await;
    assert_eq!(user.get("user-limits").await, json!([{"user": "u", "value": {"max-connections": 2}}]));
    api.delete("users/u").await;
    assert_eq!(user.status("GET", "whoami", Json::Null).await, 401);
}

#[tokio::test]
async fn guest_is_barred_to_foreign_pages_and_rebound_names() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    let user = api.user("u", "management", Some(".*")).await;
    for (headers, status) in [
        ("Host: localhost:1\r\nOrigin: http://localhost:1", 200),
        ("Host: [::1]:1", 200),
        ("Host: localhost:1\r\nOrigin: http://localhost:2", 401),
        ("Host: localhost:1\r\nOrigin: null", 401),
        ("Host: rebound.example:1\r\nOrigin: http://rebound.example:1", 401),
    ] {
        assert_eq!(api.with(headers).status("GET", "whoami", Json::Null).await, status, "{headers}");
        assert_eq!(user.with(headers).status("GET", "whoami", Json::Null).await, 200, "{headers}");
    }
    let form = user.with("Host: localhost\r\nOrigin: http://other.example\r\nContent-Type: text/plain");
    let message = json!({"routing_key": "", "payload": ""});
    assert_eq!(form.status("POST", "exchanges/%2F/amq.topic/publish", message).await, 403);
}

#[tokio::test]
async fn refusal_makes_a_browser_ask_unless_a_script_called() {
    let daemon = Daemon::start().await;
    let stranger = Api { login: "guest:wrong".into(), ..Api::new(&daemon) };
    for (api, asks) in [(stranger.with("X-Requested-With: fetch"), false), (stranger, true)] {
        let reply = api.open("GET", "whoami", "").await;
        assert_eq!((reply.status, reply.head.contains("www-authenticate")), (401, asks));
    }
}
