//! The one notion of time that sessions, queues and stored messages share.

use std::ops::Add;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

/// Milliseconds since the Unix epoch. Logic takes it as an argument, so tests can make up their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// Later than any deadline.
    pub const NEVER: Self = Self(u64::MAX);

    /// The wall clock is read once per process, so setting it never fires or delays a timer.
    pub fn now() -> Self {
        static START: LazyLock<(Instant, Duration)> =
            LazyLock::new(|| (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()));
        Self(0) + (START.1 + START.0.elapsed())
    }

    /// The time from `earlier` to `self`, or zero if it is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    /// Saturates at [`Timestamp::NEVER`].
    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }
}

#[inline]
pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_secs().saturating_mul(1000).saturating_add(duration.subsec_millis().into())
}
