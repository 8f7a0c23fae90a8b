//! Heartbeats, both ways. Any byte counts as one.

use std::time::Duration;

use crossmq_core::Timestamp;

use crate::wire::frame;

pub(super) struct Heartbeat {
    timeout: Option<Duration>,
    heard_at: Timestamp,
    sent_at: Timestamp,
    /// We were not listening since the last turn.
    held: bool,
}

impl Heartbeat {
    pub(super) fn new(now: Timestamp) -> Self {
        Self { timeout: None, heard_at: now, sent_at: now, held: false }
    }

    pub(super) fn start(&mut self, seconds: u16) {
        self.timeout = (seconds > 0).then(|| Duration::from_secs(seconds.into()));
    }

    /// Takes note of a turn, and adds a heartbeat to its output if one is due.
    #[inline]
    pub(super) fn update(&mut self, heard: bool, holds: bool, out: &mut Vec<u8>, now: Timestamp) {
        if heard || holds || self.held {
            self.heard_at = now;
        }
        self.held = holds;
        if out.is_empty() && now >= self.send_at() {
            frame::write(out, frame::HEARTBEAT, 0, |_| {});
        }
        if !out.is_empty() {
            self.sent_at = now;
        }
    }

    #[inline]
    pub(super) fn is_missed(&self, now: Timestamp) -> bool {
        now >= self.missed_at()
    }

    #[inline]
    pub(super) fn deadline(&self) -> Timestamp {
        self.send_at().min(self.missed_at())
    }

    fn send_at(&self) -> Timestamp {
        self.timeout.map_or(Timestamp::NEVER, |timeout| self.sent_at + timeout / 2)
    }

    /// Two intervals of silence (section 4.2.7), since some clients send only once in each.
    fn missed_at(&self) -> Timestamp {
        self.timeout.map_or(Timestamp::NEVER, |timeout| self.heard_at + timeout * 2)
    }
}
