//! Check, salvage and backup: three uses of one pass over everything that a folder holds.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossmq_core::storage::{ListId, Position, ReadDone};

use crate::disk::{Access, Disk, Kind, UNFINISHED};
use crate::engine::{Engine, Inbox, Options, Outbox};
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::format::{Cursor, Op, Place, Role, Slot};
use crate::read::{Plan, read_blobs};
use crate::recovery::{OnDamage, Recovery};
use crate::volume::Volume;

/// A report prints no more faults than this.
const MAX_PRINTED_FAULTS: usize = 100;

/// What was found in a folder.
#[derive(Debug, Default)]
pub struct Report {
    /// Entries that are whole. A message counts once for each list that holds it.
    pub messages: u64,
    /// Records that are whole: definitions, sessions and retained messages.
    pub records: u64,
    pub lost_messages: u64,
    pub lost_records: u64,
    /// Each names a file and, unless all of it is missing, an offset.
    pub faults: BTreeSet<String>,
    /// The log ends in an unfinished write, which is normal after a crash or while the daemon runs.
    pub torn_tail: bool,
    /// The checkpoint was of no use, and the log was read without it.
    pub rebuilt: bool,
    /// The folder to which all that is whole was copied.
    pub copy: Option<PathBuf>,
}

impl Report {
    pub fn is_sound(&self) -> bool {
        self.faults.is_empty()
    }
}

/// Verifies every checksum in `dir` and changes nothing. A daemon may be running on it.
pub fn check(dir: impl AsRef<Path>) -> Result<Report, Error> {
    inspect(dir.as_ref(), None, Damage::Report)
}

/// Copies all that is whole in `dir` to the new folder `into`, and changes nothing in `dir`.
pub fn salvage(dir: impl AsRef<Path>, into: impl AsRef<Path>) -> Result<Report, Error> {
    inspect(dir.as_ref(), Some(into.as_ref()), Damage::Report)
}

/// Copies the state of `dir` at one moment to the new folder `into`. A daemon may be running on `dir`.
/// The copy holds all that was confirmed before the call. Damage to anything that it needs is an error.
pub fn backup(dir: impl AsRef<Path>, into: impl AsRef<Path>) -> Result<Report, Error> {
    inspect(dir.as_ref(), Some(into.as_ref()), Damage::Refuse)
}

#[derive(PartialEq)]
enum Damage {
    Report,
    Refuse,
}

fn inspect(dir: &Path, into: Option<&Path>, damage: Damage) -> Result<Report> {
    let (folder, _pin) = Folder::visit(dir)?;
    let mut faults = BTreeSet::new();
    let on_damage = &mut |error: Error| {
        faults.insert(match error {
            Error::Damaged { path, offset, problem } if damage == Damage::Report => {
                format!("{path:?} at offset {offset}: {problem}")
            }
            Error::Missing { path } if damage == Damage::Report => format!("{path:?} is missing"),
            error => return Err(error),
        });
        Ok(())
    };
    let recovery = Recovery::run(&folder, on_damage)?.ok_or_else(|| Error::NoData { path: dir.into() })?;
    if damage == Damage::Report {
        verify_old_frames(&folder, &recovery, on_damage)?;
    }
    let mut report = Report { torn_tail: recovery.torn, rebuilt: recovery.rebuilt, ..Report::default() };
    let mut pass = Pass { disk: &folder, recovery: &recovery, on_damage, report: &mut report };
    match into {
        Some(into) => write_new_folder(into, |target| pass.run(Some(target)))?,
        None => pass.run(None)?,
    }
    Ok(Report { faults, copy: into.map(Path::to_owned), ..report })
}

/// Goes through the frames that replay had no need to read.
fn verify_old_frames(disk: &dyn Disk, recovery: &Recovery<'_>, on_damage: OnDamage<'_>) -> Result<()> {
    let (stamp, until) = (recovery.manifest.stamp, recovery.manifest.replay_from);
    for (&start, _) in recovery.present.range(..until) {
        let mut cursor = Cursor::open(disk, &Kind::Stored.name(start), start)?;
        let mut next = Some(start);
        while let Some(address) = next.filter(|&address| address < until) {
            next = match cursor.frame(stamp, address) {
                Ok(frame) => {
                    frame.verify_blobs().or_else(&mut *on_damage)?;
                    (frame.header.role != Role::Last).then(|| frame.header.end())
                }
                Err(error) => {
                    on_damage(error)?;
                    cursor.find_header(stamp, address + 1)?.map(|header| header.address)
                }
            };
        }
    }
    Ok(())
}

fn write_new_folder(path: &Path, fill: impl FnOnce(&mut Volume) -> Result<()>) -> Result<()> {
    struct Nobody;
    impl Outbox for Nobody {
        fn planned(&mut self, _: Plan, _: ReadDone) {}
        fn synced(&mut self, _: Position) {}
    }

    let (folder, _lock) = Folder::own(path)?;
    let disk: Arc<dyn Disk> = Arc::new(folder);
    if disk.list()?.iter().any(|(name, _)| name != "lost+found") {
        return Err(Error::NotEmpty { path: path.into() });
    }
    disk.open(UNFINISHED, Access::Create)?;
    disk.sync()?;
    let mut engine = Engine::create(&disk, Options::default())?;
    fill(&mut engine.stored)?;
    engine.close(&mut Inbox::default(), &mut Nobody)?;
    disk.remove(UNFINISHED)?;
    disk.sync()
}

/// Reads every live blob once, in the order of the log.
struct Pass<'a> {
    disk: &'a dyn Disk,
    recovery: &'a Recovery<'a>,
    on_damage: OnDamage<'a>,
    report: &'a mut Report,
}

impl Pass<'_> {
    fn run(&mut self, mut target: Option<&mut Volume>) -> Result<()> {
        self.records(target.as_deref_mut())?;
        self.entries(target.as_deref_mut())?;
        let Some(target) = target else { return Ok(()) };
        for (&id, list) in &self.recovery.index.lists {
            if target.index.lists.contains_key(&id) {
                target.record(&Op::Delivered { list: id, below: list.delivered_below });
            }
        }
        Ok(())
    }

    fn records(&mut self, mut target: Option<&mut Volume>) -> Result<()> {
        let mut records: Vec<_> =
            self.recovery.index.records.iter().map(|(key, &place)| (place, key)).collect();
        records.sort_unstable();
        let log = (self.disk, Kind::Stored, &self.recovery.starts()[..]);
        read_blobs(
            log,
            &records,
            |record| record.0,
            |(_, key), value| {
                let Ok(value) = value else {
                    self.report.lost_records += 1;
                    return value.map(drop).or_else(&mut *self.on_damage);
                };
                self.report.records += 1;
                let Some(target) = &mut target else { return Ok(()) };
                let place = target.push_blob(value);
                target.record(&Op::Put { key, place });
                flush_if_large(target)
            },
        )
    }

    fn entries(&mut self, mut target: Option<&mut Volume>) -> Result<()> {
        let index = &self.recovery.index;
        let of_lists = index
            .lists
            .iter()
            .map(|(&id, list)| list.slots_from(0).map(move |slot| (slot.place, id, slot.sequence)));
        let mut entries: Vec<(Place, ListId, u64)> = of_lists.flatten().collect();
        entries.sort_unstable();
        let messages: Vec<_> = entries.chunk_by(|a, b| a.0 == b.0).collect();
        let log = (self.disk, Kind::Stored, &self.recovery.starts()[..]);
        read_blobs(
            log,
            &messages,
            |sharers| sharers[0].0,
            |sharers, message| {
                let Ok(message) = message else {
                    self.report.lost_messages += sharers.len() as u64;
                    return message.map(drop).or_else(&mut *self.on_damage);
                };
                self.report.messages += sharers.len() as u64;
                let Some(target) = &mut target else { return Ok(()) };
                let place = target.push_blob(message);
                for &(_, list, sequence) in *sharers {
                    let slot = index.slot(list, sequence).map(|slot| Slot {
                        place,
                        sharers: sharers.len() as u32,
                        ..slot
                    });
                    target.record(&Op::Insert { list, slots: slot.as_slice() });
                }
                flush_if_large(target)
            },
        )
    }
}

fn flush_if_large(volume: &mut Volume) -> Result<()> {
    if volume.has_large_frame() { volume.flush() } else { Ok(()) }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "whole: {} messages, {} records", self.messages, self.records)?;
        if self.torn_tail {
            writeln!(
                f,
                "the log ends in an unfinished write, as is normal after a crash or while the daemon runs"
            )?;
        }
        for fault in self.faults.iter().take(MAX_PRINTED_FAULTS) {
            writeln!(f, "damage: {fault}")?;
        }
        if self.faults.len() > MAX_PRINTED_FAULTS {
            writeln!(f, "damage: in {} more places", self.faults.len() - MAX_PRINTED_FAULTS)?;
        }
        if !self.is_sound() {
            writeln!(f, "known to be lost: {} messages, {} records", self.lost_messages, self.lost_records)?;
            writeln!(f, "a damaged frame or a missing file may have held more, or recorded a removal")?;
        }
        if self.rebuilt {
            writeln!(
                f,
                "without the checkpoint, removed messages and definitions may be back: review users and permissions"
            )?;
        }
        match (&self.copy, self.is_sound()) {
            (Some(copy), _) => write!(f, "copied to {copy:?}"),
            (None, true) => write!(f, "no damage found"),
            (None, false) => write!(f, "restore a backup, or keep what is whole with `crossmq salvage`"),
        }
    }
}
