//! CrossMQ's HTTP port: a health check.

use axum::Router;
use axum::routing::get;
use tokio::net::TcpListener;

/// Answers requests until it is dropped.
pub async fn serve(listener: TcpListener) {
    let routes = Router::new().route("/health", get(async || "ok\n"));
    // It retries a failed accept by itself, and so never returns.
    let _ = axum::serve(listener, routes).await;
}
