//! Heart-beats: the agreement in CONNECT, and the two clocks that follow from it.

use std::time::Duration;

use crossmq_core::Timestamp;
use nom::Parser;
use nom::character::complete::{char, space0, u64};
use nom::combinator::all_consuming;
use nom::sequence::{delimited, separated_pair};

use crate::error::Error;

/// Shorter intervals cost more than they tell, and a busy client would miss them.
const MIN_INTERVAL_MS: u64 = 100;
/// How many intervals a client may stay silent. The specification asks for a margin.
const PATIENCE: u64 = 2;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Heartbeat {
    /// Zero for never, here and below.
    pub(crate) send_every_ms: u64,
    pub(crate) expect_every_ms: u64,
    sent_at: Timestamp,
    heard_at: Timestamp,
}

impl Heartbeat {
    /// Takes the intervals that the client's `heart-beat` header proposes.
    pub(crate) fn negotiate(header: Option<&[u8]>) -> Result<Self, Error> {
        let header = header.unwrap_or(b"0,0");
        let interval = || {
            delimited(space0::<_, ()>, u64, space0)
                .map(|ms| if ms == 0 { 0 } else { ms.max(MIN_INTERVAL_MS) })
        };
        let (_, (expect_every_ms, send_every_ms)) =
            all_consuming(separated_pair(interval(), char(','), interval())).parse(header).map_err(|_| {
                Error::bad_header("heart-beat", header, "two numbers of milliseconds, as in 10000,10000")
            })?;
        Ok(Self { send_every_ms, expect_every_ms, ..Self::default() })
    }

    pub(crate) fn heard(&mut self, now: Timestamp) {
        self.heard_at = now;
    }

    pub(crate) fn sent(&mut self, now: Timestamp) {
        self.sent_at = now;
    }

    pub(crate) fn check_peer(&self, now: Timestamp) -> Result<(), Error> {
        if now < self.give_up_at() {
            Ok(())
        } else {
            Err(Error::Silent(now.since(self.heard_at).as_millis()))
        }
    }

    pub(crate) fn is_due(&self, now: Timestamp) -> bool {
        now >= self.send_at()
    }

    pub(crate) fn deadline(&self) -> Timestamp {
        self.send_at().min(self.give_up_at())
    }

    /// A little early, so that the beat arrives within the interval.
    fn send_at(&self) -> Timestamp {
        after(self.sent_at, self.send_every_ms - self.send_every_ms / 10)
    }

    fn give_up_at(&self) -> Timestamp {
        after(self.heard_at, self.expect_every_ms.saturating_mul(PATIENCE))
    }
}

fn after(start: Timestamp, ms: u64) -> Timestamp {
    if ms == 0 { Timestamp::NEVER } else { start + Duration::from_millis(ms) }
}
