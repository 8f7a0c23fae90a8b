//! Mosquitto's common `$SYS/broker/…` topics. They describe the whole broker, so only the vhost `/` has them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossmq_core::{Counter, DEFAULT_VHOST, Protocol, Timestamp, Traffic};

use crate::{Admin, WIRE_PROTOCOLS};

const LOAD_MINUTES: [u8; 3] = [1, 5, 15];

/// Publishes at once, and then after each `interval` until it is dropped.
pub async fn publish_sys_topics(admin: Arc<Admin>, interval: Duration) {
    let mut reporter = Reporter::new(admin);
    while let Ok(same) = tokio::task::spawn_blocking(|| reporter.report()).await {
        reporter = same;
        tokio::time::sleep(interval).await;
    }
}

struct Reporter {
    admin: Arc<Admin>,
    reported_at: Instant,
    most_connected: usize,
    received: Load,
    sent: Load,
}

impl Reporter {
    fn new(admin: Arc<Admin>) -> Self {
        let (received, sent) = Default::default();
        Self { admin, reported_at: Instant::now(), most_connected: 0, received, sent }
    }

    fn report(mut self) -> Self {
        let now = Timestamp::now();
        let values: Vec<_> = (self.values(now).into_iter())
            .map(|(topic, value)| (format!("$SYS.broker.{}", topic.replace('/', ".")), value))
            .collect();
        self.admin.broker.publish_status(DEFAULT_VHOST, &values, now);
        self
    }

    fn values(&mut self, now: Timestamp) -> Vec<(String, String)> {
        let Admin { broker, census, host, mqtt_sessions, started_at, .. } = &*self.admin;
        let census = census.of(broker);
        let Traffic { published, delivered, .. } = Protocol::ALL.into_iter().map(|p| broker.traffic(p)).sum();
        let connected = WIRE_PROTOCOLS.into_iter().map(|protocol| census.connections(protocol)).sum();
        self.most_connected = self.most_connected.max(connected);
        let sessions: usize =
            broker.vhosts().iter().map(|vhost| mqtt_sessions.list(vhost.name()).len()).sum();
        let offline = sessions.saturating_sub(census.connections(Protocol::Mqtt));
        let stored = census.counts.ready + census.counts.unacknowledged;
        let numbers = [
            ("clients/connected", connected as u64),
            ("clients/disconnected", offline as u64),
            ("clients/total", (connected + offline) as u64),
            ("clients/maximum", self.most_connected as u64),
            ("messages/received", published),
            ("messages/sent", delivered),
            ("messages/stored", stored),
            ("publish/messages/received", published),
            ("publish/messages/sent", delivered),
            ("publish/messages/dropped", broker.counter(Counter::Dropped)),
            ("retained messages/count", census.retained as u64),
            ("store/messages/count", stored),
            ("store/messages/bytes", census.counts.ready_bytes),
            ("subscriptions/count", census.subscriptions as u64),
        ];
        let heap = host.resources().map(|resources| ("heap/current", resources.memory_used));
        let mut values: Vec<_> = numbers
            .into_iter()
            .chain(heap)
            .map(|(topic, number)| (topic.into(), number.to_string()))
            .collect();
        values.push(("version".into(), format!("CrossMQ version {}", env!("CARGO_PKG_VERSION"))));
        values.push(("uptime".into(), format!("{} seconds", now.0.saturating_sub(started_at.0) / 1000)));
        let elapsed = std::mem::replace(&mut self.reported_at, Instant::now()).elapsed();
        for (direction, load, total) in
            [("received", &mut self.received, published), ("sent", &mut self.sent, delivered)]
        {
            for (minutes, rate) in LOAD_MINUTES.into_iter().zip(load.update(total, elapsed)) {
                let topic = |kind| format!("load/{kind}/{direction}/{minutes}min");
                values.extend(["messages", "publish"].map(|kind| (topic(kind), format!("{rate:.2}"))));
            }
        }
        values
    }
}

/// Messages a minute, as exponential moving averages over each of [`LOAD_MINUTES`].
#[derive(Default)]
struct Load {
    total: u64,
    averages: [f64; 3],
}

impl Load {
    fn update(&mut self, total: u64, elapsed: Duration) -> [f64; 3] {
        let minutes = elapsed.as_secs_f64().max(0.001) / 60.0;
        let rate = (total - std::mem::replace(&mut self.total, total)) as f64 / minutes;
        for (average, span) in self.averages.iter_mut().zip(LOAD_MINUTES) {
            *average = rate + (*average - rate) * (-minutes / f64::from(span)).exp();
        }
        self.averages
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn load_nears_a_steady_rate_the_sooner_the_shorter_its_span() {
        let mut load = Load::default();
        let averages = (1..=6)
            .map(|step| load.update(step * 100, Duration::from_secs(10)))
            .fold([0.0; 3], |_, last| last);
        // 600 × (1 − e^(−1/span))
        assert_eq!(averages.map(f64::round), [379.0, 109.0, 39.0]);
    }
}
