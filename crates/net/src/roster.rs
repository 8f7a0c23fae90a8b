//! The open connections of all listeners: their limit, and the way to stop them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use slab::Slab;
use tokio::sync::Notify;

pub struct Roster {
    /// Read on every turn and written once, so it has a cache line to itself.
    stopping: CachePadded<AtomicBool>,
    /// Touched only when a connection opens or closes.
    wakers: Mutex<Slab<Waker>>,
    emptied: Notify,
    limit: usize,
}

impl Roster {
    /// Admits up to `limit` connections at a time.
    pub fn new(limit: usize) -> Arc<Self> {
        let (stopping, wakers, emptied) = Default::default();
        Arc::new(Self { stopping, wakers, emptied, limit })
    }

    /// How many connections are open or still closing.
    pub fn count(&self) -> usize {
        self.wakers.lock().len()
    }

    /// Has every session say goodbye, and returns when all connections have closed.
    pub async fn stop(&self) {
        let emptied = self.emptied.notified();
        self.stopping.store(true, Ordering::Release);
        let wakers: Vec<Waker> = self.wakers.lock().iter().map(|(_, waker)| waker.clone()).collect();
        if !wakers.is_empty() {
            wakers.into_iter().for_each(Waker::wake);
            emptied.await;
        }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn admit(self: &Arc<Self>) -> Option<Seat> {
        let mut wakers = self.wakers.lock();
        (wakers.len() < self.limit)
            .then(|| Seat { key: wakers.insert(Waker::noop().clone()), roster: Arc::clone(self) })
    }
}

/// One connection's place on the roster, until it is dropped.
pub(crate) struct Seat {
    roster: Arc<Roster>,
    key: usize,
}

impl Seat {
    /// A stop that began before this call wakes nobody: ask [`Seat::is_stopping`] afterwards.
    pub(crate) fn wake_on_stop(&self, waker: &Waker) {
        self.roster.wakers.lock()[self.key].clone_from(waker);
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.roster.stopping.load(Ordering::Acquire)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut wakers = self.roster.wakers.lock();
        wakers.remove(self.key);
        if wakers.is_empty() && self.is_stopping() {
            self.roster.emptied.notify_waiters();
        }
    }
}
