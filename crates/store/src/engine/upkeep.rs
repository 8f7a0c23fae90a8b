//! Decides when to write a checkpoint, compact and remove segments, and does so in small steps.

use crossmq_core::storage::StorageError;

use super::{Engine, Rest};
use crate::checkpoint::{Checkpoint, Manifest};
use crate::compaction::is_sparse;
use crate::disk::NEXT_CHECKPOINT;
use crate::error::{Error, Result};
use crate::index::ITEM_COST;
use crate::reserve::Reserve;
use crate::volume::{Removal, Volume};

/// However small the index, a replay of this many segments is not worth a checkpoint.
const REPLAY_SEGMENTS: u64 = 4;
const RESERVE_SEGMENTS: u64 = 2;

#[derive(Default)]
pub(super) struct Upkeep {
    installed: Installed,
    checkpoint: Option<Checkpoint>,
    reserve: Reserve,
    /// Something was asked since the last tick.
    active: bool,
    /// Nothing has been asked for a whole tick.
    quiet: bool,
    /// There may be work. Looking for it costs a pass over the segments, so not every commit does.
    due: bool,
    /// Some work has to be tried again at the next tick.
    postponed: bool,
    /// How much has been committed since work was last looked for.
    unseen_bytes: u64,
}

/// The checkpoint in force.
#[derive(Default)]
struct Installed {
    replay_segment: u64,
    replay_from: u64,
    applied: u64,
    file_bytes: u64,
}

impl Installed {
    fn new(&Manifest { replay_segment, replay_from, file_bytes, .. }: &Manifest, applied: u64) -> Self {
        Self { replay_segment, replay_from, applied, file_bytes }
    }
}

impl Upkeep {
    pub(super) fn new(manifest: &Manifest) -> Self {
        Self { installed: Installed::new(manifest, 0), ..Self::default() }
    }

    pub(super) fn note(&mut self, asked: bool, tick: bool) {
        self.active |= asked;
        self.quiet = (self.quiet || tick) && !self.active;
        if tick {
            (self.active, self.due, self.postponed) = (false, true, false);
        }
    }

    pub(super) fn shortage(&self) -> Option<&StorageError> {
        if let Reserve::Spent(cause) = &self.reserve { Some(cause) } else { None }
    }

    pub(super) fn disk_bytes(&self) -> u64 {
        self.installed.file_bytes + self.reserve.bytes()
    }
}

impl Engine {
    /// Works in proportion to what was just committed, so that upkeep cannot fall behind.
    pub(super) fn keep_up(&mut self, committed_bytes: u64) -> Result<Rest> {
        let options = self.stored.log.options;
        self.upkeep.unseen_bytes += committed_bytes;
        if self.upkeep.due || self.upkeep.unseen_bytes >= options.segment_bytes {
            self.upkeep.unseen_bytes = 0;
            self.upkeep.due = match self.work(options.step_bytes().max(4 * committed_bytes)) {
                Err(error) if error.is_shortage() => {
                    tracing::debug!("{error}; upkeep is postponed");
                    self.upkeep.checkpoint = None;
                    self.stored.log.disk.remove(NEXT_CHECKPOINT)?;
                    self.upkeep.postponed = true;
                    self.spend_reserve(&error)
                }
                worked => worked?,
            };
        }
        let Upkeep { due, quiet, postponed, .. } = self.upkeep;
        Ok(match (due, quiet && !postponed && self.upkeep.shortage().is_none()) {
            (true, _) => Rest::NotAtAll,
            (false, false) => Rest::UntilTick,
            (false, true) => Rest::Forever,
        })
    }

    /// Says whether there was anything to do.
    fn work(&mut self, budget_bytes: u64) -> Result<bool> {
        let eager = self.upkeep.quiet || self.upkeep.shortage().is_some();
        let mut worked = self.advance_checkpoint(eager, budget_bytes)?;
        let spilled_from = self.spilled.log.start();
        for (volume, needed_from) in
            [(&mut self.stored, self.upkeep.installed.replay_segment), (&mut self.spilled, spilled_from)]
        {
            for _ in 0..budget_bytes.div_ceil(volume.log.options.segment_bytes) {
                let removal = volume.remove_dead_segment(needed_from)?;
                worked |= removal == Removal::Done;
                self.upkeep.postponed |= removal == Removal::BeingRead;
            }
            worked |= volume.compact(needed_from, eager, budget_bytes)?;
            if eager && is_last_segment_wasteful(volume) {
                volume.roll()?;
                worked = true;
            }
        }
        if !worked {
            self.finish_round()?;
        }
        Ok(worked)
    }

    /// Holds a reserve while there is enough data for consumers to free a segment.
    pub(super) fn adjust_reserve(&mut self) -> Result<()> {
        let segment_bytes = self.stored.log.options.segment_bytes;
        if self.stored.disk_bytes() + self.spilled.disk_bytes() > segment_bytes {
            self.upkeep.reserve.acquire(&*self.stored.log.disk, RESERVE_SEGMENTS * segment_bytes);
        } else if self.upkeep.quiet || self.upkeep.shortage().is_some() {
            self.upkeep.reserve.release(&*self.stored.log.disk)?;
        }
        Ok(())
    }

    fn finish_round(&mut self) -> Result<()> {
        self.adjust_reserve()?;
        if self.upkeep.quiet {
            self.stored.log.seal()?;
            self.stored.shrink();
            self.spilled.shrink();
        }
        Ok(())
    }

    fn advance_checkpoint(&mut self, eager: bool, budget_bytes: u64) -> Result<bool> {
        let checkpoint = match self.upkeep.checkpoint.take() {
            Some(checkpoint) => checkpoint,
            None if self.is_checkpoint_due(eager) => Checkpoint::begin(&self.stored)?,
            None => return Ok(false),
        };
        self.upkeep.checkpoint = self.continue_checkpoint(checkpoint, budget_bytes)?;
        Ok(true)
    }

    /// Gives the checkpoint back unless it is finished.
    fn continue_checkpoint(
        &mut self,
        mut checkpoint: Checkpoint,
        budget_bytes: u64,
    ) -> Result<Option<Checkpoint>> {
        if !checkpoint.advance(&self.stored.index, budget_bytes)? {
            return Ok(Some(checkpoint));
        }
        let applied = checkpoint.applied;
        self.upkeep.installed = Installed::new(&checkpoint.install(&mut self.stored)?, applied);
        Ok(None)
    }

    pub(super) fn checkpoint_now(&mut self) -> Result<()> {
        self.upkeep.checkpoint = None;
        let mut unfinished = Some(Checkpoint::begin(&self.stored)?);
        while let Some(checkpoint) = unfinished {
            unfinished = self.continue_checkpoint(checkpoint, self.stored.log.options.segment_bytes)?;
        }
        Ok(())
    }

    /// A checkpoint must save a replay as long as itself, or free space, so its cost is linear in the traffic.
    fn is_checkpoint_due(&self, eager: bool) -> bool {
        let (Volume { log, index, .. }, installed) = (&self.stored, &self.upkeep.installed);
        let replay_cost = log.end() - installed.replay_from + (index.applied - installed.applied) * ITEM_COST;
        let replayed =
            index.usage.segments.iter().rev().take_while(|segment| segment.start >= installed.replay_segment);
        let sparse = replayed.filter(|segment| is_sparse(segment.live_bytes, segment.len));
        let index_bytes = index.cost() / 16;
        let stale_bytes = installed.file_bytes.saturating_sub(index.cost() + log.options.frame_bytes());
        replay_cost >= index.cost().max(REPLAY_SEGMENTS * log.options.segment_bytes)
            || eager && sparse.map(|segment| segment.len).sum::<u64>() > index_bytes
            || eager && stale_bytes > 0 && log.end() > installed.replay_from
    }

    pub(super) fn spend_reserve(&mut self, cause: &Error) -> bool {
        self.upkeep.reserve.spend(&*self.stored.log.disk, cause)
    }
}

/// Whether the segment being written should be closed early, so that its space can come back.
fn is_last_segment_wasteful(Volume { log, index, .. }: &Volume) -> bool {
    let len = log.end() - log.start();
    len >= log.options.frame_bytes().max(512)
        && index.usage.segments.last().is_some_and(|segment| is_sparse(segment.live_bytes, len))
}
