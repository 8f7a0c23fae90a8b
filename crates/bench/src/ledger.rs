//! Checks what arrives against what was sent, and knows how far each publisher's slowest subscriber is.

use std::fmt;
use std::ops::{AddAssign, Range};

use serde::Serialize;

use crate::seen::Seen;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Faults {
    pub(crate) lost: u64,
    pub(crate) duplicated: u64,
    /// Reached a subscriber after a later message of the same publisher.
    pub(crate) reordered: u64,
    /// Never sent, or of the wrong length.
    pub(crate) unexpected: u64,
}

impl AddAssign for Faults {
    fn add_assign(&mut self, other: Self) {
        self.lost += other.lost;
        self.duplicated += other.duplicated;
        self.reordered += other.reordered;
        self.unexpected += other.unexpected;
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { lost, duplicated, reordered, unexpected } = self;
        write!(f, "{lost} lost, {duplicated} duplicated, {reordered} reordered, {unexpected} unexpected")
    }
}

/// One publisher's messages. A group is the subscribers that share one copy of each.
#[derive(Clone)]
struct Stream {
    sent: u64,
    by_group: Vec<Seen>,
    /// One past the highest sequence number that each subscriber has had.
    next_by_subscriber: Vec<u64>,
    /// How many messages the slowest groups have had, and how many groups those are.
    slowest: (u64, usize),
}

pub(crate) struct Ledger {
    streams: Vec<Stream>,
    competing: bool,
    delivered: u64,
    faults: Faults,
    /// Publishers whose slowest subscriber has moved on.
    pub(crate) advanced: Vec<usize>,
}

impl Ledger {
    pub(crate) fn new(publishers: usize, subscribers: usize, competing: bool) -> Self {
        let groups = if competing { subscribers.min(1) } else { subscribers };
        let stream = Stream {
            sent: 0,
            by_group: vec![Seen::default(); groups],
            next_by_subscriber: vec![0; subscribers],
            slowest: (0, groups),
        };
        let streams = vec![stream; publishers];
        Self { streams, competing, delivered: 0, faults: Faults::default(), advanced: Vec::new() }
    }

    pub(crate) fn record_sent(&mut self, publisher: usize, count: u64) {
        self.streams[publisher].sent += count;
    }

    pub(crate) fn record_unexpected(&mut self, count: u64) {
        self.faults.unexpected += count;
    }

    pub(crate) fn record_delivered(&mut self, subscriber: usize, publisher: usize, sequences: Range<u64>) {
        let Range { start, end } = sequences;
        let Some(stream) =
            self.streams.get_mut(publisher).filter(|stream| subscriber < stream.next_by_subscriber.len())
        else {
            return self.record_unexpected(end - start);
        };
        let sent_end = stream.sent.clamp(start, end);
        self.faults.unexpected += end - sent_end;
        if sent_end == start {
            return;
        }
        let seen = &mut stream.by_group[if self.competing { 0 } else { subscriber }];
        let next = &mut stream.next_by_subscriber[subscriber];
        let before = seen.len();
        let in_order = (*next).clamp(start, sent_end);
        if in_order > start {
            self.faults.reordered += seen.insert(start..in_order);
        }
        seen.insert(in_order..sent_end);
        *next = sent_end.max(*next);
        let new = seen.len() - before;
        self.faults.duplicated += sent_end - start - new;
        self.delivered += new;
        if new > 0 && before == stream.slowest.0 && stream.leave_slowest() {
            self.advanced.push(publisher);
        }
    }

    pub(crate) fn sent(&self, publisher: usize) -> u64 {
        self.streams[publisher].sent
    }

    /// How many of the publisher's messages its slowest subscriber has had.
    pub(crate) fn arrived(&self, publisher: usize) -> u64 {
        let stream = &self.streams[publisher];
        if stream.by_group.is_empty() { stream.sent } else { stream.slowest.0 }
    }

    /// How many copies of these messages of the publisher have not arrived.
    pub(crate) fn missing(&self, publisher: usize, sequences: Range<u64>) -> u64 {
        self.streams[publisher].by_group.iter().map(|seen| seen.clone().insert(sequences.clone())).sum()
    }

    pub(crate) fn delivered(&self) -> u64 {
        self.delivered
    }

    /// Whatever is still on its way counts as lost.
    pub(crate) fn faults(&self) -> Faults {
        let due: u64 = self.streams.iter().map(|stream| stream.sent * stream.by_group.len() as u64).sum();
        Faults { lost: due - self.delivered, ..self.faults }
    }
}

impl Stream {
    /// Scans the groups only once the last of the slowest has moved, so that wide fan-out stays cheap.
    fn leave_slowest(&mut self) -> bool {
        self.slowest.1 -= 1;
        if self.slowest.1 > 0 {
            return false;
        }
        let least = self.by_group.iter().map(Seen::len).min().unwrap_or(0);
        self.slowest = (least, self.by_group.iter().filter(|seen| seen.len() == least).count());
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends four messages, and delivers to each subscriber the given ones.
    fn deliver(competing: bool, subscribers: &[&[u64]]) -> Ledger {
        let mut ledger = Ledger::new(1, subscribers.len(), competing);
        ledger.record_sent(0, 4);
        for (subscriber, sequences) in subscribers.iter().enumerate() {
            for &sequence in *sequences {
                ledger.record_delivered(subscriber, 0, sequence..sequence + 1);
            }
        }
        ledger
    }

    fn clean() -> Faults {
        Faults::default()
    }

    #[test]
    fn complete_ordered_delivery_has_no_fault() {
        assert_eq!(deliver(false, &[&[0, 1, 2, 3], &[0, 1, 2, 3]]).faults(), clean());
    }

    #[test]
    fn gap_and_missing_tail_are_loss() {
        assert_eq!(deliver(false, &[&[0, 2, 3], &[0, 1]]).faults(), Faults { lost: 3, ..clean() });
    }

    #[test]
    fn later_message_does_not_make_up_for_a_missing_one() {
        let ledger = deliver(false, &[&[0, 2, 3]]);
        assert_eq!((ledger.missing(0, 0..1), ledger.missing(0, 0..3)), (0, 1));
    }

    #[test]
    fn duplicate_does_not_hide_a_loss() {
        assert_eq!(deliver(false, &[&[0, 1, 1, 3]]).faults(), Faults { lost: 1, duplicated: 1, ..clean() });
    }

    #[test]
    fn overtaken_message_is_reordered_and_not_lost() {
        assert_eq!(deliver(false, &[&[0, 2, 1, 3]]).faults(), Faults { reordered: 1, ..clean() });
    }

    #[test]
    fn message_never_sent_is_unexpected() {
        let mut ledger = deliver(false, &[&[9]]);
        ledger.record_delivered(0, 0, 0..5);
        ledger.record_delivered(0, 7, 0..1);
        assert_eq!(ledger.faults(), Faults { unexpected: 3, ..clean() });
    }

    #[test]
    fn competitors_share_one_copy_and_each_sees_it_in_order() {
        assert_eq!(deliver(true, &[&[1, 3], &[0, 2]]).faults(), clean());
        assert_eq!(deliver(true, &[&[1, 3], &[0, 1, 2]]).faults(), Faults { duplicated: 1, ..clean() });
        assert_eq!(deliver(true, &[&[3, 1], &[0]]).faults(), Faults { lost: 1, reordered: 1, ..clean() });
    }

    #[test]
    fn publisher_waits_for_its_slowest_subscriber() {
        let mut ledger = deliver(false, &[&[0, 1, 2, 3], &[0], &[0, 1, 2]]);
        assert_eq!(ledger.arrived(0), 1);
        ledger.advanced.clear();
        ledger.record_delivered(1, 0, 1..4);
        assert_eq!((ledger.arrived(0), ledger.advanced), (3, vec![0]));
    }
}
