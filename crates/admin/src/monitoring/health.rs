//! Liveness and readiness checks, which take no login.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use crossmq_core::MemoryLevel;

use crate::Admin;

type Verdict = (StatusCode, &'static str);

const OK: Verdict = (StatusCode::OK, "ok\n");

/// Fails only for what a restart can mend.
pub(crate) async fn live(State(admin): State<Arc<Admin>>) -> Verdict {
    match admin.host.is_healthy() {
        true => OK,
        false => (StatusCode::SERVICE_UNAVAILABLE, "storage has failed; see the log\n"),
    }
}

/// Also fails while publishers are held back.
pub(crate) async fn ready(State(admin): State<Arc<Admin>>) -> Verdict {
    let pressure = admin.broker.pressure();
    if pressure.memory == MemoryLevel::Alarm {
        (StatusCode::SERVICE_UNAVAILABLE, "the memory alarm is in effect\n")
    } else if pressure.disk_alarm || admin.host.storage().is_full {
        (StatusCode::SERVICE_UNAVAILABLE, "the disk alarm is in effect\n")
    } else {
        live(State(admin)).await
    }
}
