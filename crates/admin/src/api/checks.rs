//! RabbitMQ's health checks, which take a login.

use axum::Json as Body;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value as Json, json};

use crate::call::{Answer, Call};
use crate::failure::Failure;
use crate::fields::joined;

fn verdict(problem: Option<&str>, details: Json) -> Answer {
    let (status, outcome) = match problem {
        None => (StatusCode::OK, json!({"status": "ok"})),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, json!({"status": "failed", "reason": reason})),
    };
    Ok((status, Body(joined(outcome, details))).into_response())
}

pub(super) fn named(call: &Call) -> Answer {
    let alarms = call.admin.raised_alarms();
    match call.optional("check") {
        Some("alarms" | "local-alarms") if !alarms.is_empty() => {
            let alarms =
                alarms.into_iter().map(|name| json!({"node": call.admin.node_name, "resource": name}));
            verdict(Some("resource alarm(s) in effect"), json!({"alarms": alarms.collect::<Json>()}))
        }
        None
        | Some(
            "alarms"
            | "local-alarms"
            | "virtual-hosts"
            | "is-in-service"
            | "ready-to-serve-clients"
            | "node-is-quorum-critical",
        ) => verdict(call.admin.fault(), Json::Null),
        Some(_) => Err(Failure::not_found()),
    }
}

pub(super) fn port(call: &Call) -> Answer {
    let port: u16 = call.name("port").parse().map_err(|_| Failure::bad("the port must be a number"))?;
    let ports: Vec<_> = call.admin.listeners.iter().map(|(_, address)| address.port()).collect();
    match ports.contains(&port) {
        true => verdict(None, json!({"port": port})),
        false => verdict(Some("No active listener"), json!({"missing": port, "ports": ports})),
    }
}

pub(super) fn protocols(call: &Call) -> Answer {
    let mut protocols: Vec<_> =
        call.admin.listeners.iter().map(|(protocol, _)| protocol.to_lowercase()).collect();
    protocols.dedup();
    let wanted =
        call.name("protocols").to_lowercase().replace("amqp091", "amqp").replace("amqp0-9-1", "amqp");
    let missing: Vec<_> = wanted
        .split(',')
        .filter(|name| !protocols.iter().any(|own| own == name || own.split('+').next() == Some(name)))
        .collect();
    match missing.is_empty() {
        true => verdict(None, json!({"protocols": protocols})),
        false => verdict(Some("No active listener"), json!({"missing": missing, "protocols": protocols})),
    }
}
