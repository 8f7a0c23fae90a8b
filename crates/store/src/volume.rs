//! A log with its index. There are two: one for what survives a restart, and one for spilled messages.

use std::ops::Range;
use std::sync::Arc;

use crossmq_core::storage::{Entry, ListId};
use foldhash::HashMap;

use crate::compaction::Compaction;
use crate::error::Result;
use crate::format::{Op, Place, Slot};
use crate::index::Index;
use crate::log::Log;

pub(crate) struct Volume {
    pub(crate) log: Log,
    /// Runs ahead of the file by the frame under construction.
    pub(crate) index: Index,
    pub(crate) compaction: Option<Compaction>,
    /// The length of all segments but the last.
    closed_bytes: u64,
    staging: Staging,
}

/// The messages of the append in hand.
#[derive(Default)]
struct Staging {
    by_identity: HashMap<usize, usize>,
    /// One for each message, still without a number and marks.
    blobs: Vec<Slot>,
    /// For each entry in turn, its message in `blobs`.
    order: Vec<usize>,
    inserted: usize,
    slots: Vec<Slot>,
}

impl Volume {
    pub(crate) fn new(log: Log, index: Index) -> Self {
        let closed_bytes = index.usage.segments.iter().map(|segment| segment.len).sum();
        Self { log, index, compaction: None, closed_bytes, staging: Staging::default() }
    }

    pub(crate) fn disk_bytes(&self) -> u64 {
        self.closed_bytes + self.log.file_bytes()
    }

    pub(crate) fn record(&mut self, op: &Op<'_>) {
        self.log.frame.push_op(op);
        self.index.apply(op);
    }

    pub(crate) fn push_blob(&mut self, contents: &[u8]) -> Place {
        self.log.frame.push_blob(|out| out.extend_from_slice(contents))
    }

    /// Writes each of an append's messages once. [`Volume::insert`] must follow for the same entries.
    pub(crate) fn stage<'a>(&mut self, entries: impl Iterator<Item = &'a Entry>) {
        let Staging { by_identity, blobs, order, inserted, .. } = &mut self.staging;
        by_identity.clear();
        blobs.clear();
        order.clear();
        *inserted = 0;
        entries.for_each(|Entry { message, .. }| {
            let blob = *by_identity.entry(message.identity()).or_insert_with(|| {
                let place = self.log.frame.push_blob(|out| message.encode(out));
                let envelope_bytes = place.size - message.body().len() as u32;
                blobs.push(Slot { place, envelope_bytes, ..Slot::default() });
                blobs.len() - 1
            });
            blobs[blob].sharers += 1;
            order.push(blob);
        });
    }

    pub(crate) fn insert(&mut self, list: ListId, entries: &[Entry]) {
        let Staging { blobs, order, inserted, slots, .. } = &mut self.staging;
        let slot = |(entry, &blob): (&Entry, &usize)| Slot {
            sequence: entry.sequence,
            marks: entry.marks,
            ..blobs[blob]
        };
        slots.clear();
        slots.extend(entries.iter().zip(&order[*inserted..]).map(slot));
        *inserted += entries.len();
        let op = Op::Insert { list, slots };
        self.log.frame.push_op(&op);
        self.index.apply(&op);
    }

    /// Removes entries from the index alone, which is enough for a log that is never replayed.
    pub(crate) fn forget(&mut self, list: ListId, range: Range<u64>) {
        self.index.apply(&Op::Remove { list, range });
    }

    pub(crate) fn has_large_frame(&self) -> bool {
        self.log.frame.len() as u64 >= self.log.options.frame_bytes()
    }

    /// Writes the frame, and moves on to a new segment if this one is full.
    pub(crate) fn flush(&mut self) -> Result<()> {
        self.log.flush()?;
        if self.log.end() - self.log.start() < self.log.options.segment_bytes {
            return Ok(());
        }
        match self.roll() {
            // An overlong segment does no harm, so commits need not wait for a file descriptor.
            Err(error) if error.is_shortage() => Ok(()),
            result => result,
        }
    }

    pub(crate) fn roll(&mut self) -> Result<()> {
        let start = self.log.start();
        self.log.roll()?;
        let len = self.log.start() - start;
        self.closed_bytes += len;
        if let Some(closed) = self.index.usage.segments.last_mut() {
            closed.len = len;
        }
        self.index.usage.push(self.log.start(), 0);
        Ok(())
    }

    /// Removes a dead segment that starts below `replayed_from`, or says why not.
    pub(crate) fn remove_dead_segment(&mut self, replayed_from: u64) -> Result<Removal> {
        let segments = &mut self.index.usage.segments;
        let old = segments.iter().enumerate().take_while(|(_, segment)| segment.start < replayed_from);
        let dead = old.filter(|(_, segment)| segment.live_bytes == 0);
        let Some((at, segment)) = dead.min_by_key(|(_, segment)| Arc::strong_count(&segment.lease)) else {
            return Ok(Removal::NoneDead);
        };
        // What made it dead must not be undone by a crash.
        self.log.sync()?;
        if Arc::strong_count(&segment.lease) > 1
            || !self.log.disk.retire(&self.log.kind.name(segment.start))?
        {
            return Ok(Removal::BeingRead);
        }
        self.closed_bytes -= segments.remove(at).len;
        Ok(Removal::Done)
    }

    pub(crate) fn shrink(&mut self) {
        self.staging = Staging::default();
        self.log.frame.shrink();
        self.index.shrink();
    }
}

#[derive(PartialEq)]
pub(crate) enum Removal {
    Done,
    BeingRead,
    NoneDead,
}
