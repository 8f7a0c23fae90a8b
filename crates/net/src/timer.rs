//! One timer for a task whose deadline changes all the time.

use std::pin::Pin;
use std::task::Context;
use std::time::Duration;

use crossmq_core::Timestamp;
use pin_project_lite::pin_project;
use tokio::time::{Instant, Sleep, sleep};

/// Later deadlines are reached in steps, which keeps them within the range of the runtime's timers.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

pin_project! {
    pub struct Timer {
        #[pin]
        sleep: Sleep,
        rings_at: Timestamp,
    }
}

impl Default for Timer {
    fn default() -> Self {
        Self { sleep: sleep(Duration::ZERO), rings_at: Timestamp(0) }
    }
}

impl Timer {
    /// Has the task woken at `deadline` or before. A keep-alive deadline moves away with every packet, so
    /// the timer is left to ring early rather than be moved each time.
    pub fn wake_by(self: Pin<&mut Self>, deadline: Timestamp, now: Timestamp, cx: &mut Context<'_>) {
        let mut this = self.project();
        if deadline < *this.rings_at || *this.rings_at <= now {
            *this.rings_at = deadline.min(now + LONGEST_WAIT);
            this.sleep.as_mut().reset(Instant::now() + this.rings_at.since(now));
        }
        if this.sleep.poll(cx).is_ready() {
            cx.waker().wake_by_ref();
        }
    }
}
