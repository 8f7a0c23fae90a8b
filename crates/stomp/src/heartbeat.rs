//! The agreement on heart-beats in CONNECT and CONNECTED.

use std::time::Duration;

use crossmq_core::{Heartbeat, Timestamp};
use nom::Parser;
use nom::character::complete::{char, space0, u64};
use nom::combinator::all_consuming;
use nom::sequence::{delimited, separated_pair};

use crate::error::Error;

/// Shorter intervals cost more than they tell, and a busy client would miss them.
const MIN_INTERVAL_MS: u64 = 100;
/// How many intervals a client may stay silent. The specification asks for a margin.
const PATIENCE: u64 = 2;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Intervals {
    /// Zero for never, here and below.
    pub(crate) send_every_ms: u64,
    pub(crate) expect_every_ms: u64,
}

impl Intervals {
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
        Ok(Self { send_every_ms, expect_every_ms })
    }

    pub(crate) fn start(self, now: Timestamp) -> Heartbeat {
        // A little early, so that the beat arrives within the interval.
        let send_every = Duration::from_millis(self.send_every_ms - self.send_every_ms / 10);
        Heartbeat::new(send_every, Duration::from_millis(self.expect_every_ms.saturating_mul(PATIENCE)), now)
    }
}
