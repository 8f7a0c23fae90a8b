//! Check, salvage and backup: three uses of one pass over everything that a folder holds.

mod pass;
mod report;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crossmq_core::storage::{Position, ReadDone};

use self::pass::Pass;
pub use self::report::Report;
use crate::disk::{Access, Disk, Kind, UNFINISHED};
use crate::engine::{Engine, Inbox, Options, Outbox};
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::format::{Cursor, Role};
use crate::read::Plan;
use crate::recovery::{OnDamage, Recovery};
use crate::volume::Volume;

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
pub(crate) enum Damage {
    Report,
    Refuse,
}

fn inspect(dir: &Path, into: Option<&Path>, damage: Damage) -> Result<Report> {
    let (folder, _pin) = Folder::visit(dir)?;
    let mut _lock = None;
    let own = |path| {
        let (folder, lock) = Folder::own(path)?;
        _lock = Some(lock);
        Ok(Arc::new(folder) as Arc<dyn Disk>)
    };
    let report = inspect_disk(&folder, || into.map(own).transpose(), damage)?;
    Ok(Report { copy: into.map(Path::to_owned), ..report })
}

/// `target` is called once the folder is known to hold data, so that a mistaken command leaves nothing behind.
pub(crate) fn inspect_disk(
    disk: &dyn Disk,
    target: impl FnOnce() -> Result<Option<Arc<dyn Disk>>>,
    damage: Damage,
) -> Result<Report> {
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
    let recovery = Recovery::run(disk, on_damage)?.ok_or_else(|| Error::NoData { path: disk.folder() })?;
    if damage == Damage::Report {
        verify_old_frames(disk, &recovery, on_damage)?;
    }
    let mut report = Report { torn_tail: recovery.torn, rebuilt: recovery.rebuilt, ..Report::default() };
    let mut pass = Pass { recovery: &recovery, on_damage, report: &mut report };
    match target()? {
        Some(into) => write_new_folder(&into, |target| pass.run(Some(target)))?,
        None => pass.run(None)?,
    }
    Ok(Report { faults, ..report })
}

/// Goes through the frames that replay had no need to read.
fn verify_old_frames(disk: &dyn Disk, recovery: &Recovery<'_>, on_damage: OnDamage<'_>) -> Result<()> {
    let (stamp, until) = (recovery.manifest.stamp, recovery.manifest.replay_from);
    for (&start, _) in recovery.present.range(..until) {
        let mut cursor = Cursor::segment(disk, Kind::Stored, start)?;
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

fn write_new_folder(disk: &Arc<dyn Disk>, fill: impl FnOnce(&mut Volume) -> Result<()>) -> Result<()> {
    struct Nobody;
    impl Outbox for Nobody {
        fn planned(&mut self, _: Plan, _: ReadDone) {}
        fn synced(&mut self, _: Position) {}
    }

    if disk.list()?.iter().any(|(name, _)| name != "lost+found") {
        return Err(Error::NotEmpty { path: disk.folder() });
    }
    disk.open(UNFINISHED, Access::Create)?;
    disk.sync()?;
    let mut engine = Engine::create(disk, Options::default())?;
    fill(&mut engine.stored)?;
    engine.close(&mut Inbox::default(), &mut Nobody)?;
    disk.remove(UNFINISHED)?;
    disk.sync()
}
