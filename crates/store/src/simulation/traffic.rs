//! Random changes of the kinds that a broker makes.

use std::ops::Range;

use crossmq_core::storage::{Change, Entry, ListId, Marks, Recovered};
use crossmq_core::{Draft, Message, Timestamp};
use fastrand::Rng;

const LISTS: usize = 4;

pub(super) fn message(id: u64, body_bytes: usize) -> Message {
    Message::new(
        &Draft { routing_key: b"k", body: &vec![id as u8; body_bytes], ..Draft::default() },
        Timestamp(id),
    )
}

pub(super) struct Traffic {
    rng: Rng,
    /// Each list's id, with the numbers that may be in use.
    lists: [(ListId, Range<u64>); LISTS],
    last_id: u64,
}

impl Traffic {
    pub(super) fn new(rng: Rng) -> Self {
        Self { rng, lists: std::array::from_fn(|i| (ListId(i as u64), 0..0)), last_id: LISTS as u64 }
    }

    /// Goes on from what a restart found, which starts the numbers of an empty list again.
    pub(super) fn restart(&mut self, recovered: &Recovered) {
        for (id, range) in &mut self.lists {
            *range =
                recovered.lists.iter().find(|list| list.list == *id).map_or(0..0, |list| list.range.clone());
        }
    }

    pub(super) fn append(&mut self) -> Vec<Change> {
        let messages: Vec<_> = (0..self.rng.usize(1..6)).map(|_| self.message()).collect();
        (0..self.rng.usize(1..5)).map(|_| self.change(&messages)).collect()
    }

    pub(super) fn read(&mut self) -> (ListId, Range<u64>, usize) {
        let (list, range) = &self.lists[self.rng.usize(..LISTS)];
        let start = self.rng.u64(0..=range.end);
        (*list, start..start + self.rng.u64(..40), self.rng.usize(..1000))
    }

    fn message(&mut self) -> Message {
        self.last_id += 1;
        message(self.last_id, if self.rng.u8(..20) == 0 { 1500 } else { self.rng.usize(..200) })
    }

    fn marks(&mut self) -> Marks {
        let mut number = || if self.rng.u8(..6) == 0 { self.rng.u32(..) >> self.rng.u32(..32) } else { 0 };
        Marks {
            label: number(),
            memo: number(),
            returns: number(),
            lane: number() as u16,
            flags: number() as u16,
        }
    }

    fn entries(&mut self, messages: &[Message], next: &mut u64) -> Vec<Entry> {
        let entry = |message: &Message| {
            *next += if self.rng.u8(..40) == 0 { 1 << self.rng.u8(..40) } else { 1 };
            Entry { message: message.clone(), sequence: *next - 1, marks: self.marks() }
        };
        messages.iter().map(entry).collect()
    }

    fn change(&mut self, messages: &[Message]) -> Change {
        let at = self.rng.usize(..LISTS);
        let (list, mut range) = self.lists[at].clone();
        let mut recent = range.end.saturating_sub(self.rng.u64(..20));
        let key = vec![self.rng.u8(..8); self.rng.usize(..3)];
        let change = match self.rng.u8(..40) {
            0..10 => Change::Store { list, entries: self.entries(messages, &mut range.end) },
            10..14 => Change::Spill { list, entries: self.entries(messages, &mut recent) },
            14..20 => {
                // Now and then an entry stays behind, and pins its segment.
                let start = range.start + u64::from(self.rng.u8(..3) == 0);
                range.start = recent.max(start);
                Change::Remove { list, range: start..range.start }
            }
            20..24 => Change::Remove { list, range: recent..recent + self.rng.u64(..3) },
            24 => Change::Remove { list, range: 0..range.end },
            25..29 => Change::Mark { list, sequence: recent, marks: self.marks() },
            29..32 => Change::Delivered { list, below: recent + 2 },
            32..37 => Change::Put { key, value: vec![self.rng.u8(..); self.rng.usize(..300)] },
            37..39 => Change::Delete { key },
            _ => {
                self.last_id += 1;
                self.lists[at] = (ListId(self.last_id), 0..0);
                return Change::Drop { list };
            }
        };
        range.end = range.end.max(range.start);
        self.lists[at].1 = range;
        change
    }
}
