//! What the recovered index holds, and whether the segments bear it out.

use crossmq_core::storage::{ListId, Recovered, RecoveredList};

use super::Recovery;
use crate::disk::Kind;
use crate::error::Result;
use crate::format::{Cursor, Slot};
use crate::index::{Claim, List};
use crate::segments::Segments;

impl<'a> Recovery<'a> {
    pub(crate) fn segments(&self) -> Segments<'a> {
        Segments { disk: self.disk, kind: Kind::Stored, starts: self.known.iter().copied().collect() }
    }

    /// Gives `each` the key and value of every record, in the order of the log.
    pub(crate) fn read_records(
        &self,
        mut each: impl FnMut(&[u8], Result<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        let mut records: Vec<_> = self.index.records.iter().map(|(key, &place)| (place, &**key)).collect();
        records.sort_unstable_by_key(|(place, _)| place.address);
        self.segments().read(&records, |record| record.0, |(_, key), value| each(key, value))
    }

    /// Counts what is live in each segment, makes sure that it is there, and reads the records' values.
    pub(crate) fn take_stock(&mut self) -> Result<Recovered> {
        let usage = &mut self.index.usage;
        for (&start, next) in self.known.iter().zip(self.known.iter().skip(1)) {
            usage.push(start, self.present.get(&start).map_or(0, |&len| len.min(next - start)));
        }
        usage.push(self.last_segment, 0);

        let mut cut_off = None;
        let mut claim = |slot: &Slot| {
            usage.add(Claim::entry(slot));
            if let Some(segment) = usage.segment_at(slot.place.address)
                && segment.start != self.last_segment
                && slot.place.end() > segment.start + segment.len
            {
                cut_off = Some((segment.start, segment.len));
            }
        };
        let lists =
            self.index.lists.iter().filter_map(|(&id, list)| summarise(id, list, &mut claim)).collect();
        if let Some((start, len)) = cut_off {
            return Err(
                Cursor::segment(self.disk, Kind::Stored, start)?.damaged(start + len, "the file ends early")
            );
        }
        self.index.records.iter().for_each(|(key, &place)| usage.add(Claim::record(key, place)));
        usage.segments.retain(|segment| segment.len > 0 || segment.start == self.last_segment);

        let mut records = Vec::with_capacity(self.index.records.len());
        self.read_records(|key, value| value.map(|value| records.push((key.to_vec(), value.to_vec()))))?;
        Ok(Recovered { records, lists })
    }
}

/// Shows every slot to `each` on the way. `None` for an empty list.
fn summarise(id: ListId, list: &List, mut each: impl FnMut(&Slot)) -> Option<RecoveredList> {
    let (first, delivered_below) = (list.slots_from(0).next()?.sequence, list.delivered_below);
    let (mut count, mut body_bytes, mut end) = (0, 0, 0);
    for slot in list.slots_from(0) {
        each(&slot);
        (count, body_bytes, end) = (count + 1, body_bytes + slot.body_bytes(), slot.sequence + 1);
    }
    Some(RecoveredList {
        list: id,
        range: first..end.max(delivered_below),
        count,
        body_bytes,
        delivered_below,
    })
}
