//! The part of a client that other threads see: who it is, and how to get its attention.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::ClientInfo;
use super::profile::Profile;
use crate::Error;
use crate::wakes::wake_consumer;

pub(crate) struct Mailbox {
    pub(crate) id: u64,
    /// `None` for the broker itself.
    pub(crate) login: Option<Arc<str>>,
    pub(crate) info: ClientInfo,
    pub(crate) profile: Profile,
    pub(super) waker: Waker,
    has_consumers: AtomicBool,
    is_dismissed: AtomicBool,
    news: Mutex<News>,
}

#[derive(Default)]
struct News {
    /// Those whose outboxes have something, or whose queues are gone.
    consumers: SmallVec<[u32; 4]>,
    dismissal: Option<Box<Error>>,
}

impl Mailbox {
    pub(super) fn new(id: u64, login: Option<Arc<str>>, info: ClientInfo, waker: Waker) -> Self {
        Self {
            id,
            login,
            info,
            profile: Profile::new(),
            waker,
            has_consumers: false.into(),
            is_dismissed: false.into(),
            news: Mutex::default(),
        }
    }

    /// Tells of news for a consumer: `bytes` of messages, or none if it is to learn that its queue is gone.
    pub(crate) fn announce(&self, consumer: u32, bytes: usize) {
        let mut news = self.news.lock();
        news.consumers.push(consumer);
        if news.consumers.len() == 1 {
            self.has_consumers.store(true, Ordering::Release);
            drop(news);
            wake_consumer(&self.waker, bytes);
        }
    }

    #[inline]
    pub(super) fn collect(&self) -> SmallVec<[u32; 4]> {
        if !self.has_consumers.load(Ordering::Acquire) {
            return SmallVec::new();
        }
        let mut news = self.news.lock();
        self.has_consumers.store(false, Ordering::Relaxed);
        std::mem::take(&mut news.consumers)
    }

    pub(crate) fn wake(&self) {
        self.waker.wake_by_ref();
    }

    /// Has the client's session close its connection.
    pub(crate) fn dismiss(&self, reason: Error) {
        self.depart((&reason).into());
        self.news.lock().dismissal = Some(Box::new(reason));
        self.is_dismissed.store(true, Ordering::Release);
        self.waker.wake_by_ref();
    }

    #[inline]
    pub(super) fn take_dismissal(&self) -> Option<Error> {
        self.is_dismissed
            .load(Ordering::Acquire)
            .then(|| self.news.lock().dismissal.take())?
            .map(|reason| *reason)
    }
}
