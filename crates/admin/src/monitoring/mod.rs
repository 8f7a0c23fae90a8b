//! What watches the broker from outside: Prometheus, health checks and subscribers to `$SYS`.

pub(crate) mod health;
pub(crate) mod metrics;
mod sys;

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crossmq_core::{Broker, Census};

pub use self::sys::publish_sys_topics;

/// The last census, which stands for a hundred times as long as it took. So a small broker's is always
/// current, and a large one spends about a hundredth of a core on it, however often it is asked.
#[derive(Default)]
pub struct RecentCensus(Mutex<Option<(Census, Instant)>>);

impl RecentCensus {
    const MAX_AGE: Duration = Duration::from_secs(5);

    fn of(&self, broker: &Broker) -> Census {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let started = Instant::now();
        last.take_if(|(_, stale_at)| *stale_at <= started);
        last.get_or_insert_with(|| (broker.census(), started + (started.elapsed() * 100).min(Self::MAX_AGE)))
            .0
    }
}
