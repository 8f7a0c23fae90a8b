//! Counts of the messages that went the plain way. A client adds its own once a turn.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use crossbeam_utils::CachePadded;

use crate::Protocol;

/// Since the connection opened, the queue was declared or the broker started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub published: u64,
    /// Redeliveries count again.
    pub delivered: u64,
    pub acknowledged: u64,
}

impl std::iter::Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            published: sum.published + part.published,
            delivered: sum.delivered + part.delivered,
            acknowledged: sum.acknowledged + part.acknowledged,
        })
    }
}

/// [`Traffic`] that other threads can read.
#[derive(Default)]
pub(crate) struct Tally([AtomicU64; 3]);

impl Tally {
    #[inline]
    pub(crate) fn add(&self, traffic: Traffic) {
        for (total, count) in self.0.iter().zip([traffic.published, traffic.delivered, traffic.acknowledged])
        {
            if count > 0 {
                total.fetch_add(count, Ordering::Relaxed);
            }
        }
    }

    pub(crate) fn get(&self) -> Traffic {
        let [published, delivered, acknowledged] =
            self.0.each_ref().map(|total| total.load(Ordering::Relaxed));
        Traffic { published, delivered, acknowledged }
    }
}

/// Sharded by thread, so that connections share no cache line.
#[derive(Default)]
pub(crate) struct TrafficByProtocol([CachePadded<[Tally; Protocol::ALL.len()]>; 32]);

impl TrafficByProtocol {
    #[inline]
    pub(crate) fn add(&self, protocol: Protocol, traffic: Traffic) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static THREAD: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        self.0[THREAD.with(|thread| thread % self.0.len())][protocol as usize].add(traffic);
    }

    pub(crate) fn get(&self, protocol: Protocol) -> Traffic {
        self.0.iter().map(|shard| shard[protocol as usize].get()).sum()
    }
}
