//! Policies: their precedence, and that they apply live and after a restart.

use serde_json::{Value as Json, json};

use super::{Api, assert_has};
use crate::harness::{Daemon, until};

async fn fill(api: &Api, queue: &str) -> Json {
    for _ in 0..6 {
        api.publish("amq.default", queue, "").await;
    }
    api.messages(queue).await
}

fn max_length(pattern: &str, length: u32, priority: i32) -> Json {
    json!({"pattern": pattern, "priority": priority, "definition": {"max-length": length}})
}

#[tokio::test]
async fn policy_applies_to_waiting_messages_and_lasts_until_it_is_deleted() {
    let mut daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    api.put("queues/%2F/q", json!({"durable": true})).await;
    assert_eq!(fill(&api, "q").await, 6);
    api.put("policies/%2F/p", max_length(r"^(?!amq\.)", 2, 0)).await;
    assert_eq!(api.messages("q").await, 2);
    daemon.kill().await;
    daemon.restart().await;
    let api = Api::new(&daemon);
    fill(&api, "q").await;
    until(async || api.messages("q").await == 2).await;
    api.delete("policies/%2F/p").await;
    assert_eq!(fill(&api, "q").await, 8);
}

#[tokio::test]
async fn highest_priority_counts_and_then_the_lowest_bound() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    api.put("policies/%2F/low", max_length("", 1, 0)).await;
    api.put("policies/%2F/high", max_length("", 4, 1)).await;
    api.put("operator-policies/%2F/cap", max_length("capped", 2, 0)).await;
    api.put("operator-policies/%2F/wide", max_length("wide", 5, 0)).await;
    for (queue, own, expected) in [("loose", 5, 4), ("tight", 3, 3), ("capped", 3, 2), ("wide", 5, 4)] {
        api.put(&format!("queues/%2F/{queue}"), json!({"arguments": {"x-max-length": own}})).await;
        assert_eq!(fill(&api, queue).await, expected, "{queue}");
    }
    let expected =
        json!({"policy": "high", "operator_policy": "cap", "effective_policy_definition": {"max-length": 2}});
    assert_has(&api.get("queues/%2F/capped").await, expected);
}

#[tokio::test]
async fn own_dead_letter_exchange_goes_before_a_policys() {
    let daemon = Daemon::start().await;
    let api = Api::new(&daemon);
    for exchange in ["amq.fanout", "amq.headers"] {
        api.put(&format!("queues/%2F/via-{exchange}"), Json::Null).await;
        api.post(&format!("bindings/%2F/e/{exchange}/q/via-{exchange}"), json!({})).await;
    }
    api.put("queues/%2F/q-own", json!({"arguments": {"x-dead-letter-exchange": "amq.headers"}})).await;
    api.put("exchanges/%2F/q-exchange", Json::Null).await;
    let definition =
        json!({"max-length": 0, "dead-letter-exchange": "amq.fanout", "alternate-exchange": "amq.fanout"});
    api.put("policies/%2F/p", json!({"pattern": "^q-", "definition": definition})).await;
    api.put("queues/%2F/q-plain", Json::Null).await;
    for (exchange, key) in [("amq.default", "q-own"), ("amq.default", "q-plain"), ("q-exchange", "")] {
        assert!(api.publish(exchange, key, "").await);
    }
    assert_eq!([api.messages("via-amq.headers").await, api.messages("via-amq.fanout").await], [1, 2]);
}

#[tokio::test]
async fn bad_policy_is_refused_with_its_cause() {
    let daemon = Daemon::start().await;
    for (policy, cause) in [
        (json!({"pattern": "(", "definition": {"expires": 1}}), "regular expression"),
        (json!({"pattern": "", "definition": {"ha-mode": "all"}}), "ha-mode"),
        (json!({"pattern": "", "definition": {"max-length": -1}}), "'max-length'"),
        (json!({"pattern": "", "definition": {"expires": 1}, "apply-to": "topics"}), "topics"),
        (json!({"pattern": ""}), "empty"),
    ] {
        let (status, answer) = Api::new(&daemon).call("PUT", "policies/%2F/p", policy).await;
        assert!(status == 400 && answer["reason"].as_str().unwrap().contains(cause), "{answer}");
    }
}
