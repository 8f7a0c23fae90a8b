//! Where deliveries go: gathered into runs, then entered in the ledger and the latency histogram.

use std::time::Instant;

use anyhow::Result;
use hdrhistogram::Histogram;

use crate::ledger::Ledger;
use crate::load::Load;
use crate::stamp::Stamp;

const LONGEST_LATENCY_NS: u64 = 3600 * 1_000_000_000;

pub(crate) struct Tally {
    pub(crate) ledger: Ledger,
    pub(crate) latency_ns: Histogram<u64>,
    body_len: usize,
    epoch: Instant,
}

impl Tally {
    pub(crate) fn new(load: &Load) -> Result<Self> {
        Ok(Self {
            ledger: Ledger::new(load.publishers as usize, load.subscribers as usize, load.competing()),
            latency_ns: Histogram::new_with_max(LONGEST_LATENCY_NS, 2)?,
            body_len: load.size as usize,
            epoch: Instant::now(),
        })
    }

    pub(crate) fn now_ns(&self) -> u64 {
        self.epoch.elapsed().as_nanos() as u64
    }

    /// Takes the deliveries of one read, which share one look at the clock.
    pub(crate) fn inbox(&mut self, subscriber: usize) -> Inbox<'_> {
        Inbox { now_ns: self.now_ns(), tally: self, subscriber, first: Stamp::default(), count: 0 }
    }
}

/// Consecutive messages of one batch differ only by their sequence numbers, and are entered together.
pub(crate) struct Inbox<'a> {
    tally: &'a mut Tally,
    subscriber: usize,
    now_ns: u64,
    first: Stamp,
    count: u64,
}

impl Inbox<'_> {
    #[inline]
    pub(crate) fn deliver(&mut self, stamp: Option<Stamp>, body_len: usize) {
        let Some(stamp) = stamp.filter(|_| body_len == self.tally.body_len) else {
            return self.tally.ledger.record_unexpected(1);
        };
        if stamp != self.first.after(self.count, 0) {
            self.enter_run();
            (self.first, self.count) = (stamp, 0);
        }
        self.count += 1;
    }

    fn enter_run(&mut self) {
        if self.count > 0 {
            let start = self.first.sequence();
            self.tally.ledger.record_delivered(
                self.subscriber,
                self.first.publisher(),
                start..start + self.count,
            );
            self.tally
                .latency_ns
                .saturating_record_n(self.now_ns.saturating_sub(self.first.time_ns), self.count);
        }
    }
}

impl Drop for Inbox<'_> {
    fn drop(&mut self) {
        self.enter_run();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::Faults;

    #[test]
    fn faults_inside_one_read_are_found() {
        let mut tally = Tally::new(&Load::preset("", &[]).unwrap()).unwrap();
        tally.ledger.record_sent(0, 8);
        let mut inbox = tally.inbox(0);
        for sequence in [0, 1, 1, 4, 5, 2, 3] {
            inbox.deliver(Some(Stamp::new(0, sequence, 5)), 16);
        }
        inbox.deliver(Some(Stamp::new(0, 6, 5)), 17);
        drop(inbox);
        assert_eq!(tally.ledger.faults(), Faults { lost: 2, duplicated: 1, reordered: 2, unexpected: 1 });
        assert_eq!(tally.latency_ns.len(), 7);
    }
}
