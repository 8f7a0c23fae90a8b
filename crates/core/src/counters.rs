//! Counts of what did not go the plain way.

use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// Matched no queue.
    Unroutable,
    /// Turned away by a full queue.
    Refused,
    /// Dropped from a subscription that was over its quota.
    Dropped,
    /// Expired, rejected or pushed out of a queue, whether or not it has a dead-letter exchange.
    Died,
    /// A header that the consumer's protocol cannot hold.
    HeaderLeftOut,
    /// A message larger than its subscriber accepts.
    TooLargeToDeliver,
}

#[derive(Default)]
pub(crate) struct Counters([AtomicU64; 6]);

impl Counters {
    /// Gives the new total.
    pub(crate) fn add(&self, counter: Counter, count: u64) -> u64 {
        self.0[counter as usize].fetch_add(count, Ordering::Relaxed) + count
    }

    pub(crate) fn get(&self, counter: Counter) -> u64 {
        self.0[counter as usize].load(Ordering::Relaxed)
    }
}
