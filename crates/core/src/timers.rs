//! The broker's deadlines: message and queue expiry, and delayed messages.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::task::Waker;

use parking_lot::Mutex;

use crate::Timestamp;
use crate::vhost::{Vhost, Work};

/// Something that has asked to be woken.
pub(crate) trait Timed: Send + Sync {
    fn wake(self: Arc<Self>, work: &mut Work<'_>);
}

type Sleeper = (Weak<Vhost>, Weak<dyn Timed>);

#[derive(Default)]
pub(crate) struct Timers(Mutex<State>);

#[derive(Default)]
struct State {
    due: BTreeMap<(Timestamp, u64), Sleeper>,
    ticker: Option<Waker>,
}

/// One owner's place among the timers. It only ever moves earlier: a spare wake-up costs less than moving it
/// for every message.
pub(crate) struct Timer(Timestamp);

impl Default for Timer {
    fn default() -> Self {
        Self(Timestamp::NEVER)
    }
}

impl Timer {
    #[inline]
    pub(crate) fn set<T: Timed + 'static>(
        &mut self,
        at: Timestamp,
        id: u64,
        owner: &Arc<T>,
        work: &Work<'_>,
    ) {
        if at >= self.0 {
            return;
        }
        self.clear(id, work);
        self.0 = at;
        let mut state = work.node().timers.0.lock();
        let is_first = state.due.first_key_value().is_none_or(|(first, _)| at < first.0);
        state.due.insert((at, id), (Arc::downgrade(work.vhost), Arc::downgrade(owner) as Weak<dyn Timed>));
        if is_first && let Some(ticker) = &state.ticker {
            ticker.wake_by_ref();
        }
    }

    pub(crate) fn clear(&mut self, id: u64, work: &Work<'_>) {
        if self.0 != Timestamp::NEVER {
            work.node().timers.0.lock().due.remove(&(self.0, id));
            *self = Self::default();
        }
    }
}

impl Timers {
    /// Wakes a bounded number of those that are due, and gives the next deadline.
    pub(crate) fn tick(&self, now: Timestamp, ticker: &Waker) -> Timestamp {
        const MOST_PER_TICK: usize = 256;
        let due: Vec<_> =
            self.0.lock().due.extract_if(..=(now, u64::MAX), |_, _| true).take(MOST_PER_TICK).collect();
        for (_, (vhost, owner)) in due {
            if let (Some(vhost), Some(owner)) = (vhost.upgrade(), owner.upgrade()) {
                Work::run(&vhost, now, |work| owner.wake(work));
            }
        }
        let mut state = self.0.lock();
        state.ticker = Some(ticker.clone());
        state.due.first_key_value().map_or(Timestamp::NEVER, |(first, _)| first.0)
    }
}
