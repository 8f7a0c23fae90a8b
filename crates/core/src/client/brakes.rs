//! What holds a publisher back: the disk catching up, its rate limit, and alarms.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::{Client, Event};
use crate::queue::Queue;
use crate::vhost::Report;
use crate::{MemoryLevel, Message, Timestamp};

/// A paused publisher is read for this many more bytes, since its socket may also carry acknowledgements.
const GRACE_BYTES: usize = 256 << 10;
/// No delivery times out this soon after a pause.
const TIME_TO_CATCH_UP: Duration = Duration::from_secs(60);
const NANOS_PER_MILLI: u64 = 1_000_000;
const NANOS_PER_SECOND: u64 = 1_000_000_000;

#[derive(Default)]
pub(super) struct Brakes {
    /// Whether the storage has yet to catch up with what this client wrote.
    throttled: bool,
    /// When all that it has published would have been due, at its rate limit.
    paced_until_nanos: u64,
    pause: Option<Box<Pause>>,
}

struct Pause {
    cause: Cause,
    bytes_since: usize,
}

enum Cause {
    Disk,
    /// With the queue in which its messages piled up, if that is where they stayed.
    Memory(Option<Arc<Queue>>),
}

impl Client {
    /// Whether the session must leave the next publish in its input and answer [`Flow::Hold`]. Other frames
    /// may still be handled. The client is given a turn when that changes.
    ///
    /// [`Flow::Hold`]: crate::session::Flow::Hold
    #[inline]
    pub fn must_hold_publishes(&mut self) -> bool {
        let Brakes { throttled, pause, .. } = &mut self.publishing.get().brakes;
        if *throttled {
            *throttled = self.vhost.node.storage.poll_room(&self.mailbox.waker).is_pending();
        }
        *throttled
            || pause.as_ref().is_some_and(|pause| pause.bytes_since > GRACE_BYTES)
            || self.paced_until().is_some()
    }

    #[inline]
    pub(super) fn is_paused(&self) -> bool {
        self.publishing.peek().is_some_and(|publishing| publishing.brakes.pause.is_some())
    }

    /// A client may be one second ahead of its publish rate.
    #[inline]
    pub(super) fn count_against_brakes(&mut self, message: &Message) {
        let Brakes { pause, paced_until_nanos, .. } = &mut self.publishing.get().brakes;
        if let Some(pause) = pause {
            pause.bytes_since += message.size();
        }
        let Some(user) = &self.user else { return };
        let own = user.account().limits.max_publish_rate;
        let shared = std::num::NonZeroU32::new(self.vhost.publish_rate.load(Ordering::Relaxed));
        if let Some(rate) = own.into_iter().chain(shared).min() {
            let start = (*paced_until_nanos).max(self.now.0.saturating_mul(NANOS_PER_MILLI));
            *paced_until_nanos = start.saturating_add(NANOS_PER_SECOND / u64::from(rate.get()));
        }
    }

    /// When it may publish again, if it is over its rate.
    #[inline]
    pub(super) fn paced_until(&self) -> Option<Timestamp> {
        let at_nanos = self.publishing.peek()?.brakes.paced_until_nanos.checked_sub(NANOS_PER_SECOND)?;
        let at = Timestamp(at_nanos / NANOS_PER_MILLI + 1);
        (at > self.now).then_some(at)
    }

    /// Slows or pauses the client, if what became of its last messages calls for that.
    pub(super) fn review_batch(&mut self, report: &Report, chores_wrote: bool) {
        let (wrote, publishing) = (report.stored || chores_wrote, self.publishing.get());
        publishing.last_batch_len = report.messages.len().min(4096) as u32;
        publishing.brakes.throttled |= wrote;
        let pressure = self.vhost.node.pressure();
        let piled_up = report.kept || report.backlogged.is_some();
        let (cause, reason) = match pressure.memory {
            _ if publishing.brakes.pause.is_some() || self.user.is_none() => return,
            _ if pressure.disk_alarm && wrote => (Cause::Disk, "low on disk"),
            MemoryLevel::Alarm if piled_up => (Cause::Memory(report.backlogged.clone()), "low on memory"),
            _ => return,
        };
        publishing.brakes.pause = Some(Box::new(Pause { cause, bytes_since: 0 }));
        self.mailbox.profile.lock().blocked = true;
        self.pending.get().events.push_back(Event::Blocked(reason));
    }

    #[inline]
    pub(super) fn review_pause(&mut self) {
        let Some(pause) = self.publishing.peek().and_then(|publishing| publishing.brakes.pause.as_ref())
        else {
            return;
        };
        // Its acknowledgements may be waiting unread behind its publishes.
        self.timeout_at = self.timeout_at.max(self.now + TIME_TO_CATCH_UP);
        let pressure = self.vhost.node.pressure();
        let lasts = match &pause.cause {
            Cause::Disk => pressure.disk_alarm,
            Cause::Memory(queue) => {
                pressure.memory == MemoryLevel::Alarm
                    && queue.as_ref().is_none_or(|queue| queue.is_backlogged())
            }
        };
        if !lasts {
            self.publishing.get().brakes.pause = None;
            self.mailbox.profile.lock().blocked = false;
            self.pending.get().events.push_back(Event::Unblocked);
            // The session may be holding input that it can now handle.
            self.mailbox.waker.wake_by_ref();
        }
    }
}
