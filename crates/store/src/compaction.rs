//! Copies what is still needed out of a mostly dead segment, a few frames at a time.

use crossmq_core::storage::ListId;
use foldhash::HashMap;

use crate::error::Result;
use crate::format::{Cursor, Frame, Op, Place, Slot};
use crate::index::Segment;
use crate::volume::Volume;

/// Dead space of this many segments, plus as much as is live, is tolerated under load: most of it would
/// soon have come back without any copying.
const SLACK_SEGMENTS: u64 = 4;

pub(crate) struct Compaction {
    cursor: Cursor,
    next_frame: u64,
}

/// Whether copying out what is live gains at least three times as much as it writes.
pub(crate) fn is_sparse(live_bytes: u64, len: u64) -> bool {
    live_bytes < len / 4
}

impl Volume {
    /// Goes through about `budget_bytes` of a segment that starts below `replayed_from`, if any is worth it.
    pub(crate) fn compact(&mut self, replayed_from: u64, eager: bool, budget_bytes: u64) -> Result<bool> {
        let under_way = self.compaction.as_ref().map(|compaction| compaction.cursor.start());
        let Some(start) = under_way.or_else(|| self.choose_victim(replayed_from, eager)) else {
            return Ok(false);
        };
        match self.copy_frames(start, budget_bytes) {
            Err(error) if error.is_damage() => {
                tracing::error!("{error}");
                self.index.usage.segment_at(start).into_iter().for_each(|segment| segment.damaged = true);
            }
            result => result?,
        }
        self.flush().map(|()| true)
    }

    fn choose_victim(&self, replayed_from: u64, eager: bool) -> Option<u64> {
        let is_candidate =
            |segment: &&Segment| segment.start < replayed_from && segment.live_bytes > 0 && !segment.damaged;
        let candidates = self.index.usage.segments.iter().filter(is_candidate);
        let (live_bytes, len) = candidates
            .clone()
            .fold((0, 0), |(live, len), segment| (live + segment.live_bytes, len + segment.len));
        let crowded = len > 2 * live_bytes + SLACK_SEGMENTS * self.log.options.segment_bytes;
        let victim = candidates.min_by_key(|segment| segment.live_bytes * 1024 / segment.len.max(1))?;
        (crowded || eager && is_sparse(victim.live_bytes, victim.len)).then_some(victim.start)
    }

    fn copy_frames(&mut self, start: u64, budget_bytes: u64) -> Result<()> {
        if !self.is_live(start) {
            self.compaction = None;
            return Ok(());
        }
        let mut compaction = match self.compaction.take() {
            Some(compaction) => compaction,
            None => {
                let cursor = Cursor::segment(&*self.log.disk, self.log.kind, start)?;
                Compaction { cursor, next_frame: start }
            }
        };
        let pause_at = compaction.next_frame + budget_bytes;
        while self.is_live(start) {
            if compaction.next_frame >= pause_at {
                self.compaction = Some(compaction);
                break;
            }
            let frame = compaction.cursor.frame(self.log.frame.stamp(), compaction.next_frame)?;
            compaction.next_frame = frame.header.end();
            self.copy_live(&frame)?;
        }
        Ok(())
    }

    fn is_live(&mut self, start: u64) -> bool {
        self.index
            .usage
            .segment_at(start)
            .is_some_and(|segment| segment.start == start && segment.live_bytes > 0)
    }

    /// All that points at a blob is named in the blob's own frame, so a shared message stays shared.
    fn copy_live(&mut self, frame: &Frame<'_>) -> Result<()> {
        let mut entries: Vec<(ListId, Slot)> = Vec::new();
        let mut records: Vec<(Vec<u8>, Place)> = Vec::new();
        frame.for_each_op(|op| match op {
            Op::Insert { list, slots } => {
                let current =
                    |old: &Slot| self.index.slot(list, old.sequence).filter(|slot| slot.place == old.place);
                entries.extend(slots.iter().filter_map(current).map(|slot| (list, slot)));
            }
            Op::Put { key, place } if self.index.records.get(key) == Some(&place) => {
                records.push((key.into(), place))
            }
            _ => {}
        })?;

        for (key, old) in records {
            let place = self.push_blob(frame.blob(old)?);
            self.record(&Op::Put { key: &key, place });
        }
        let mut copies: HashMap<u64, (Place, u32)> = HashMap::default();
        for (_, slot) in &entries {
            if let Some((_, sharers)) = copies.get_mut(&slot.place.address) {
                *sharers += 1;
            } else {
                copies.insert(slot.place.address, (self.push_blob(frame.blob(slot.place)?), 1));
            }
        }
        for run in entries.chunk_by(|a, b| a.0 == b.0) {
            let moved = |(_, slot): &(ListId, Slot)| {
                let (place, sharers) = copies[&slot.place.address];
                Slot { place, sharers, ..*slot }
            };
            self.record(&Op::Insert { list: run[0].0, slots: &run.iter().map(moved).collect::<Vec<_>>() });
        }
        Ok(())
    }
}
