//! Rebuilds the index from the checkpoint and the log behind it, without changing any file.
//!
//! The decision table is in `docs/storage.md`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use crossmq_core::storage::{ListId, Recovered, RecoveredList};

use crate::checkpoint::{self, Manifest};
use crate::disk::{CHECKPOINT, Disk, Kind, UNFINISHED};
use crate::error::{Error, Result};
use crate::format::{Cursor, Role, take};
use crate::index::{Claim, Index, List};
use crate::read::read_blobs;

/// Decides whether damage ends the recovery.
pub(crate) type OnDamage<'a> = &'a mut dyn FnMut(Error) -> Result<()>;

pub(crate) struct Recovery<'a> {
    disk: &'a dyn Disk,
    pub(crate) manifest: Manifest,
    pub(crate) index: Index,
    /// The starts and lengths of the segment files that are not empty.
    pub(crate) present: BTreeMap<u64, u64>,
    /// The starts of all segments that were ever heard of.
    known: BTreeSet<u64>,
    /// The segment in which the log ends, and the address at which it does.
    pub(crate) last_segment: u64,
    pub(crate) end: u64,
    /// Whether a torn write lies behind the end.
    pub(crate) torn: bool,
    /// Whether the checkpoint was of no use, so that all segments were replayed instead.
    pub(crate) rebuilt: bool,
    /// The frames that nothing proves to have been synced, each with its segment.
    pub(crate) unproven: VecDeque<(u64, Range<u64>)>,
}

enum Exit {
    /// The segment's last frame leads to the next.
    Next,
    /// The log ends here.
    End,
    /// Damage hides the way on.
    Lost,
}

impl<'a> Recovery<'a> {
    /// `None` for a folder that has never held data.
    pub(crate) fn run(disk: &'a dyn Disk, on_damage: OnDamage<'_>) -> Result<Option<Self>> {
        // In this order, a visitor sees every segment that the checkpoint speaks of.
        let loaded = checkpoint::load(disk);
        let files = disk.list()?;
        if files.iter().any(|(name, _)| name == UNFINISHED) {
            return Err(Error::Unfinished { path: disk.path(UNFINISHED) });
        }
        let segments = files.iter().filter_map(|(name, len)| Some((Kind::Stored.start_of(name)?, *len)));
        let present: BTreeMap<_, _> = segments.clone().filter(|&(_, len)| len > 0).collect();
        let rebuilt = loaded.is_err();
        let (manifest, index) = match loaded {
            Err(Error::Missing { .. }) if segments.clone().all(|segment| segment == (0, 0)) => {
                return Ok(None);
            }
            Err(error) if error.is_damage() => {
                on_damage(error)?;
                (guess_manifest(disk, &present)?, Index::default())
            }
            loaded => loaded?,
        };
        let mut recovery = Self {
            disk,
            known: manifest.segments.iter().chain(present.keys()).copied().collect(),
            last_segment: manifest.replay_segment,
            end: manifest.replay_from,
            manifest,
            index,
            present,
            torn: false,
            rebuilt,
            unproven: VecDeque::new(),
        };
        recovery.replay(on_damage)?;
        Ok(Some(recovery))
    }

    pub(crate) fn starts(&self) -> Vec<u64> {
        self.known.iter().copied().collect()
    }

    fn replay(&mut self, on_damage: OnDamage<'_>) -> Result<()> {
        loop {
            self.known.insert(self.last_segment);
            let exit = match Cursor::open(self.disk, &Kind::Stored.name(self.last_segment), self.last_segment)
            {
                Ok(mut cursor) => self.replay_segment(&mut cursor, on_damage)?,
                // Without a checkpoint, a lost segment cannot be told from one that was rightly removed.
                Err(Error::Missing { .. }) if self.rebuilt => Exit::Lost,
                Err(error @ Error::Missing { .. }) => on_damage(error).map(|()| Exit::Lost)?,
                Err(error) => return Err(error),
            };
            self.last_segment = match (exit, self.following_segment()) {
                (Exit::Next, _) => self.end,
                (Exit::Lost, Some(start)) => start,
                (Exit::End, _) | (Exit::Lost, None) => return Ok(()),
            };
            self.end = self.last_segment;
        }
    }

    fn replay_segment(&mut self, cursor: &mut Cursor, on_damage: OnDamage<'_>) -> Result<Exit> {
        let stamp = self.manifest.stamp;
        if self.end > cursor.start() && cursor.bytes(self.end - 1, 1, 0)?.is_empty() {
            let len = self.present.get(&cursor.start()).map_or(0, |&len| len);
            return on_damage(cursor.damaged(cursor.start() + len, "the file ends early"))
                .map(|()| Exit::Lost);
        }
        loop {
            let mut frame =
                cursor.frame(stamp, self.end).and_then(|frame| frame.verify_blobs().map(|()| frame));
            if frame.as_ref().is_err_and(Error::is_damage) {
                if !self.was_synced(cursor)? {
                    self.torn = !cursor.is_blank_from(self.end)?;
                    return Ok(Exit::End);
                }
                // The folder's owner may have finished the frame since it was read.
                cursor.refresh()?;
                frame = cursor.frame(stamp, self.end);
                if let Ok(frame) = &frame {
                    frame.verify_blobs().or_else(&mut *on_damage)?;
                }
            }
            let header = match frame {
                Ok(frame) => {
                    frame.for_each_op(|op| self.index.apply(&op)).or_else(&mut *on_damage)?;
                    frame.header
                }
                Err(error) if error.is_damage() => {
                    on_damage(error)?;
                    let Some(next) = cursor.find_header(stamp, self.end + 1)? else { return Ok(Exit::Lost) };
                    self.end = next.address;
                    continue;
                }
                Err(error) => return Err(error),
            };
            while self.unproven.pop_front_if(|(_, frame)| frame.end <= header.synced).is_some() {}
            self.unproven.push_back((self.last_segment, self.end..header.end()));
            self.end = header.end();
            if header.role == Role::Last {
                return Ok(Exit::Next);
            }
        }
    }

    /// Whether anything proves that a frame at `self.end` was once synced, and so cannot have been torn.
    fn was_synced(&self, cursor: &mut Cursor) -> Result<bool> {
        if self.end < self.manifest.synced || self.following_segment().is_some() {
            return Ok(true);
        }
        let mut address = self.end + 1;
        while let Some(header) = cursor.find_header(self.manifest.stamp, address)? {
            if header.synced > self.end {
                return Ok(true);
            }
            address = header.address + 1;
        }
        Ok(false)
    }

    fn following_segment(&self) -> Option<u64> {
        self.present.range(self.last_segment + 1..).next().map(|(&start, _)| start)
    }

    /// Counts what is live in each segment, makes sure that it is there, and reads the records' values.
    pub(crate) fn take_stock(&mut self) -> Result<Recovered> {
        let starts = self.starts();
        let Index { lists, records, usage, .. } = &mut self.index;
        for pair in starts.windows(2) {
            usage.push(pair[0], self.present.get(&pair[0]).map_or(0, |&len| len.min(pair[1] - pair[0])));
        }
        usage.push(self.last_segment, 0);

        let mut cut_off = None;
        let summarise = |(&id, list): (&ListId, &List)| {
            let (first, delivered_below) = (list.slots_from(0).next()?.sequence, list.delivered_below);
            let (mut count, mut body_bytes, mut end) = (0, 0, 0);
            for slot in list.slots_from(0) {
                usage.add(Claim::entry(&slot));
                if let Some(segment) = usage.segment_at(slot.place.address)
                    && segment.start != self.last_segment
                    && slot.place.end() > segment.start + segment.len
                {
                    cut_off = Some((segment.start, segment.len));
                }
                (count, body_bytes, end) = (count + 1, body_bytes + slot.body_bytes(), slot.sequence + 1);
            }
            Some(RecoveredList {
                list: id,
                range: first..end.max(delivered_below),
                count,
                body_bytes,
                delivered_below,
            })
        };
        let lists = lists.iter().filter_map(summarise).collect();
        if let Some((start, len)) = cut_off {
            let cursor = Cursor::open(self.disk, &Kind::Stored.name(start), start)?;
            return Err(cursor.damaged(start + len, "the file ends early"));
        }

        let mut places: Vec<_> = records.iter().map(|(key, &place)| (place, &**key)).collect();
        places.sort_unstable_by_key(|(place, _)| place.address);
        let mut records = Vec::with_capacity(places.len());
        read_blobs(
            (self.disk, Kind::Stored, &starts),
            &places,
            |record| record.0,
            |&(place, key), value| {
                usage.add(Claim::record(key, place));
                records.push((key.to_vec(), value?.to_vec()));
                Ok(())
            },
        )?;
        usage.segments.retain(|segment| segment.len > 0 || segment.start == self.last_segment);
        Ok(Recovered { records, lists })
    }
}

/// Stands in for a lost checkpoint: replay starts at the oldest segment.
fn guess_manifest(disk: &dyn Disk, present: &BTreeMap<u64, u64>) -> Result<Manifest> {
    let first = present.keys().next().map_or(0, |&start| start);
    for &start in present.keys() {
        let mut cursor = Cursor::open(disk, &Kind::Stored.name(start), start)?;
        if let Some(stamp) = take(&mut cursor.bytes(start, 8, 0)?)
            && cursor.find_header(stamp, start)?.is_some()
        {
            return Ok(Manifest { stamp, replay_segment: first, replay_from: first, ..Manifest::default() });
        }
    }
    Err(Error::NoData { path: disk.path(CHECKPOINT).with_file_name("") })
}
