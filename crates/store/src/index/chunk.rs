//! Neighbouring slots of a list, packed into a few bytes each.
//!
//! A row holds each column's difference from a base slot, in as many bytes as the chunk's largest difference
//! needs: none for a column that all rows share. Rows are of one width, so they are found and changed in place.

use std::ops::Range;

use crate::format::{COLUMNS, Slot, difference, offset_by};

/// Small in this crate's unit tests, so that short lists have many chunks.
const MAX_ROWS: usize = if cfg!(test) { 6 } else { 128 };

type Widths = [u8; COLUMNS];

/// What the sequence numbers and addresses of a full chunk need in any case.
const FIRST_WIDTHS: Widths = [1, 3, 0, 0, 0, 0, 0, 0, 0];

pub(super) struct Chunk {
    base: Slot,
    last_sequence: u64,
    rows: Vec<u8>,
    widths: Widths,
    row_bytes: u8,
    len: u8,
}

impl Chunk {
    pub(super) fn new(first: &Slot) -> Self {
        let mut chunk = Self::empty(*first, FIRST_WIDTHS);
        chunk.insert(0, first);
        chunk
    }

    fn empty(base: Slot, widths: Widths) -> Self {
        Self { base, last_sequence: 0, rows: Vec::new(), widths, row_bytes: widths.iter().sum(), len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len.into()
    }

    pub(super) fn is_full(&self) -> bool {
        self.len() == MAX_ROWS
    }

    pub(super) fn last_sequence(&self) -> u64 {
        self.last_sequence
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> Slot {
        let (mut columns, mut at) = (self.base.columns(), self.offset(row));
        for (column, &width) in columns.iter_mut().zip(&self.widths) {
            if width != 0 {
                *column = offset_by(*column, self.number(at, width));
                at += usize::from(width);
            }
        }
        Slot::from_columns(columns)
    }

    /// The first row whose number is not below `sequence`.
    pub(super) fn find(&self, sequence: u64) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.sequence(middle) < sequence { low = middle + 1 } else { high = middle }
        }
        low
    }

    #[inline]
    pub(super) fn insert(&mut self, row: usize, slot: &Slot) {
        let differences = self.fit(slot);
        let (at, row_bytes) = (self.offset(row), usize::from(self.row_bytes));
        for (difference, &width) in differences.iter().zip(&self.widths) {
            if width != 0 {
                let end = self.rows.len() + usize::from(width);
                // Copying all eight bytes and cutting back is quicker than a copy of varying length.
                self.rows.extend_from_slice(&difference.to_le_bytes());
                self.rows.truncate(end);
            }
        }
        if row == self.len() {
            self.last_sequence = slot.sequence;
        } else {
            self.rows[at..].rotate_right(row_bytes);
        }
        self.len += 1;
        if self.is_full() {
            self.rows.shrink_to_fit();
        }
    }

    /// Replaces a row with a slot of the same number.
    pub(super) fn set(&mut self, row: usize, slot: &Slot) {
        let differences = self.fit(slot);
        let at = self.offset(row);
        let bytes = differences.iter().zip(self.widths);
        let bytes =
            bytes.flat_map(|(difference, width)| difference.to_le_bytes().into_iter().take(width.into()));
        self.rows[at..].iter_mut().zip(bytes).for_each(|(byte, new)| *byte = new);
    }

    pub(super) fn remove(&mut self, rows: Range<usize>) {
        self.rows.drain(self.offset(rows.start)..self.offset(rows.end));
        self.len -= rows.len() as u8;
        if let Some(last) = self.len().checked_sub(1) {
            self.last_sequence = self.sequence(last);
            if self.rows.len() < self.rows.capacity() / 8 {
                self.rows.shrink_to_fit();
            }
        }
    }

    /// Gives away the upper half of the rows.
    pub(super) fn split(&mut self) -> Self {
        let upper = self.len() / 2..self.len();
        let chunk = self.repack(upper.clone(), self.widths);
        self.remove(upper);
        chunk
    }

    /// The slot's differences, after widening the columns that are too narrow for them.
    #[inline]
    fn fit(&mut self, slot: &Slot) -> [u64; COLUMNS] {
        let (columns, base) = (slot.columns(), self.base.columns());
        let differences: [u64; COLUMNS] = std::array::from_fn(|i| difference(columns[i], base[i]));
        let needed = differences.map(|difference| (u64::BITS - difference.leading_zeros()).div_ceil(8) as u8);
        if needed.iter().zip(&self.widths).any(|(needed, width)| needed > width) {
            *self = self.repack(0..self.len(), std::array::from_fn(|i| needed[i].max(self.widths[i])));
        }
        differences
    }

    #[cold]
    fn repack(&self, rows: Range<usize>, widths: Widths) -> Self {
        let mut chunk = Self::empty(self.base, widths);
        rows.for_each(|row| chunk.insert(chunk.len(), &self.get(row)));
        chunk
    }

    #[inline]
    fn sequence(&self, row: usize) -> u64 {
        offset_by(self.base.sequence, self.number(self.offset(row), self.widths[0]))
    }

    #[inline]
    fn offset(&self, row: usize) -> usize {
        row * usize::from(self.row_bytes)
    }

    #[inline]
    fn number(&self, at: usize, width: u8) -> u64 {
        self.rows[at..at + usize::from(width)].iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
    }
}
