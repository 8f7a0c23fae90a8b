//! One piece of work on a vhost, and what it leaves to do once its locks are released.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::MutexGuard;

use super::{Changes, Edit, Publisher, Topology, Vhost, list_id};
use crate::Timestamp;
use crate::node::Node;
use crate::queue::{Dead, Queue};
use crate::storage::Position;

pub(crate) struct Work<'a> {
    pub(crate) vhost: &'a Arc<Vhost>,
    pub(crate) now: Timestamp,
    pub(crate) changes: Changes,
    pub(crate) chores: Vec<(Arc<Queue>, Chore)>,
    /// Of the last append that this work made.
    pub(crate) position: Position,
    /// Whether its chores put messages on disk: by paging them out, or as dead letters.
    pub(crate) wrote: bool,
    journal: Option<MutexGuard<'a, ()>>,
}

/// What a queue needs done that takes a lock which comes before its own.
pub(crate) enum Chore {
    DeadLetter(Vec<Dead>),
    Spill,
    Read { lane: u16, range: Range<u64>, budget_bytes: usize },
    DeleteIfAbandoned,
}

impl<'a> Work<'a> {
    pub(crate) fn new(vhost: &'a Arc<Vhost>, now: Timestamp, changes: Changes) -> Self {
        Self {
            vhost,
            now,
            changes,
            chores: Vec::new(),
            position: Position::default(),
            wrote: false,
            journal: None,
        }
    }

    pub(crate) fn run<T>(vhost: &'a Arc<Vhost>, now: Timestamp, job: impl FnOnce(&mut Self) -> T) -> T {
        let mut work = Self::new(vhost, now, Changes::default());
        let result = job(&mut work);
        work.finish();
        result
    }

    #[inline]
    pub(crate) fn node(&self) -> &'a Node {
        &self.vhost.node
    }

    /// Needed before adding entries to a stored list, and held until [`Work::commit`].
    pub(crate) fn hold_journal(&mut self) {
        if self.journal.is_none() {
            self.journal = Some(self.node().journal.lock());
        }
    }

    /// Hands the changes so far to the storage, as one atomic append.
    pub(crate) fn commit(&mut self) {
        if !self.changes.is_empty() {
            self.hold_journal();
            self.position = self.node().storage.append(take(&mut self.changes.0));
        }
        self.journal = None;
    }

    /// Definitions reach the storage before any other client can use them.
    pub(crate) fn edit<T>(&mut self, job: impl FnOnce(&mut Topology, &mut Self) -> T) -> T {
        let mut topology = self.vhost.topology_mut();
        let result = job(&mut topology, self);
        self.commit();
        topology.edited_at = topology.edited_at.max(self.position);
        result
    }

    #[inline]
    pub(crate) fn finish(&mut self) {
        self.commit();
        while !self.chores.is_empty() {
            for (queue, chore) in take(&mut self.chores) {
                self.perform(queue, chore);
                self.commit();
            }
        }
    }

    fn perform(&mut self, queue: Arc<Queue>, chore: Chore) {
        match chore {
            Chore::DeadLetter(dead) => {
                // The removals and the dead letters share one append, so a crash loses neither.
                let letters = queue.dead_letters(dead, self);
                let at_least_once = queue.rules().dead_letters_at_least_once;
                self.wrote |= self.publish(letters, Publisher::DeadLetters { at_least_once }).stored;
            }
            Chore::Spill => {
                self.wrote = true;
                self.hold_journal();
                queue.spill(self);
            }
            Chore::Read { lane, range, budget_bytes } => {
                // Whoever paged these entries out has appended them by the time the journal is free.
                self.hold_journal();
                let (vhost, list, asked) = (self.vhost.clone(), list_id(queue.id, lane), range.clone());
                let done = move |read| {
                    Work::run(&vhost, queue.clock(), |work| queue.page_in(lane, asked, read, work))
                };
                self.node().storage.read(list, range, budget_bytes, Box::new(done));
            }
            Chore::DeleteIfAbandoned => self.edit(|topology, work| {
                if queue.close_if_abandoned(work) {
                    topology.remove(Edit::DeleteQueue(&queue), work);
                }
            }),
        }
    }
}
