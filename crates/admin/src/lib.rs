//! CrossMQ's HTTP port: a health check.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::net::TcpListener;

/// Answers requests until it is dropped. `is_healthy` is asked anew for each health check.
pub async fn serve(listener: TcpListener, is_healthy: impl Fn() -> bool + Clone + Send + Sync + 'static) {
    let health = move || async move {
        match is_healthy() {
            true => (StatusCode::OK, "ok\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "storage has failed; see the log\n"),
        }
    };
    // It retries a failed accept by itself, and so never returns.
    let _ = axum::serve(listener, Router::new().route("/health", get(health))).await;
}
