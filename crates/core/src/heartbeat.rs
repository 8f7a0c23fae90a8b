//! The two clocks of a protocol that has heartbeats both ways. Any byte counts as one.

use std::time::Duration;

use crate::Timestamp;
use crate::time::millis;

/// The default sends none and expects none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Heartbeat {
    /// Zero for never, here and below.
    send_every_ms: u64,
    patience_ms: u64,
    sent_at: Timestamp,
    heard_at: Timestamp,
    /// The last turn left the socket unread, so silence since then is not the peer's fault.
    held: bool,
}

impl Heartbeat {
    /// `patience` is how long the peer may be silent. Either may be zero, for never.
    pub fn new(send_every: Duration, patience: Duration, now: Timestamp) -> Self {
        let (send_every_ms, patience_ms) = (millis(send_every), millis(patience));
        Self { send_every_ms, patience_ms, sent_at: now, heard_at: now, held: false }
    }

    /// Takes note of a turn: whether bytes came, and whether the session holds its input from now on.
    #[inline]
    pub fn listen(&mut self, heard: bool, holds: bool, now: Timestamp) {
        if heard || holds || self.held {
            self.heard_at = now;
        }
        self.held = holds;
    }

    /// Takes note of a turn's output, and adds `beat` to it if one is due.
    #[inline]
    pub fn send(&mut self, beat: &[u8], output: &mut Vec<u8>, now: Timestamp) {
        if output.is_empty() && now >= after(self.sent_at, self.send_every_ms) {
            output.extend_from_slice(beat);
        }
        if !output.is_empty() {
            self.sent_at = now;
        }
    }

    /// For how long the peer has been silent, if that is too long.
    #[inline]
    pub fn silence(&self, now: Timestamp) -> Option<Duration> {
        (now >= after(self.heard_at, self.patience_ms)).then(|| now.since(self.heard_at))
    }

    #[inline]
    pub fn deadline(&self) -> Timestamp {
        after(self.sent_at, self.send_every_ms).min(after(self.heard_at, self.patience_ms))
    }
}

#[inline]
fn after(start: Timestamp, ms: u64) -> Timestamp {
    if ms == 0 { Timestamp::NEVER } else { Timestamp(start.0.saturating_add(ms)) }
}
