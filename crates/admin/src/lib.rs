//! CrossMQ's HTTP port: the management API, which is RabbitMQ's with a few additions, metrics and health checks.

mod api;
mod blocking;
mod call;
mod definitions;
mod failure;
mod fields;
mod gate;
mod listener;
mod listing;
mod message;
mod monitoring;
mod page;
mod route;
mod seams;
mod tag;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::routing::{any, get};
use crossmq_core::{Broker, MemoryLevel, Protocol, Timestamp};
use crossmq_net::Port;

#[cfg(feature = "fuzzing")]
pub use self::definitions::fuzzing;
pub use self::definitions::import_file;
use self::monitoring::health;
pub use self::monitoring::{RecentCensus, publish_sys_topics};
pub use self::seams::{Host, Naming, Resources, Session, Sessions, StorageFigures};
pub use self::tag::TAGS;

const WIRE_PROTOCOLS: [Protocol; 3] = [Protocol::Amqp, Protocol::Mqtt, Protocol::Stomp];

/// All that the HTTP port serves.
pub struct Admin {
    pub broker: Broker,
    pub host: Box<dyn Host>,
    /// Such as `crossmq@gateway-1`.
    pub node_name: String,
    pub started_at: Timestamp,
    /// Each port's name, such as "MQTT" or "MQTT+WSS", with its address.
    pub listeners: Vec<(String, SocketAddr)>,
    pub census: RecentCensus,
    pub mqtt_sessions: Box<dyn Sessions>,
    pub mqtt_topics: Box<dyn Naming>,
    pub stomp_destinations: Box<dyn Naming>,
}

impl Admin {
    /// Each alarm's name, with whether it is in effect.
    fn alarms(&self) -> [(&'static str, bool); 2] {
        let pressure = self.broker.pressure();
        // With a low `min_free_disk`, a write can find no space before the limit is reached.
        let lacks_disk = pressure.disk_alarm || self.host.storage().is_full;
        [("memory", pressure.memory == MemoryLevel::Alarm), ("disk", lacks_disk)]
    }

    fn raised_alarms(&self) -> Vec<&'static str> {
        self.alarms().into_iter().filter_map(|(name, is_on)| is_on.then_some(name)).collect()
    }

    /// What only a restart can mend.
    fn fault(&self) -> Option<&'static str> {
        (!self.host.is_healthy()).then_some("storage has failed; see the log")
    }
}

/// Answers requests until it is dropped.
pub async fn serve(port: Port, admin: Arc<Admin>) {
    let patience = admin.broker.settings().limits.login_timeout;
    let routes = Router::new()
        .merge(page::routes())
        .route("/health", get(health::live))
        .route("/health/ready", get(health::ready))
        .route("/metrics", any(gate::answer))
        .route("/metrics/per-object", any(gate::answer))
        .route("/api/{*path}", any(gate::answer))
        .with_state(admin);
    listener::serve(port, routes, patience).await;
}
