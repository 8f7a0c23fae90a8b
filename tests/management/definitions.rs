//! Export and import.

use serde_json::{Value as Json, json};

use super::{Api, assert_has, column};
use crate::harness::Daemon;
use crate::harness::stomp::Stomp;

const RABBITMQ_EXPORT: &str = include_str!("../fixtures/rabbitmq-4.2-definitions.json");

fn rabbitmq_export() -> Json {
    serde_json::from_str(RABBITMQ_EXPORT).unwrap()
}

#[tokio::test]
async fn rabbitmqs_export_is_imported_and_the_rest_is_named() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    assert_eq!(
        api.post("definitions", rabbitmq_export()).await["skipped"],
        json!([
            r#"user "app": the limit "max-channels" is not supported"#,
            r#"policy "short" in vhost "plant": the setting "queue-version" is not supported"#,
            r#"exchange "lottery" in vhost "plant": the type "x-local-random" is not supported"#,
            r#"queue "history" in vhost "plant": a stream is not supported"#,
            r#"binding from "events" to "history" in vhost "plant": "history" is left out"#,
        ])
    );
    let app = Api { login: "app:s3cret".into(), ..api.clone() };
    let message = json!({"routing_key": "order.new", "payload": "", "properties": {"headers": {"level": 3}}});
    app.post("exchanges/plant/events/publish", message.clone()).await;
    assert_eq!(app.status("POST", "exchanges/plant/amq.topic/publish", message).await, 400);
    let queues = app.get("queues").await;
    assert_has(
        &queues[0],
        json!({"name": "alerts", "messages": 1, "effective_policy_definition": {"max-length": 10}}),
    );
    assert_has(&queues[1], json!({"name": "orders", "messages": 1, "type": "quorum", "policy": "short"}));
    // The file has another hash of guest's password, which must not lock anonymous clients out.
    Stomp::connect(&daemon).await;
}

#[tokio::test]
async fn own_export_rebuilds_the_same_broker() {
    let (first, second) = (Daemon::start().await, Daemon::start().await);
    let (first, second) = (Api::new(&first), Api::new(&second));
    first.post("definitions", rabbitmq_export()).await;
    let export = first.get("definitions").await;
    assert_eq!(second.status("POST", "definitions", export.clone()).await, 204);
    assert_eq!(second.get("definitions").await, export);

    let one_vhost = first.get("definitions/plant").await;
    assert_eq!(second.status("POST", "definitions", one_vhost.clone()).await, 400);
    assert_eq!(second.status("POST", "definitions/%2F", one_vhost.clone()).await, 204);
    assert_eq!(second.get("definitions/%2F").await["bindings"], one_vhost["bindings"]);
}

#[tokio::test]
async fn bad_file_changes_nothing_and_its_fault_is_named() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    let before = api.get("definitions").await;
    assert_eq!(api.status("POST", "definitions", json!({"error": "a failed export"})).await, 400);
    for (section, entry, cause) in [
        (
            "bindings",
            json!({"source": "amq.topic", "destination": "lost", "destination_type": "queue"}),
            "lost",
        ),
        ("queues", json!({"name": "odd", "arguments": {"x-max-length": "many"}}), "odd"),
        ("queues", json!({"name": "q", "vhost": "nowhere"}), "nowhere"),
        ("exchanges", json!({"name": "e", "type": "topics"}), "topics"),
        ("users", json!({"name": "careless", "password_hash": "%"}), "careless"),
        (
            "topic_permissions",
            json!({"user": "app", "vhost": "/", "exchange": "e", "write": "(", "read": ""}),
            "app",
        ),
        ("policies", json!({"name": "broken", "pattern": "(", "definition": {"expires": 1}}), "broken"),
    ] {
        let mut file = rabbitmq_export();
        file[section].as_array_mut().unwrap().push(entry);
        let (status, answer) = api.call("POST", "definitions", file).await;
        assert!(status == 400 && answer["reason"].as_str().unwrap().contains(cause), "{answer}");
        assert_eq!(api.get("definitions").await, before);
    }
}

#[tokio::test]
async fn queue_that_exists_with_other_settings_stays_and_can_be_bound() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    api.put("queues/%2F/q", json!({"durable": true})).await;
    let answer = api.post("definitions", json!({"queues": [{"name": "q"}]})).await;
    assert!(answer["skipped"][0].as_str().unwrap().contains("inequivalent arg 'durable'"), "{answer}");
    let binding = json!({"source": "amq.fanout", "destination": "q", "destination_type": "queue"});
    assert_eq!(api.status("POST", "definitions", json!({"bindings": [binding]})).await, 204);
    assert!(api.publish("amq.fanout", "", "").await);
}

#[tokio::test]
async fn configured_file_is_imported_at_start_or_stops_it() {
    let mut daemon = Daemon::new("[http]\nload_definitions = 'definitions.json'");
    std::fs::write(daemon.path("definitions.json"), "{\n\"queues\": [,]}").unwrap();
    let complaint = daemon.run(&[]).await.unwrap_err();
    assert!(complaint.contains("definitions.json") && complaint.contains("line 2"), "{complaint}");
    std::fs::write(daemon.path("definitions.json"), format!("\u{feff}{RABBITMQ_EXPORT}")).unwrap();
    for _ in 0..2 {
        daemon.restart().await;
        assert_eq!(daemon.log().matches("left out of the definitions").count(), 5);
        assert_eq!(column(&Api::new(&daemon).get("queues").await, "name"), json!(["alerts", "orders"]));
        daemon.stop().await;
    }
}

#[tokio::test]
async fn file_edited_by_hand_on_windows_means_the_same_or_is_told_why_not() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    let file = json!({
        "queues": [{"Name": "q", "Durable ": " True", "auto-delete": true, "ARGUMENTS": {"x-max-length": 5}}],
        "bindings": [{"source": "amq.topic", "destination": "q", "destination-type": "queue", "Routing-Key": "k"}],
        "policies": [{"name": "p", "pattern": "", "apply_to": "queues", "priority": " 2", "definition": {"expires": 60000}}],
    });
    let text = format!("\u{feff}{file:#} \n\n").replace('\n', "\r\n");
    assert_eq!(api.open("POST", "definitions", &text).await.status, 204);
    let export = api.get("definitions").await;
    assert_has(
        &export["queues"][0],
        json!({"durable": true, "auto_delete": true, "arguments": {"x-max-length": 5}}),
    );
    assert_has(&export["bindings"][0], json!({"routing_key": "k"}));
    assert_has(&export["policies"][0], json!({"apply-to": "queues", "priority": 2}));

    let file = json!({"users": [{"name": "u", "tags": ["Administrator", "own"]}], "Queues": []});
    assert_eq!(
        api.post("definitions", file).await["skipped"],
        json!([
            r#"user "u": the tag "Administrator" grants nothing; write "administrator""#,
            r#"section "Queues": there is no such section"#,
        ])
    );
}

#[tokio::test]
async fn rabbitmqs_log_exchange_is_named_only_where_it_is_bound() {
    let daemon = Daemon::start().await;
    let file = json!({
        "exchanges": [{"name": "amq.rabbitmq.log", "type": "topic"}], "queues": [{"name": "q"}],
        "bindings": [{"source": "amq.rabbitmq.log", "destination": "q", "destination_type": "queue"}],
    });
    assert_eq!(
        Api::new(&daemon).post("definitions", file).await["skipped"],
        json!([r#"binding from "amq.rabbitmq.log" to "q": there is no "amq.rabbitmq.log" here"#])
    );
}
