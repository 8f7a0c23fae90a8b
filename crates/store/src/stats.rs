//! Figures for metrics and health checks.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossmq_core::storage::StorageError;

const BOUNDS_MICROS: [u64; 12] =
    [100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 1_000_000];

#[derive(Clone, Debug)]
pub struct Stats {
    /// The log, spilled messages, the checkpoint and the reserve.
    pub disk_bytes: u64,
    pub syncs: u64,
    /// The time that all syncs took together.
    pub sync_time: Duration,
    /// Rising bounds, each with the number of syncs that took no longer than it.
    pub sync_buckets: Vec<(Duration, u64)>,
    /// Why publishers are held back until space is free. It clears by itself.
    pub shortage: Option<StorageError>,
    /// Why nothing is stored any more. It takes a restart to clear.
    pub failure: Option<StorageError>,
}

#[derive(Default)]
pub(crate) struct SyncTimes {
    counts: [AtomicU64; BOUNDS_MICROS.len() + 1],
    total_micros: AtomicU64,
}

impl SyncTimes {
    pub(crate) fn record(&self, time: Duration) {
        let micros = time.as_micros() as u64;
        self.counts[BOUNDS_MICROS.partition_point(|&bound| bound < micros)].fetch_add(1, Relaxed);
        self.total_micros.fetch_add(micros, Relaxed);
    }

    /// The figures about syncs, with the others left empty.
    pub(crate) fn stats(&self) -> Stats {
        let mut syncs = 0;
        let running = self.counts.each_ref().map(|count| {
            syncs += count.load(Relaxed);
            syncs
        });
        Stats {
            disk_bytes: 0,
            syncs,
            sync_time: Duration::from_micros(self.total_micros.load(Relaxed)),
            sync_buckets: BOUNDS_MICROS.map(Duration::from_micros).into_iter().zip(running).collect(),
            shortage: None,
            failure: None,
        }
    }
}
