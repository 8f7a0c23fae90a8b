//! What a real daemon shows only on a full disk. The rest is tested through its HTTP port.

use std::task::{Poll, Waker};
use std::time::Duration;

use crossmq_core::Error;
use crossmq_core::inspect::QueueView;

use super::*;

struct Disk {
    is_full: bool,
}

impl Host for Disk {
    fn is_healthy(&self) -> bool {
        true
    }

    fn resources(&self) -> Option<Resources> {
        None
    }

    fn storage(&self) -> StorageFigures {
        let (sync_time, sync_buckets) = (Duration::ZERO, Vec::new());
        StorageFigures { is_full: self.is_full, disk_bytes: 0, syncs: 0, sync_time, sync_buckets }
    }
}

struct NoAdapter;

impl Sessions for NoAdapter {
    fn list(&self, _: &str) -> Vec<(Arc<str>, Option<QueueView>)> {
        Vec::new()
    }

    fn get(&self, _: &str, _: &str) -> Option<Session> {
        None
    }

    fn poll_delete(&self, _: &str, _: &str, _: &Waker) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }
}

impl Naming for NoAdapter {
    fn route(&self, name: &str) -> Result<(Vec<u8>, Vec<u8>), String> {
        Err(name.into())
    }

    fn name(&self, _: &[u8], _: &[u8]) -> Option<String> {
        None
    }
}

#[test]
fn write_that_finds_no_space_raises_the_disk_alarm() {
    for (is_full, alarms) in [(false, &[][..]), (true, &["disk"])] {
        let admin = Admin {
            broker: Broker::in_memory(Default::default()).0,
            host: Box::new(Disk { is_full }),
            node_name: String::new(),
            started_at: Timestamp::default(),
            listeners: Vec::new(),
            census: RecentCensus::default(),
            mqtt_sessions: Box::new(NoAdapter),
            mqtt_topics: Box::new(NoAdapter),
            stomp_destinations: Box::new(NoAdapter),
        };
        assert_eq!(admin.raised_alarms(), alarms);
    }
}
