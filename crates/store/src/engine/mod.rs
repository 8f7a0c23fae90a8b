//! The store without threads or a clock: it takes one step at a time, and says how long it can rest.

mod changes;
mod open;
mod upkeep;

use std::collections::VecDeque;
use std::ops::Range;

use crossmq_core::storage::{Change, ListId, Position, ReadDone, StorageError};

use crate::error::Result;
use crate::read::Plan;
use crate::volume::Volume;
use upkeep::Upkeep;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The size at which the log moves on to a new file, and so the unit in which disk space comes back.
    /// All other sizes follow from it. It is kept between 1 KiB and 1 GiB.
    pub segment_bytes: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { segment_bytes: 16 << 20 }
    }
}

impl Options {
    /// A frame of this size takes no further append.
    pub(crate) fn frame_bytes(self) -> u64 {
        self.segment_bytes / 16
    }

    /// How much upkeep is done between two commits, unless the commits are larger.
    fn step_bytes(self) -> u64 {
        self.segment_bytes / 64
    }
}

/// What is asked of the engine. A step takes out what it has dealt with.
#[derive(Default)]
pub(crate) struct Inbox {
    pub(crate) appends: VecDeque<Vec<Change>>,
    pub(crate) reads: Vec<Read>,
    /// Someone waits for a position that has not been reported as synced.
    pub(crate) awaited: bool,
    /// A fraction of a second has passed since the last tick.
    pub(crate) tick: bool,
}

pub(crate) struct Read {
    pub(crate) list: ListId,
    pub(crate) range: Range<u64>,
    pub(crate) budget_bytes: usize,
    pub(crate) done: ReadDone,
}

/// Hears of results in the middle of a step, so that nobody waits for the rest of it.
pub(crate) trait Outbox {
    fn planned(&mut self, plan: Plan, done: ReadDone);
    fn synced(&mut self, position: Position);
}

/// How long the next step can wait if nothing new is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rest {
    NotAtAll,
    UntilTick,
    Forever,
}

pub(crate) struct Engine {
    pub(crate) stored: Volume,
    spilled: Volume,
    upkeep: Upkeep,
    /// The last append that was taken into a frame.
    applied: Position,
    /// Something was added that its sender is about to wait for, so the sync need not wait to be asked.
    confirmable: bool,
    /// Why the last commit did not get through. It is tried again at every tick.
    stall: Option<StorageError>,
}

impl Engine {
    /// After an error the engine must not be used again.
    pub(crate) fn step(&mut self, inbox: &mut Inbox, outbox: &mut impl Outbox) -> Result<Rest> {
        let tick = std::mem::take(&mut inbox.tick);
        if self.stall.is_some() && !tick {
            return Ok(Rest::UntilTick);
        }
        self.upkeep.note(!inbox.appends.is_empty() || !inbox.reads.is_empty(), tick);
        let before = self.written_bytes();
        match self.commit_with_reserve(inbox, outbox, tick) {
            Err(error) if error.is_shortage() => {
                if self.stall.is_none() {
                    tracing::error!("{error}; nothing is confirmed until that is over");
                }
                self.stall = Some(error.into());
                return Ok(Rest::UntilTick);
            }
            committed => committed?,
        }
        if self.stall.take().is_some() {
            tracing::info!("the data folder can be written again");
        }
        self.keep_up(self.written_bytes() - before)
    }

    /// Commits what is left, and leaves the folder so that the next start has nothing to replay. The reserve
    /// stays, so that other programs cannot take its space meanwhile.
    pub(crate) fn close(mut self, inbox: &mut Inbox, outbox: &mut impl Outbox) -> Result<()> {
        self.commit_with_reserve(inbox, outbox, true)?;
        match self.stored.log.seal().and_then(|()| self.checkpoint_now()) {
            // Everything is safe in the log.
            Err(error) if error.is_shortage() => Ok(()),
            result => result,
        }
    }

    /// Why publishers should hold back, if they should.
    pub(crate) fn shortage(&self) -> Option<&StorageError> {
        self.stall.as_ref().or(self.upkeep.shortage())
    }

    pub(crate) fn disk_bytes(&self) -> u64 {
        self.stored.disk_bytes() + self.spilled.disk_bytes() + self.upkeep.disk_bytes()
    }

    fn commit_with_reserve(
        &mut self,
        inbox: &mut Inbox,
        outbox: &mut impl Outbox,
        must_sync: bool,
    ) -> Result<()> {
        match self.commit(inbox, outbox, must_sync) {
            Err(error) if self.spend_reserve(&error) => self.commit(inbox, outbox, must_sync),
            committed => committed,
        }
    }

    fn commit(&mut self, inbox: &mut Inbox, outbox: &mut impl Outbox, must_sync: bool) -> Result<()> {
        loop {
            if inbox.appends.is_empty() || self.stored.has_large_frame() || self.spilled.has_large_frame() {
                self.stored.flush()?;
                self.spilled.flush()?;
            }
            let Some(changes) = inbox.appends.pop_front() else { break };
            self.apply(changes);
            self.applied.0 += 1;
        }
        for Read { list, range, budget_bytes, done } in inbox.reads.drain(..) {
            outbox.planned(Plan::new([&mut self.stored, &mut self.spilled], list, range, budget_bytes), done);
        }
        if std::mem::take(&mut self.confirmable) || must_sync || inbox.awaited {
            self.stored.log.sync()?;
            inbox.awaited = false;
        }
        if self.stored.log.is_synced() {
            outbox.synced(self.applied);
        }
        Ok(())
    }

    fn written_bytes(&self) -> u64 {
        self.stored.log.end() + self.spilled.log.end()
    }
}
