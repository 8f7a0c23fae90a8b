//! Reads the entries of a list: chosen on the writing thread, and fetched on another.

use std::ops::Range;
use std::sync::Arc;

use crossmq_core::Message;
use crossmq_core::storage::{Entry, ListId};

use crate::disk::{Disk, Kind};
use crate::error::Result;
use crate::format::Slot;
use crate::index::Lease;
use crate::segments::Segments;
use crate::volume::Volume;

/// The entries that answer a read. It keeps their segments in place, and can be carried out on any thread.
pub(crate) struct Plan {
    disk: Arc<dyn Disk>,
    parts: [Part; 2],
}

struct Part {
    kind: Kind,
    slots: Vec<Slot>,
    leases: Vec<Lease>,
}

impl Plan {
    /// Chooses the entries, and forgets the spilled ones among them. Both frames must have been written.
    pub(crate) fn new(
        [stored, spilled]: [&mut Volume; 2],
        list: ListId,
        range: Range<u64>,
        budget_bytes: usize,
    ) -> Self {
        let mut sources = [&*stored, &*spilled].map(|volume| {
            let slots =
                volume.index.lists.get(&list).into_iter().flat_map(|list| list.slots_from(range.start));
            slots.take_while(|slot| slot.sequence < range.end).peekable()
        });
        let (mut chosen, mut bytes, mut end) = ([Vec::new(), Vec::new()], 0, range.start);
        while bytes < budget_bytes.max(1) {
            let [first_stored, first_spilled] =
                sources.each_mut().map(|slots| slots.peek().map(|slot| slot.sequence));
            let source = usize::from(
                first_spilled.is_some_and(|spilled| first_stored.is_none_or(|stored| spilled < stored)),
            );
            let Some(slot) = sources[source].next() else { break };
            // A stored entry hides a spilled one of the same number.
            if slot.sequence >= end {
                (bytes, end) = (bytes + slot.place.size as usize, slot.sequence + 1);
                chosen[source].push(slot);
            }
        }
        let [from_stored, from_spilled] = chosen;
        let parts = [Part::new(stored, from_stored), Part::new(spilled, from_spilled)];
        spilled.forget(list, range.start..end);
        Self { disk: stored.log.disk.clone(), parts }
    }

    pub(crate) fn read(&self) -> Result<Vec<Entry>> {
        let mut entries = Vec::with_capacity(self.parts.iter().map(|part| part.slots.len()).sum());
        for Part { kind, slots, leases } in &self.parts {
            let starts = leases.iter().map(|lease| **lease).collect();
            let segments = Segments { disk: &*self.disk, kind: *kind, starts };
            let decode = |slot: &Slot, contents: Result<&[u8]>| {
                let message = Message::decode(contents?)
                    .ok_or_else(|| segments.damaged(slot.place, "a message is malformed"))?;
                entries.push(Entry { message, sequence: slot.sequence, marks: slot.marks });
                Ok(())
            };
            segments.read(slots, |slot| slot.place, decode)?;
        }
        entries.sort_by_key(|entry| entry.sequence);
        Ok(entries)
    }
}

impl Part {
    fn new(volume: &mut Volume, slots: Vec<Slot>) -> Self {
        let mut leases: Vec<Lease> = Vec::new();
        for slot in &slots {
            if let Some(segment) = volume.index.usage.segment_at(slot.place.address)
                && leases.last().is_none_or(|last| **last != segment.start)
            {
                leases.push(segment.lease.clone());
            }
        }
        leases.sort_unstable();
        Self { kind: volume.log.kind, slots, leases }
    }
}
