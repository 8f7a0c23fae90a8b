//! Reads every live blob once, in the order of the log, to count it and perhaps to copy it.

use crossmq_core::storage::ListId;

use super::Report;
use crate::error::Result;
use crate::format::{Op, Place, Slot};
use crate::recovery::{OnDamage, Recovery};
use crate::volume::Volume;

/// An entry: where its message lies, its list and its number.
type Sharer = (Place, ListId, u64);

pub(super) struct Pass<'a> {
    pub(super) recovery: &'a Recovery<'a>,
    pub(super) on_damage: OnDamage<'a>,
    pub(super) report: &'a mut Report,
}

impl Pass<'_> {
    pub(super) fn run(&mut self, mut target: Option<&mut Volume>) -> Result<()> {
        let recovery = self.recovery;
        recovery.read_records(|key, value| self.record(key, value, target.as_deref_mut()))?;

        let lists = recovery.index.lists.iter();
        let of_lists =
            lists.map(|(&id, list)| list.slots_from(0).map(move |slot| (slot.place, id, slot.sequence)));
        let mut entries: Vec<Sharer> = of_lists.flatten().collect();
        entries.sort_unstable();
        let messages: Vec<_> = entries.chunk_by(|a, b| a.0 == b.0).collect();
        recovery.segments().read(
            &messages,
            |sharers| sharers[0].0,
            |sharers, message| self.message(sharers, message, target.as_deref_mut()),
        )?;

        let Some(target) = target else { return Ok(()) };
        for (&id, list) in &recovery.index.lists {
            if target.index.lists.contains_key(&id) {
                target.record(&Op::Delivered { list: id, below: list.delivered_below });
            }
        }
        Ok(())
    }

    fn record(&mut self, key: &[u8], value: Result<&[u8]>, target: Option<&mut Volume>) -> Result<()> {
        let tally = if value.is_ok() { &mut self.report.records } else { &mut self.report.lost_records };
        *tally += 1;
        self.copy(value, target, |target, place| target.record(&Op::Put { key, place }))
    }

    fn message(
        &mut self,
        sharers: &[Sharer],
        message: Result<&[u8]>,
        target: Option<&mut Volume>,
    ) -> Result<()> {
        let (index, count) = (&self.recovery.index, sharers.len() as u32);
        let tally = if message.is_ok() { &mut self.report.messages } else { &mut self.report.lost_messages };
        *tally += u64::from(count);
        self.copy(message, target, |target, place| {
            for &(_, list, sequence) in sharers {
                let slot = index.slot(list, sequence).map(|slot| Slot { place, sharers: count, ..slot });
                target.record(&Op::Insert { list, slots: slot.as_slice() });
            }
        })
    }

    /// `refer` records what points at the copy.
    fn copy(
        &mut self,
        blob: Result<&[u8]>,
        target: Option<&mut Volume>,
        refer: impl FnOnce(&mut Volume, Place),
    ) -> Result<()> {
        match (blob, target) {
            (Err(error), _) => (self.on_damage)(error),
            (Ok(_), None) => Ok(()),
            (Ok(blob), Some(target)) => {
                let place = target.push_blob(blob);
                refer(target, place);
                if target.has_large_frame() { target.flush() } else { Ok(()) }
            }
        }
    }
}
