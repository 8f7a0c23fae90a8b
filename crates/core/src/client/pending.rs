//! What a client holds only while messages are passing through it.

use std::collections::VecDeque;

use super::acceptance::Awaited;
use super::{Event, Outcome};
use crate::storage::{Entry, Position};
use crate::vhost::Changes;
use crate::{Message, Traffic};

#[derive(Default)]
pub(super) struct Pending {
    // Gathered since the last flush.
    pub(super) staged: Vec<Message>,
    /// Sources with settlements that their queues have not heard of.
    pub(super) settled: Vec<u32>,
    pub(super) changes: Changes,
    /// Tokens of the calls.
    pub(super) awaited: Vec<(u64, Awaited)>,
    /// Whether there is a note or memo among the changes.
    pub(super) defining: bool,

    // On their way to the adapter.
    /// Answers that wait for a sync, or behind one that does, or for a pause to end.
    pub(super) syncing: VecDeque<(Position, u64, Outcome)>,
    pub(super) answers: VecDeque<(u64, Outcome)>,
    pub(super) events: VecDeque<Event>,
    /// Taken from the queue of the source `current`, and not yet delivered.
    pub(super) collected: std::vec::IntoIter<Entry>,
    pub(super) current: u32,
    /// Sources that have, or may have, something to deliver after that.
    pub(super) due: VecDeque<u32>,

    // Of this turn.
    /// The last delivery that needed no acknowledgement, while the adapter writes it.
    pub(super) in_hand: Option<Message>,
    pub(super) unreported: Traffic,
}

impl Pending {
    #[inline]
    pub(super) fn has_gathered(&self) -> bool {
        !(self.staged.is_empty()
            && self.settled.is_empty()
            && self.changes.is_empty()
            && self.awaited.is_empty())
    }

    pub(super) fn has_events(&self) -> bool {
        !(self.events.is_empty() && self.answers.is_empty())
    }

    /// Whether a later turn needs none of it.
    pub(super) fn is_idle(&self) -> bool {
        !(self.has_gathered() || self.has_events() || self.defining)
            && self.syncing.is_empty()
            && self.collected.len() == 0
            && self.due.is_empty()
    }

    /// What was collected for that source and not delivered.
    pub(super) fn take_collected(&mut self, source: u32) -> Vec<Entry> {
        if self.current == source { std::mem::take(&mut self.collected).collect() } else { Vec::new() }
    }
}
