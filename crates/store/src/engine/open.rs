//! Makes a recovered folder, or an empty one, ready for writing.

use std::sync::Arc;

use crossmq_core::storage::{Position, Recovered};

use super::{Engine, Options, Upkeep};
use crate::checkpoint::Manifest;
use crate::disk::{Access, Disk, File, Kind, NEXT_CHECKPOINT, RESERVE};
use crate::error::{Result, failed};
use crate::format::{FrameBuilder, Stamp};
use crate::index::Index;
use crate::log::Log;
use crate::recovery::Recovery;
use crate::volume::Volume;

impl Engine {
    pub(crate) fn open(disk: &Arc<dyn Disk>, options: Options) -> Result<(Self, Recovered)> {
        let options = Options { segment_bytes: options.segment_bytes.clamp(1 << 10, 1 << 30) };
        let Some(mut recovery) = Recovery::run(&**disk, &mut Err)? else {
            return Ok((Self::create(disk, options)?, Recovered::default()));
        };
        let recovered = recovery.take_stock()?;
        remove_leftovers(&**disk, recovery.last_segment)?;
        let last = (recovery.last_segment, settle_tail(&**disk, &recovery)?);
        disk.sync()?;
        let frame = FrameBuilder::new(recovery.manifest.stamp, recovery.end);
        let stored = Volume::new(Log::new(disk.clone(), Kind::Stored, options, last, frame), recovery.index);
        let mut engine = Self::new(stored, &recovery.manifest)?;
        // Before any publisher can use up its space.
        engine.adjust_reserve()?;
        Ok((engine, recovered))
    }

    pub(crate) fn create(disk: &Arc<dyn Disk>, options: Options) -> Result<Self> {
        let mut stamp = Stamp::default();
        getrandom::fill(&mut stamp).map_err(|cause| {
            failed("draw a random number for", &disk.folder())(std::io::Error::other(cause.to_string()))
        })?;
        let stored = empty_volume(disk, Kind::Stored, options, stamp)?;
        disk.sync()?;
        let mut engine = Self::new(stored, &Manifest::default())?;
        engine.checkpoint_now()?;
        Ok(engine)
    }

    fn new(stored: Volume, manifest: &Manifest) -> Result<Self> {
        let log = &stored.log;
        Ok(Self {
            spilled: empty_volume(&log.disk, Kind::Spilled, log.options, log.frame.stamp())?,
            stored,
            upkeep: Upkeep::new(manifest),
            applied: Position::default(),
            confirmable: false,
            stall: None,
        })
    }
}

fn empty_volume(disk: &Arc<dyn Disk>, kind: Kind, options: Options, stamp: Stamp) -> Result<Volume> {
    let (file, mut index) = (disk.open(&kind.name(0), Access::Create)?, Index::default());
    index.usage.push(0, 0);
    Ok(Volume::new(Log::new(disk.clone(), kind, options, (0, file), FrameBuilder::new(stamp, 0)), index))
}

fn remove_leftovers(disk: &dyn Disk, last_segment: u64) -> Result<()> {
    for (name, len) in disk.list()? {
        let never_begun = len == 0 && Kind::Stored.start_of(&name).is_some_and(|start| start != last_segment);
        if never_begun
            || Kind::Spilled.start_of(&name).is_some()
            || [NEXT_CHECKPOINT, RESERVE].contains(&&*name)
        {
            disk.remove(&name)?;
        }
    }
    Ok(())
}

/// Cuts off a torn write and makes the rest durable. Returns the last segment.
fn settle_tail(disk: &dyn Disk, recovery: &Recovery<'_>) -> Result<Box<dyn File>> {
    // After a failed sync the kernel goes on serving bytes that it will never write, unless they are written anew.
    let unproven: Vec<_> = recovery.unproven.iter().collect();
    for frames in unproven.chunk_by(|a, b| a.0 == b.0) {
        let (start, mut bytes) = (frames[0].0, Vec::new());
        let file = disk.open(&Kind::Stored.name(start), Access::Write)?;
        for (_, frame) in frames {
            bytes.resize((frame.end - frame.start) as usize, 0);
            let len = file.read(frame.start - start, &mut bytes)?;
            file.write(frame.start - start, &bytes[..len])?;
        }
        file.sync()?;
    }
    let (name, offset) = (Kind::Stored.name(recovery.last_segment), recovery.end - recovery.last_segment);
    if recovery.torn {
        tracing::warn!(file = ?disk.path(&name), offset, "cutting off a write that a crash interrupted");
    }
    let file = disk.open(&name, Access::Write)?;
    file.truncate(offset)?;
    file.sync()?;
    Ok(file)
}
