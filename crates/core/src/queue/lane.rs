//! One first-in, first-out line of waiting entries, whose middle may be on disk.

use std::collections::VecDeque;
use std::collections::vec_deque::Iter;
use std::ops::Range;

use super::entry::{REDELIVERED, STORED};
use super::load::{Load, Portion};
use crate::Timestamp;
use crate::storage::{Change, Entry, RecoveredList};
use crate::vhost::{Changes, list_id};

/// A smaller head is not worth a read to get it back.
const PARKED_BYTES: usize = 512;

/// In order of sequence number: `front`, then what is paged out, then its `back`.
#[derive(Default)]
pub(super) struct Lane {
    pub(super) id: u16,
    front: VecDeque<Entry>,
    pub(super) front_bytes: usize,
    paged: Option<Box<Paged>>,
    pub(super) load: Load,
    /// Entries below this have come back from a consumer. They stay in memory, because the numbers between
    /// theirs may belong to entries that are still out, and a paged range must hold only waiting ones.
    pinned_below: u64,
    /// The numbers between entries that were pinned, in order. Their entries have left for good, but a read
    /// can still find one whose removal is on its way to the storage.
    gaps: VecDeque<Range<u64>>,
}

#[derive(Default)]
struct Paged {
    range: Range<u64>,
    count: u64,
    reading: bool,
    reads: u8,
    /// While the head is parked on disk, when it expires. Otherwise zero.
    parked_until: Timestamp,
    /// Entries below this were out with a consumer before the restart.
    redelivered_below: u64,
    back: VecDeque<Entry>,
    back_bytes: usize,
}

impl Lane {
    pub(super) fn new(id: u16) -> Self {
        Self { id, ..Self::default() }
    }

    pub(super) fn recover(&mut self, list: &RecoveredList) {
        let (range, count, redelivered_below) = (list.range.clone(), list.count, list.delivered_below);
        self.paged = Some(Box::new(Paged { range, count, redelivered_below, ..Paged::default() }));
        self.load = Load { count, body_bytes: list.body_bytes };
    }

    /// `None` also while the first entry is on disk.
    #[inline]
    pub(super) fn head(&self) -> Option<&Entry> {
        self.front.front()
    }

    /// The first entry's number, or a lower bound if that entry is on disk.
    #[inline]
    pub(super) fn head_sequence(&self) -> Option<u64> {
        self.head().map(|entry| entry.sequence).or_else(|| Some(self.paged.as_ref()?.range.start))
    }

    pub(super) fn is_paged(&self) -> bool {
        self.paged.is_some()
    }

    /// How often it has been read since it was first paged out.
    pub(super) fn reads(&self) -> u8 {
        self.paged.as_ref().map_or(0, |paged| paged.reads)
    }

    /// Whether the front's last entry may be paged out. It stays if the rest is no more than `low_bytes`, at
    /// which it would be read again at once.
    pub(super) fn can_spill(&self, low_bytes: usize) -> bool {
        self.front.back().is_some_and(|last| self.front_bytes - last.message.size() > low_bytes)
            && self.last_may_leave()
    }

    /// Whether the head may leave memory too.
    pub(super) fn can_park(&self) -> bool {
        let is_worth_it = |head: &Entry| head.marks.has(STORED) && head.message.size() >= PARKED_BYTES;
        self.front.len() == 1 && self.head().is_some_and(is_worth_it) && self.last_may_leave()
    }

    fn last_may_leave(&self) -> bool {
        self.front.back().is_some_and(|last| last.sequence >= self.pinned_below)
            && self.paged.as_ref().is_none_or(|paged| !paged.reading)
    }

    pub(super) fn resident_bytes(&self) -> usize {
        self.front_bytes + self.back_bytes()
    }

    pub(super) fn back_bytes(&self) -> usize {
        self.paged.as_ref().map_or(0, |paged| paged.back_bytes)
    }

    /// Gives the entries that it added.
    #[inline]
    pub(super) fn extend(&mut self, new: impl Iterator<Item = Entry>) -> Iter<'_, Entry> {
        let (entries, bytes) = match &mut self.paged {
            None => (&mut self.front, &mut self.front_bytes),
            Some(paged) => (&mut paged.back, &mut paged.back_bytes),
        };
        let start = entries.len();
        entries.extend(new);
        let added = Portion::of(entries.range(start..));
        self.load = self.load.plus(added.load);
        *bytes += added.bytes;
        entries.range(start..)
    }

    /// The entries at the front that are in memory.
    #[inline]
    pub(super) fn resident(&self) -> Iter<'_, Entry> {
        self.front.iter()
    }

    /// Moves the first entries, which `portion` must describe, to the end of `outbox`.
    #[inline]
    pub(super) fn pop_into(&mut self, portion: Portion, outbox: &mut Vec<Entry>) {
        let count = portion.load.count as usize;
        if count < self.front.len() {
            outbox.extend(self.front.drain(..count));
        } else if outbox.is_empty() {
            *outbox = std::mem::take(&mut self.front).into();
        } else {
            outbox.append(&mut std::mem::take(&mut self.front).into());
        }
        self.load = self.load.minus(portion.load);
        self.front_bytes -= portion.bytes;
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Entry> {
        let entry = self.front.pop_front()?;
        self.load = self.load.minus(Load::of(&entry));
        self.front_bytes -= entry.message.size();
        Some(entry)
    }

    /// Puts entries back in the places that they had.
    pub(super) fn restore(&mut self, mut entries: Vec<Entry>) {
        for entry in &entries {
            self.load = self.load.plus(Load::of(entry));
            self.front_bytes += entry.message.size();
            self.pinned_below = self.pinned_below.max(entry.sequence + 1);
        }
        let last = entries.iter().map(|entry| entry.sequence).max().unwrap_or_default();
        entries.extend(self.front.drain(..self.front.partition_point(|entry| entry.sequence < last)));
        entries.sort_by_key(|entry| entry.sequence);
        entries.into_iter().rev().for_each(|entry| self.front.push_front(entry));
    }

    /// Lets what has come back be paged out. No entry may be out with a consumer.
    pub(super) fn unpin(&mut self, next_sequence: u64) {
        let pinned_below = std::mem::take(&mut self.pinned_below);
        if pinned_below == 0 {
            return;
        }
        let pinned = self.front.partition_point(|entry| entry.sequence < pinned_below);
        let behind_front = self.paged.as_ref().map_or(next_sequence, |paged| paged.range.start);
        let mut end = self.front.get(pinned).map_or(behind_front, |entry| entry.sequence);
        while self.gaps.pop_front_if(|gap| gap.end <= end).is_some() {}
        for entry in self.front.range(..pinned).rev() {
            if entry.sequence + 1 < end {
                self.gaps.push_front(entry.sequence + 1..end);
            }
            end = entry.sequence;
        }
    }

    /// Gives back the memory of a burst.
    #[inline]
    pub(super) fn shrink(&mut self) {
        if self.gaps.capacity() > 0 && self.load.count == 0 {
            self.gaps = VecDeque::new();
        }
        if self.front.capacity() > 4 * self.front.len() {
            self.front.shrink_to(2 * self.front.len());
        }
    }

    /// Pages out the back, and as much of the front as leaves about `keep_bytes` of it, or its head at least.
    pub(super) fn spill(&mut self, keep_bytes: usize, low_bytes: usize, queue: u64, changes: &mut Changes) {
        let mut leaving = VecDeque::new();
        while self.front_bytes > keep_bytes
            && self.can_spill(low_bytes)
            && let Some(entry) = self.front.pop_back()
        {
            self.front_bytes -= entry.message.size();
            leaving.push_front(entry);
        }
        self.page_out(leaving, queue, changes);
    }

    /// Leaves the head on disk until it is wanted or expires.
    pub(super) fn park(&mut self, expires_at: Timestamp, queue: u64, changes: &mut Changes) {
        let leaving = std::mem::take(&mut self.front);
        self.front_bytes = 0;
        self.page_out(leaving, queue, changes);
        self.set_parked_until(expires_at);
    }

    pub(super) fn parked_until(&self) -> Timestamp {
        self.paged.as_ref().map_or(Timestamp(0), |paged| paged.parked_until)
    }

    pub(super) fn set_parked_until(&mut self, time: Timestamp) {
        self.paged.iter_mut().for_each(|paged| paged.parked_until = time);
    }

    /// Pages out the back, and entries that were taken from the end of the front.
    fn page_out(&mut self, mut leaving: VecDeque<Entry>, queue: u64, changes: &mut Changes) {
        self.shrink();
        if let Some(paged) = &mut self.paged {
            leaving.extend(std::mem::take(&mut paged.back));
            paged.back_bytes = 0;
        }
        let (Some(first), Some(last)) = (leaving.front(), leaving.back()) else { return };
        let range = first.sequence..last.sequence + 1;
        let paged =
            self.paged.get_or_insert_with(|| Box::new(Paged { range: range.clone(), ..Paged::default() }));
        if range.start < paged.range.start {
            paged.parked_until = Timestamp(0);
        }
        paged.range = paged.range.start.min(range.start)..paged.range.end.max(range.end);
        paged.count += leaving.len() as u64;
        let redelivered = leaving.iter().rev().find(|entry| entry.marks.has(REDELIVERED));
        paged.redelivered_below =
            paged.redelivered_below.max(redelivered.map_or(0, |entry| entry.sequence + 1));
        let entries: Vec<_> = leaving.into_iter().filter(|entry| !entry.marks.has(STORED)).collect();
        if !entries.is_empty() {
            changes.push(Change::Spill { list: list_id(queue, self.id), entries });
        }
    }

    /// The range to read, unless nothing is paged out or a read is under way.
    pub(super) fn start_read(&mut self) -> Option<Range<u64>> {
        let paged = self.paged.as_mut().filter(|paged| !paged.reading)?;
        (paged.reading, paged.parked_until) = (true, Timestamp(0));
        Some(paged.range.clone())
    }

    /// Ends the read of `asked`, with what it found or, if it failed, with nothing.
    pub(super) fn finish_read(&mut self, asked: Range<u64>, entries: Option<Vec<Entry>>) {
        // After a purge the lane has moved on.
        let Some(paged) =
            self.paged.as_mut().filter(|paged| paged.reading && paged.range.start == asked.start)
        else {
            return;
        };
        (paged.reading, paged.reads) = (false, paged.reads.saturating_add(1));
        let Some(mut entries) = entries else { return };
        paged.range.start = entries.last().map_or(asked.end, |last| last.sequence + 1);
        entries.retain(|Entry { sequence, .. }| {
            let gap = self.gaps.get(self.gaps.partition_point(|gap| gap.end <= *sequence));
            gap.is_none_or(|gap| !gap.contains(sequence))
        });
        paged.count = paged.count.saturating_sub(entries.len() as u64);
        for mut entry in entries {
            if entry.sequence < paged.redelivered_below {
                entry.marks.flags |= REDELIVERED;
            }
            self.front_bytes += entry.message.size();
            self.front.push_back(entry);
        }
        if let Some(mut paged) = self.paged.take_if(|paged| paged.count == 0 || paged.range.is_empty()) {
            self.load.count -= paged.count;
            self.front_bytes += paged.back_bytes;
            self.front.append(&mut paged.back);
        }
    }

    pub(super) fn purge(&mut self, queue: u64, changes: &mut Changes) {
        let Self { front, paged, .. } = std::mem::replace(self, Self::new(self.id));
        front.iter().for_each(|entry| entry.forget(queue, changes));
        if let Some(paged) = paged {
            changes.push(Change::Remove { list: list_id(queue, self.id), range: paged.range });
            paged.back.iter().for_each(|entry| entry.forget(queue, changes));
        }
    }
}
