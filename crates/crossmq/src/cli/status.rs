//! The broker at a glance.

use anyhow::Result;
use serde_json::json;

use super::api::Api;
use super::failure::Exit;
use super::output::{Column, cell, facts, items, table};

const FACTS: &[Column] = &[
    ("Node", "/node"),
    ("Version", "/product_version"),
    ("Alarms", "/alarms"),
    ("Exchanges", "/object_totals/exchanges"),
    ("Queues", "/object_totals/queues"),
    ("Consumers", "/object_totals/consumers"),
    ("Ready", "/queue_totals/messages_ready"),
    ("Unacknowledged", "/queue_totals/messages_unacknowledged"),
    ("Unroutable", "/counters/unroutable"),
    ("Refused", "/counters/refused"),
    ("Dropped", "/counters/dropped"),
];

const PROTOCOL: &[Column] = &[
    ("protocol", "/0"),
    ("connections", "/1/connections"),
    ("published", "/1/published"),
    ("delivered", "/1/delivered"),
];

pub(super) fn show(api: &Api) -> Result<()> {
    let overview = api.get(&["overview"], &[])?;
    api.show(&overview, |overview| {
        let protocols: Vec<_> =
            overview["protocols"].as_object().into_iter().flatten().map(|pair| json!(pair)).collect();
        format!("{}\n\n{}", facts(FACTS, overview), table(PROTOCOL, &protocols))
    })?;
    if !items(&overview["alarms"]).is_empty() {
        let alarms = cell(&overview["alarms"]);
        return Err(
            Exit::Unhealthy.because(format!("alarm for {alarms}: publishers are paused until there is room"))
        );
    }
    api.get(&["health", "checks", "is-in-service"], &[]).map(drop)
}

pub(super) fn check_health(api: &Api) -> Result<()> {
    api.check_health()?;
    api.show(&json!({"status": "ok"}), |verdict| cell(&verdict["status"]))
}
