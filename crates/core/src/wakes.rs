//! Wakes the consumers of a wide fan-out in groups, so that other connections get their turns in between.
//!
//! A runtime runs tasks in the order in which they were woken. Woken all at once, a thousand consumers would
//! keep an unrelated client waiting for a thousand writes.

use std::cell::{Cell, RefCell};
use std::task::Waker;

use crate::OnDemand;

/// A write costs about as much as this many bytes more in it.
const WRITE_BYTES: usize = 4096;
/// The work for which consumers are woken at once: about a millisecond's.
const FIRST_GROUP_BYTES: usize = 128 * WRITE_BYTES;
/// Each group waits behind every busy connection, so more groups would starve the fan-out.
const MOST_GROUPS: usize = 16;

thread_local! {
    /// `None` if no connection is running.
    static FIRST_GROUP: Cell<Option<Group>> = const { Cell::new(None) };
    static PUT_OFF: RefCell<Vec<Waker>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy, Default)]
struct Group {
    consumers: usize,
    bytes: usize,
}

/// Wakes a consumer that has `bytes` to deliver.
pub(crate) fn wake_consumer(waker: &Waker, bytes: usize) {
    match FIRST_GROUP.get() {
        Some(group) if group.bytes >= FIRST_GROUP_BYTES => {
            PUT_OFF.with_borrow_mut(|wakers| wakers.push(waker.clone()));
        }
        group => {
            let bytes = bytes + WRITE_BYTES;
            FIRST_GROUP
                .set(group.map(|old| Group { consumers: old.consumers + 1, bytes: old.bytes + bytes }));
            waker.wake_by_ref();
        }
    }
}

/// The consumers that one connection has yet to wake. Dropping it wakes them all.
#[derive(Default)]
pub struct Wakes(OnDemand<Owed>);

#[derive(Default)]
struct Owed {
    wakers: std::vec::IntoIter<Waker>,
    group_len: usize,
}

impl Wakes {
    /// Runs `work`, and keeps the wakes beyond the first group.
    #[inline]
    pub fn collect<T>(work: impl FnOnce() -> T) -> (T, Self) {
        let mut wakes = Self::default();
        let even_after_a_panic = Collecting(&mut wakes);
        FIRST_GROUP.set(Some(Group::default()));
        let result = work();
        drop(even_after_a_panic);
        (result, wakes)
    }

    #[inline]
    pub fn are_owed(&self) -> bool {
        self.0.peek().is_some()
    }

    pub fn wake_group(&mut self) {
        let Owed { wakers, group_len } = self.0.get();
        wakers.take(*group_len).for_each(Waker::wake);
        self.0.release_if(|owed| owed.wakers.len() == 0);
    }
}

impl Drop for Owed {
    fn drop(&mut self) {
        self.wakers.by_ref().for_each(Waker::wake);
    }
}

struct Collecting<'a>(&'a mut Wakes);

impl Drop for Collecting<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(first) = FIRST_GROUP.take()
            && let wakers = PUT_OFF.take()
            && !wakers.is_empty()
        {
            let group_len = wakers.len().div_ceil(MOST_GROUPS).max(first.consumers);
            *self.0.0.get() = Owed { wakers: wakers.into_iter(), group_len };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::task::Wake;

    use super::*;

    #[derive(Default)]
    struct Tally(AtomicUsize);

    impl Wake for Tally {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }

    impl Tally {
        fn fan_out(self: &Arc<Self>, consumers: usize, bytes: usize) {
            (0..consumers).for_each(|_| wake_consumer(&self.clone().into(), bytes));
        }

        fn take(&self) -> usize {
            self.0.swap(0, Ordering::Relaxed)
        }
    }

    fn groups(consumers: usize, bytes: usize) -> Vec<usize> {
        let tally = Arc::new(Tally::default());
        let ((), mut wakes) = Wakes::collect(|| tally.fan_out(consumers, bytes));
        let mut groups = vec![tally.take()];
        while wakes.are_owed() {
            wakes.wake_group();
            groups.push(tally.take());
        }
        groups
    }

    #[test]
    fn groups_are_smaller_the_more_each_consumer_has_to_deliver() {
        assert_eq!(groups(100, 100), [100]);
        assert_eq!(groups(20, 64 << 10), [8, 8, 4]);
        assert_eq!(groups(2, 16 << 20), [1, 1]);
    }

    #[test]
    fn number_of_groups_is_bounded() {
        assert_eq!(groups(8 + 16_000, 64 << 10), [&[8][..], &[1000; 16]].concat());
    }

    #[test]
    fn connection_that_ends_or_panics_loses_no_wake() {
        let tally = Arc::new(Tally::default());
        drop(Wakes::collect(|| tally.fan_out(50, 1 << 20)));
        assert_eq!(tally.take(), 50);
        let work = || {
            tally.fan_out(50, 1 << 20);
            panic!("in a session");
        };
        assert!(catch_unwind(|| Wakes::collect(work)).is_err());
        assert_eq!(tally.take(), 50);
        tally.fan_out(50, 1 << 20);
        assert_eq!(tally.take(), 50, "outside a connection, none waits");
    }
}
