//! Liveness and readiness checks, which take no login.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;

use crate::Admin;

type Verdict = (StatusCode, String);

fn verdict(problem: Option<&str>) -> Verdict {
    let status = if problem.is_some() { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
    (status, format!("{}\n", problem.unwrap_or("ok")))
}

pub(crate) async fn live(State(admin): State<Arc<Admin>>) -> Verdict {
    verdict(admin.fault())
}

/// Also fails while publishers are held back.
pub(crate) async fn ready(State(admin): State<Arc<Admin>>) -> Verdict {
    let alarm = admin.raised_alarms().first().map(|alarm| format!("the {alarm} alarm is in effect"));
    verdict(alarm.as_deref().or(admin.fault()))
}
