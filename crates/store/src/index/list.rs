//! The slots of one list, in order of their numbers.

use std::collections::VecDeque;
use std::ops::Range;

use super::chunk::Chunk;
use crate::format::Slot;

#[derive(Default)]
pub(crate) struct List {
    /// None is empty.
    chunks: VecDeque<Chunk>,
    pub(crate) delivered_below: u64,
}

impl List {
    pub(crate) fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    pub(crate) fn get(&self, sequence: u64) -> Option<Slot> {
        self.slots_from(sequence).next().filter(|slot| slot.sequence == sequence)
    }

    pub(crate) fn slots_from(&self, sequence: u64) -> Slots<'_> {
        let (chunk, row) = self.find(sequence);
        Slots { chunks: &self.chunks, chunk, row }
    }

    /// Returns the slot that had the same number.
    #[inline]
    pub(super) fn insert(&mut self, slot: &Slot) -> Option<Slot> {
        match self.chunks.back_mut() {
            Some(last) if slot.sequence <= last.last_sequence() => return self.insert_inside(slot),
            Some(last) if !last.is_full() => last.insert(last.len(), slot),
            Some(_) => self.chunks.push_back(Chunk::new(slot)),
            // Most lists never need room for a second chunk.
            None => self.chunks = [Chunk::new(slot)].into(),
        }
        None
    }

    fn insert_inside(&mut self, slot: &Slot) -> Option<Slot> {
        let (index, row) = self.find(slot.sequence);
        let chunk = &mut self.chunks[index];
        let old = chunk.get(row);
        if old.sequence == slot.sequence {
            chunk.set(row, slot);
            return Some(old);
        }
        if chunk.is_full() {
            let upper = chunk.split();
            self.chunks.insert(index + 1, upper);
            return self.insert_inside(slot);
        }
        chunk.insert(row, slot);
        None
    }

    pub(super) fn update(&mut self, sequence: u64, change: impl FnOnce(&mut Slot)) {
        let (index, row) = self.find(sequence);
        let Some(chunk) = self.chunks.get_mut(index) else { return };
        let mut slot = chunk.get(row);
        if slot.sequence == sequence {
            change(&mut slot);
            chunk.set(row, &slot);
        }
    }

    pub(super) fn remove(&mut self, range: Range<u64>, mut removed: impl FnMut(&Slot)) {
        let (first, mut row) = self.find(range.start);
        let mut emptied = first..first;
        for (index, chunk) in (first..).zip(self.chunks.range_mut(first..)) {
            let goes_on = chunk.last_sequence() < range.end;
            let rows = row..if goes_on { chunk.len() } else { chunk.find(range.end).max(row) };
            rows.clone().for_each(|row| removed(&chunk.get(row)));
            chunk.remove(rows);
            if chunk.len() == 0 {
                emptied = if emptied.is_empty() { index } else { emptied.start }..index + 1;
            }
            if !goes_on {
                break;
            }
            row = 0;
        }
        self.chunks.drain(emptied);
        if self.chunks.len() < self.chunks.capacity() / 8 {
            self.chunks.shrink_to_fit();
        }
    }

    /// The chunk and row of the first slot whose number is not below `sequence`.
    fn find(&self, sequence: u64) -> (usize, usize) {
        let index = self.chunks.partition_point(|chunk| chunk.last_sequence() < sequence);
        (index, self.chunks.get(index).map_or(0, |chunk| chunk.find(sequence)))
    }
}

pub(crate) struct Slots<'a> {
    chunks: &'a VecDeque<Chunk>,
    chunk: usize,
    row: usize,
}

impl Iterator for Slots<'_> {
    type Item = Slot;

    #[inline]
    fn next(&mut self) -> Option<Slot> {
        let chunk = self.chunks.get(self.chunk)?;
        let slot = chunk.get(self.row);
        self.row += 1;
        if self.row == chunk.len() {
            (self.chunk, self.row) = (self.chunk + 1, 0);
        }
        Some(slot)
    }
}
