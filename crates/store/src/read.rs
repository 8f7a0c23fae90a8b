//! Reads blobs by their places, and with them the entries of a list.

use std::ops::Range;
use std::sync::Arc;

use crossmq_core::Message;
use crossmq_core::storage::{Entry, ListId};

use crate::disk::{Disk, Kind};
use crate::error::{Error, Result};
use crate::format::{Cursor, Place, Slot};
use crate::index::Lease;
use crate::volume::Volume;

/// Reading over a gap of this size is cheaper than a second system call.
const MAX_GAP_BYTES: u64 = 4 << 10;
const MAX_RUN_BYTES: u64 = 256 << 10;

/// Gives `each` the contents of the blob of each item in turn, or the reason why they cannot be had.
/// `starts` are those of the segments, in order.
pub(crate) fn read_blobs<T>(
    (disk, kind, starts): (&dyn Disk, Kind, &[u64]),
    items: &[T],
    place_of: impl Fn(&T) -> Place,
    mut each: impl FnMut(&T, Result<&[u8]>) -> Result<()>,
) -> Result<()> {
    let segment_of = |item: &T| {
        let begun = starts.partition_point(|&start| start <= place_of(item).address);
        begun.checked_sub(1).map_or(0, |at| starts[at])
    };
    for mut items in items.chunk_by(|a, b| segment_of(a) == segment_of(b)) {
        let start = segment_of(&items[0]);
        let mut cursor = match Cursor::open(disk, &kind.name(start), start) {
            Err(Error::Missing { path }) => {
                items.iter().try_for_each(|item| each(item, Err(Error::Missing { path: path.clone() })))?;
                continue;
            }
            cursor => cursor?,
        };
        while let Some(first) = items.first().map(&place_of) {
            let is_near = |pair: &&[T]| {
                let (last, next) = (place_of(&pair[0]), place_of(&pair[1]));
                (last.address..last.end() + MAX_GAP_BYTES).contains(&next.address)
                    && next.end() - first.address <= MAX_RUN_BYTES
            };
            let (run, rest) = items.split_at(1 + items.windows(2).take_while(is_near).count());
            let through = place_of(&run[run.len() - 1]).end();
            run.iter().try_for_each(|item| each(item, cursor.blob(place_of(item), through)))?;
            items = rest;
        }
    }
    Ok(())
}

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
            let starts: Vec<u64> = leases.iter().map(|lease| **lease).collect();
            read_blobs(
                (&*self.disk, *kind, &starts),
                slots,
                |slot| slot.place,
                |slot, contents| {
                    let message = Message::decode(contents?).ok_or_else(|| {
                        let start = starts
                            .iter()
                            .rfind(|&&start| start <= slot.place.address)
                            .map_or(0, |&start| start);
                        let (path, offset) = (self.disk.path(&kind.name(start)), slot.place.address - start);
                        Error::Damaged { path, offset, problem: "a message is malformed" }
                    })?;
                    entries.push(Entry { message, sequence: slot.sequence, marks: slot.marks });
                    Ok(())
                },
            )?;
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
