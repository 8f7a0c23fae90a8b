//! How other threads get a client's attention.

use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use parking_lot::Mutex;
use smallvec::SmallVec;

pub(crate) struct Mailbox {
    pub(super) waker: Waker,
    has_news: AtomicBool,
    /// Consumers whose outboxes have something, or whose queues are gone.
    consumers: Mutex<SmallVec<[u32; 4]>>,
}

impl Mailbox {
    pub(super) fn new(waker: Waker) -> Self {
        Self { waker, has_news: AtomicBool::new(false), consumers: Mutex::default() }
    }

    pub(crate) fn announce(&self, consumer: u32) {
        let mut consumers = self.consumers.lock();
        consumers.push(consumer);
        if consumers.len() == 1 {
            self.has_news.store(true, Ordering::Release);
            drop(consumers);
            self.waker.wake_by_ref();
        }
    }

    #[inline]
    pub(super) fn collect(&self) -> SmallVec<[u32; 4]> {
        if !self.has_news.load(Ordering::Acquire) {
            return SmallVec::new();
        }
        let mut consumers = self.consumers.lock();
        self.has_news.store(false, Ordering::Relaxed);
        std::mem::take(&mut consumers)
    }
}
