//! Rebuilds the index from the checkpoint and the log behind it, without changing any file.
//!
//! The decision table is in `docs/storage.md`.

mod stock;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use crate::checkpoint::{self, Manifest};
use crate::disk::{Disk, Kind, UNFINISHED};
use crate::error::{Error, Result};
use crate::format::{Cursor, Role, take};
use crate::index::Index;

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

    fn replay(&mut self, on_damage: OnDamage<'_>) -> Result<()> {
        loop {
            self.known.insert(self.last_segment);
            let exit = match Cursor::segment(self.disk, Kind::Stored, self.last_segment) {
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
}

/// Stands in for a lost checkpoint: replay starts at the oldest segment.
fn guess_manifest(disk: &dyn Disk, present: &BTreeMap<u64, u64>) -> Result<Manifest> {
    let first = present.keys().next().map_or(0, |&start| start);
    for &start in present.keys() {
        let mut cursor = Cursor::segment(disk, Kind::Stored, start)?;
        if let Some(stamp) = take(&mut cursor.bytes(start, 8, 0)?)
            && cursor.find_header(stamp, start)?.is_some()
        {
            return Ok(Manifest { stamp, replay_segment: first, replay_from: first, ..Manifest::default() });
        }
    }
    Err(Error::NoData { path: disk.folder() })
}
